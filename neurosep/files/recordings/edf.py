"""What EDF and BDF files hold that MNE does not pass on: rates, pauses, and all annotations."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Ints
from neurosep.files.arrays.clocks import Gap
from neurosep.files.recordings.triggers import Event, annotated

_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")
_NEW_EPOCH = 1 << 16  # BioSemi sets this bit of Status as saving starts again
_TIMED_TEXT = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\0]*)\0")


class Note(NamedTuple):
    event: Event
    seconds: float


class Edf:
    """`labels` and `rates` are of the signals, in order, without the annotations' channels."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            head = file.read(256)
            count = int(head[252:256].strip(b" \0"))
            fields = file.read(256 * count)
        self._width = 3 if head[0] == 0xFF else 2
        self._is_discontinuous = head[192:197] in (b"EDF+D", b"BDF+D")
        self._record_seconds = float(head[244:252].strip(b" \0")) or 1.0
        self._all_labels = [fields[16 * i :][:16].decode("latin-1").strip() for i in range(count)]
        sizes = [int(fields[216 * count + 8 * i :][:8].strip(b" \0")) for i in range(count)]
        self._edges = np.cumsum([0, *sizes]) * self._width
        records = (path.stat().st_size - 256 * (count + 1)) // self._edges[-1]
        self._records = np.memmap(
            path, np.uint8, "r", 256 * (count + 1), (records, self._edges[-1])
        )
        self.missing_records = max(0, int(head[236:244].strip(b" \0")) - int(records))
        self._signals = [i for i, name in enumerate(self._all_labels) if name not in _ANNOTATIONS]
        self.labels = [self._all_labels[i] for i in self._signals]
        self.rates = [sizes[i] / self._record_seconds for i in self._signals]

    def digital(self, signal: int) -> Ints:
        """A signal's samples as they are stored, unsigned."""
        parts = self._bytes(self._signals[signal]).reshape(-1, self._width).astype(np.int32)
        return parts @ (1 << 8 * np.arange(self._width, dtype=np.int32))

    def notes(self) -> list[Note]:
        """Their times are true ones, from the first sample."""
        lists = [each for channel in self._timed_texts() for record in channel for each in record]
        start = next(iter(self._record_starts()), 0.0)
        return [
            Note(annotated(float(onset) - start, _decoded(text)), float(seconds or 0))
            for onset, seconds, texts in lists
            for text in filter(None, texts.split(b"\x14"))
        ]

    def pauses(self, rate: float) -> list[Gap]:
        """In samples at this rate."""
        gaps = []
        if self._is_discontinuous:
            missing = np.rint((np.diff(self._record_starts()) - self._record_seconds) * rate)
            for record in np.flatnonzero(missing > 0):
                sample = round((record + 1) * self._record_seconds * rate)
                gaps.append(Gap(sample, int(missing[record])))
        if self._width == 3 and "Status" in self.labels:
            status = self.labels.index("Status")
            restarts = np.flatnonzero(np.diff(self.digital(status) & _NEW_EPOCH) > 0) + 1
            gaps += [Gap(round(at * rate / self.rates[status]), None) for at in restarts]
        return gaps

    def _bytes(self, channel: int) -> np.ndarray:
        return self._records[:, self._edges[channel] : self._edges[channel + 1]]

    def _timed_texts(self) -> list[list[list[tuple[bytes, bytes, bytes]]]]:
        """By channel and by record."""
        return [
            [_TIMED_TEXT.findall(record.tobytes() + b"\0") for record in np.array(self._bytes(i))]
            for i, name in enumerate(self._all_labels)
            if name in _ANNOTATIONS
        ]

    def _record_starts(self) -> list[float]:
        """Each record's first annotation has no text, and says when the record starts."""
        starts: list[float] = []
        for record in next(iter(self._timed_texts()), []):
            expected = starts[-1] + self._record_seconds if starts else 0.0
            keeps_time = record and record[0][2].startswith(b"\x14")
            starts.append(float(record[0][0]) if keeps_time else expected)
        return starts


def _decoded(text: bytes) -> str:
    """The standard says UTF-8, and European recording software writes Latin-1."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")
