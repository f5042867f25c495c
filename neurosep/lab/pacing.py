"""Set the pace of a session by a sound device or, without one, by the computer's clock."""

import threading
import time
from collections.abc import Callable
from itertools import count
from typing import NamedTuple, Protocol

from neurosep.arrays import Floats


class Block(NamedTuple):
    """A Block holds what a driver knows about the next block of sound."""

    inputs: Floats | None  # (samples, channels), if there is a microphone
    time: float  # when the first sample is at the listener's ears, by `time.perf_counter`
    is_late: bool  # True if some sound was lost before this block


OnBlock = Callable[[Block], Floats]  # The callback returns the (samples, channels) to play.


class Driver(Protocol):
    """A Driver asks for each block of sound at the moment when the block is due."""

    latency_ms: float  # the delay in the driver's buffers
    warnings: list[str]

    @property
    def is_running(self) -> bool:
        """Say whether blocks are still being asked for."""

    def start(self, on_block: OnBlock) -> None:
        """Start calling `on_block` for each block, from another thread."""

    def close(self) -> None:
        """Stop asking for blocks."""


class Metronome:
    """A Metronome is a driver that follows the computer's clock, for a session with no device."""

    latency_ms = 0.0

    def __init__(self, rate: int, block: int) -> None:
        self.warnings: list[str] = []
        self._seconds = block / rate
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_running(self) -> bool:
        """Say whether the metronome's thread is running."""
        return self._thread is not None and self._thread.is_alive()

    def start(self, on_block: OnBlock) -> None:
        """Start a thread that calls `on_block` as each block's time ends."""
        self._thread = threading.Thread(target=self._beat, args=[on_block], daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop the thread, and wait for it to end."""
        self._closed.set()
        if self._thread:
            self._thread.join()

    def _beat(self, on_block: OnBlock) -> None:
        for begins in count(time.perf_counter(), self._seconds):
            if self._closed.wait(begins + self._seconds - time.perf_counter()):
                return
            on_block(Block(None, begins, False))
