"""Simulate a lab without hardware, using JACK's dummy device and an array streamed over LSL."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from neurosep.arrays import Floats

JACK_RATE, JACK_BLOCK = 48_000, 128
# Add these to the environment of a process before it first uses LSL or a sound device.
CONFINED = {
    "LSLAPICFG": str(Path(__file__).with_name("lsl_api.cfg")),
    "JACK_DEFAULT_SERVER": f"neurosep-{os.getpid()}",
    "JACK_NO_START_SERVER": "1",
}


@contextmanager
def jack_server() -> Iterator[subprocess.Popen[bytes]]:
    """Run a JACK server with one dummy duplex device, which is called `system`."""
    command = ["jackd", "-r", "-d", "dummy", "-r", str(JACK_RATE), "-p", str(JACK_BLOCK)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            subprocess.run(["jack_wait", "-w", "-t", "30"], check=True, capture_output=True)
            yield server
        finally:
            server.terminate()


def jack_ports(kind: str) -> set[str]:
    """Return the names of PortAudio's JACK ports of one kind, which is "in" or "out"."""
    ports = subprocess.run(["jack_lsp"], capture_output=True, text=True).stdout.splitlines()
    return {port for port in ports if port.startswith("PortAudio") and f":{kind}_" in port}


class Amplifier:
    """An Amplifier streams a (samples, channels) array over LSL in real time.

    The first sample is due at `start`, on LSL's clock. Streaming begins with whichever sample is
    due at that moment, so a second Amplifier with the same `start` carries on from the first.
    """

    def __init__(
        self,
        name: str,
        samples: Floats,
        rate: float,
        labels: Sequence[str] | None = None,
        start: float | None = None,
        **description: Any,
    ) -> None:
        import pylsl

        description = {"nominal_srate": rate, "source_id": ""} | description
        info = pylsl.StreamInfo(name, "EEG", samples.shape[1], **description)
        if labels:
            info.set_channel_labels(list(labels))
        self.clock = pylsl.local_clock
        self.start = start  # Nothing is sent while this is None.
        self._outlet: pylsl.StreamOutlet | None = pylsl.StreamOutlet(info)
        self.samples, self._rate = np.ascontiguousarray(samples, np.float32), rate
        self._thread = threading.Thread(target=self._stream, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._outlet = None
        self._thread.join()

    def _stream(self) -> None:
        sent = None
        while outlet := self._outlet:
            if self.start is not None:
                due = int(np.clip((self.clock() - self.start) * self._rate, 0, len(self.samples)))
                if sent is not None and due > sent:
                    outlet.push_chunk(self.samples[sent:due], self.start + (due - 1) / self._rate)
                sent = due
            time.sleep(0.02)
