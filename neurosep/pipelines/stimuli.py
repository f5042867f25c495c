"""Turn the sounds that were heard in the trials into the features that a decoder predicts."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats, centred, divided, interpolated, standardised
from neurosep.decoding.preprocessing import RATE
from neurosep.dsp.spectrogram import Dictionary
from neurosep.errors import InputError, Message, Parameter
from neurosep.features import activations, confounds, envelope, kind_of, mel, needs_bands
from neurosep.features.contours import contours
from neurosep.files.inputs import about
from neurosep.files.recordings.stretch import TOLERANCE_SECONDS
from neurosep.files.spool import Spool
from neurosep.pipelines.trials import Source, Store, Trial
from neurosep.threads import in_order
from neurosep.wording import counted

_HIGHEST_RATE = 200_000  # No audio has a higher rate in Hz, so the unit would have to be wrong.
_MOST_SECONDS = 3600 * limits.LIMITS["hours of audio"]
_IF_AUDIO = Message(
    " If the array holds audio, give its sampling rate with ", Parameter("audio_rate"), "."
)


class _Loaded(NamedTuple):
    rows: Floats  # (rows, frames): a sound's envelope or spectrogram, or a user's own features
    rate: float | None
    is_sound: bool
    first_time: float = 0.0  # the time of the first frame in seconds, where the sound starts at 0
    warnings: Sequence[str] = ()
    bands: Floats | None = None  # (mel bands, frames) of a sound, if a feature needs them
    names: list[str] | None = None  # the names of an array's rows, if its file has them


class Analysed(NamedTuple):
    """Analysed holds the analysis of one of a trial's sounds, from the start of the trial on."""

    rows: Floats  # (rows, frames): its envelope, its activations, or a user's own features
    bands: Floats | None  # (mel bands, frames)
    names: list[str] | None


class Sounds(NamedTuple):
    """Sounds holds the features of one trial's sounds. Each sound is a (rows, frames) array."""

    target: Floats
    ignored: list[Floats]
    mixture: Floats | None  # what a listener who attended to nothing would follow
    features: Floats  # (sounds, features, frames), standardised; the attended sound is the first


class Stimuli:
    """Stimuli reads and analyses each stimulus once, however many listeners heard it.

    Audio is analysed for the named `features`, at `rate` frames a second. Arrays of features are
    compressed, as an envelope is, only if all of them are amplitudes, so that every trial is
    treated alike. With `as_given`, the arrays are left exactly as they are.
    """

    def __init__(
        self,
        rows: Sequence[Trial],
        store: Store,
        features: Sequence[str],
        threads: int,
        *,
        may_compress: bool = True,
        rate: float = RATE,
        as_given: bool = False,
    ) -> None:
        self.rate, self.store = rate, store
        self._features, self._as_given = features, as_given
        self._envelope_of = cache(self._read_envelope)
        may_compress = may_compress and not as_given
        self._attended = Counter(row.stimulus for row in rows)
        self._ignored = Counter(source for row in rows for source in row.ignored)
        keys = [(source, row.audio_rate) for row in rows for source in (row.stimulus, *row.ignored)]
        self._places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        self._loaded = Spool(in_order(lambda key: self._load(*key), self._places, threads))
        amplitudes = {
            source: envelope.is_amplitude(loaded.rows)
            for (source, _), loaded in zip(self._places, self._loaded, strict=True)
            if not loaded.is_sound
        }
        self.compressed = may_compress and all(amplitudes.values()) if amplitudes else None
        self.warnings = [warning for loaded in self._loaded for warning in loaded.warnings]
        if may_compress and not self.compressed and any(amplitudes.values()):
            signed = min(amplitudes, key=lambda source: amplitudes[source])
            self.warnings.append(
                f"No stimulus array is compressed, because {signed} swings below zero while others "
                "look like amplitudes. Check that all the arrays hold the same kind of feature."
            )

    def learn(self, rows: Sequence[Trial], components: int, seed: int) -> Dictionary | None:
        """Learn an NMF dictionary of `components` spectra from these trials' attended sounds.

        Return None unless the feature is "activations", as no other feature needs a dictionary.
        """
        if "activations" not in self._features:
            return None

        def analysed(key: tuple[Source, int | None]) -> Floats:
            """Return a stimulus's spectrogram, or raise InputError if the stimulus is not audio."""
            loaded: _Loaded = self._loaded[self._places[key]]
            if not loaded.is_sound:
                with about(key[0]):
                    raise _needs_audio("activations")
            return loaded.rows

        solos = dict.fromkeys((row.stimulus, row.audio_rate) for row in rows)
        rng = np.random.default_rng(seed)
        return activations.learn(map(analysed, solos), len(solos), components, rng)

    def features(self, row: Trial, dictionary: Dictionary | None) -> list[Analysed]:
        """Return the analysis of a trial's attended sound, and then of each ignored sound."""
        found = []
        for source in (row.stimulus, *row.ignored):
            loaded = self._loaded[self._places[source, row.audio_rate]]
            rows, rate, is_sound, first_time, _, bands, names = loaded
            if is_sound:
                rows = activations.express(rows, dictionary) if dictionary else rows
            elif not self._as_given:
                rate = rate or self.store.eeg_rate(row)
                with about(source):
                    if not (rate <= _HIGHEST_RATE and 1 <= rows.shape[1] / rate <= _MOST_SECONDS):
                        raise InputError(
                            f"The stimulus lasts {rows.shape[1] / rate:.3g} s at {rate:g} Hz, "
                            "which is not plausible. Check its rate."
                        )
                rows = rows[:, min(max(0, round(-first_time * rate)), rows.shape[1] - 2) :]
                rows = envelope.given(rows, rate, bool(self.compressed), self.rate)
            with about(source):
                bands = None if bands is None else self._from(row.audio_onset, bands)
                found.append(Analysed(self._from(row.audio_onset, rows), bands, names))
        return found

    def fitted(
        self, row: Trial, analysed: list[Analysed], shape: tuple[int, int], names: Sequence[str]
    ) -> Sounds:
        """Cut or pad a trial's sounds to the decoder's (rows, frames), and derive named features.

        Raise InputError if a sound is constant, or has the wrong duration or number of rows.
        """
        rows, frames = shape
        for source, (heard, _, _) in zip((row.stimulus, *row.ignored), analysed, strict=True):
            lasts, eeg_lasts = heard.shape[1] / self.rate, frames / self.rate
            too_long = lasts > eeg_lasts + 2 * TOLERANCE_SECONDS and not row.excerpt.duration
            with about(source):
                if lasts < eeg_lasts - TOLERANCE_SECONDS or too_long:
                    after = " after its audio_onset" if row.audio_onset else ""
                    remedy = _IF_AUDIO if heard.shape[1] > 10 * frames else ""
                    raise InputError(
                        f"The stimulus lasts {lasts:.2f} s{after}, but its EEG lasts "
                        f"{eeg_lasts:.2f} s. Check that they belong together, and check their "
                        "rates.",
                        remedy,
                    )
                if len(heard) != rows:
                    raise InputError(
                        f"The stimulus has {counted(len(heard), 'row')} of features, but the "
                        f"decoder is for {rows}. Give the same features in every trial."
                    )
                if not np.ptp(heard[:, :frames], axis=1).any():
                    raise InputError(
                        "The stimulus is constant, so there is nothing to decode. Check that it "
                        "is the right one."
                    )
        attended, *others = (_at_length(each.rows, frames) for each in analysed)
        gain = confounds.allowance(self._attended[row.stimulus], self._ignored[row.stimulus])
        mixture = None
        if others:
            mixture = confounds.whole_mixture(attended, others, gain, self._played(row, frames))
        target = attended if self._as_given else _levelled(attended)
        features = np.array([self._contours(each, names, frames) for each in analysed])
        return Sounds(target, list(map(_levelled, others)), mixture, features)

    def _contours(self, sound: Analysed, names: Sequence[str], frames: int) -> Floats:
        if not names:
            return np.zeros((0, frames))
        columns = _at_length(divided(sound.rows, np.abs(sound.rows).max()), frames)
        bands = None if sound.bands is None else _at_length(sound.bands, frames)
        return standardised(contours(names, columns, bands, self.rate))

    def _played(self, row: Trial, frames: int) -> Floats | None:
        """Return the (1, frames) envelope of the trial's `mix`, or None unless that is audio."""
        whole = self._envelope_of(row.mix, row.audio_rate) if row.mix else None
        if whole is None:
            return None
        with about(row.mix):
            return _at_length(self._from(row.audio_onset, whole), frames)

    def _from(self, seconds: float, rows: Floats) -> Floats:
        if not seconds:
            return rows
        if seconds > rows.shape[1] / self.rate - 1:
            raise InputError(
                f"The sound lasts {rows.shape[1] / self.rate:.2f} s, so an audio_onset of "
                f"{seconds:g} s leaves less than 1 s of it. Give an earlier audio_onset."
            )
        return interpolated(rows, np.arange(seconds * self.rate, rows.shape[1]))

    def _read_envelope(self, source: Source, audio_rate: int | None) -> Floats | None:
        sound = self.store.sound(source, audio_rate)
        return envelope.analyse(sound, self.rate) if sound else None

    def _load(self, source: Source, audio_rate: int | None) -> _Loaded:
        spectral = [kind_of(name) for name in self._features if needs_bands([name])]
        if sound := self.store.sound(source, audio_rate):
            analysis = activations if "activations" in self._features else envelope
            bands = mel.analyse(sound, self.rate) if spectral else None
            return _Loaded(analysis.analyse(sound, self.rate), self.rate, True, bands=bands)
        if spectral:
            with about(source):
                raise _needs_audio(spectral[0])
        signal = self.store.features(source)
        rows, rate, names, first_time, *_ = signal
        return _Loaded(rows, rate, False, first_time, signal.warnings, names=names)


def _needs_audio(feature: str) -> InputError:
    return InputError(
        "The stimulus is an array of features, but ",
        Parameter("feature", feature),
        " needs audio.",
        _IF_AUDIO,
    )


def _at_length(rows: Floats, frames: int) -> Floats:
    return np.pad(rows, [(0, 0), (0, max(0, frames - rows.shape[1]))], "edge")[:, :frames]


def _levelled(rows: Floats) -> Floats:
    """Bring (rows, frames) to a common level, so that no trial counts more for being loud."""
    # Dividing by the peak first keeps the squares of extreme values within the range of a float.
    rows = centred(divided(rows, np.abs(rows).max()))
    return divided(rows, rows.std())
