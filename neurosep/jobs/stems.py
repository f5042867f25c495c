"""The files of a separation: stems, the enhanced mixture, factors and the picture."""

import zipfile
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.files.audio import open_audio, read_header, rescale, write_stems
from neurosep.files.results import ResultFolder
from neurosep.jobs.requests import Products, Request
from neurosep.separation.evidence import energies
from neurosep.separation.fitting import analysis_for
from neurosep.separation.pipeline import Rendered, Verdict
from neurosep.separation.segments import Mixture
from neurosep.separation.settings import Settings
from neurosep.separation.side import Side

_ENHANCED, _FACTORS, _PICTURE = "enhanced.wav", "factors.npz", "separation.png"
_FULL_SCALE = 1 - 2**-15


def stem_names(request: Request, settings: Settings) -> list[str]:
    if request.blind:
        return [f"source_{number}.wav" for number in range(1, settings.sources + 1)]
    return ["target.wav", "residual.wav"]


def file_names(request: Request, settings: Settings) -> list[str]:
    products = request.products
    wanted = {
        _ENHANCED: products.boost is not None,
        _FACTORS: products.save_factors,
        _PICTURE: products.plot,
    }
    return stem_names(request, settings) + [name for name, asked in wanted.items() if asked]


class Notes:
    """Keeps what the report and the picture need of each segment, and saves its factors."""

    def __init__(
        self, folder: ResultFolder, products: Products, mixture: Mixture, settings: Settings
    ) -> None:
        self.analysis = analysis_for(mixture.rate, settings)
        self.extents: list[tuple[float, float]] = []
        self.refinements: list[float] = []
        self.traces: list[Floats] = []  # (times and the target's activation, frames)
        self._archive = (
            zipfile.ZipFile(folder.staged(_FACTORS), "w") if products.save_factors else None
        )

    def __enter__(self) -> Self:
        self._save("frequencies", self.analysis.frequencies)
        return self

    def __exit__(self, *_: object) -> None:
        if self._archive:
            self._archive.close()

    def add(self, rendered: Rendered) -> None:
        span, times, (w, h) = rendered.segment.span, rendered.segment.times, rendered.factors
        activation = rendered.level * rendered.groups[0] @ energies(rendered.factors)
        self.traces.append(np.stack([times, activation])[:, span.own])
        self.extents.append((float(times[span.own][0]), float(times[span.own][-1])))
        self.refinements.append(round(rendered.refinement, 3))
        suffix = f"_{span.number + 1}" if span.number else ""
        for name, array in {"w": w, "h": h, "groups": rendered.groups, "times": times}.items():
            self._save(name + suffix, array)

    def _save(self, name: str, array: Floats) -> None:
        if self._archive:
            with self._archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def write(
    blocks: Iterable[Floats], folder: ResultFolder, request: Request, settings: Settings
) -> float:
    """Write the audio, and return the gain that kept it from clipping.

    The enhanced mixture's level and the peaks are known only at the end, so whatever depends on
    them is written as floats and then rewritten.
    """
    boost, subtype = request.products.boost, request.products.subtype
    names = stem_names(request, settings) + [_ENHANCED] * (boost is not None)
    peaks, powers = np.zeros(len(names)), np.zeros(2)

    def measured() -> Iterator[Floats]:
        for block in blocks:
            if boost is not None:
                mixture, enhanced = block.sum(axis=0), block[0] * 10 ** (boost / 20) + block[1]
                powers[:] += [np.square(x, dtype=np.float64).sum() for x in (mixture, enhanced)]
                block = np.concatenate([block, enhanced[None]])
            peaks[:] = np.maximum(peaks, np.abs(block).max(axis=(1, 2)))
            yield block

    write_stems(measured(), [folder.staged(name) for name in names], read_header(request.mix))
    levels = np.ones(len(names))
    if boost is not None:
        levels[-1] = np.sqrt(powers[0] / powers[1])
    gain = 1.0 if subtype == "FLOAT" else min(1.0, _FULL_SCALE / float(np.max(peaks * levels)))
    for name, level in zip(names, levels, strict=True):
        if level != 1 or subtype != "FLOAT":
            rescale(folder.staged(name), folder.staged("scratch"), gain * float(level), subtype)
    return gain


def draw(
    folder: ResultFolder,
    names: list[str],
    mixture: Mixture,
    steer: tuple[Side, Verdict] | None,
    notes: Notes,
) -> None:
    from neurosep.files.pictures import separation as picture

    stems = {name[:-4]: open_audio(folder.staged(name), may_be_silent=True) for name in names}
    steering = steer and picture.Steering(*steer, *np.hstack(notes.traces))
    picture.draw(folder.staged(_PICTURE), {"mixture": mixture} | stems, steering)
