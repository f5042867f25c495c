"""The files of a separation: stems, the enhanced mixture, attention, factors and the picture."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention.side import Side
from neurosep.attention.summary import AttentionSummary
from neurosep.dsp.segments import AudioStream, Span
from neurosep.files.audio.reading import Header, open_audio
from neurosep.files.audio.writing import rescale, write_stems
from neurosep.files.results.folders import ResultFolder
from neurosep.files.tables.writing import write_csv
from neurosep.jobs.common import short_name
from neurosep.jobs.requests import Request
from neurosep.separators.interface import Rendered
from neurosep.settings import Settings

_ENHANCED, _FACTORS, _PICTURE = "enhanced.wav", "factors.npz", "separation.png"
_ATTENTION = "attention.csv"
_FULL_SCALE = 1 - 2**-15


def stem_names(request: Request, settings: Settings) -> list[str]:
    if not request.blind:
        return ["target.wav", "residual.wav"]
    if not request.solo:
        return [f"source_{number}.wav" for number in range(1, settings.sources + 1)]
    names = [*(short_name(solo).lstrip(".") for solo in request.solo), "rest"][: settings.sources]
    taken = [name.casefold() for name in ["", "target", *names]]
    if len(set(taken)) < len(taken):
        names = [f"{name}_{number}" for number, name in enumerate(names, 1)]
    return [f"{name}.wav" for name in names]


def file_names(request: Request, settings: Settings) -> list[str]:
    products = request.products
    wanted = {
        _ATTENTION: not request.blind,
        _ENHANCED: products.boost is not None,
        _FACTORS: products.save_factors,
        _PICTURE: products.plot,
    }
    return stem_names(request, settings) + [name for name, asked in wanted.items() if asked]


@contextmanager
def factor_saver(folder: ResultFolder, wanted: bool) -> Iterator[Callable[[Span, Rendered], None]]:
    """A function that adds a segment's factors to the archive, if one is wanted."""
    if not wanted:
        yield lambda span, rendered: None
        return

    def save(span: Span, rendered: Rendered) -> None:
        suffix = f"_{span.number + 1}" if span.number else ""
        for name, array in rendered.factors.items():
            with archive.open(f"{name}{suffix}.npy", "w") as member:
                np.save(member, array)

    with zipfile.ZipFile(folder.staged(_FACTORS), "w") as archive:
        yield save


def write(
    blocks: Iterable[Floats],
    folder: ResultFolder,
    mixture: AudioStream,
    request: Request,
    settings: Settings,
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

    header = Header(mixture.rate, mixture.channels, mixture.samples)
    write_stems(measured(), [folder.staged(name) for name in names], header)
    levels = np.ones(len(names))
    if boost is not None:
        levels[-1] = np.sqrt(powers[0] / powers[1])
    gain = 1.0 if subtype == "FLOAT" else min(1.0, _FULL_SCALE / float(np.max(peaks * levels)))
    for name, level in zip(names, levels, strict=True):
        if level != 1 or subtype != "FLOAT":
            rescale(folder.staged(name), folder.staged("scratch"), gain * float(level), subtype)
    return gain


def write_attention(folder: ResultFolder, found: AttentionSummary) -> None:
    """A row for each second, and a column for each source."""
    table = np.column_stack([found.times, *found.by_second.values()])
    rows = ([f"{time:g}", *(f"{p:.4f}" for p in probabilities)] for time, *probabilities in table)
    write_csv(folder.staged(_ATTENTION), ["time", *found.by_second], rows)


def draw(
    folder: ResultFolder,
    names: list[str],
    mixture: AudioStream,
    side: Side | None,
    found: AttentionSummary | None,
) -> None:
    from neurosep.files.pictures import separation as picture

    stems = {name[:-4]: open_audio(folder.staged(name), may_be_silent=True) for name in names}
    picture.draw(folder.staged(_PICTURE), {"mixture": mixture} | stems, side, found)
