"""Open the signal that steers a live run, which is EEG or side information.

The signal comes from a file, an LSL stream or a session's recording.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.decoding.memory import Seen
from neurosep.decoding.preprocessing import Eeg, resampled
from neurosep.decoding.response import Response
from neurosep.decoding.sign_hashes import sign_hash
from neurosep.errors import InputError, each_about
from neurosep.files.arrays.sides import read_side
from neurosep.files.inputs import InputFile, about, parsing
from neurosep.files.recordings.channels import Channels, pick_channels
from neurosep.files.recordings.reading import eeg_rate, locate
from neurosep.files.recordings.stretch import read_with_holes
from neurosep.files.results import responses
from neurosep.files.results.decoders import SavedDecoder, load_decoder
from neurosep.files.results.sessions import Recorded
from neurosep.jobs.live.request import LiveRequest, Named
from neurosep.lab.clock import SoundClock
from neurosep.pipelines.decode import require_fit

_TRAINED_ON = (
    "The result is too good to be true, because the decoder was trained on some of this EEG. "
    "Use EEG that was left out of the training."
)
_UNNAMED = "The channels have no names, so they are assumed to be in the decoder's order."


class Feed(Protocol):
    """A Feed delivers the signal piece by piece, as the sound goes on."""

    @property
    def warnings(self) -> list[str]:
        """List what has gone wrong so far."""

    def take(self, seconds: float) -> Floats:
        """Return the new (frames, channels) that have come by this time in the sound."""


class LiveSignal(NamedTuple):
    """A LiveSignal holds the feed of EEG or side information, and all that describes it."""

    feed: Feed
    rate: float
    channels: int
    names: list[str] | None
    picks: list[int]  # the channels that are used, in the decoder's order
    decoder: SavedDecoder | None = None
    response: Response | None = None  # of the decoder that made the side information
    warnings: Sequence[str] = ()
    units: list[str] | None = None  # of all the channels, if a stream has stated them
    start: float = 0.0  # the seconds into an EEG file at which the sound starts
    seconds: float = np.inf  # the length of that file from `start` on
    kind: str = "side"  # or "eeg", or "none" in a run that has neither


class _StoredFeed:
    """Deliver a signal that is stored in a file.

    `read` returns (frames, channels) from one frame up to another, or as many as there are.
    `frames_by` says how many frames have come by a time in seconds.
    """

    def __init__(
        self, read: Callable[[int, int], Floats], frames_by: Callable[[float], int]
    ) -> None:
        self._read = read
        self._frames_by = frames_by
        self._taken = 0
        self.warnings: list[str] = []

    def take(self, seconds: float) -> Floats:
        """Return the new (frames, channels) that have come by this time in the sound."""
        frames = self._read(self._taken, max(self._frames_by(seconds), self._taken))
        self._taken += len(frames)
        return frames


def open_signal(
    request: LiveRequest,
    recorded: Recorded | None,
    decoder_path: Path | None,
    duration: float | None,
    clock: SoundClock,
) -> LiveSignal:
    """Open the run's signal, and load its decoder if there is one.

    `duration` is the length of the sound in seconds, if that is known.
    """
    decoder = load_decoder(decoder_path) if decoder_path else None
    source = request.signal or request.audio
    kind = recorded.session.signal if recorded else "eeg" if request.eeg else "side"
    if not (recorded or request.signal):
        nothing = _StoredFeed(lambda start, stop: np.zeros((0, 1)), int)
        return LiveSignal(nothing, 1, 1, None, [], kind="none")
    with about(source):
        if recorded:
            signal = _from_recorded(request, recorded, decoder)
        elif isinstance(source, Named):
            signal = _from_stream(request, source.name, decoder, clock)
        elif request.eeg:
            signal = _from_eeg_file(request, source, decoder, duration)
        else:
            signal = _from_side_file(request, source, duration)
        if decoder:
            require_fit(decoder, len(signal.picks), signal.rate)
    return signal._replace(decoder=decoder, kind=kind)


def _from_side_file(request: LiveRequest, source: InputFile, duration: float | None) -> LiveSignal:
    side, _, warnings = read_side(source, request.side_rate, request.side_start, duration)
    warnings += each_about(source, side.warnings())
    with_holes = side.rows if side.missing is None else np.where(side.missing, np.nan, side.rows)
    frames = with_holes[:, round(side.start * side.rate) :].T
    feed = _StoredFeed(lambda start, stop: frames[start:stop], lambda time: int(time * side.rate))
    rows = len(side.rows)
    return LiveSignal(feed, side.rate, rows, None, list(range(rows)), None, side.response, warnings)


def _from_eeg_file(
    request: LiveRequest, source: InputFile, decoder: SavedDecoder | None, duration: float | None
) -> LiveSignal:
    located = locate(source, request.excerpt, duration, decoder.channels if decoder else None)
    channels = len(located.marked_bad)

    def read(start: int, stop: int) -> Floats:
        stretch = located.stretch[start:stop]
        if not stretch:
            return np.zeros((0, channels), np.float32)
        with about(source):
            eeg, _ = read_with_holes(located.selection, channels, stretch)
        if decoder and _was_trained_on(eeg, located.rate, decoder):
            feed.warnings = [f"{source}: {_TRAINED_ON}"]
        eeg[located.marked_bad] = np.nan
        return eeg.T

    # The file is read ten seconds at a time. `Live` holds back samples that come early.
    feed = _StoredFeed(read, lambda time: int((time // 10 + 1) * 10 * located.rate))
    warnings = each_about(source, located.warnings)
    picks = list(range(channels))
    signal = LiveSignal(feed, located.rate, channels, located.names, picks, warnings=warnings)
    start, seconds = (x / located.rate for x in (located.stretch.start, len(located.stretch)))
    return signal._replace(start=start, seconds=seconds)


def _was_trained_on(eeg: Floats, rate: float, decoder: SavedDecoder) -> bool:
    """Say whether the decoder was trained on this (channels, samples) EEG, which may have NaN."""
    can_hash = eeg.shape[1] >= rate and np.isfinite(eeg).all()
    own = sign_hash(Eeg(resampled(eeg, rate), np.ones(len(eeg), bool))) if can_hash else None
    return decoder.memory.recall(eeg, own, 0)[0] is not Seen.NEVER


def _from_stream(
    request: LiveRequest, name: str, decoder: SavedDecoder | None, clock: SoundClock
) -> LiveSignal:
    from neurosep.lab.feeds import StreamFeed
    from neurosep.lab.receiver import Receiver
    from neurosep.lab.streams import find_stream

    receiver = Receiver(find_stream(name, "eeg" if request.eeg else "side"))
    channels, names = receiver.channels, receiver.names
    if request.eeg:
        rate = eeg_rate(receiver.rate or None, request.excerpt.eeg_rate)
        picks, warnings = _eeg_channels(names, channels, request, decoder)
    else:
        rate = request.side_rate or receiver.rate
        if not rate:
            raise InputError("The stream has no fixed rate. To state one, add --side-rate.")
        limits.check("side rows", channels)
        picks, warnings = list(range(channels)), []
    feed = StreamFeed(receiver, rate, clock)
    return LiveSignal(feed, rate, channels, names, picks, warnings=warnings, units=receiver.units)


def _from_recorded(
    request: LiveRequest, recorded: Recorded, decoder: SavedDecoder | None
) -> LiveSignal:
    """Replay a session's signal with each frame as late as it was, so that the decisions match."""
    session = recorded.session
    times, frames, _, _ = recorded.arrivals

    def frames_by(time: float) -> int:
        decision = np.searchsorted(times, time)
        return int(frames[decision] if decision < len(times) else time * session.signal_rate)

    picks = session.picks
    warnings: list[str] = []
    if request.decoder or request.excerpt.channels:
        if session.signal != "eeg":
            raise InputError("This session recorded no EEG. Leave out --decoder and --channels.")
        picks, warnings = _eeg_channels(session.names, session.channels, request, decoder)
    with parsing("a session's recording"):
        response = responses.from_json(session.response) if session.response else None
    feed = _StoredFeed(recorded.read_signal, frames_by)
    rate, channels, names = session.signal_rate, session.channels, session.names
    return LiveSignal(feed, rate, channels, names, picks, None, response, warnings, session.units)


def _eeg_channels(
    names: list[str] | None, total: int, request: LiveRequest, decoder: SavedDecoder | None
) -> tuple[list[int], list[str]]:
    channels = Channels(names, total, range(total))
    wanted = decoder.channels if decoder else None
    picks, warnings = pick_channels(channels, request.excerpt.channels, wanted)
    if wanted and not (names or request.excerpt.channels):
        warnings.append(_UNNAMED)
    return picks, each_about(request.signal or request.audio, warnings)
