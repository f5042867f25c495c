"""The slow path chooses the audio path's next filter, from the sound and the side information.

It runs once a tick, which is about a quarter of a second. Its decisions depend only on its inputs,
and never on a clock, so a replay decides as the session did.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats
from neurosep.attention.belief import Belief
from neurosep.decoders.causal import CausalDecoder
from neurosep.decoders.model import Model
from neurosep.decoding.response import Response
from neurosep.live.convolution import partitioned
from neurosep.live.layout import Layout
from neurosep.live.modes import ModeSettings, ModeSwitch
from neurosep.live.room import Room
from neurosep.live.sources import Separating, Sources, Streams
from neurosep.study.markers import EventMarker

# EEG and side information are allowed this many seconds to arrive. Side information gets longer, as
# its decoder must first wait for 400 ms of EEG.
EEG_DELAY, SIDE_DELAY = 0.2, 0.6
_TICKS_IN_A_DECISION = 2  # Evidence comes too slowly to gain from deciding more often.
_LEAST_CHANGE = 0.01  # A weight must change by this much for a new filter to be worth a fade.
_DOUBT = 0.8  # the log-odds at which the less likely source is 8.7 dB down


class Plan(NamedTuple):
    """A Plan holds all the settings that the slow path needs."""

    layout: Layout
    signal_rate: float  # of the side information or the EEG, in Hz
    model: Model | None  # the decoder, if the signal is EEG
    response: Response | None
    switch_every: float | None
    # This many stems follow the mixture's channels. With none, the mixture is separated.
    stems: int
    sources: int | None
    modes: ModeSettings
    can_decode: bool  # If False, the signal is only monitored, as in a calibration.

    @property
    def inputs(self) -> int:
        """Return the number of input channels, counting the mixture and all the stems."""
        return (1 + self.stems) * self.layout.channels

    @property
    def delay(self) -> float:
        """Return the seconds that the signal is allowed for arriving."""
        return EEG_DELAY if self.model else SIDE_DELAY


class Tick(NamedTuple):
    """A Tick holds all that has come in since the slow path last ran."""

    samples: Floats  # (samples, inputs)
    signal: list[Floats]  # pieces of side information or EEG, each (rows, frames)
    markers: list[EventMarker]


class Decision(NamedTuple):
    """The slow path gives one decision for each tick."""

    sample: int  # the sample of the input at which the decision is due
    # The filter is `partitioned`. An empty array means the mixture, and None means no change.
    filter: Floats | None
    # These (sources,) set the gains. They are equal if nothing steers, and empty without sources.
    probabilities: Floats
    decoded: Floats  # (sources,) probabilities from the listener's EEG, whatever the mode
    is_steered: bool  # whether there were sources, and something to choose by
    mode: str
    side: Floats | None  # (rows, frames), as newly decoded from EEG
    usable: int  # the number of usable EEG channels, or of usable rows of side information
    arrived: int  # frames of the signal that had come by this tick
    markers: int  # the number of markers that had come by this tick
    late: int = 0  # The audio path applied the decision this many samples late.


class Steering:
    """Steering turns each tick of sound, signal and markers into a decision.

    With `in_background`, filters are estimated in another thread between the steps. The decisions
    are the same either way.
    """

    def __init__(self, plan: Plan, in_background: bool) -> None:
        layout = plan.layout
        self._plan = plan
        self._separating: Separating = (
            Streams(layout, plan.stems) if plan.stems else Room(layout, plan.sources, in_background)
        )
        self._decoder = plan.model and CausalDecoder(plan.model, plan.signal_rate)
        side_rate = plan.model.rate if plan.model else plan.signal_rate
        self._belief = Belief(layout.rate / layout.hop, side_rate, plan.response, plan.switch_every)
        self._switch = ModeSwitch(plan.modes)
        self._ticks = 0
        self._waiting: deque[Floats] = deque()  # pieces of the signal that are not yet due
        self._arrived = self._released = 0  # frames of the signal
        self._usable = 0
        self._believed: Floats | None = None
        self._in_use: tuple[Floats, Floats] | None = None  # the sources' filters, and weights

    def step(self, tick: Tick) -> Decision:
        """Take in one tick, and return the decision that follows from it."""
        layout = self._plan.layout
        self._ticks += 1
        now = self._ticks * layout.tick
        self._waiting += tick.signal
        self._arrived += sum(piece.shape[1] for piece in tick.signal)
        sources = self._separating.step(tick.samples)
        if sources:
            levels = sources.levels(layout)
            centres = now - layout.hop * np.arange(levels.shape[2], 0, -1) - layout.look_ahead
            self._belief.add_sound(levels, centres / layout.rate)

        self._switch.advance(tick.markers, now / layout.rate)
        present = sources.present if sources else np.zeros(0, bool)
        side = None
        if self._ticks % _TICKS_IN_A_DECISION == 0:
            side = self._hear_until(now / layout.rate - self._plan.delay)
            self._believed = self._belief.probabilities() if sources else None
            if sources:
                self._switch.move_sham(now / layout.rate, len(present))
        steering = self._switch.steering(self._believed, len(present)) if sources else None
        probabilities = _among_present(steering, present)
        return Decision(
            sample=now + layout.tick // 4,  # This step is allowed a quarter of a tick.
            filter=self._filter(None if steering is None else sources, probabilities),
            probabilities=probabilities,
            decoded=_among_present(self._believed, present),
            is_steered=steering is not None,
            mode=self._switch.condition.mode,
            side=side,
            usable=self._usable,
            arrived=self._arrived,
            markers=self._switch.markers_received,
        )

    def _hear_until(self, time: float) -> Floats | None:
        """Use the signal that has arrived, up to this time in seconds.

        Return the (rows, frames) that were newly decoded from EEG, or None if there are none.
        """
        wanted = int(time * self._plan.signal_rate) - self._released
        pieces = []
        while self._waiting and wanted > 0:
            piece = self._waiting.popleft()
            if piece.shape[1] > wanted:
                self._waiting.appendleft(piece[:, wanted:])
            pieces.append(piece[:, :wanted])
            wanted -= piece.shape[1]
        if not pieces:
            self._usable = 0
            return None
        signal = np.hstack(pieces)
        self._released += signal.shape[1]
        if not self._plan.can_decode:
            self._usable = int(np.sum(np.fmax.reduce(signal, 1) > np.fmin.reduce(signal, 1)))
            return None
        if not self._decoder:
            self._usable = int(np.isfinite(signal[:, -1]).sum())
            self._belief.add_side(signal)
            return None
        side, self._usable = self._decoder.decode(signal)
        self._belief.add_side(side)
        return side

    def _filter(self, sources: Sources | None, probabilities: Floats) -> Floats | None:
        """Return the next filter, in the form that a Decision holds.

        Sound that belongs to no source gets the weight of the least likely source.
        """
        last = self._in_use
        if sources is None:
            self._in_use = None
            return np.zeros(0) if last else None
        wanted = weights(probabilities)
        if last and last[0] is sources.filters and np.abs(last[1] - wanted).max() < _LEAST_CHANGE:
            return None
        self._in_use = sources.filters, wanted
        layout = self._plan.layout
        least = wanted[sources.present].min()
        taps = np.tensordot((wanted - least).astype(np.float32), sources.filters, 1)
        taps[..., : layout.look_ahead + 1] += least * layout.passing(self._plan.inputs)
        return partitioned(taps, layout.block)


def weights(probabilities: Floats) -> Floats:
    """Return each source's amplitude in the target, from probabilities along the last axis.

    The likeliest source has 1, and the others fall with the square of the log-odds. So the drift
    that weak side information causes is hardly heard: odds of 11 to 9 make a difference of 0.5 dB,
    and odds of 2 to 1 make 6.5 dB.
    """
    odds = np.maximum(probabilities, 1e-12) / probabilities.max(axis=-1, keepdims=True)
    return np.exp(-((np.log(odds) / _DOUBT) ** 2))


def _among_present(believed: Floats | None, present: Flags) -> Floats:
    """Share the probability among the sources that are present, equally if there is no belief."""
    shares = np.ones(len(present))
    if believed is not None and len(present):  # The belief may be from before someone joined.
        shares *= believed.mean()
        shares[: len(believed)] = believed + 1e-12
    return shares * present / shares[present].sum()
