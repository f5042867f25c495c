"""What sets the pace of a session: a device, or without one the computer's clock."""

import threading
import time
from collections.abc import Callable
from itertools import count
from typing import NamedTuple, Protocol

from neurosep.arrays import Floats


class Block(NamedTuple):
    inputs: Floats | None  # (samples, channels), if there is a microphone
    time: float  # at which its first sample is at the listener's ears, by `time.perf_counter`
    is_late: bool  # some sound was lost before it


OnBlock = Callable[[Block], Floats]  # gives the (samples, channels) to play


class Driver(Protocol):
    latency_ms: float  # of its buffers
    warnings: list[str]

    @property
    def is_running(self) -> bool: ...

    def start(self, on_block: OnBlock) -> None: ...

    def close(self) -> None: ...


class Metronome:
    latency_ms = 0.0

    def __init__(self, rate: int, block: int) -> None:
        self.warnings: list[str] = []
        self._seconds = block / rate
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, on_block: OnBlock) -> None:
        self._thread = threading.Thread(target=self._beat, args=[on_block], daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join()

    def _beat(self, on_block: OnBlock) -> None:
        for begins in count(time.perf_counter(), self._seconds):
            if self._closed.wait(begins + self._seconds - time.perf_counter()):
                return
            on_block(Block(None, begins, False))
