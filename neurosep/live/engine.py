"""`Live` takes blocks of sound and frames of side information, and returns steered blocks."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.decoding.response import Response
from neurosep.errors import InputError
from neurosep.live import BOOST_DB, LATENCY_MS
from neurosep.live.ears import EarGuard
from neurosep.live.layout import Layout
from neurosep.live.modes import ModeSettings
from neurosep.live.path import AudioPath
from neurosep.live.settings import (
    check_settings,
    check_sound,
    possible_sources,
    seconds_between_switches,
)
from neurosep.live.sham import YokedSham
from neurosep.live.steering import Plan, Tick
from neurosep.live.timetable import Timetable
from neurosep.live.worker import Inline, Worker
from neurosep.pipelines.decoder import Decoder
from neurosep.study.labels import EEG
from neurosep.study.markers import EventMarker, check_marker
from neurosep.threads import drained

_LOUDEST = 1e12  # float32 can still hold the square of a sample this large.


class LiveBlock(NamedTuple):
    """A LiveBlock holds three sounds, each with the shape of the block that came in.

    Attributes
    ----------
    target : ndarray
        The attended source.
    residual : ndarray
        The rest of the mixture.
    played : ndarray
        The sound to play: the target, plus the residual turned down by the boost.
    """

    target: Floats
    residual: Floats  # The target and the residual add up to the mixture.
    played: Floats


class Live:
    """Bring out the source that a listener attends to, block by block, as the sound comes in.

    Pass the sound to `process`, and pass side information or EEG to `hear`. Side information is a
    signal that rises and falls with the attended source, such as its envelope decoded from EEG.

    `Live` opens no device or stream, and reads no clock. It keeps time by counting, so the first
    sample of sound and the first frame given to `hear` must belong to the same moment. Use it in a
    ``with`` block, or call `close` at the end.

    Parameters
    ----------
    rate : int
        The sampling rate of the sound, from 8,000 to 96,000 Hz.
    channels : int, default=2
        The number of channels of the sound, up to 8. At least two are needed, unless there are
        `stems`.
    side_rate : float or None, default=None
        The frame rate of the side information, in Hz. Give it if `hear` will be given side
        information.
    response : Response or None, default=None
        The ``response`` of the `Decoder` that made the side information. It describes how that
        decoder's output follows the sound. It is ignored if `decoder` is given.
    decoder : Decoder or None, default=None
        A trained decoder. Give it with `eeg_rate`, in place of `side_rate` and `response`, if
        `hear` will be given EEG.
    eeg_rate : float or None, default=None
        The sampling rate of the EEG, in Hz. It is required with `decoder`.
    stems : sequence of str, default=()
        The names of 2 to 16 known sources, whose sound you pass with each block. `Live` then
        chooses among these stems, and does not separate the mixture itself.
    sources : {2, 3, 4} or None, default=None
        The number of talkers in the mixture. By default they are counted. It is not used with
        `stems`.
    boost : float, default=9.0
        The most by which the attended source stands out from the rest, from 0 to 120 dB. The rest
        is turned down, and the attended source is not turned up.
    latency : float, default=9.5
        The latency in milliseconds, from 2 to 60. It covers one block of `block_size` samples and
        the filters' look-ahead. More latency separates better. Stems need only the block.
    switch_every : float, "never" or None, default=None
        The mean time between switches of attention, in seconds. It must be at least 2, or "never"
        if the listener stays with one source. By default it is inferred.
    steering : {"eeg", "off", "cue", "sham"}, default="eeg"
        The mode of steering at the start, which `mark` can change later. "eeg" follows the
        listener's decoded attention, "off" plays the mixture, "cue" follows the instruction given
        through `mark`, and "sham" moves the gains regardless of the listener. Only "eeg" needs
        side information or a decoder.
    sham : tuple of (array-like, array-like) or None, default=None
        The time course that sham steering repeats, such as another session's decoded attention.
        The first array holds two or more times in seconds, which rise from 0. The second holds
        probabilities of shape (n_times, n_sources). By default the sham is drawn at random.
    seed : int, default=0
        The seed of a sham that is drawn at random. Give each listener a different seed.
    realtime : bool, default=False
        Set this to True with a sound device. The steering then runs in a process of its own, and
        `process` never waits for it. If False, `process` waits for each decision, and the same
        input always gives the same output.

    Raises
    ------
    ValueError
        If an argument is invalid.
    RuntimeError
        If `realtime` is True and the steering's process cannot start.
    """

    def __init__(
        self,
        rate: int,
        channels: int = 2,
        *,
        side_rate: float | None = None,
        response: Response | None = None,
        decoder: Decoder | None = None,
        eeg_rate: float | None = None,
        stems: Sequence[str] = (),
        sources: int | None = None,
        boost: float = BOOST_DB,
        latency: float = LATENCY_MS,
        switch_every: float | Literal["never"] | None = None,
        steering: str = EEG,
        sham: tuple[ArrayLike, ArrayLike] | None = None,
        seed: int = 0,
        realtime: bool = False,
    ) -> None:
        if not isinstance(decoder, Decoder | None):
            raise InputError("decoder must be a Decoder. Load one with Decoder.load.")
        check_settings(steering, boost, latency, sources)
        check_sound(rate, channels, len(stems))
        signal_rate = eeg_rate if decoder else side_rate
        can_decode = bool(decoder) or signal_rate is not None
        if not can_decode and steering != EEG:
            signal_rate = rate if eeg_rate is None else eeg_rate
        if not (signal_rate and 0 < signal_rate < math.inf):
            raise InputError(
                "The rate of the side information or EEG is missing or invalid. Give a side_rate "
                "above 0, or give a decoder and an eeg_rate above 0."
            )
        seconds = seconds_between_switches(switch_every)
        model = decoder.model if decoder else None
        if model:
            model.check_rate(signal_rate)
        response = decoder.saved.response if decoder else response
        layout = Layout.of(int(rate), channels, latency)
        if stems:
            # Stems are only scaled, so they need no look-ahead.
            layout = layout._replace(look_ahead=0)
        self._stems = list(stems)
        yoked = sham and YokedSham.checked(*sham)
        modes = ModeSettings(steering, possible_sources(stems, sources), yoked, seed)
        self._plan = plan = Plan(
            layout, signal_rate, model, response, seconds, len(stems), sources, modes, can_decode
        )
        self._rest_gain = np.float32(10 ** (-boost / 20))

        self._path = AudioPath(layout, plan.inputs)
        self._ears = EarGuard(layout.rate, channels)
        self._samples = 0  # processed so far
        self._tick = np.zeros((layout.tick, plan.inputs), np.float32)
        self._signal: deque[Floats] = deque()
        self._markers: deque[EventMarker] = deque()
        self._rows = model.channels if model else None
        self.timetable = Timetable(layout, self._path.passing)
        self._slow = (Worker if realtime else Inline)(plan, self.timetable.coming)

    def hear(self, frames: ArrayLike) -> None:
        """Take in the next frames of side information, or the next samples of EEG.

        Any thread may call this method.

        Parameters
        ----------
        frames : array-like of shape (n_frames,), (n_frames, n_rows) or (n_samples, n_channels)
            The side information or, with a decoder, the EEG with its channels in the decoder's
            order. Give NaN for any frames that were lost, so that later frames keep their timing.

        Raises
        ------
        ValueError
            If the number of columns differs from that of earlier calls, or from the decoder's
            number of channels.
        """
        values = np.array(frames, float, ndmin=1)
        if not values.size:
            return
        rows = values.reshape(len(values), -1).T
        if values.ndim > 2 or len(rows) != (self._rows or len(rows)):
            raise InputError(
                f"The frames have the shape {values.shape}. Give an array of shape (frames, "
                f"{self._rows or 'rows'})."
            )
        limits.check("side rows", len(rows))
        self._rows = len(rows)
        self._signal.append(rows)

    def mark(self, value: str, onset: float | None = None) -> None:
        """Take in a marker, which gives the listener's instruction or sets the mode of steering.

        Any thread may call this method.

        Parameters
        ----------
        value : str
            The marker's text. "attend NAME" says that the listener was told to attend to that
            source, "attend none" ends the instruction, and "steering MODE" changes the mode, as in
            "steering sham". Any other text has no effect.
        onset : float or None, default=None
            The time from which the marker holds, in seconds since the first sample of sound. By
            default the marker holds from the end of the sound that has been processed so far.

        Raises
        ------
        ValueError
            If the marker names an unknown source or mode, or asks for steering by EEG when nothing
            is decoded. An unknown source also ends the current instruction.
        """
        now = self._samples / self._plan.layout.rate
        self._markers.append(EventMarker(now if onset is None else onset, value))
        check_marker(value, self._plan.modes.names, self._plan.can_decode)

    def process(self, block: ArrayLike, stems: Sequence[ArrayLike] = ()) -> Floats:
        """Steer the next block of the mixture, and return the sound to play.

        Parameters
        ----------
        block : array-like of shape (n_samples, n_channels)
            The next samples of the mixture, with a full scale of 1. A block may have any length,
            and a mono block may have the shape (n_samples,). NaN and infinity count as silence.
        stems : sequence of array-like, default=()
            The same stretch of each stem, if `Live` was given the names of stems. The stems come
            in the order of their names, and each has the shape of `block`.

        Returns
        -------
        played : ndarray of shape (n_samples, n_channels)
            The steered sound, which has the shape of `block` and stays within full scale. It is
            `delay` samples behind the input.
        """
        return self.outputs(block, stems).played

    def split(self, block: ArrayLike, stems: Sequence[ArrayLike] = ()) -> tuple[Floats, Floats]:
        """Separate the next block of the mixture into the attended source and the rest.

        Call this method in place of `process`, and not in addition to it.

        Parameters
        ----------
        block : array-like of shape (n_samples, n_channels)
            The next samples of the mixture, as for `process`.
        stems : sequence of array-like, default=()
            The same stretch of each stem, as for `process`.

        Returns
        -------
        target : ndarray of shape (n_samples, n_channels)
            The attended source, `delay` samples behind the input.
        residual : ndarray of shape (n_samples, n_channels)
            The rest. The target and the residual add up to the delayed mixture.
        """
        return self.outputs(block, stems)[:2]

    def outputs(self, block: ArrayLike, stems: Sequence[ArrayLike] = ()) -> LiveBlock:
        """Steer the next block, and return the target, the residual and the sound to play.

        Call this method in place of `process` or `split` if you need the results of both.

        Parameters
        ----------
        block : array-like of shape (n_samples, n_channels)
            The next samples of the mixture, as for `process`.
        stems : sequence of array-like, default=()
            The same stretch of each stem, as for `process`.

        Returns
        -------
        outputs : LiveBlock
            A named tuple of ``target``, ``residual`` and ``played``. Each has the shape of
            `block`, and is `delay` samples behind the input.
        """
        inputs, step = self._inputs(block, stems), self._plan.layout.step
        target = np.empty((len(inputs), self._plan.layout.channels), np.float32)
        mixture = np.empty_like(target)
        done = 0
        while done < len(inputs):
            # Filters change only at fixed samples, so the blocks' lengths make no difference.
            if self._samples % step == 0 and not self._path.is_fading:
                wanted = self.timetable.filter_at(self._samples)
                if wanted is not self._path.filter:
                    self._path.fade_to(wanted)
            piece = slice(done, min(done + step - self._samples % step, len(inputs)))
            mixture[piece], target[piece] = self._path.process(inputs[piece])
            self._pass_on(inputs[piece])
            done = piece.stop
        residual = mixture - target
        played = target + self._rest_gain * residual  # The boost only turns the rest down.
        self._ears.limit(played, mixture)
        return LiveBlock(*(x.reshape(np.shape(block)) for x in (target, residual, played)))

    @property
    def attention(self) -> dict[str, float]:
        """Return the probabilities that are moving the gains at this moment.

        Returns
        -------
        attention : dict of str to float
            Each source's probability, by its name. The dictionary is empty until there are sources
            to choose among.
        """
        probabilities = self.timetable.latest.probabilities.tolist()
        return dict(zip(self.source_names(len(probabilities)), probabilities, strict=True))

    @property
    def block_size(self) -> int:
        """Return the length of block for which `latency_ms` holds.

        Returns
        -------
        block_size : int
            The number of samples in such a block. `process` also takes blocks of other lengths.
        """
        return self._plan.layout.block

    @property
    def delay(self) -> int:
        """Return how far the output is behind the input.

        Returns
        -------
        delay : int
            The delay in samples, which is the filters' look-ahead. It is 0 with stems.
        """
        return self._plan.layout.look_ahead

    @property
    def latency_ms(self) -> float:
        """Return the latency of one block of `block_size` samples plus the `delay`.

        Returns
        -------
        latency_ms : float
            The latency in milliseconds. A sound device's buffers add to it.
        """
        return self._plan.layout.latency_ms

    @property
    def tick_size(self) -> int:
        """Return the interval between two decisions of the steering.

        Returns
        -------
        tick_size : int
            The interval in samples, which is about a quarter of a second.
        """
        return self._plan.layout.tick

    @property
    def failure(self) -> str | None:
        """Return the reason why the steering's process has stopped, if it has.

        Returns
        -------
        failure : str or None
            The reason, or None if nothing has failed. After a failure the mixture is played. With
            ``realtime=False`` the value is always None, as errors are raised instead.
        """
        return self._slow.failure

    @property
    def steering_seconds(self) -> float:
        """Return the CPU time that the steering's process has used.

        Returns
        -------
        steering_seconds : float
            The time in seconds. It is 0 with ``realtime=False``, which starts no process.
        """
        return self._slow.cpu_seconds

    def source_names(self, count: int) -> list[str]:
        """Return the names of the first `count` sources.

        Parameters
        ----------
        count : int
            The number of names to return.

        Returns
        -------
        names : list of str
            The names of the stems or, without stems, "source_1", "source_2" and so on.
        """
        return possible_sources(self._stems, count)[:count]

    def close(self) -> None:
        """Stop the steering, and end its process if it has one.

        Leaving a ``with`` block calls this method.
        """
        self._slow.close()
        self.timetable.close(self._samples)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _inputs(self, block: ArrayLike, stems: Sequence[ArrayLike]) -> Floats:
        """Join the mixture and its stems as (samples, inputs), with 0 for any invalid sample."""
        channels = self._plan.layout.channels
        sounds = [np.asarray(sound, np.float32) for sound in (block, *stems)]
        shape = sounds[0].shape
        if not shape or (shape[1:] or (1,)) != (channels,):
            raise InputError(
                f"The block has the shape {shape}. Give an array of shape (samples, {channels})."
            )
        if [sound.shape for sound in sounds[1:]] != [shape] * len(self._stems):
            raise InputError(
                f"The stems do not match those that Live was set up with. Give {len(self._stems)} "
                "stems, each with the shape of the block."
            )
        inputs = np.column_stack(sounds)
        inputs[~(np.abs(inputs) < _LOUDEST)] = 0
        return inputs

    def _pass_on(self, inputs: Floats) -> None:
        """Collect the inputs, and give them to the slow path whenever a tick is complete."""
        self._tick[self._samples % len(self._tick) :][: len(inputs)] = inputs
        self._samples += len(inputs)
        if self._samples % len(self._tick):
            return
        tick = Tick(self._tick, drained(self._signal), drained(self._markers))
        self._tick = np.empty_like(self._tick)
        self._slow.give(tick)
