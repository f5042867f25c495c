import io
import re
import shutil
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from scipy import stats

from tests.support import RATE, ROOT, refuses, succeeds

REPORT = ["report", "batch"]


def summary(listeners=7, effect=3.0):
    """As `batch` writes it: four jobs for each listener, each with its other-trial control."""
    rng = np.random.default_rng(0)
    rows = [
        {
            "id": f"s{listener}_{trial}",
            "status": "done",
            "error": "",
            "p_value": 0.5 if control else 0.01,
            "si_sdr_improvement": round(rng.normal(0 if control else effect, 2), 2),
            "control": control,
            "separator": "nmf",
            "Listener": f"s{listener}",
            "snr": [5, -5][trial % 2],
        }
        for control in ("", "other-trial")
        for listener in range(listeners)
        for trial in range(4)
    ]
    return pd.DataFrame(rows)


def save(table, folder="batch", name="summary.csv", **options):
    Path(folder).mkdir(exist_ok=True)
    table.to_csv(Path(folder, name), index=False, **options)


def page():
    return Path("report/report.html").read_text(encoding="utf-8")


def differences():
    return pd.read_csv("report/statistics.csv").query("condition == 'difference'")


def scipys(table):
    """The mean difference, and p, from the jobs that have their control."""
    pairs = table.pivot(index=["Listener", "id"], columns="control", values="si_sdr_improvement")
    means = pairs.dropna().groupby("Listener").mean()
    own, other = means[""], means["other-trial"]

    def difference(a, b, axis):
        return np.mean(a - b, axis)

    test = stats.permutation_test((own, other), difference, permutation_type="samples")
    return test.statistic, test.pvalue


def test_the_statistics_are_scipys_overall_and_for_each_group():
    table = summary(effect=1.5)
    table.loc[30, ["status", "error", "si_sdr_improvement"]] = "error", "disk full", np.nan
    save(table)
    report = succeeds(*REPORT, "--by", "SNR")
    found = differences()
    assert found["group"].tolist()[1:] == ["-5", "5"]
    for row, rows in zip(
        found.itertuples(), [table, table.query("snr < 0"), table.query("snr > 0")], strict=True
    ):
        value, p = scipys(rows)
        np.testing.assert_allclose([row.value, row.p_value], [value, p], rtol=1e-5)
        assert (row.low > 0 or row.high < 0) == (p < 0.05)
    assert found["p_holm"][1:].min() == pytest.approx(2 * found["p_value"][1:].min())
    assert report["findings"][0]["p_value"] == pytest.approx(found["p_value"].iloc[0])
    assert "disk full" in page()
    assert succeeds(*REPORT, "--by", "SNR")["status"] == "up to date"


@pytest.mark.parametrize(
    ("listeners", "effect", "claim"),
    [
        (7, 5, "The listener's decoded envelope steered"),
        (7, -5, "The listener's own decoded envelope did worse"),
        (7, 0, "There is no clear evidence"),
        (5, 5, "With 5 listeners, there are too few"),
        (1, 5, "With 1 listener, there are too few"),
    ],
)
def test_the_claim_is_no_stronger_than_the_evidence(listeners, effect, claim):
    save(summary(listeners, effect))
    (finding,) = succeeds(*REPORT)["findings"]
    assert finding["claim"].startswith(claim)
    assert finding["supported"] is (listeners > 5 and effect > 0)
    assert not re.search(r"\b(nan|None)\b", re.sub(r"base64,[^\"]*", "", page()))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.drop(columns="Listener"), "the tests are across jobs"),
        (lambda t: t.drop(columns="si_sdr_improvement"), "Without references"),
        (lambda t: t[t["control"] == ""], "cannot show that attention steered"),
        (lambda t: t.assign(status="error"), "No steered job finished"),
        (lambda t: t.assign(trained_on=1), "trained on their EEG. This affects 28 jobs"),
        (lambda t: t.assign(trained_on="flute", warnings="decoder was trained on"), "are left out"),
        (
            lambda t: t.assign(warnings="the decoder was trained on some"),
            "trained on their EEG. This affects 28 jobs",
        ),
    ],
)
def test_what_a_study_lacks_is_said_at_the_top(change, words):
    save(change(summary()))
    succeeds(*REPORT)
    assert words in page().split("<h2")[1]


def test_shards_folders_and_a_spreadsheets_copy_give_the_same_statistics():
    table = summary()
    save(table)
    save(table.drop(columns="separator"), "resaved", sep=";", decimal=",", encoding="utf-8-sig")
    for number, (name, own) in enumerate(table.groupby(table["Listener"] < "s3"), 1):
        save(own, "shards", f"summary_{number}_of_2.csv")
        save(own.rename(columns={"Listener": ["Subject", "listener"][name]}), f"part_{name}")
    found = []
    for folders in (["batch"], ["resaved"], ["shards"], ["part_True", "part_False"]):
        succeeds("report", *folders, "--overwrite")
        found.append(differences()[["value", "p_value"]].to_numpy())
    np.testing.assert_allclose(found, [found[0]] * 4)


def test_missing_shards_are_named_and_a_smaller_run_is_passed_over():
    table = summary()
    save(table.query("Listener == 's0'"))
    save(table.query("Listener == 's1'"), name="summary_1_of_7.csv")
    save(table.query("Listener < 's6'"), name="summary_2_of_3.csv")
    report = succeeds(*REPORT)
    assert "across 6 listeners" in report["findings"][0]["evidence"]
    assert "3 shards, and these have no summary: 1, 3." in report["warnings"][1]


def test_a_unit_within_listeners_or_a_lost_listener_is_warned_of():
    table = summary()
    save(table.assign(status=np.where(table["Listener"] == "s2", "error", "done")))
    assert "The test leaves out 1 listener with no usable job: s2." in succeeds(*REPORT)["warnings"]
    assert "overstates" in succeeds(*REPORT, "--unit", "id", "--overwrite")["warnings"][-1]


@pytest.mark.slow
def test_folders_with_the_same_listeners_are_conditions_and_stale_figures_go():
    save(summary(effect=8), "own")
    save(summary(effect=2), "generic")
    succeeds("report", "own", "generic")
    assert differences().set_index("group")["value"].diff()["generic"] == pytest.approx(-6)
    succeeds("report", "own", "generic", "--by", "snr", "--overwrite")
    assert differences()["group"].tolist()[1:] == ["own, 5", "own, -5", "generic, 5", "generic, -5"]
    succeeds("report", "own", "--overwrite")
    names = {path.name for path in Path("report/figures").iterdir()}
    assert names == {"si_sdr_improvement.svg", "si_sdr_improvement.pdf"}


def test_users_text_stays_text_in_the_page_the_figures_and_the_table():
    labels = ["<script>alert(1)</script>", "'=1+1 $\\frac{$ {{7*7}} 聞\x07"]
    table = summary().replace({"snr": dict(zip([5, -5], labels, strict=True))})
    save(table.assign(warnings='"><img src=x>', id="</td>" + table["id"]))
    succeeds(*REPORT, "--by", "snr")
    assert not re.search("<script|<img src=x|</td>s0", page())
    assert "{{7*7}}" in page()
    assert not re.search(r'(src|href)="(?!data:|#|figures/|statistics.csv)', page())
    assert set(differences()["group"].dropna()) == set(labels)
    for path in Path("report/figures").glob("*.svg"):
        drawn = ElementTree.parse(path).getroot()
        assert not any("script" in element.tag for element in drawn.iter())
        assert b"/Type3" not in path.with_suffix(".pdf").read_bytes()
    assert "$\\frac{$" in Path("report/figures/si_sdr_improvement_by_group.svg").read_text("utf-8")


def test_the_best_the_median_and_the_worst_can_be_heard():
    table = summary()[:5].assign(si_sdr_improvement=[3, 5, 1, 4, 2])
    save(table)
    t = np.arange(2 * RATE) / RATE
    for name, gain in zip(table["id"], table["si_sdr_improvement"], strict=True):
        Path("batch", name).mkdir()
        sf.write(f"batch/{name}/target.wav", 0.2 * np.sin(2 * np.pi * 100 * gain * t), RATE)
        sf.write(f"batch/{name}/residual.wav", 0.4 * np.sin(2 * np.pi * 900 * t), RATE)
    succeeds(*REPORT)
    clips = [
        sf.read(io.BytesIO(b64decode(x)))[0] for x in re.findall(r'mpeg;base64,([^"]*)', page())
    ]
    loudest = [abs(np.fft.rfft(clip[:44_100])).argmax() for clip in clips]
    assert loudest == [900, 500, 900, 300, 900, 100]


def test_folders_from_the_first_release_give_a_page():
    shutil.copytree(ROOT / "tests/stored/study_1_0", "old")
    steering, decoding, decoders = succeeds("report", "old", "--by", "trial")["findings"]
    gain = pd.read_csv("old/summary.csv")["si_sdr_improvement"].mean()
    assert f"{gain:.1f}\u00a0dB, over 2 listeners" in steering["evidence"]
    accuracy = pd.read_csv("old/decoder_attention.csv").query("window == 1")["accuracy"].mean()
    assert f"Accuracy is {accuracy:.0%} in windows of 1" in decoding["evidence"]
    assert "1 of 1" in decoders["claim"]
    assert "trained with neurosep 1.0.0" in page()


@pytest.mark.parametrize("is_paired", [True, False])
def test_conditions_are_compared_within_listeners_and_groups_between_them(is_paired):
    table = summary(listeners=9)
    is_high = table["snr"] > 0 if is_paired else table["Listener"] < "s4"
    table["kind"] = np.where(is_high, "high", "low")
    table["si_sdr_improvement"] += 4 * is_high
    save(table)
    finding = succeeds(*REPORT, "--by", "kind")["findings"][-1]
    assert (
        finding["supported"]
        and "higher for high than for low in the column kind" in finding["claim"]
    )

    means = table.query("control == ''").groupby(["kind", "Listener"])["si_sdr_improvement"].mean()
    high, low = means["high"], means["low"]
    (row,) = pd.read_csv("report/statistics.csv").query("condition == 'between'").itertuples()
    if is_paired:
        p, size = 2 / 2**9, (high - low).mean() / (high - low).std()
    else:
        p = stats.ttest_ind(high, low, equal_var=False).pvalue
        size = stats.ttest_ind(high, low).statistic * (1 / 4 + 1 / 5) ** 0.5 * (1 - 3 / 27)
    expected = high.mean() - low.mean(), p, size
    np.testing.assert_allclose([row.value, row.p_value, row.effect_size], expected, rtol=1e-4)


def test_a_column_that_starts_like_a_formula_is_found_by_its_own_name():
    save(summary().rename(columns={"snr": "'+/- noise"}))
    assert "-5 and 5 in the column +/_noise" in str(
        succeeds(*REPORT, "--by", "+/- noise")["findings"]
    )


def test_bad_input_gets_one_line():
    assert "batch: There is no such folder" in refuses(*REPORT)
    Path("batch").mkdir()
    assert "holds no result" in refuses(*REPORT)
    save(summary())
    line = refuses(*REPORT, "--by", "room")
    assert "No table has a column 'room'. Choose one of these columns: listener" in line
    save(summary().assign(p_value="small"))
    assert "Line 2 has 'small' for p_value" in refuses(*REPORT)
    save(summary().drop(columns="status"))
    assert "no header that names the column status" in refuses(*REPORT)
    save(summary().drop(columns="control"))
    assert "repeats the id 's0_0'" in refuses(*REPORT)
    save(summary(listeners=60))
    line = refuses(*REPORT, "--by", "id")
    assert "240 groups in a report, which is past the limit of 200" in line
