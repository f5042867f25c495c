"""Render duos from MIDI files, as further music for the benchmarks.

    python -m benchmarks.midi_duos MIDI_FOLDER SOUNDFONT OUT_FOLDER

Each duo is 20 s of two parts that play throughout, on different instruments, at equal level. The
program `fluidsynth` must be on the PATH.
"""

import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import mido
import numpy as np
import soundfile as sf

RATE, SECONDS, DRUMS = 44100, 20, 9


def timed_messages(path: Path) -> list[tuple[float, mido.Message]]:
    """Return the channel messages of a MIDI file, each with its time in seconds."""
    messages = list(mido.MidiFile(path, clip=True))
    times = np.cumsum([message.time for message in messages])
    return [
        (t, m)
        for t, m in zip(times, messages, strict=True)
        if not m.is_meta and hasattr(m, "channel")
    ]


def duos(messages: list[tuple[float, mido.Message]]) -> list[tuple[int, int, int]]:
    """Return each (start, channel, channel) where two different kinds of instrument are busy.

    A part is busy if it starts a note in more than 70% of the excerpt's seconds.
    """
    busy = np.zeros((16, int(messages[-1][0]) + 1), bool)
    family = dict.fromkeys(range(16), 0)
    for time, message in messages:
        if message.type == "note_on" and message.velocity:
            busy[message.channel, int(time)] = True
        elif message.type == "program_change":
            family[message.channel] = message.program // 8
    family[DRUMS] = -1
    return [
        (start, a, b)
        for start in range(0, busy.shape[1] - SECONDS, SECONDS)
        for a, b in combinations(np.flatnonzero(busy[:, start : start + SECONDS].mean(1) > 0.7), 2)
        if family[a] != family[b]
    ]


def render(
    messages: list[tuple[float, mido.Message]], channel: int, start: int, font: Path
) -> np.ndarray:
    """Return (samples, 2) audio of one MIDI channel, for SECONDS from `start`, at a fixed level."""
    track, previous = mido.MidiTrack(), 0
    for time, message in messages:
        silent = time < start and message.type == "note_on"
        if message.channel == channel and time < start + SECONDS and not silent:
            tick = round(max(time - start, 0) * 960)  # the default is 960 ticks a second
            track.append(message.copy(time=tick - previous))
            previous = tick
    track.append(mido.Message("control_change", channel=channel, control=120, time=1920))
    with tempfile.TemporaryDirectory() as scratch:
        part, audio = Path(scratch, "part.mid"), Path(scratch, "part.wav")
        mido.MidiFile(tracks=[track]).save(part)
        command = ["fluidsynth", "-qni", "-r", str(RATE), "-O", "float", "-F", audio, font, part]
        subprocess.run(command, check=True, capture_output=True)
        stem, _ = sf.read(audio, frames=RATE * SECONDS, fill_value=0)
    return 0.03 * stem / stem.std()


def main(midi_folder: Path, font: Path, out: Path) -> None:
    """Write up to two duos from each MIDI file, each as a folder with two stems."""
    rng = np.random.default_rng(0)
    for path in sorted(midi_folder.rglob("*.mid")):
        messages = timed_messages(path)
        found = duos(messages)
        for number, index in enumerate(rng.permutation(len(found))[:2], 1):
            start, *channels = found[index]
            folder = out / f"{path.stem}_{number}"
            folder.mkdir(parents=True, exist_ok=True)
            for channel in channels:
                sf.write(
                    folder / f"part{channel}.flac", render(messages, channel, start, font), RATE
                )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
