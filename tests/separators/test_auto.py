import math
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from neurosep import separate
from neurosep.options import dashed
from neurosep.separators import all_options, separator_classes
from neurosep.separators.nmf import NMF
from neurosep.spatial import unmixing
from tests.support import RATE, envelope, in_process_of_its_own, placed, succeeds, talkers

LEFT, RIGHT = map(placed, talkers(12), (1, 6))
SEPARATE = ["separate", "mix.wav", "--side", "h.npy", "-o", "out"]
SOLOS = ["--solo", "high.wav", "--solo", "low.wav"]
BRIEFLY = ["--iterations", 2, "--contrastive-iterations", 2]


@pytest.fixture(autouse=True)
def room():
    sf.write("mix.wav", LEFT + RIGHT, RATE, "FLOAT")
    np.save("h.npy", envelope(LEFT))
    for name, sound in zip(["high", "low"], talkers(6, seed=1), strict=True):
        sf.write(f"{name}.wav", sound, RATE)
    sf.write("left.wav", LEFT, RATE)


@pytest.mark.parametrize(
    ("flags", "separator"),
    [([], "spatial"), (SOLOS, "spatial"), (["--stem", "left.wav"], "stems")],
)
def test_spelling_out_a_default_changes_nothing(flags, separator):
    assert succeeds(*SEPARATE, *flags)["separator"] == separator
    defaults = NMF().settings(RATE) | {"method": "evidence", "sources": "auto", "separator": "auto"}
    del defaults["save_factors"]
    if separator == "stems":  # these defaults depend on a rate that flags alone do not give
        del defaults["n_fft"], defaults["hop_length"]
    for name, value in defaults.items():
        assert succeeds(*SEPARATE, *flags, dashed(name), value)["status"] == "up to date", name


def test_the_papers_own_defaults_change_nothing_and_the_others_do():
    paper = [*SEPARATE, "--method", "paper", "--contrastive-iterations", 0, "--overwrite"]
    succeeds(*paper)
    assert succeeds(*paper, "--iterations", 200, "--n-fft", 1024)["status"] == "up to date"
    assert succeeds(*paper, "--iterations", 100)["settings"]["iterations"] == 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "separator"),
    [
        (["--separator", "NMF"], "nmf"),
        (["--save-factors"], "nmf"),
        (["--components", 4], "nmf"),
        (["--method", "paper", *BRIEFLY], "paper"),
        (["--method", "paper", "--separator", "nmf", *BRIEFLY, *SOLOS], "paper"),
        ([*SOLOS, "--separator", "nmf"], "solos"),
        ([*SOLOS, "--n-fft", 512], "solos"),
        ([*SOLOS, "--sources", 3], "solos"),
        ([*SOLOS, "--sources", 3, "--separator", "spatial"], "spatial"),
    ],
)
def test_the_report_names_what_ran_and_has_only_its_settings(flags, separator):
    report = succeeds(*SEPARATE, *flags)
    assert report["separator"] == separator
    (kind,) = (kind for kind in separator_classes() if kind.name == separator)
    assert report["settings"].keys() & all_options().keys() - {"save_factors"} == (
        kind().settings(RATE).keys() - {"save_factors"}
    )


def test_a_spatial_run_reports_nothing_of_nmf_or_eeg():
    settings = succeeds(*SEPARATE)["settings"]
    assert not settings.keys() & {"delta", "components", "n_fft", "method", "trigger", "refit"}


def test_a_separator_that_was_asked_for_is_never_dropped_in_silence():
    sf.write("mix.wav", (LEFT + RIGHT)[:, [0, 0]], RATE, "FLOAT")
    report = succeeds(*SEPARATE, *SOLOS, "--separator", "spatial")
    assert report["separator"] == "solos"
    assert "so solos ran in place of spatial" in report["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--separator", "spatial", "--mu", 1], "--mu does not go with --separator spatial"),
        (["--stem", "left.wav", *SOLOS], "--solo does not go with --stem"),
        ([*SOLOS, "--components", 3], "--components does not go with --solo"),
        (["--separator", "stems"], "--separator stems needs --stem"),
    ],
)
def test_flags_that_no_separator_takes_together_are_bad_usage(flags, complaint):
    done = in_process_of_its_own(*SEPARATE, *flags)
    assert done.returncode == 2
    assert complaint in done.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"sources": 9}, "sources must be from 2 to 8, not 9"),
        ({"components": 2.5}, "components must be a whole number"),
        ({"delta": math.nan}, "delta must be from 0 to 1e+12, not nan"),
        ({"method": "best"}, "method must be evidence or paper"),
        ({"stems": [LEFT], "solos": [LEFT]}, "solos does not go with stems"),
        ({"side_start": 1}, "give side_rate"),
    ],
)
def test_python_hears_of_keywords_and_not_of_flags(options, complaint):
    with pytest.raises(ValueError, match=re.escape(complaint)) as refusal:
        separate(LEFT + RIGHT, RATE, envelope(LEFT), **options)
    assert "--" not in str(refusal.value)


def test_a_blind_control_runs_the_separator_of_its_job():
    Path("jobs.csv").write_text("id,mix,side,delta\na,mix.wav,h.npy,0.01")
    succeeds("batch", "jobs.csv", "--controls", "blind", "--jobs", 1)
    assert Path("separated/summary.csv").read_text().count(",nmf,") == 2


def test_routing_and_unmixing_share_their_probes(monkeypatch):
    made, by_filters = [], unmixing._by_filters

    def counted(audio, rate, n_fft, sources, activity, threads):
        made.append((n_fft, activity is None))
        return by_filters(audio, rate, n_fft, sources, activity, threads)

    monkeypatch.setattr(unmixing, "_by_filters", counted)
    assert succeeds(*SEPARATE)["separator"] == "spatial"
    assert len(made) == len(set(made)) > 2
