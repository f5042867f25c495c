from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from matplotlib.image import imread

from tests.support import RATE, blobs, duo, invoke, refuses, research_data, succeeds

CLUSTER = ["cluster", "t.csv", "-o", "out"]
ADDED = ["source_file", "row", "cluster", "probability", "log_density", "outlier"]


@pytest.fixture
def table():
    points, classes = blobs()
    frame = pd.DataFrame(points, columns=["a", "b", "c"]).assign(kind=np.take([*"xyz"], classes))
    frame.to_csv("t.csv", index_label="n")
    return frame


def test_every_row_gets_a_cluster_numbered_by_size(table):
    report = succeeds("cluster", "t.csv", "-k", 3)
    assert (report["k"], report["columns"], report["rows_used"]) == (3, ["a", "b", "c"], 60)
    assert list(report["left_out"]) == ["n", "kind"]
    written = pd.read_csv("clustered/t/clusters.csv")
    assert list(written) == ["n", *table, *ADDED]
    pd.testing.assert_frame_equal(written[list(table)], table)
    assert written["cluster"].tolist() == [" xyz".index(kind) for kind in table["kind"]]
    np.testing.assert_allclose(report["means"], table.groupby("kind").mean())


def test_auto_finds_k_and_shows_its_candidates(table):
    status, out, _ = invoke(*CLUSTER, "-k", "auto", "--plot")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines() if line.endswith("< chosen")] == ["3"]
    assert "left out n (a counter" in out
    assert imread("out/clusters.png").std() > 0.05


@pytest.mark.parametrize("form", ["{}-b", "{}.wav"])
def test_text_that_starts_with_a_number_is_left_out_with_an_example(table, form):
    table.assign(d=[form.format(n + 0.5) for n in range(60)]).to_csv("t.csv", index=False)
    left_out = succeeds(*CLUSTER, "-k", 3)["left_out"]
    assert left_out == {"kind": "text", "d": f"text, such as '{form.format(0.5)}'"}


def test_labels_are_scored_and_never_used_as_a_feature(table):
    table.assign(kind=table["kind"].map({"x": 2.5, "y": 10, "z": 7})).to_csv("t.csv", index=False)
    report = succeeds(*CLUSTER, "-k", 3, "--labels", "KIND")
    assert (report["accuracy"], report["ari"], report["columns"]) == (1, 1, ["a", "b", "c"])
    assert report["confusion"] == {"2.5": [30, 0, 0], "7": [0, 10, 0], "10": [0, 0, 20]}
    fewer = succeeds(*CLUSTER, "-k", 2, "--labels", "kind", "--overwrite")
    unmatched = next(name for name, k in fewer["matched_cluster"].items() if k is None)
    assert fewer["accuracy"] == pytest.approx(1 - sum(fewer["confusion"][unmatched]) / 60)
    assert fewer["precision"][unmatched] == fewer["recall"][unmatched] == 0


def test_columns_and_exclude_overrule_the_rules(table):
    assert succeeds(*CLUSTER, "-k", 2, "--columns", "n,A")["columns"] == ["n", "a"]
    assert succeeds(*CLUSTER, "-k", 2, "--exclude", "b", "--overwrite")["columns"] == ["a", "c"]


def test_scaling_is_reported_and_can_be_turned_off(table):
    table.assign(b=np.exp(table["b"])).to_csv("t.csv")
    scaled = succeeds(*CLUSTER, "-k", 3)
    assert (scaled["log_scaled"], scaled["standardised"]) == (["b"], True)
    plain = succeeds(*CLUSTER, "-k", 3, "--no-log", "--no-standardise", "--overwrite")
    assert (plain["log_scaled"], plain["standardised"]) == ([], False)


def test_several_tables_are_clustered_as_one(table):
    table[:25].to_csv("one.csv", index=False)
    table[25:].iloc[:, ::-1].to_csv("two.csv", index=False, sep=";", decimal=",")
    apart = succeeds("cluster", "one.csv", "two.csv", "-k", 3, "-o", "apart")
    assert apart["bic"] == pytest.approx(succeeds(*CLUSTER, "-k", 3)["bic"])
    written = pd.read_csv("apart/clusters.csv")
    pd.testing.assert_frame_equal(written[list(table)], table)
    assert written.loc[25, ["source_file", "row"]].tolist() == ["two.csv", 1]


def test_a_saved_model_assigns_new_rows_by_column_name(table):
    succeeds(*CLUSTER, "-k", 3)
    table[:7][["c", "kind", "a", "b"]].to_csv("new.csv", index=False)
    flags = ["--model", "out/model.npz", "--labels", "kind", "-o", "again"]
    assert succeeds("cluster", "new.csv", *flags)["accuracy"] == 1
    first, again = (pd.read_csv(f"{name}/clusters.csv")[:7] for name in ("out", "again"))
    assert again[["cluster", "probability"]].equals(first[["cluster", "probability"]])
    table[["a", "c"]].to_csv("new.csv")
    assert "no column 'b'" in refuses("cluster", "new.csv", "--model", "out/model.npz")


def test_input_columns_are_kept_under_a_suffix_and_formulas_stay_text(table):
    table.assign(cluster="=HYPERLINK(1)").to_csv("t.csv", index=False)
    succeeds(*CLUSTER, "-k", 3)
    assert set(pd.read_csv("out/clusters.csv")["cluster_input"]) == {"'=HYPERLINK(1)"}


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("a,b\n1.5,2.5\n2.5,oops\n0.5,1.5\n9.5,7.5\n", [], "Line 3 has 'oops' in the column 'b'"),
        ("a,b\nx,y\nz,w\n", [], "No column is a usable feature"),
        ("a,b\n1.5,2.5\n3.5,0.5\n1.5,2.5\n", [], "3 distinct rows, but the table has only 2"),
        ("a,b\n1.5,2.5\n3.5,0.5\n", ["--labels", "kind"], "no column 'kind'"),
        ("a,b\n1.5,2.5\n3.5,0.5\n", ["--exclude", "z"], "no column 'z'"),
    ],
)
def test_a_bad_table_gets_one_line(text, flags, cause):
    Path("t.csv").write_text(text)
    line = refuses(*CLUSTER, "-k", 3, *flags)
    assert line.startswith("error: t.csv: ")
    assert cause in line


def test_features_of_files_and_of_frames_cluster_as_they_are():
    names = [f"{kind}_{seed}.wav" for seed in range(4) for kind in ("low", "high")]
    for name, sound in zip(names, np.vstack([duo(2, seed) for seed in range(4)]), strict=True):
        sf.write(name, sound, RATE)
    succeeds("features", *names, "-o", "t.csv")
    assert pd.read_csv("t.csv")["centroid_hz_mean"].gt(1000).tolist() == [False, True] * 4
    succeeds(*CLUSTER, "-k", 2)
    assert pd.read_csv("out/clusters.csv")["cluster"].tolist() in ([1, 2] * 4, [2, 1] * 4)
    succeeds("features", *names[:2], "--frames", "-o", "frames.csv")
    report = succeeds("cluster", "frames.csv", "-k", 2, "--labels", "file")
    assert "time" in report["left_out"]
    assert report["accuracy"] > 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "k", "labels", "rows", "least"),
    [
        ("iris", 3, "species", 150, 0.94),
        ("penguins", 3, "species", 342, 0.95),
        ("gtzan", 10, "label", 1000, 0.15),
    ],
)
def test_real_tables_cluster_well_by_default(name, k, labels, rows, least):
    command = ["cluster", research_data(f"tables/{name}.csv"), "-k", k, "--labels", labels]
    reports = [succeeds(*command, "--seed", seed, "--overwrite") for seed in range(5)]
    assert reports[0]["rows_used"] == rows
    assert np.median([report["ari"] for report in reports]) >= least


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes", "left_out"),
    [
        ("geyser", [2], {"kind"}),
        ("iris", [2, 3], {"species"}),
        ("gtzan", range(1, 11), {"filename", "length", "label"}),
        ("egemaps", range(1, 11), {"test", "item"}),
        ("sonic_annotator", range(1, 11), {"column_2"}),
    ],
)
def test_real_tables_need_no_further_flags(name, sizes, left_out):
    report = succeeds("cluster", research_data(f"tables/{name}.csv"), "-k", "auto")
    assert report["k"] in sizes
    assert left_out <= set(report["left_out"])
