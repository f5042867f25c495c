"""From what was asked for to a folder of results."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, describe
from neurosep.files.recordings.lab_formats import describe_recording
from neurosep.files.results import responses, sessions
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.reports import Report, recipe
from neurosep.files.results.sessions import Recorded, Recorder, Session
from neurosep.jobs.common import ERROR, Outcome, Stopwatch
from neurosep.jobs.live.request import LiveRequest, Named
from neurosep.jobs.live.results import SIDE, SOUNDS, LiveResults
from neurosep.jobs.live.session import RunningSession, Status, Wiring, split_inputs
from neurosep.jobs.live.signals import LiveSignal, open_signal
from neurosep.jobs.live.sounds import Sound, open_live_sound
from neurosep.jobs.production import produce
from neurosep.jobs.stems import ATTENTION
from neurosep.lab.clock import SoundClock
from neurosep.lab.devices import Device, DeviceDriver, find_device
from neurosep.lab.pacing import Driver, Metronome
from neurosep.live import BOOST_DB, LATENCY_MS, MOST_TALKERS
from neurosep.live.engine import Live
from neurosep.pipelines.decoder import Decoder
from neurosep.progress import Track

_BEATS_IN_A_TICK = 8  # with no device, small blocks would gain nothing
_LATE_SECONDS = 1  # for a decision, and worth a warning


class Operator(NamedTuple):
    """Whoever runs a session."""

    begin: Callable[[], Event]  # is told that the sound starts, and sets the event to end it
    show: Callable[[Status], None]


class _Setup(NamedTuple):
    request: LiveRequest
    settings: dict[str, Any]  # of `Live`
    decoder: Path | None
    speaker: Device | None
    sound: Sound
    signal: LiveSignal
    clock: SoundClock


def live(
    request: LiveRequest, output: Path, overwrite: bool, track: Track, operator: Operator
) -> Outcome:
    watch = Stopwatch()
    if request.is_realtime:
        require_extra("live", "a device or a stream")
    recorded = sessions.open_recorded(request.folder) if request.folder else None
    decoder = request.decoder
    if recorded and recorded.session.signal == "eeg":
        decoder = decoder or recorded.folder / sessions.DECODER
    settings = _settings(request, recorded)

    def work(folder: ResultFolder) -> Report:
        folder.claim([*SOUNDS, ATTENTION, *([SIDE] if decoder else [])], overwrite)
        if request.is_recorded:
            sessions.check_free(output, overwrite)
        speaker = find_device(request.play, "output") if request.play is not None else None
        sound = open_live_sound(request, recorded, speaker)
        clock = SoundClock(sound.rate)
        signal = open_signal(request, recorded, decoder, sound.duration, clock)
        setup = _Setup(request, settings, decoder, speaker, sound, signal, clock)
        with _engine(setup) as engine:
            watch.lap("prepare")
            cpu_seconds = time.process_time()
            with LiveResults(folder, engine, sound, signal) as results:
                if request.is_realtime:
                    findings = _session(setup, engine, results, folder, operator)
                else:
                    findings = _replay(setup, engine, results, track)
            cpu_seconds = time.process_time() - cpu_seconds + engine.steering_seconds
        watch.lap("run")
        findings |= results.finish()
        findings["signal_rate"] = signal.rate
        findings["latency_ms"] = round(engine.latency_ms, 3)
        findings["realtime_factor"] = round(cpu_seconds / findings["duration"], 4)
        findings["warnings"] += [*sound.warnings, *signal.warnings, *signal.feed.warnings]
        if engine.most_late > _LATE_SECONDS:
            late = f"{engine.most_late:.1f} s"
            findings["warnings"].append(
                f"decisions came up to {late} late; the computer is too busy"
            )
        return findings

    asked = recipe("live", _inputs(request, recorded, decoder), settings | _origins(request))
    with threadpool_limits(1):
        outcome = produce(output, asked, work, watch)
    if failure := outcome.report.get("failure"):
        error = f"{failure}; what there was is in {output}"
        return Outcome(ERROR, output, outcome.report | {"error": error})
    return outcome


def _settings(request: LiveRequest, recorded: Recorded | None) -> dict[str, Any]:
    """A replay has its session's, but for those that are given anew."""
    settings: dict[str, Any] = {"boost": BOOST_DB, "latency": LATENCY_MS}
    settings |= {"switch_every": None, "sources": None}
    for name in settings:
        if (given := getattr(request, name)) is not None:
            settings[name] = "never" if given == math.inf else given  # JSON has no inf
        elif recorded:
            settings[name] = recorded.session.settings.get(name)
    return settings


def _inputs(request: LiveRequest, recorded: Recorded | None, decoder: Path | None) -> Report:
    files = {f"stem_{number}": stem for number, stem in enumerate(request.stems, 1)}
    if recorded:
        files |= {path.name: InputFile(path) for path in recorded.files if path.stat().st_size}
    elif isinstance(request.audio, InputFile):
        files["mix"] = request.audio
    if isinstance(request.side, InputFile):
        files["side"] = request.side
    if decoder:
        files["decoder"] = InputFile(decoder)
    inputs = {role: describe(file) for role, file in files.items()}
    if isinstance(request.eeg, InputFile):
        inputs |= describe_recording("eeg", request.eeg)
    return inputs


def _origins(request: LiveRequest) -> Report:
    """The rest of the recipe. With its time in it, a session is never up to date."""
    flags = ["audio_rate", "side_rate", "side_start", "microphones", "play"]
    origins = {name: getattr(request, name) for name in flags} | asdict(request.excerpt)
    for name in ("audio", "side", "eeg"):
        if isinstance(getattr(request, name), Named):
            origins[name] = str(getattr(request, name))
    if request.is_realtime:
        origins["started"] = datetime.now().astimezone().isoformat(timespec="milliseconds")
    return origins | {"known_sources": [stem.path.name for stem in request.stems]}


def _engine(setup: _Setup) -> Live:
    sound, signal = setup.sound, setup.signal
    return Live(
        sound.rate,
        sound.channels,
        side_rate=signal.rate,
        response=signal.response,
        decoder=signal.decoder and Decoder(signal.decoder),
        eeg_rate=signal.rate,
        stems=sound.stems,
        realtime=setup.request.is_realtime,
        **setup.settings,
    )


def _replay(setup: _Setup, engine: Live, results: LiveResults, track: Track) -> Report:
    sound, signal, tick = setup.sound, setup.signal, engine.tick_size
    blocks = track(sound.blocks(tick), "replaying", math.ceil(sound.samples / tick))
    for number, inputs in enumerate(blocks, 1):
        engine.hear(signal.feed.take(number * tick / sound.rate)[:, signal.picks])
        results.write(*split_inputs(engine, inputs, sound.channels))
        results.take_decisions()
    results.flush()
    engine.close()
    results.take_decisions()
    return {"dropouts": 0}


def _session(
    setup: _Setup, engine: Live, results: LiveResults, folder: ResultFolder, operator: Operator
) -> Report:
    from neurosep.lab.streams import Publisher

    sound, speaker = setup.sound, setup.speaker
    driver: Driver
    if sound.microphone or speaker:
        block = engine.block_size
        driver = DeviceDriver(sound.microphone, sound.inputs, speaker, sound.rate, block)
    else:
        block = engine.tick_size // _BEATS_IN_A_TICK
        driver = Metronome(sound.rate, block)
    with closing(driver):
        publisher = Publisher(engine.source_names(len(sound.stems) or MOST_TALKERS))
        stop = operator.begin()
        recorder = _recorder(setup, folder) if setup.request.is_recorded else None
        parts = setup.clock, results, recorder, publisher, speaker is not None
        session = RunningSession(
            Wiring(engine, sound, setup.signal, driver, block, *parts), operator.show
        )
        failure = session.run(stop)
    session.finish()
    if not results.samples:
        raise InputError(failure or "it was stopped before any sound had come")
    if engine.failure:
        failure = f"the steering stopped ({engine.failure}), so the mixture was played"
    return {
        "dropouts": session.dropouts,
        "block_load": session.block_load,
        "device_latency_ms": round(driver.latency_ms, 1),
        "failure": failure,
    }


def _recorder(setup: _Setup, folder: ResultFolder) -> Recorder:
    sound, signal = setup.sound, setup.signal
    session = Session(
        started=folder.recipe["settings"]["started"],
        settings=setup.settings,
        stems=list(sound.stems),
        signal="eeg" if signal.decoder else "side",
        signal_rate=signal.rate,
        channels=signal.channels,
        names=signal.names,
        picks=signal.picks,
        response=signal.response and responses.as_json(signal.response),
    )
    return Recorder(folder.path, session, sound.rate, sound.channels, setup.decoder)
