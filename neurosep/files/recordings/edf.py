"""Read what MNE leaves out of EDF and BDF files: each rate, the pauses and all annotations."""

import re
from pathlib import Path

import numpy as np

from neurosep.arrays import Ints
from neurosep.files.arrays.stamps import Gap
from neurosep.files.recordings.gaps import Note, note_of_text
from neurosep.files.text import as_text
from neurosep.wording import counted

_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")
_NEW_EPOCH = 1 << 16  # BioSemi sets this bit of the Status channel when saving resumes.
_TIMED_TEXT = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\0]*)\0")


def is_bdf(head: bytes) -> bool:
    """Say whether a file's first 256 bytes are the header of a BDF file, with 24-bit samples."""
    return head.startswith(b"\xffBIOSEMI") or head[192:].startswith((b"24BIT", b"BDF+"))


class Edf:
    """An Edf gives direct access to the header and the data records of an EDF or BDF file.

    `labels` and `rates` (in Hz) describe the signals in order, without the annotation channels.
    """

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
        self.warnings = (
            [f"The file is cut short by {counted(lost, 'data record')}. Try copying it again."]
            if lost > 0
            else []
        )
        self._signals = [i for i, name in enumerate(self._all_labels) if name not in _ANNOTATIONS]
        self.labels = [self._all_labels[i] for i in self._signals]
        self.rates = [sizes[i] / self._record_seconds for i in self._signals]
        self._timed_texts = [  # by channel and by record
            [_TIMED_TEXT.findall(record.tobytes() + b"\0") for record in np.array(self._bytes(i))]
            for i, name in enumerate(self._all_labels)
            if name in _ANNOTATIONS
        ]

    def read_digital(self, signal: int) -> Ints:
        """Return a signal's (samples,) as they are stored, as unsigned integers without scaling."""
        parts = self._bytes(self._signals[signal]).reshape(-1, self._width).astype(np.int32)
        return parts @ (1 << 8 * np.arange(self._width, dtype=np.int32))

    def read_notes(self) -> list[Note]:
        """Return the annotations, with times in seconds from the first sample, pauses included."""
        lists = [each for channel in self._timed_texts for record in channel for each in record]
        start = next(iter(self._record_starts()), 0.0)
        return [
            note_of_text(float(onset) - start, as_text(text), float(seconds or 0))
            for onset, seconds, texts in lists
            for text in filter(None, texts.split(b"\x14"))
        ]

    def find_pauses(self, rate: float) -> list[Gap]:
        """Return the recording's pauses, with positions and lengths in samples at this rate."""
        jumps = np.diff(self._record_starts()) - self._record_seconds
        # A continuous file may round its stamps or not update them, so small jumps are ignored.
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
        """Return each record's start in seconds, which its first, empty annotation gives."""
        starts: list[float] = []
        for record in next(iter(self._timed_texts), []):
            expected = starts[-1] + self._record_seconds if starts else 0.0
            keeps_time = record and record[0][2].startswith(b"\x14")
            starts.append(float(record[0][0]) if keeps_time else expected)
        return starts
