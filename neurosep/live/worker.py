"""Run the slow path, either in step with a replay or in a process of its own.

A sound device needs the separate process, because a thread would compete with the audio callback
for Python's global lock. The pipes carry pickles, but only between these two processes.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits

from neurosep.live import estimation
from neurosep.live.following import Following
from neurosep.live.steering import Decision, Plan, Steering, Tick

_MOST_TICKS_BEHIND = 240  # A worker that is a minute behind would never catch up.
_CLOSING_SECONDS = 5


class Inline:
    """Inline runs the slow path in the caller's thread, so that a replay is repeatable."""

    failure = None  # Errors are raised to the caller instead.
    cpu_seconds = 0.0  # No other process does any work.

    def __init__(self, plan: Plan, decisions: deque[Decision]) -> None:
        self._steering = Steering(plan, in_background=False)
        self._decisions = decisions
        self._blas = ThreadpoolController()

    def give(self, tick: Tick) -> None:
        """Decide on this tick, and append the decision before returning."""
        with self._blas.limit(limits=1):
            self._decisions.append(self._steering.step(tick))

    def close(self) -> None:
        """Do nothing, as there is no process to end."""
        pass


class Worker:
    """A Worker runs the slow path in another process.

    The constructor returns once that process has warmed up. Decisions are appended to `decisions`
    as they come.
    """

    def __init__(self, plan: Plan, decisions: deque[Decision]) -> None:
        self.failure: str | None = None
        self.cpu_seconds = 0.0
        self._decisions = decisions
        self._ticks: queue.SimpleQueue[Tick | None] = queue.SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # In a group of its own, the worker does not get the terminal's Ctrl-C.
            process_group=0 if os.name == "posix" else None,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._exchange(plan)
        if self.failure:
            self._end_process()
            raise RuntimeError(f"The steering could not start ({self.failure}).")
        self._thread = threading.Thread(target=self._feed, daemon=True)
        self._thread.start()

    def give(self, tick: Tick) -> None:
        """Queue a tick without waiting. Record a failure if the worker is a minute behind."""
        if self._ticks.qsize() > _MOST_TICKS_BEHIND:
            self.failure = "it fell a minute behind the sound"
        if not self.failure:
            self._ticks.put(tick)

    def close(self) -> None:
        """End the process once it has decided the queued ticks, or after five seconds."""
        self._ticks.put(None)
        self._thread.join(_CLOSING_SECONDS)
        self._end_process()

    def _feed(self) -> None:
        while not self.failure and (tick := self._ticks.get()):
            if decision := self._exchange(tick):
                self._decisions.append(decision)

    def _exchange(self, message: Plan | Tick) -> Decision | None:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            decision, self.cpu_seconds, failure = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            decision, failure = None, "its process ended"
        self.failure = self.failure or failure
        return decision

    def _end_process(self) -> None:
        with suppress(OSError), self._process:  # Leaving the block closes the pipes, and waits.
            self._process.kill()


def _warm_up(plan: Plan) -> None:
    """Load all compiled code in advance, by making each kind of filter estimate on noise bursts."""
    if plan.stems:
        return
    layout = plan.layout._replace(rate=8000, hop=256, look_ahead=32)
    rng = np.random.default_rng(0)
    levels = rng.exponential(size=(13 * 8, 3)).repeat(1000, axis=0) ** 2
    bursts = levels * rng.standard_normal(levels.shape)
    heard = [sum(np.roll(bursts[:, n], n * c) for n in range(3)) for c in range(layout.channels)]
    audio = np.array(heard, np.float32).T.copy()
    for sources in (2, 3):
        estimation.learn(audio, layout, sources)
    Following(layout).update(audio[: 2 * layout.tick])


def _serve() -> None:
    def answer(decision: Decision | None, cpu_seconds: float, failure: str | None = None) -> None:
        pickle.dump((decision, cpu_seconds, failure), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    started = 0.0
    try:
        plan = pickle.load(sys.stdin.buffer)
        _warm_up(plan)
        steering = Steering(plan, in_background=True)
        started = time.process_time()
        answer(None, 0.0)
        while True:
            answer(steering.step(pickle.load(sys.stdin.buffer)), time.process_time() - started)
    except Exception as error:
        answer(None, time.process_time() - started, f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    if os.name == "posix":
        os.nice(5)  # The audio path has priority over this process.
    with threadpool_limits(1):
        _serve()
