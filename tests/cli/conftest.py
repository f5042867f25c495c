import shutil
import uuid
from ctypes.util import find_library

import pytest

from benchmarks.rig import jack_server


@pytest.fixture
def name():
    """Return a name for a stream that is unique, as tests run side by side."""
    return uuid.uuid4().hex[:8]


@pytest.fixture
def jack():
    if not (shutil.which("jackd") and find_library("portaudio")):
        pytest.skip("JACK or PortAudio is not installed")
    with jack_server() as server:
        yield server
