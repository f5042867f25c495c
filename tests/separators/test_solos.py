import json
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
import soxr
from scipy import signal

from neurosep import separate
from neurosep.jobs import proposals
from neurosep.nmf import exemplars
from tests.support import (
    BRIGHT,
    HOLLOW,
    NASAL,
    RATE,
    audio,
    duo,
    envelope,
    improvement,
    invoke,
    placed,
    reed,
    refuses,
    research_data,
    succeeds,
    talkers,
)

CLARINET, OBOE = reed(12, 0, HOLLOW), reed(12, 0, NASAL)
SOLOS = {"clarinet": reed(10, 1, HOLLOW), "oboe": reed(10, 1, NASAL)}
MIX = CLARINET + OBOE
WITH_SOLOS = ["--solo", "clarinet.flac", "--solo", "oboe.wav"]
SEPARATE = ["separate", "mix.wav", "--side", "h.npy", "-o", "out", *WITH_SOLOS]


def gain(wanted=OBOE, mix=MIX, **options):
    result = separate(mix, RATE, envelope(wanted), **({"solos": SOLOS} | options))
    np.testing.assert_allclose(result.target + result.residual, mix, atol=1e-6)
    return improvement(wanted, result.target, mix)


@pytest.fixture(autouse=True)
def files():
    sf.write("mix.wav", MIX, RATE, "FLOAT")
    paused = np.insert(SOLOS["clarinet"], 3 * RATE, np.zeros(20 * RATE))
    sf.write("clarinet.flac", soxr.resample(np.c_[paused, -paused], RATE, 44_100), 44_100)
    sf.write("oboe.wav", 1e-4 * SOLOS["oboe"], RATE, "FLOAT")
    np.save("h.npy", envelope(OBOE))


def test_solos_at_any_rate_and_level_name_the_attended_source():
    status, out, err = invoke(*SEPARATE, "--save-factors")
    assert (status, err) == (0, "")
    assert "(separator: solos)" in out
    assert "The likeliest source is oboe.wav" in out
    assert improvement(OBOE, audio("out/target.wav"), MIX) > max(12, gain(solos=()) + 2)
    factors = np.load("out/factors.npz")
    assert factors["groups"].shape == (2, factors["w"].shape[1])


def test_notes_that_a_solo_lacks_are_covered_by_transposed_copies(monkeypatch):
    lacking = [reed(8, 1, partials, (58, 63)) for partials in (HOLLOW, NASAL)]
    with_copies = gain(solos=lacking)
    monkeypatch.setattr(exemplars, "SEMITONES", ())
    assert with_copies > max(5, gain(solos=lacking) + 1.5)


def test_solos_from_another_room_and_microphone_or_a_lower_rate():
    distant = [signal.lfilter([1, -0.7], 1, placed(x, 2, ring=0.5), axis=0) for x in SOLOS.values()]
    assert gain(solos=distant) > 9
    assert gain(solos=[soxr.resample(x, RATE, 2400) for x in SOLOS.values()], solo_rate=2400) > 6


@pytest.mark.parametrize(("wanted", "name"), [(OBOE, "oboe"), (CLARINET, "the rest")])
def test_one_solo_is_enough(wanted, name):
    result = separate(MIX, RATE, envelope(wanted), solos={"oboe": SOLOS["oboe"]})
    assert result.attention[name] > 0.95
    assert improvement(wanted, result.target, MIX) > 5


@pytest.mark.slow
def test_one_solo_of_three_names_its_source_and_hides_no_other():
    parts = [CLARINET, reed(12, 0, BRIGHT), OBOE]
    mix, solo = sum(parts), {"oboe": SOLOS["oboe"]}
    for wanted, name in zip(parts, ["the rest", "the rest", "oboe"], strict=True):
        result = separate(mix, RATE, envelope(wanted), solos=solo, sources=3)
        assert result.attention[name] > 0.5
        assert (
            improvement(wanted, result.target, mix) > gain(wanted, mix, solos=(), sources=3) - 0.1
        )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["evidence", "paper"])
@pytest.mark.parametrize("stranger", [talkers(10)[0], duo(10)[0]], ids=["talker", "bass"])
def test_a_solo_of_nobody_in_the_mixture_is_set_aside(method, stranger):
    sf.write("clarinet.flac", stranger, RATE)
    report = succeeds("separate", "mix.wav", "--blind", *WITH_SOLOS, "--method", method)
    assert report["sources"] == ["oboe.wav", "rest.wav"]
    assert "The solo clarinet.flac does not sound like any source" in report["warnings"][0]


def test_with_only_wrong_solos_the_target_is_that_of_none():
    with pytest.warns(UserWarning, match="set aside"):
        result = separate(MIX, RATE, envelope(OBOE), solos=talkers(10))
    assert result.attention is None
    assert np.array_equal(result.target, separate(MIX, RATE, envelope(OBOE)).target)


def test_real_talkers_solos_are_told_from_those_of_others():
    files = sorted(research_data("scenes/talkers").glob("*.flac"))
    first, second, *others = (audio(files[n]) for n in (4, 5, 7, 8))
    sf.write("mix.wav", (first + second)[:320_000], 16_000, "FLOAT")
    for voices, names in [((first, second), "ab"), (others, ["source_1", "source_2"])]:
        for name, voice in zip("ab", voices, strict=True):
            sf.write(f"{name}.wav", voice[-480_000:], 16_000)
        solos = ["--solo", "a.wav", "--solo", "b.wav"]
        report = succeeds("separate", "mix.wav", "--blind", *solos, "--overwrite")
        assert report["sources"] == [f"{name}.wav" for name in names]


@pytest.mark.parametrize("channels", [[0], [1], [0, 1]])
def test_a_solo_that_is_cut_from_the_mixture_is_refused(channels):
    mix = placed(reed(50, 0, HOLLOW), 1) + placed(reed(50, 0, NASAL), 6)
    sf.write("mix.wav", mix, RATE, "FLOAT")
    excerpt = soxr.resample(mix[:, channels].mean(axis=1), RATE, 22_050)[500_001:700_000]
    sf.write("cut.ogg", np.r_[np.zeros(9000), -0.3 * excerpt], 22_050)
    line = refuses("separate", "mix.wav", "--blind", "--solo", "cut.ogg", "--separator", "nmf")
    assert "The solo cut.ogg is a copy of the mixture, or of a part of it" in line


def test_a_solo_that_is_cut_from_another_is_refused():
    sf.write("clarinet.flac", soxr.resample(SOLOS["oboe"][7777:], RATE, 16_000), 16_000)
    assert "The solo oboe.wav is the same sound as the solo clarinet.flac" in refuses(*SEPARATE)


def test_panning_helps_a_trio():
    parts = [CLARINET, OBOE, reed(12, 0, BRIGHT)]
    solos = [*SOLOS.values(), reed(10, 1, BRIGHT)]
    panned = list(map(np.outer, parts, ([1, 0.1], [0.1, 1], [0.7, 0.7])))
    assert gain(panned[1], sum(panned), solos=solos) > gain(OBOE, sum(parts), solos=solos) + 1


def test_talkers_in_a_room_are_unmixed_by_place_and_named_by_their_solos():
    left, right = map(placed, talkers(20), (1, 6))
    high, low = talkers(10, seed=1)
    result = separate(left + right, RATE, envelope(left), solos={"low": low, "high": high})
    assert result.separator == "spatial"
    assert result.attention["high"] > 0.99
    assert improvement(left, result.target, left + right) > 18


@pytest.mark.slow
def test_blind_stems_are_named_after_the_solos_through_a_long_silence():
    parts = [np.r_[x, np.zeros(45 * RATE), x] for x in (CLARINET, OBOE)]
    sf.write("mix.wav", sum(parts), RATE, "FLOAT")
    sf.write("truth.wav", parts[1], RATE, "FLOAT")
    succeeds("separate", "mix.wav", "--blind", *WITH_SOLOS, "-o", "out", "--plot")
    assert improvement(parts[0], audio("out/clarinet.wav"), sum(parts)) > 12
    assert succeeds("evaluate", "out", "--reference", "truth.wav")["estimate"] == "oboe.wav"
    Path("oboe.wav").rename("Rest.wav")
    report = succeeds("separate", "mix.wav", "--blind", "--solo", "Rest.wav", "-o", "one")
    assert report["sources"] == ["Rest_1.wav", "rest_2.wav"]


def test_a_process_learns_each_solo_once(monkeypatch):
    proposals._kept_open.cache_clear()
    learnt, learn = [], exemplars.learn
    monkeypatch.setattr(exemplars, "learn", lambda *args: learnt.append(1) or learn(*args))
    sf.write("other.wav", reed(12, 2, HOLLOW) + reed(12, 2, NASAL), RATE)
    for mix in ("mix.wav", "other.wav"):
        succeeds("separate", mix, "--blind", *WITH_SOLOS)
    assert len(learnt) == 2


@pytest.mark.slow
def test_a_manifest_lists_solos_in_one_cell():
    Path("jobs.csv").write_text("mix,side,solo\nmix.wav,h.npy,clarinet.flac;oboe.wav")
    succeeds("batch", "jobs.csv")
    assert json.loads(Path("separated/mix__h/report.json").read_text())["attended"] == "oboe.wav"


def test_bad_solos_get_one_line():
    assert "3 sources are given, but --sources is 2" in refuses(
        *SEPARATE, "--solo", "mix.wav", "--sources", 2
    )
    assert "oboe.wav: The file is given twice" in refuses(*SEPARATE, "--solo", "oboe.wav")
    sf.write("oboe.wav", np.zeros(RATE), RATE)
    assert "oboe.wav: The audio is silent" in refuses(*SEPARATE)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["evidence", "paper"])
def test_a_solo_of_a_few_samples_gives_finite_stems(method):
    assert np.isfinite(gain(solos=[np.ones(5), SOLOS["oboe"]], method=method))
