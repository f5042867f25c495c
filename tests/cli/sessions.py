"""Start a live session in a process of its own, and watch it from outside."""

import json
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pylsl
import soundfile as sf

from tests.support import COMMAND, wait_for

SOUND = Path("out/recording/sound.wav")


@contextmanager
def session(*words, folder="out", **options):
    """Yield the process of `live`, once it has begun to record."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*COMMAND, "live", *map(str, words), "-o", folder, "--json"]
    with subprocess.Popen(command, **pipes | options) as process:
        try:
            wait_for(lambda: Path(folder, "recording/session.json").exists() or process.poll())
            assert process.poll() is None, process.communicate()
            yield process
        finally:
            process.kill()


def began(folder="out"):
    """Return the session's start on LSL's clock.

    Sound is saved late but never early, so the promptest save tells best.
    """
    starts, sound = [], Path(folder, "recording/sound.wav")
    for seconds in (0.1, 0.7, 1.3):
        recorded = wait_until_recorded(seconds, sound)
        starts.append(sound.stat().st_mtime - recorded)
    return min(starts) + pylsl.local_clock() - time.time()


def wait_until_recorded(seconds, sound=SOUND):
    def recorded():
        with suppress(sf.LibsndfileError):  # its header is being written
            duration = sf.info(sound).duration
            return duration >= seconds and duration

    return wait_for(recorded)


def report_of(process, status=0):
    out, err = process.communicate(timeout=120)
    assert process.returncode == status, err
    assert all(line.startswith(("warning: ", "error: ")) for line in err.splitlines())
    return json.loads(out)


def published_by(process, labels):
    for info in pylsl.resolve_byprop("name", "neurosep", 9, timeout=1):
        with suppress(RuntimeError):  # another test's, which has ended
            inlet = pylsl.StreamInlet(info, recover=False)
            if inlet.info(5).get_channel_labels() == labels:
                inlet.open_stream(5)
                return inlet
    assert process.poll() is None
    return None
