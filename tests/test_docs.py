"""The manual's commands and examples run as written. `bash` marks those that need a setting up."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.__main__ import BENCHMARKS
from neurosep.limits import LIMITS
from tests.support import ROOT, SAMPLES, blocks, invoke, succeeds

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def in_bash(script, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path} | variables
    return subprocess.check_output(["bash", "-ec", script], env=variables, text=True)


@pytest.fixture
def source_folder():
    shutil.copytree(SAMPLES, "sample_data")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", ["README.md", "commands.md", "clustering.md", "eeg.md", "live.md", "batches.md"]
)
def test_the_commands_run_without_a_warning(source_folder, page):
    lines = blocks(page, "sh").splitlines()
    assert lines
    for line in lines:
        program, *words = shlex.split(line, comments=True)
        status, _, complaints = invoke(*words)
        assert (program, status, complaints) == ("neurosep", 0, ""), line


@pytest.mark.slow
def test_a_bids_folder_goes_to_its_report_with_no_table_by_hand(source_folder):
    making, *lines = blocks("studies.md", "sh").splitlines()
    in_bash(making)
    *_, report = (succeeds(*shlex.split(line)[1:]) for line in lines)
    found = {finding["topic"]: finding for finding in report["findings"]}
    assert found["steering"]["supported"] and found["decoding"]["supported"]
    assert "across 8 listeners" in found["steering"]["evidence"]
    assert "Hedges" in found["decoding by group"]["evidence"]
    assert found["steering"]["claim"] in text("studies.md")
    page = re.sub(r"base64,[^\"]*", "", Path("report/report.html").read_text(encoding="utf-8"))
    assert page.count("<audio") == 6 and "trf_maps.svg" in page
    assert not re.search(r"(?i)\bsides?\b", page)


@pytest.mark.slow
def test_the_sample_study_finds_its_effect(source_folder):
    study = Path("sample_data/study")
    succeeds("train", study / "training.csv", "--by", "listener", "-o", "decoders")
    succeeds("test", study / "testing.csv", "--decoder", "decoders", "-o", "tested")
    succeeds("batch", study / "jobs.csv", "--decoder", "decoders", "--controls", "other-trial")
    steering, decoding = succeeds("report", "tested", "separated")["findings"]
    assert steering["supported"] and decoding["supported"]


@pytest.mark.slow
def test_the_shell_loop_and_the_slurm_script_run(source_folder):
    """The Dask block is run in test_batch.py."""
    loop, slurm, _ = re.findall(r"```bash\n(.*?)```", text("batches.md"), re.S)
    shutil.copytree("sample_data", ".", dirs_exist_ok=True)
    shutil.copy("mix.wav", "trial7.wav")
    for listener, side in {"ann": "h.npy", "bob": "h_strings.npy"}.items():
        Path("listeners", listener).mkdir(parents=True)
        shutil.copy(side, f"listeners/{listener}/trial7.npy")
    in_bash(loop + slurm, SLURM_ARRAY_TASK_ID="1")
    results = map(json.loads, Path("results.jsonl").read_text().splitlines())
    assert [result["status"] for result in results] == ["done", "done"]
    assert Path("study/summary_1_of_20.csv").read_text().count("done") == 2


@pytest.mark.slow
def test_the_benchmarks_command_runs_and_the_page_names_each():
    (line,) = (line for line in blocks("benchmarks.md", "bash").splitlines() if " nmf" in line)
    printed = in_bash(line.removeprefix(".venv/bin/"), PYTHONPATH=str(ROOT))
    assert "| 1024 × 2560, K = 32, float32 |" in printed
    tables = set(re.findall(r"<!-- (\S+) -->\n\|", text("benchmarks.md")))
    assert tables < BENCHMARKS.keys() <= set(re.findall(r"`([\w-]+)`", text("benchmarks.md")))


@pytest.mark.slow
def test_the_python_examples_run(source_folder):
    names = {}
    exec(blocks("python.md", "python"), names)
    assert names["result"].p_value < 0.05
    assert names["decoder"].correlation > names["decoder"].chance
    assert Path("flute.wav").exists()
    assert names["from_mne"].correlation > names["from_mne"].chance
    assert names["sides"].shape == (4, 1, 320)
    assert names["chosen"].attention_over_time["high"].shape == names["chosen"].times.shape
    assert names["played"].shape == names["block"].shape and len(names["live"].attention) == 2


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / (name or page)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target.name), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


def test_every_limit_is_stated():
    for kind, limit in LIMITS.items():
        assert f"| {limit:,} | {kind} |" in text("files.md")
