"""Run `live`, from the request to a folder of results."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.results import responses, sessions
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.live_runs import DECODED
from neurosep.files.results.reports import Report
from neurosep.files.results.sessions import Recorded, Recorder, Session
from neurosep.files.tables.markers import MARKERS, write_markers
from neurosep.jobs.common import ERROR, Outcome, Stopwatch
from neurosep.jobs.live import experiment, provenance
from neurosep.jobs.live.experiment import MarkerLog
from neurosep.jobs.live.request import LiveRequest
from neurosep.jobs.live.results import SIDE, SOUNDS, LiveResults
from neurosep.jobs.live.session import RunningSession, Status, Wiring, outputs_of
from neurosep.jobs.live.signals import LiveSignal, open_signal
from neurosep.jobs.live.sounds import Sound, open_live_sound
from neurosep.jobs.production import produce
from neurosep.jobs.stems import ATTENTION
from neurosep.lab.clock import SoundClock
from neurosep.lab.devices import Device, DeviceDriver, find_device
from neurosep.lab.pacing import Driver, Metronome
from neurosep.live.engine import Live
from neurosep.live.settings import possible_sources
from neurosep.pipelines.decoder import Decoder
from neurosep.progress import Track
from neurosep.study.labels import EEG
from neurosep.study.markers import periods

_BEATS_IN_A_TICK = 8  # Without a device, smaller blocks would gain nothing.
_LATE_SECONDS = 1  # A decision that is later than this gets a warning.


class Operator(NamedTuple):
    """An Operator holds the callbacks to whoever runs the session, such as the terminal."""

    # This is called as the sound starts. Setting the event that it returns ends the run.
    begin: Callable[[], Event]
    show: Callable[[Status], None]


class _Setup(NamedTuple):
    request: LiveRequest
    settings: Report  # as in the recipe
    copies: dict[str, Path]  # the decoder and the sham's table, by their names in a recording
    speaker: Device | None
    sound: Sound
    signal: LiveSignal
    names: list[str]  # of all the sources that there may be
    markers: MarkerLog
    has_markers: bool
    clock: SoundClock


def live(
    request: LiveRequest, output: Path, overwrite: bool, track: Track, operator: Operator
) -> Outcome:
    """Run a session or a replay, and keep the result so far if it fails or is interrupted."""
    watch = Stopwatch()
    if request.is_realtime:
        require_extra("live", "a device or a stream")
    recorded = sessions.open_recorded(request.folder) if request.folder else None
    wanted = {
        sessions.DECODER: request.decoder or (recorded.decoder if recorded else None),
        sessions.SHAM: experiment.sham_table(request, recorded),
    }
    copies = {name: path for name, path in wanted.items() if path}
    asked = provenance.live_recipe(request, recorded, copies)
    settings = asked["settings"]
    has_markers = bool(request.markers or (recorded and recorded.session.has_markers))
    is_experiment = has_markers or settings["steering"] != EEG

    def work(folder: ResultFolder) -> Report:
        optional = {SIDE: sessions.DECODER in copies, MARKERS: has_markers, DECODED: is_experiment}
        folder.claim([*SOUNDS, ATTENTION, *filter(optional.get, optional)], overwrite)
        if request.is_recorded:
            sessions.check_free(output, overwrite)
        setup = _set_up(request, recorded, settings, copies, has_markers)
        with _engine(setup, recorded) as engine:
            watch.lap("prepare")
            cpu_seconds = time.process_time()
            with LiveResults(folder, engine, setup.sound, setup.signal) as results:
                if request.is_realtime:
                    running = _session(setup, engine, results, output, operator)
                else:
                    running = _replay(setup, engine, results, track, operator.begin())
            cpu_seconds = time.process_time() - cpu_seconds + engine.steering_seconds
        watch.lap("run")
        markers = sorted(setup.markers.markers, key=lambda marker: marker.onset)
        if has_markers:
            write_markers(folder.staged(MARKERS), markers)
        spans = periods(markers, setup.names, settings["steering"], results.duration)
        findings = results.finish(spans, settings["boost"], is_experiment)
        warnings = [*findings["warnings"], *running.pop("warnings", [])]
        return (running | findings) | {
            "signal": setup.signal.kind,
            "signal_rate": setup.signal.rate if setup.signal.picks else None,
            "signal_id": provenance.signal_id(asked, recorded),
            "trial_files": provenance.trial_files(request, setup.sound, setup.signal, output),
            "latency_ms": round(engine.latency_ms, 3),
            "realtime_factor": round(cpu_seconds / results.duration, 4),
            "warnings": warnings + _warnings(setup, engine, findings),
        }

    with threadpool_limits(1):
        outcome = produce(output, asked, work, watch)
    failure = outcome.report.get("failure") or (outcome.report.get("interrupted") and "interrupted")
    if failure:
        error = f"{failure.removesuffix('.')}. The result so far is in {output}."
        return Outcome(ERROR, output, outcome.report | {"error": error})
    return outcome


def _set_up(
    request: LiveRequest,
    recorded: Recorded | None,
    settings: Report,
    copies: dict[str, Path],
    has_markers: bool,
) -> _Setup:
    speaker = find_device(request.play, "output") if request.play is not None else None
    sound = open_live_sound(request, recorded, speaker)
    clock = SoundClock(sound.rate)
    signal = open_signal(request, recorded, copies.get(sessions.DECODER), sound.duration, clock)
    can_decode = bool(signal.decoder) or signal.kind == "side"
    if settings["steering"] == EEG and not can_decode:
        raise InputError("This session had no decoder. To steer by its EEG, give --decoder.")
    names = possible_sources(sound.stems, settings["sources"])
    markers = experiment.open_markers(request, recorded, clock, names, can_decode)
    return _Setup(
        request, settings, copies, speaker, sound, signal, names, markers, has_markers, clock
    )


def _engine(setup: _Setup, recorded: Recorded | None) -> Live:
    sound, signal, sham = setup.sound, setup.signal, setup.copies.get(sessions.SHAM)
    engine = Live(
        sound.rate,
        sound.channels,
        side_rate=signal.rate if signal.kind == "side" else None,
        response=signal.response,
        decoder=signal.decoder and Decoder(signal.decoder),
        eeg_rate=signal.rate,
        stems=sound.stems,
        sham=experiment.read_sham(sham, sound.stems) if sham else None,
        realtime=setup.request.is_realtime,
        **{name: setup.settings[name] for name in provenance.ENGINE_SETTINGS},
    )
    if recorded:
        engine.timetable.recorded_delays = recorded.arrivals[-1].tolist()
    return engine


def _warnings(setup: _Setup, engine: Live, findings: Report) -> list[str]:
    signal = setup.signal
    warnings = [*setup.sound.warnings, *signal.warnings, *signal.feed.warnings]
    warnings += setup.markers.warnings + experiment.yoked_warnings(setup.request.sham, findings)
    if (late := engine.timetable.most_late) > _LATE_SECONDS:
        warnings.append(
            f"The steering's decisions came up to {late:.1f} s late, because the computer was too "
            "busy. Close other programs during a session."
        )
    if setup.has_markers and not any(period["attend"] for period in findings["periods"]):
        warnings.append(
            "No marker told the listener which source to attend to, so nothing was scored. "
            f"Send markers such as 'attend {setup.names[0]}', with onsets in seconds."
        )
    return warnings


def _replay(setup: _Setup, engine: Live, results: LiveResults, track: Track, stop: Event) -> Report:
    sound, signal, tick = setup.sound, setup.signal, engine.tick_size
    blocks = track(sound.blocks(tick), "replaying", math.ceil(sound.samples / tick))
    for number, inputs in enumerate(blocks, 1):
        engine.hear(signal.feed.take(number * tick / sound.rate)[:, signal.picks])
        setup.markers.pass_on(engine, number * tick / sound.rate)
        results.write(outputs_of(engine, inputs, sound.channels))
        results.take_decisions()
        if stop.is_set():
            break
    setup.markers.pass_on(engine, math.inf)  # Some may have come after the last decision.
    results.flush()
    engine.close()
    results.take_decisions()
    return {"dropouts": 0, "interrupted": stop.is_set() and results.samples < sound.samples}


def _session(
    setup: _Setup, engine: Live, results: LiveResults, output: Path, operator: Operator
) -> Report:
    from neurosep.lab.publisher import Publisher

    sound, speaker = setup.sound, setup.speaker
    driver: Driver
    if sound.microphone or speaker:
        block = engine.block_size
        driver = DeviceDriver(sound.microphone, sound.inputs, speaker, sound.rate, block)
    else:
        block = engine.tick_size // _BEATS_IN_A_TICK
        driver = Metronome(sound.rate, block)
    with closing(driver):
        publisher = Publisher(possible_sources(sound.stems))
        stop = operator.begin()
        recorder = _recorder(setup, output) if setup.request.is_recorded else None
        parts = driver, block, setup.clock, results, recorder, publisher, speaker is not None
        wiring = Wiring(engine, sound, setup.signal, setup.markers, *parts)
        session = RunningSession(wiring, operator.show)
        failure = session.run(stop)
    session.finish()
    if not results.samples:
        if recorder:
            recorder.discard()
        raise InputError(failure or "The session was stopped before any sound had come.")
    if engine.failure:
        failure = f"The steering stopped ({engine.failure}), so the mixture was played."
    return {
        "dropouts": session.dropouts,
        "block_load": session.block_load,
        "device_latency_ms": round(driver.latency_ms, 1),
        "stream_id": publisher.source_id,
        "failure": failure,
        "warnings": driver.warnings,
    }


def _recorder(setup: _Setup, output: Path) -> Recorder:
    sound, signal = setup.sound, setup.signal
    session = Session(
        started=setup.settings["started"],
        settings={name: setup.settings[name] for name in (*provenance.ENGINE_SETTINGS, "listener")},
        stems=list(sound.stems),
        signal=signal.kind,
        signal_rate=signal.rate,
        channels=signal.channels,
        names=signal.names,
        picks=signal.picks,
        response=signal.response and responses.as_json(signal.response),
        units=signal.units,
        has_decoder=signal.decoder is not None,
        has_markers=setup.has_markers,
        chosen_channels=setup.request.excerpt.channels,
    )
    return Recorder(output, session, sound.rate, sound.channels, setup.copies)
