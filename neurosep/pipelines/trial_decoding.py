"""Get the side information of each trial that `test` scores, by decoding its EEG if need be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, standardised
from neurosep.decoding.memory import Seen
from neurosep.decoding.preprocessing import RATE, resampled, resampled_marks
from neurosep.errors import InputError, each_about
from neurosep.files.recordings.stretch import is_all_marked
from neurosep.files.results.decoders import SavedDecoder
from neurosep.files.results.reports import Report
from neurosep.files.spool import Spool
from neurosep.pipelines.decode import decode
from neurosep.pipelines.stimuli import Stimuli
from neurosep.pipelines.trial_reading import Heard, Identity, all_marked_warning, require_some
from neurosep.pipelines.trials import Store, Trial
from neurosep.progress import Track
from neurosep.threads import default_threads, in_order

_SCRAMBLING = 1000  # radians of the scrambling sine for each standard deviation of a side


class _DecodedTrial(NamedTuple):
    heard: Heard
    side: Floats  # (rows, frames), at RATE
    seen: Seen
    warnings: list[str]


def decode_trials(
    rows: Sequence[Trial], store: Store, decoders: Sequence[SavedDecoder | None], track: Track
) -> tuple[Sequence[Heard], Sequence[Floats], dict[str, Seen], Report]:
    """Decode each trial with the decoder at the same position, or read its side if that is None.

    Return the usable trials, their (rows, frames) sides at RATE, a dictionary that says by name
    whether each trial was trained on, and findings for the report.
    """
    threads = default_threads()
    may_compress = all(map(_may_have_compressed, filter(None, decoders)))
    features = [
        tuple(decoder.feature.split(",")) if decoder else store.matched(row)
        for row, decoder in zip(rows, decoders, strict=True)
    ]
    stimuli = {}
    for listed in sorted(set(features), reverse=True):
        alike = [row for row, own in zip(rows, features, strict=True) if own == listed]
        stimuli[listed] = Stimuli(alike, store, listed, threads, may_compress=may_compress)

    def decode_one(number: int) -> _DecodedTrial | None:
        """Decode the trial at this position, or return None if all of its EEG is marked bad."""
        row, decoder, own = rows[number], decoders[number], stimuli[features[number]]
        try:
            return _from_eeg(row, own, decoder) if decoder else _from_side(row, own)
        except InputError as error:
            if is_all_marked(error):
                return None
            raise

    heard, sides = Spool[Heard](), Spool[Floats]()
    seen = {}
    warnings = [warning for each in stimuli.values() for warning in each.warnings]
    results = track(in_order(decode_one, range(len(rows)), threads), "testing", len(rows))
    for row, result in zip(rows, results, strict=True):
        if result is None:
            warnings.append(all_marked_warning(row))
            continue
        heard.append(result.heard)
        sides.append(result.side)
        seen[row.name] = result.seen
        warnings += result.warnings
    require_some(heard)
    compressed = next(iter(stimuli.values())).compressed
    findings = {"stimulus_compressed": compressed, "warnings": [*dict.fromkeys(warnings)]}
    return heard, sides, seen, findings


def _from_eeg(row: Trial, stimuli: Stimuli, decoder: SavedDecoder) -> _DecodedTrial:
    store, model = stimuli.store, decoder.model
    analysed = stimuli.features(row, decoder.dictionary)
    recording = store.recording(row, analysed[0].rows.shape[1] / RATE, decoder.channels)
    found = decode(recording, decoder, row.eeg)
    side = _at_our_rate(found.side, model.rate)
    good = ~resampled_marks(~found.eeg.good, side.shape[1])
    sounds = stimuli.fitted(row, analysed, (model.estimated, side.shape[1]), model.matched)
    identity = Identity.of(store.place(row), recording.start, found.white)
    return _DecodedTrial(Heard(row, sounds, good, identity), side, found.seen, found.warnings)


def _from_side(row: Trial, stimuli: Stimuli) -> _DecodedTrial:
    """Read a trial whose side is already decoded.

    If the stimulus has one column and the side has several rows, the rows are added together.
    """
    analysed = stimuli.features(row, None)
    columns, frames = analysed[0].rows.shape
    seconds = row.excerpt.duration or frames / RATE
    given, warnings = stimuli.store.side(row, seconds)
    if columns == 1 < len(given.estimates().rows):
        given = given.as_one_row()
    first = round(given.start * given.rate)
    stretch = slice(first, first + round(seconds * given.rate))
    side = _at_our_rate(given.rows[:, stretch], given.rate)
    good = np.ones(side.shape[1], bool)
    if given.missing is not None:
        good = ~resampled_marks(given.missing[stretch], side.shape[1])
    shape = len(side) - len(given.matched), side.shape[1]
    sounds = stimuli.fitted(row, analysed, shape, given.matched)
    # Different listeners' sides all resemble the sound, and so each other. After this scrambling,
    # only true copies are still alike.
    scrambled = np.sin(_SCRAMBLING * standardised(side[:1]))
    identity = Identity.of(stimuli.store.place(row), given.start, scrambled)
    warnings += each_about(row.eeg, given.warnings())
    return _DecodedTrial(Heard(row, sounds, good, identity), side, Seen.NEVER, warnings)


def _at_our_rate(side: Floats, rate: float) -> Floats:
    """Resample a (rows, frames) side to RATE, and keep each row's level.

    `resampled` subtracts each row's first value. It is added back, as matched rows must stay
    centred.
    """
    return resampled(side, rate) + side[:, :1]


def _may_have_compressed(decoder: SavedDecoder) -> bool:
    left_as_given = decoder.report.get("stimulus_compressed") is False
    return not (decoder.model.method.takes_raw_eeg or left_as_given)
