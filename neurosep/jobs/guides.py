"""What steers a separation: a side file, or a side decoded from EEG."""

from typing import NamedTuple

from neurosep.attention.side import Side, place_side
from neurosep.audio.spectrogram import Dictionary
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, about
from neurosep.files.signals import read_signal
from neurosep.jobs.requests import Request
from neurosep.settings import Settings, Stage

_RANDOM_RATE = 32  # as a decoder gives


class Guide(NamedTuple):
    side: Side
    rate_from: str
    warnings: list[str]
    dictionary: Dictionary | None = None


def load_guide(request: Request, duration: float, settings: Settings) -> Guide | None:
    if request.side:
        return _from_file(request.side, request.side_rate, request.side_start, duration)
    if request.random_side:
        return _at_random(request, duration, settings)
    return _from_eeg(request, duration) if request.eeg else None


def _at_random(request: Request, duration: float, settings: Settings) -> Guide:
    """The paper's baseline. A decoder lends it its dictionary, and its number of rows."""
    from neurosep.files.decoders import load_decoder

    decoder = load_decoder(request.decoder) if request.decoder else None
    rows = decoder.model.weights.shape[2] if decoder else settings.components
    noise = settings.random(Stage.SIDE).standard_normal((rows, round(duration * _RANDOM_RATE) + 1))
    return Guide(
        Side(noise, _RANDOM_RATE), "--random-side", [], decoder.dictionary if decoder else None
    )


def _from_file(
    source: InputFile, rate: float | None, start: float | None, duration: float
) -> Guide:
    signal = read_signal(source, "the side")
    with about(source):
        if start is not None and signal.rate:
            if start < signal.first_time - 2 / signal.rate:
                raise InputError(f"its times begin at {signal.first_time:g} s, after --side-start")
            start = max(0.0, start - signal.first_time)
        side = place_side(signal.rows, duration, rate or signal.rate, start)
    origin = "--side-rate" if rate else "the file" if signal.rate else "the mixture's length"
    return Guide(side, origin, [])


def _from_eeg(request: Request, duration: float) -> Guide:
    from neurosep.decoding.model import Refitter
    from neurosep.files.decoders import load_decoder
    from neurosep.files.prepared_eeg import read_for_decoder
    from neurosep.files.recordings import TOLERANCE_SECONDS

    assert request.eeg and request.decoder
    if abs((request.excerpt.duration or duration) - duration) > TOLERANCE_SECONDS:
        raise InputError(f"--duration differs from the mixture's {duration:.2f} s; leave it out")
    decoder = load_decoder(request.decoder)
    eeg, warnings = read_for_decoder(request.eeg, request.excerpt, decoder, duration)
    refit = Refitter(decoder.model, eeg) if request.refit else None
    side = Side(decoder.model.decode(eeg), decoder.model.rate, refit=refit)
    return Guide(side, "the decoder", warnings, decoder.dictionary)
