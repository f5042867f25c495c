"""Describe and check what was asked of `separate`.

The module imports no slow library, so that a batch can check its rows quickly.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self, TypeVar

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.jobs.common import folder_of, short_name
from neurosep.options import dashed
from neurosep.separators import all_options, auto

Fields = TypeVar("Fields")

_STEERED = ("side", "eeg", "random_side")
# Each flag here goes only with the listed ways of steering. Other flags go with all of them.
MODES_OF_FLAG = (
    dict.fromkeys(["side_rate", "side_start"], ("side",))
    | dict.fromkeys(["refit", *(each.name for each in fields(Excerpt))], ("eeg",))
    | {"decoder": ("eeg", "random_side"), "boost": _STEERED, "switch_every": _STEERED}
    | {option.flag: _STEERED for option in all_options().values() if option.needs_side}
)


@dataclass(frozen=True)
class Products:
    """Products says which optional files are written, and the sample format of the audio."""

    subtype: str = "FLOAT"
    boost: float | None = None
    save_factors: bool = False
    plot: bool = False


@dataclass(frozen=True)
class OtherTrial:
    """An OtherTrial names the audio that a control's side information or EEG really belongs to."""

    mix: InputFile
    audio_rate: int | None


@dataclass(frozen=True)
class MixtureControl:
    """A MixtureControl keeps only the part of the side information that follows the mixture.

    In that mixture, the reference is raised by the factor `gain`.
    """

    reference: InputFile
    gain: float


@dataclass(frozen=True)
class Request:
    """A Request holds the inputs and the settings of one separation."""

    mix: InputFile
    side: InputFile | None = None
    side_rate: float | None = None
    side_start: float | None = None
    switch_every: float | None = None
    eeg: InputFile | None = None
    decoder: Path | None = None
    refit: bool = False
    blind: bool = False
    random_side: bool = False
    audio_rate: int | None = None
    separator: str = auto.AUTO
    # These are the separators' options that were set. A file is a Path or a tuple of InputFile.
    options: Mapping[str, Any] = field(default_factory=dict)
    excerpt: Excerpt = Excerpt()
    products: Products = Products()
    other_trial: OtherTrial | None = None
    mixture_control: MixtureControl | None = None

    @classmethod
    def from_flags(cls, flags: dict[str, Any]) -> Self:
        """Make a request from the command's flags, and raise InputError if they conflict."""
        given = {name: value for name, value in flags.items() if _is_set(value)}
        options = {name: given[o.flag] for name, o in all_options().items() if o.flag in given}
        parts = {"excerpt": taken(Excerpt, given), "products": taken(Products, given)}
        request = taken(cls, given | parts | {"options": options})
        if sum(map(bool, [request.side, request.eeg, request.blind, request.random_side])) != 1:
            raise InputError(
                "A separation needs exactly one way of steering. Give one of --side, --eeg and "
                "--blind, or --random-side."
            )
        if request.eeg and not request.decoder:
            raise InputError("--eeg needs --decoder. Make a decoder with `neurosep train`.")
        for name in given:
            if request.mode not in MODES_OF_FLAG.get(name, [request.mode]):
                raise InputError(
                    f"{dashed(name)} does not go with {dashed(request.mode)}. Leave "
                    f"{dashed(name)} out."
                )
        auto.eligible(request.separator, options)
        return request

    @property
    def mode(self) -> str:
        """Return the way of steering: "side", "eeg", "random_side" or "blind"."""
        return next(name for name in ("side", "eeg", "random_side", "blind") if getattr(self, name))

    @property
    def stems(self) -> tuple[InputFile, ...]:
        """Return the files of the given stems, if there are any."""
        return self.options.get("stems", ())

    @property
    def solos(self) -> tuple[InputFile, ...]:
        """Return the files of the given solos, if there are any."""
        return self.options.get("solos", ())

    def separator_files(self) -> dict[str, InputFile]:
        """Return the separators' input files by their roles in a report, such as stem_2."""
        files = {}
        for name, value in self.options.items():
            option = all_options()[name]
            if option.kind is Path:
                files[option.flag] = InputFile(value)
            elif option.kind is Mapping:
                files |= {f"{option.flag}_{n}": file for n, file in enumerate(value, 1)}
        return files

    def default_folder(self) -> Path:
        """Return the default output folder, which is named after the mixture and what steers it."""
        guide = self.side or self.eeg
        name = short_name(guide) if guide else self.mode
        return folder_of((guide or self.mix).path) / f"{short_name(self.mix)}__{name}"

    def fit_key(self) -> tuple[Any, ...]:
        """Return a key that is equal for requests that can share a fit.

        Requests with equal keys may still need fits of their own, if their decoders have
        dictionaries.
        """
        files = {"mix": self.mix} | self.separator_files()
        sounds = [(role, file.path.resolve(), file.member) for role, file in files.items()]
        fitting = [
            (name, value)
            for name, value in auto.without_defaults(self.options).items()
            if not (all_options()[name].is_input or all_options()[name].rendering_only)
        ]
        return *sounds, self.audio_rate, *auto.eligible(self.separator, self.options), *fitting


def taken(kind: type[Fields], flags: dict[str, Any]) -> Fields:
    """Make a dataclass from the flags that are among its fields and have been set."""
    names = [each.name for each in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: flags[name] for name in names if flags.get(name) is not None})


def _is_set(value: object) -> bool:
    return value is not None and value is not False and value != ()
