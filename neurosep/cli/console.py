"""Manage the terminal and the process during a live run."""

import gc
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from threading import Event
from typing import TYPE_CHECKING, Self

import click

from neurosep.study.labels import EEG

if TYPE_CHECKING:
    from neurosep.jobs.live.session import Status

_TURN_SECONDS = 0.0002  # for which another thread may keep Python's lock from the audio callback
_ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP")


class Console(ExitStack):
    """The console takes Ctrl-C, and in a session it also shows how things are going."""

    def __init__(self, is_session: bool, has_side: bool, quiet: bool) -> None:
        super().__init__()
        self._is_session = is_session
        self._signal = "side" if has_side else "EEG"
        self._is_shown = sys.stderr.isatty() and not quiet
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        if self._is_session:
            self.enter_context(libraries_silenced())
            self._write("Getting ready")
            self.callback(self._write, "")
        return self

    def begin(self) -> Event:
        """Return an event that Ctrl-C sets, from now until the result is written."""
        stop = Event()
        for number in (getattr(signal, name) for name in _ENDINGS if hasattr(signal, name)):
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
                self.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        if self._is_session:
            self.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_TURN_SECONDS)
            gc.freeze()  # a collection of all that has been imported takes many blocks' time
        return stop

    def show(self, status: "Status") -> None:
        """Update the status line, and print any new warning above it."""
        minutes, seconds = divmod(int(status.seconds), 60)
        attended = "the mixture"
        if status.attention:
            name = max(status.attention, key=status.attention.__getitem__)
            attended = f"{name} {status.attention[name]:.0%}"
        if status.mode not in (None, EEG):
            attended = f"steering {status.mode}: {attended}"
        health = f"{status.usable}/{status.channels}" if status.usable else "MISSING"
        levels = f"in {status.heard_db:.0f} dB, out {status.played_db:.0f} dB"
        signals = [f"{self._signal} {health}"] if status.channels else []
        parts = attended, levels, *signals, f"{status.dropouts} dropouts"
        for warning in status.warnings:  # The operator may still be able to put it right.
            if self._is_shown and warning not in self._warned:
                self._warned.add(warning)
                self._write("")
                with suppress(OSError):
                    click.echo(f"warning: {warning}", err=True)
        self._write(f"{minutes}:{seconds:02}  {' | '.join(parts)}")

    def _write(self, line: str) -> None:
        if self._is_shown:
            width = shutil.get_terminal_size().columns - 1
            with suppress(OSError):  # the terminal may have been closed
                click.echo(f"\r{line[:width]:{width}}\r", err=True, nl=False)


@contextmanager
def libraries_silenced() -> Iterator[None]:
    """Hide what liblsl, ALSA and JACK write to the terminal, as they do so even if all is well."""
    with os.fdopen(os.dup(2), "w", errors="backslashreplace") as terminal:
        nothing = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nothing, 2)
        os.close(nothing)
        try:
            with redirect_stderr(terminal):
                yield
        finally:
            os.dup2(terminal.fileno(), 2)
