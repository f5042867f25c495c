"""`cluster` choosing its model, and describing what it found."""

import numpy as np
import pandas as pd
import pytest

from tests.support import blobs, invoke, refuses, research_data, succeeds, wide_groups


def clustered(points, classes, *flags):
    pd.DataFrame(points).add_prefix("f").assign(label=classes).to_csv("t.csv", index=False)
    return succeeds("cluster", "t.csv", "--labels", "label", "--overwrite", *flags)


@pytest.mark.slow
@pytest.mark.parametrize(("sizes", "columns"), [([80, 50, 30], 40), ([40, 40], 200)])
def test_groups_are_found_under_factors_that_they_share(sizes, columns):
    report = clustered(*wide_groups(sizes, columns), "-k", "auto")
    assert (report["k"], report["covariance"], report["rank"]) == (len(sizes), "lowrank", 2)
    assert report["ari"] > 0.97


def test_groups_in_one_column_among_many_are_found():
    rng = np.random.default_rng(0)
    points, classes = rng.standard_normal((200, 50)), np.arange(200) % 2
    points[:, 7] += 5.5 * classes
    assert clustered(points, classes, "-k", 2)["ari"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("k", ["auto", 2])
def test_crossing_groups_get_covariances_of_their_own(seed, k):
    rng = np.random.default_rng(seed)
    classes = np.arange(400) % 2
    along = rng.normal(0, 10, 400)
    points = np.c_[along, along * (2 * classes - 1)] + rng.standard_normal((400, 2))
    report = clustered(points, classes, "-k", k)
    assert (report["k"], report["covariance"]) == (2, "full")
    assert report["ari"] > 0.7


def test_groups_of_one_shape_share_a_covariance():
    rng = np.random.default_rng(0)
    classes = np.arange(600) % 2
    points = (rng.standard_normal((600, 6)) + 3 * classes[:, None]) @ rng.standard_normal((6, 6))
    assert clustered(points, classes, "-k", 2)["covariance"] == "tied"


def test_groups_that_are_a_little_skewed_are_not_cut_up():
    rng = np.random.default_rng(0)
    classes = np.arange(400) % 2
    points = rng.gamma(8, size=(400, 3)) + 25 * classes[:, None]
    report = clustered(points, classes, "-k", "auto")
    assert (report["k"], report["ari"]) == (2, 1)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(60, 2), (400, 6), (120, 60), (30, 100)])
def test_data_with_no_groups_is_one_cluster(shape):
    points, classes = wide_groups([shape[0]], shape[1])
    assert clustered(points, classes, "-k", "auto")["k"] == 1


@pytest.mark.parametrize(
    ("span", "k", "warning"), [("2-6", 3, None), ("1-2", 2, "largest"), ("4-6", 4, "smallest")]
)
def test_a_winner_at_the_edge_of_a_range_is_pointed_out(span, k, warning):
    report = clustered(*blobs(240), "-k", span)
    first, last = map(int, span.split("-"))
    assert [each["k"] for each in report["candidates"]] == list(range(first, last + 1))
    assert report["k"] == k
    assert [warning in each for each in report["warnings"]] == [True] * bool(warning)


def test_a_named_family_is_kept_and_judged_by_plain_bic():
    report = clustered(*wide_groups([50, 50]), "-k", "1-3", "--covariance", "diag")
    assert (report["covariance"], report["criterion"]) == ("diag", "BIC")
    best = min(report["candidates"], key=lambda each: each["criterion"])
    assert (report["k"], report["bic"]) == (best["k"], pytest.approx(best["bic"]))


def test_a_long_table_is_searched_on_a_sample_and_assigned_whole():
    points, classes = blobs(120_000)
    points = np.c_[points, np.arange(len(points)) / 7]
    report = clustered(points, classes, "-k", 3)
    assert report["candidates"][0]["rows"] < report["rows_used"] == 120_000
    assert report["sizes"] == [60_000, 40_000, 20_000]
    assert report["columns"] == ["f0", "f1", "f2"]


def test_the_features_that_set_a_cluster_apart_are_printed_in_place_of_all_means():
    rng = np.random.default_rng(0)
    points, classes = rng.standard_normal((150, 20)), np.arange(150) % 3 == 0
    points[:, [4, 11]] += np.outer(classes, [9, -4])
    report = clustered(points, classes, "-k", 2, "--no-log")
    scaled = (points - points.mean(axis=0)) / points.std(axis=0)
    contrast = scaled[classes].mean(axis=0) - scaled[~classes].mean(axis=0)
    found = report["distinctive"][report["matched_cluster"]["True"] - 1]
    assert list(found.items())[:2] == [(f"f{i}", pytest.approx(contrast[i], 0.01)) for i in (4, 11)]
    _, printed, _ = invoke("cluster", "t.csv", "-k", 2, "-o", "again")
    assert f"f4 {contrast[4]:+.1f}" in printed and "mean f" not in printed


def test_true_clusters_are_stable_and_forced_ones_are_not():
    true = clustered(*blobs(150), "-k", 3, "--stability")
    assert min(true["stability"]) > 0.95 and not true["warnings"]
    noise = np.random.default_rng(0).standard_normal((150, 5))
    forced = clustered(noise, np.arange(150) % 2, "-k", 4, "--stability")
    assert np.mean(forced["stability"]) < 0.6
    assert any("do not build on them" in each for each in forced["warnings"])


def test_a_low_rank_model_assigns_its_own_rows_again():
    fitted = clustered(*wide_groups([40, 30]), "-k", 2, "--covariance", "lowrank", "-o", "fitted")
    again = succeeds("cluster", "t.csv", "--model", "fitted/model.npz", "-o", "again")
    assert again["bic"] == pytest.approx(fitted["bic"])
    assert pd.read_csv("again/clusters.csv").equals(pd.read_csv("fitted/clusters.csv"))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_spreadsheet_or_parquet_file_gives_what_its_csv_does(name):
    points, classes = blobs()
    table = pd.DataFrame(points, columns=list("abc")).assign(kind=np.take([*"xyz"], classes))
    table.loc[5, "b"] = np.nan
    table.to_csv("t.csv", index=False)
    if name == "t.xlsx":
        with pd.ExcelWriter(name) as book:
            pd.DataFrame({"notes": ["recorded in", 2026]}).to_excel(book, sheet_name="About")
            table.to_excel(book, sheet_name="Data", index=False, startrow=2)
    else:
        table.to_parquet(name)
    for source, folder in [("t.csv", "plain"), (name, "other")]:
        succeeds("cluster", source, "-k", 3, "--labels", "kind", "-o", folder)
    plain, other = (pd.read_csv(f"{folder}/clusters.csv") for folder in ("plain", "other"))
    pd.testing.assert_frame_equal(*(x.drop(columns="source_file") for x in (plain, other)))


def test_one_of_several_sheets_must_be_named():
    with pd.ExcelWriter("t.xlsx") as book:
        for rows in (60, 90):
            table = pd.DataFrame(blobs(rows)[0], columns=list("abc"))
            table.to_excel(book, sheet_name=f"Day {rows}", index=False)
    assert "t.xlsx::Day 60" in refuses("cluster", "t.xlsx", "-k", 3)
    assert succeeds("cluster", "t.xlsx::day 90", "-k", 3)["rows"] == 90


@pytest.mark.slow
def test_talkers_and_instruments_are_found_in_real_wide_tables():
    scores = []
    for table in research_data("tables/wide").glob("*.csv"):
        command = ["cluster", table, "--labels", "label", "--overwrite", "-k"]
        k = pd.read_csv(table)["label"].nunique()
        scores.append([succeeds(*command, size)["ari"] for size in (k, "auto")])
    given, automatic = np.mean(scores, axis=0)
    assert given >= 0.95 and automatic >= 0.8
