"""What EDF and BDF files hold that MNE does not pass on: rates, pauses, and all annotations."""

import re
from pathlib import Path

import numpy as np

from neurosep.arrays import Ints
from neurosep.files.arrays.stamps import Gap
from neurosep.files.recordings.gaps import Note, note_of_text
from neurosep.files.text import as_text

_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")
_NEW_EPOCH = 1 << 16  # BioSemi sets this bit of Status as saving starts again
_TIMED_TEXT = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\0]*)\0")


def is_bdf(head: bytes) -> bool:
    return head.startswith(b"\xffBIOSEMI") or head[192:].startswith((b"24BIT", b"BDF+"))


class Edf:
    """`labels` and `rates` are of the signals, in order, without the annotations' channels."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            head = file.read(256)
            count = int(head[252:256].strip(b" \0"))
            fields = file.read(256 * count)
        self._width = 3 if is_bdf(head) else 2
        self._is_discontinuous = head[192:197] in (b"EDF+D", b"BDF+D")
        self._record_seconds = float(head[244:252].strip(b" \0")) or 1.0
        self._all_labels = [as_text(fields[16 * i :][:16]).strip() for i in range(count)]
        sizes = [int(fields[216 * count + 8 * i :][:8].strip(b" \0")) for i in range(count)]
        self._edges = np.cumsum([0, *sizes]) * self._width
        records = (path.stat().st_size - 256 * (count + 1)) // self._edges[-1]
        self._records = np.memmap(
            path, np.uint8, "r", 256 * (count + 1), (records, self._edges[-1])
        )
        lost = int(head[236:244].strip(b" \0")) - int(records)
        self.warnings = [f"the file is cut short, by {lost} record(s)"] if lost > 0 else []
        self._signals = [i for i, name in enumerate(self._all_labels) if name not in _ANNOTATIONS]
        self.labels = [self._all_labels[i] for i in self._signals]
        self.rates = [sizes[i] / self._record_seconds for i in self._signals]
        self._timed_texts = [  # by channel and by record
            [_TIMED_TEXT.findall(record.tobytes() + b"\0") for record in np.array(self._bytes(i))]
            for i, name in enumerate(self._all_labels)
            if name in _ANNOTATIONS
        ]

    def read_digital(self, signal: int) -> Ints:
        """A signal's samples as they are stored, unsigned."""
        parts = self._bytes(self._signals[signal]).reshape(-1, self._width).astype(np.int32)
        return parts @ (1 << 8 * np.arange(self._width, dtype=np.int32))

    def read_notes(self) -> list[Note]:
        """Their times are true ones, from the first sample."""
        lists = [each for channel in self._timed_texts for record in channel for each in record]
        start = next(iter(self._record_starts()), 0.0)
        return [
            note_of_text(float(onset) - start, as_text(text), float(seconds or 0))
            for onset, seconds, texts in lists
            for text in filter(None, texts.split(b"\x14"))
        ]

    def find_pauses(self, rate: float) -> list[Gap]:
        """In samples at this rate."""
        jumps = np.diff(self._record_starts()) - self._record_seconds
        # A file that calls itself continuous may round its stamps, or not keep them up.
        is_gap = jumps >= max(self._record_seconds, 1)
        if self._is_discontinuous:
            is_gap = (jumps > 0.5 / rate) | (jumps < -self._record_seconds / 2)
        gaps = []
        for record in np.flatnonzero(is_gap):
            missing = round(jumps[record] * rate) if jumps[record] > 0 else None
            gaps.append(Gap(round((record + 1) * self._record_seconds * rate), missing))
        if self._width == 3 and "Status" in self.labels:
            status = self.labels.index("Status")
            restarts = np.flatnonzero(np.diff(self.read_digital(status) & _NEW_EPOCH) > 0) + 1
            measured = {gap.sample for gap in gaps}
            samples = {round(at * rate / self.rates[status]) for at in restarts} - measured
            gaps += [Gap(sample, None) for sample in samples]
        return sorted(gaps, key=lambda gap: gap.sample)

    def _bytes(self, channel: int) -> np.ndarray:
        return self._records[:, self._edges[channel] : self._edges[channel + 1]]

    def _record_starts(self) -> list[float]:
        """Each record's first annotation has no text, and says when the record starts."""
        starts: list[float] = []
        for record in next(iter(self._timed_texts), []):
            expected = starts[-1] + self._record_seconds if starts else 0.0
            keeps_time = record and record[0][2].startswith(b"\x14")
            starts.append(float(record[0][0]) if keeps_time else expected)
        return starts
