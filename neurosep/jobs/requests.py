"""A separation, as asked for. Light to import, so that a batch can check its rows quickly."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.jobs.common import folder_of, short_name
from neurosep.separators import asked_separator

Options = TypeVar("Options")


@dataclass(frozen=True)
class Tuning:
    """The method's settings. None is the method's own default."""

    separator: str = "auto"
    method: str | None = None
    n_fft: int | None = None
    hop_length: int | None = None
    components: int | None = None
    sources: int | None = None
    iterations: int | None = None
    contrastive_iterations: int | None = None
    delta: float | None = None
    mu: float | None = None
    beta: float | None = None
    seed: int = 0
    switch_every: float | None = None

    def unsteered(self) -> Self:
        """Without the settings that only a side brings into play."""
        return replace(self, delta=None, contrastive_iterations=None, switch_every=None)


@dataclass(frozen=True)
class Products:
    """What is written, and how."""

    subtype: str = "FLOAT"
    boost: float | None = None
    save_factors: bool = False
    plot: bool = False


@dataclass(frozen=True)
class OtherTrial:
    """The audio that a control's side or EEG really belongs to."""

    mix: InputFile
    audio_rate: int | None


@dataclass(frozen=True)
class Request:
    mix: InputFile
    side: InputFile | None = None
    side_rate: float | None = None
    side_start: float | None = None
    eeg: InputFile | None = None
    decoder: Path | None = None
    refit: bool = False
    blind: bool = False
    random_side: bool = False
    stem: tuple[InputFile, ...] = ()
    solo: tuple[InputFile, ...] = ()
    audio_rate: int | None = None
    excerpt: Excerpt = Excerpt()
    tuning: Tuning = Tuning()
    products: Products = Products()
    other_trial: OtherTrial | None = None

    @classmethod
    def from_flags(cls, flags: dict[str, Any]) -> Self:
        parts = {"excerpt": Excerpt, "tuning": Tuning, "products": Products}
        request = taken(cls, flags | {name: taken(kind, flags) for name, kind in parts.items()})
        if sum(map(bool, [request.side, request.eeg, request.blind, request.random_side])) != 1:
            raise InputError("give one of --side, --eeg and --blind, or --random-side")
        if request.eeg and not request.decoder:
            raise InputError("--eeg needs --decoder; make one with `neurosep train`")
        given = [name for name, value in flags.items() if value is not None and value is not False]
        for name in given:
            if request.mode not in MODES_OF_FLAG.get(name, [request.mode]):
                raise InputError(f"{_flag(name)} does not go with {_flag(request.mode)}")
        nmf_flags = [_flag(name) for name in given if name in _NMF_ONLY]
        if request.tuning.method:
            nmf_flags.append(f"--method {request.tuning.method}")
        separator = asked_separator(
            request.tuning.separator, bool(request.stem), bool(request.solo), nmf_flags
        )
        return replace(request, tuning=replace(request.tuning, separator=separator))

    @property
    def mode(self) -> str:
        return next(name for name in ("side", "eeg", "random_side", "blind") if getattr(self, name))

    def default_folder(self) -> Path:
        guide = self.side or self.eeg
        name = short_name(guide) if guide else self.mode
        return folder_of((guide or self.mix).path) / f"{short_name(self.mix)}__{name}"

    def fit_key(self) -> tuple[Any, ...]:
        """Equal for requests that can share their fits, unless their decoders have dictionaries."""
        method = self.tuning.method or "evidence"
        fitting = replace(self.tuning.unsteered(), method=method)
        sounds = [(each.path.resolve(), each.member) for each in (self.mix, *self.stem, *self.solo)]
        return *sounds, len(self.stem), self.audio_rate, fitting


_STEERED = ("side", "eeg", "random_side")
MODES_OF_FLAG = (
    dict.fromkeys(["side_rate", "side_start"], ("side",))
    | dict.fromkeys(["refit", *(field.name for field in fields(Excerpt))], ("eeg",))
    | {"decoder": ("eeg", "random_side")}
    | dict.fromkeys(["boost", "delta", "contrastive_iterations", "switch_every"], _STEERED)
)
_NMF_ONLY = (
    *("n_fft", "hop_length", "components", "iterations", "contrastive_iterations"),
    *("delta", "mu", "beta", "save_factors"),
)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def taken(kind: type[Options], flags: dict[str, Any]) -> Options:
    """A dataclass, from those of the flags that are its fields and have been set."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: flags[name] for name in names if flags.get(name) is not None})
