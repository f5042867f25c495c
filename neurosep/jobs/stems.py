"""Write a separation's stems, enhanced mixture, attention table, factors and picture."""

import zipfile
from contextlib import ExitStack
from typing import Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention.side import Side
from neurosep.attention.summary import AttentionSummary
from neurosep.dsp.segments import AudioStream
from neurosep.files.audio.reading import open_audio
from neurosep.files.audio.writing import rescale, wav_writer
from neurosep.files.results.folders import ResultFolder
from neurosep.files.tables.writing import write_csv
from neurosep.jobs.common import short_name
from neurosep.jobs.proposals import by_name
from neurosep.jobs.requests import Products, Request
from neurosep.offline import Part
from neurosep.separators.interface import Separator

_ENHANCED, _FACTORS, _PICTURE = "enhanced.wav", "factors.npz", "separation.png"
ATTENTION = "attention.csv"
_FULL_SCALE = 1 - 2**-15


def stem_names(request: Request, separator: Separator) -> list[str]:
    """Return the names of the stems' files.

    A steered separation has a target and a residual. A blind separation has a file for each source,
    which is named after its solo or else numbered.
    """
    if not request.blind:
        return ["target.wav", "residual.wav"]
    solos = by_name(request.solos)
    own = {name: short_name(solo).lstrip(".") for name, solo in solos.items()}
    if solos:
        own["the rest"] = "rest"
    sources = enumerate(separator.source_names, 1)
    names = [own.get(name, f"source_{number}") for number, name in sources]
    taken = [name.casefold() for name in ["", "target", *names]]
    if len(set(taken)) < len(taken):
        names = [f"{name}_{number}" for number, name in enumerate(names, 1)]
    return [f"{name}.wav" for name in names]


def file_names(request: Request, separator: Separator) -> list[str]:
    """Return the names of all the files that the separation writes, apart from its report."""
    products = request.products
    wanted = {
        ATTENTION: not request.blind,
        _ENHANCED: products.boost is not None,
        _FACTORS: products.save_factors,
        _PICTURE: products.plot,
    }
    return stem_names(request, separator) + [name for name, asked in wanted.items() if asked]


class Writer(ExitStack):
    """A Writer writes the audio and the factors, one segment at a time.

    The level of the enhanced mixture and the peaks are known only at the end. So all audio is first
    written as floats. After the `with` block, `finish` rewrites the files that need another level
    or format.
    """

    def __init__(
        self, folder: ResultFolder, names: list[str], mixture: AudioStream, products: Products
    ) -> None:
        super().__init__()
        self._folder = folder
        self._mixture = mixture
        self._products = products
        if products.boost is not None:
            names = [*names, _ENHANCED]
        self._paths = [folder.staged(name) for name in names]
        self._peaks = np.zeros(len(names))
        self._powers = np.zeros(2)  # of the mixture, and of the enhanced mixture

    def __enter__(self) -> Self:
        self._files = [self.enter_context(wav_writer(path, self._mixture)) for path in self._paths]
        if self._products.save_factors:
            self._archive = self.enter_context(zipfile.ZipFile(self._folder.staged(_FACTORS), "w"))
        return self

    def write(self, part: Part) -> None:
        """Append one segment to each audio file, and save its factors if they were asked for."""
        sounds = list(part.stems)
        if self._products.boost is not None:
            target, residual = sounds
            sounds.append(target * 10 ** (self._products.boost / 20) + residual)
            self._powers += [
                np.square(x, dtype=float).sum() for x in (target + residual, sounds[2])
            ]
        self._peaks = np.maximum(self._peaks, [np.abs(sound).max() for sound in sounds])
        for append, sound in zip(self._files, sounds, strict=True):
            append(sound)
        if self._products.save_factors:
            suffix = f"_{part.span.number + 1}" if part.span.number else ""
            for name, array in part.rendered.factors.items():
                with self._archive.open(f"{name}{suffix}.npy", "w") as member:
                    np.save(member, array)

    def finish(self) -> float:
        """Give the files their final level and format, and return the gain that avoids clipping."""
        subtype = self._products.subtype
        levels = np.ones(len(self._paths))
        if self._products.boost is not None:
            levels[-1] = np.sqrt(self._powers[0] / self._powers[1])
        gain = 1.0
        if subtype != "FLOAT":
            gain = min(1.0, _FULL_SCALE / float(np.max(self._peaks * levels)))
        for path, level in zip(self._paths, levels.tolist(), strict=True):
            if level != 1 or subtype != "FLOAT":
                rescale(path, self._folder.staged("scratch"), self._mixture, gain * level, subtype)
        return gain


def write_attention(
    folder: ResultFolder, times: Floats, sources: dict[str, Floats], file: str = ATTENTION
) -> None:
    """Write a table with a row for each time in seconds, and a column for each source.

    `sources` maps each source's name to its (times,) probabilities.
    """
    table = np.column_stack([times, *sources.values()])
    rows = ([f"{time:.10g}", *(f"{p:.4f}" for p in row)] for time, *row in table)
    names = [f"{name}_1" if name == "time" else name for name in sources]
    write_csv(folder.staged(file), ["time", *names], rows)


def draw(
    folder: ResultFolder,
    names: list[str],
    mixture: AudioStream,
    side: Side | None,
    found: AttentionSummary | None,
) -> None:
    """Draw the mixture and the written stems, with any side information and attention."""
    from neurosep.files.pictures import separation as picture

    stems = {name[:-4]: open_audio(folder.staged(name), may_be_silent=True) for name in names}
    picture.draw(folder.staged(_PICTURE), {"mixture": mixture} | stems, side, found)
