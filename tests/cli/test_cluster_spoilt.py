"""`cluster` on tables with holes, slips and marks, and with a model of other data."""

from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from tests.support import blobs, invoke, refuses, succeeds, wide_groups


@pytest.fixture
def table():
    """Positive, as most features are."""
    points, classes = blobs(300)
    return pd.DataFrame(30 - points, columns=[*"abc"]).assign(label=classes)


def clustered(table, *flags, output="out"):
    table.to_csv("t.csv", index=False)
    flags = flags or ("-k", "auto")
    report = succeeds("cluster", "t.csv", "--labels", "label", "--overwrite", "-o", output, *flags)
    return report, pd.read_csv(f"{output}/clusters.csv")


def suspects(report):
    """The rows from 0, under a header, and the columns."""
    return {(cell["line"] - 2, cell["column"]) for cell in report["suspects"]}


@pytest.mark.slow
@pytest.mark.parametrize("family", ["auto", "full", "tied", "diag", "spherical", "lowrank"])
def test_rows_with_holes_get_their_clusters(family):
    points, classes = wide_groups([80, 60, 40], columns=12, apart=5)
    is_hole = np.random.default_rng(0).random(points.shape) < 0.1
    table = pd.DataFrame(points).mask(is_hole).add_prefix("f").assign(label=classes)
    report, _ = clustered(table, "-k", 3, "--covariance", family, "--stability", "--plot")
    assert (report["rows_used"], report["missing_cells"]) == (180, is_hole.sum())
    assert report["ari"] > 0.95 and min(report["stability"]) > 0.9


def test_only_a_row_with_no_value_has_no_cluster(table):
    table.loc[4, [*"abc"]] = table.loc[5, "b"] = np.nan
    report, rows = clustered(table)
    assert np.flatnonzero(rows["cluster"].isna()).tolist() == [4]
    assert not rows["outlier"].any() and "No cluster is given to 1 row" in report["warnings"][0]
    np.testing.assert_allclose(report["means"], table.groupby("label").mean())


@pytest.mark.slow
@pytest.mark.parametrize("factor", [100, 10, -1, 1e30])
def test_a_slip_is_listed_and_changes_nothing_else(table, factor):
    slips = {(7, "a"), (50, "b"), (51, "b"), (200, "c"), (299, "a")}
    emptied = table.copy()
    for cell in slips:
        table.loc[cell] *= factor
        emptied.loc[cell] = np.nan
    report, rows = clustered(table)
    assert suspects(report) == slips
    assert report["suspects"][0]["value"] == pytest.approx(table.loc[7, "a"])
    assert (report["k"], report["log_scaled"], report["outliers"]) == (3, [], 0)
    wanted, their_rows = clustered(emptied, output="emptied")
    assert rows["cluster"].equals(their_rows["cluster"])
    np.testing.assert_allclose(report["means"], wanted["means"])
    np.testing.assert_allclose(*(np.load(f"{x}/model.npz")["scales"] for x in ("out", "emptied")))


def test_a_value_between_the_groups_is_outlying_and_one_of_another_group_is_not(table):
    table["a"] += 40 * (table["label"] == 1)
    between, misplaced = table.index[table["label"] == 2][:2]
    table.loc[[between, misplaced], "a"] = 45, 61
    report, rows = clustered(table)
    assert suspects(report) == {(between, "a")} and report["k"] == 3
    assert rows["cluster"][between] == 3
    assert np.flatnonzero(rows["outlier"]).tolist() == [misplaced]


def test_without_screening_every_value_is_a_measurement(table):
    table.loc[:59, "a"], table.loc[70, "c"] = 0, 3000
    report, _ = clustered(table, "-k", 1, "--no-screen")
    assert (report["marks"], report["suspects"], report["missing_cells"]) == ([], [], 0)
    np.testing.assert_allclose(report["means"][0], table[[*"abc"]].mean())
    _, rows = clustered(table * 1000, "--model", "out/model.npz", "--no-screen", output="again")
    assert rows["outlier"].all()


def test_a_suspects_line_is_the_one_in_its_own_file(table):
    table.loc[210, "b"] *= 100
    table[:200].to_csv("one.csv", index=False)
    Path("two.csv").write_text("Second day\n\n" + table[200:].to_csv(index=False))
    (cell,) = succeeds("cluster", "one.csv", "two.csv", "-k", 3, "-o", "out")["suspects"]
    assert cell["file"] == "two.csv"
    assert str(cell["value"]) in Path("two.csv").read_text().splitlines()[cell["line"] - 1]


def test_a_long_tail_is_logged_and_has_no_suspects(table):
    tail = np.random.default_rng(0).lognormal(0, 1.5, len(table))
    report, _ = clustered(table.assign(d=tail))
    assert (report["log_scaled"], report["suspects"]) == (["d"], [])


@pytest.mark.slow
@pytest.mark.parametrize("spread", [4, 30])
def test_rows_that_fit_nothing_are_outliers_and_take_no_cluster(spread):
    points, classes = wide_groups([150, 100, 50], columns=12, apart=4)
    rng = np.random.default_rng(1)
    points[:6] = spread * points.std(axis=0) * rng.uniform(-1, 1, (6, 12))
    report, rows = clustered(pd.DataFrame(points).add_prefix("f").assign(label=classes))
    assert np.flatnonzero(rows["outlier"]).tolist() == [*range(6)]
    assert report["k"] == 3 and (rows["cluster"] == classes + 1)[6:].all()


@pytest.mark.parametrize("columns", [["a"], ["a", "b", "c"]])
@pytest.mark.parametrize("apart", [25, 1000])
def test_a_small_group_stays_a_group(table, columns, apart):
    few = table.index[table["label"] == 0][:6]
    table.loc[few, columns] += apart
    table.loc[few, "label"] = 3
    report, _ = clustered(table, "-k", 4)
    assert (report["ari"], report["suspects"], report["outliers"]) == (1, [], 0)


@pytest.mark.slow
@pytest.mark.parametrize("k", [3, "auto"])
@pytest.mark.parametrize("columns", [["d"], ["c", "d"]])
@pytest.mark.parametrize(("code", "rows"), [(-999, 6), (-999, 90), (9999, 30), (-1, 170)])
def test_a_code_that_is_not_declared_does_no_harm(table, code, rows, columns, k):
    table["d"] = table["a"] + np.random.default_rng(0).standard_normal(len(table))
    table.loc[: rows - 1, columns] = code
    report, _ = clustered(table, "-k", k)
    assert report["marks"] == [{"column": x, "value": code, "cells": rows} for x in columns]
    assert (report["k"], report["suspects"], report["ari"]) == (3, [], 1)
    assert f"{code} in d" in report["warnings"][0] and "--missing" in report["warnings"][0]
    means = table.replace(code, np.nan).groupby("label").mean()
    np.testing.assert_allclose(report["means"], means)

    again, _ = clustered(table[rows - 1 : rows + 3], "--model", "out/model.npz", output="again")
    assert again["marks"] == [{"column": x, "value": code, "cells": 1} for x in columns]


@pytest.mark.slow
@pytest.mark.parametrize("k", [2, "auto"])
@pytest.mark.parametrize(("value", "rows"), [(0, 12), (0.25, 60), (0, 200)])
def test_a_shared_value_sets_a_group_apart(value, rows, k):
    rng, is_low = np.random.default_rng(0), np.arange(300) < rows
    level = np.where(is_low, value, rng.normal(8, 1.2, 300).round(2))
    table = pd.DataFrame({"level": level, "age": rng.normal(40, 9, 300), "label": is_low})
    report, _ = clustered(table, "-k", k)
    assert (report["k"], report["ari"], report["warnings"]) == (2, 1, [])
    assert report["means"][1][0] == value
    assert report["heaps"] == [{"column": "level", "value": value, "cells": rows}]


@pytest.mark.parametrize(
    ("flags", "columns"), [(["30"], "abc"), (["a=30"], "a"), (["A,c=30,0", "b=7"], "ac")]
)
def test_a_declared_code_is_an_empty_cell_and_the_model_keeps_it(table, flags, columns):
    table.loc[:9, "a"] = table.loc[10:19, "b"] = table.loc[20:29, "c"] = 30
    emptied = table.assign(**{name: table[name].replace(30, np.nan) for name in columns})
    wanted, their_rows = clustered(emptied, "-k", 3, output="emptied")
    report, rows = clustered(table, "-k", 3, *(f"--missing={flag}" for flag in flags))
    again, _ = clustered(table, "--model", "out/model.npz", output="again")
    for found in (report, again):
        assert (found["means"], found["missing_cells"]) == (wanted["means"], 10 * len(columns))
        assert marks(found) == {(name, 30) for name in columns} and not found["warnings"]
    assert rows["log_density"].equals(their_rows["log_density"]) and rows["a"][0] == 30


def test_a_code_must_be_a_number_in_a_column_that_is_there(table):
    table.to_csv("t.csv", index=False)
    assert "no column 'z'" in refuses("cluster", "t.csv", "-k", 3, "--missing", "z=0")
    for code in ("a=", "none", "inf", "1,234"):
        with pytest.raises(click.BadParameter):
            invoke("cluster", "t.csv", "-k", 3, "--missing", code)


def voices(rows):
    rng, is_high = np.random.default_rng(0), np.arange(rows) % 2
    f0, f1 = rng.normal([115, 510], [12, 40], (rows, 2)).T + np.outer([95, 200], is_high)
    noise = {"jitter": rng.exponential(1, rows), "hnr": rng.normal(12, 4, rows)}
    return pd.DataFrame({"f0": f0, "f1": f1, **noise, "label": is_high})


def marks(report):
    return {(mark["column"], mark["value"]) for mark in report["marks"]}


@pytest.mark.parametrize(
    "codes", [[-999, -998], [-9, -8, -7], [999, 998], [0, -1, -999, 9999], [-200, -300]]
)
def test_marks_do_not_hide_each_other(codes):
    table = voices(300)
    table.loc[:89, "f0"] = np.resize(codes, 90)
    report, _ = clustered(table, "-k", 2)
    assert marks(report) == {("f0", code) for code in codes} and report["ari"] > 0.95


def test_unvoiced_frames_do_not_take_the_place_of_a_talker():
    table = voices(300)
    table.loc[:107, ["f0", "jitter", "hnr"]] = 0, 0, -200
    report, rows = clustered(table, "-k", 2)
    assert marks(report) == {("f0", 0), ("hnr", -200)}
    assert (rows["cluster"] == table["label"] + 1)[108:].all()


@pytest.mark.parametrize("scale", [range(1, 6), range(1, 10), range(-3, 4), range(-10, 120, 5)])
def test_on_a_coarse_scale_only_a_remote_value_is_a_code(table, scale):
    table["d"] = np.random.default_rng(0).choice(scale, len(table))
    table.loc[:29, "d"] = 999
    assert marks(clustered(table, "-k", 3, "--columns", "a,b,c,d")[0]) == {("d", 999)}


@pytest.mark.slow
@pytest.mark.parametrize("family", ["auto", "full", "diag"])
@pytest.mark.parametrize("limit", [3, 4.5, 5.5])
def test_a_detection_limit_takes_no_cluster(table, limit, family):
    table["d"] = np.random.default_rng(0).normal(5, 2, 300).clip(limit)
    report, _ = clustered(table, "-k", "auto", "--covariance", family)
    assert [point_mass["value"] for point_mass in report["heaps"]] == [limit]
    assert (report["k"], report["ari"]) == (3, 1)
    np.testing.assert_allclose(report["means"], table.groupby("label").mean())


def test_a_full_score_still_tells_who_hears_well():
    rng, is_impaired = np.random.default_rng(0), np.arange(200) % 2
    score = rng.normal(104 - 44 * is_impaired, 4 + 6 * is_impaired).clip(None, 100)
    age = rng.normal(50 + 10 * is_impaired, 10)
    report, _ = clustered(pd.DataFrame({"score": score, "age": age, "label": is_impaired}), "-k", 2)
    assert report["marks"] == [] and report["ari"] > 0.85 and report["means"][0][0] > 97


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda rng: rng.poisson(12, 300), id="counts"),
        pytest.param(lambda rng: rng.geometric(0.15, 300) - 1, id="counts that are often 0"),
        pytest.param(lambda rng: rng.normal(0, 1, 300).round(1), id="rounded about 0"),
        pytest.param(lambda rng: 2583.98 / rng.binomial(40, 0.55, 300), id="tempi on a grid"),
    ],
)
def test_a_common_value_of_a_coarse_column_is_no_mark(table, make):
    report, _ = clustered(table.assign(d=make(np.random.default_rng(0))))
    assert report["marks"] == report["heaps"] == []


def test_a_row_that_is_repeated_is_no_mark(table):
    table.loc[:39, [*"abc"]] = 45.5, 44.5, 12.5
    table.loc[:39, "label"] = 3
    report, _ = clustered(table, "-k", 4)
    assert (report["marks"], report["ari"]) == ([], 1)


@pytest.mark.parametrize(
    "form", ["[{}]", "[ {} ]", "[[{}]]", "({},)", "array([{}])", "np.float64({})", "tensor({})"]
)
def test_a_wrapped_number_is_read(table, form):
    table.loc[3, "a"] = np.nan
    plain, _ = clustered(table, "-k", 3)
    wrapped, rows = clustered(table.assign(a=table["a"].map(form.format)), "-k", 3)
    assert wrapped["means"] == plain["means"]
    assert rows["a"][0] == form.format(table["a"][0])


@pytest.mark.parametrize(
    "form",
    [
        "[{0} {0}]",
        "[{0}, {0}]",
        "<{}",
        "({})",
        "${}",
        "{} ± 0.1",
        "{} mel",
        "{} dB(A)",
        "{} (2.1)",
        "Decimal('{}')",
        '="{}"',
    ],
)
def test_a_number_in_another_disguise_is_refused_by_name(table, form):
    table.assign(b=table["b"].map(form.format)).to_csv("t.csv", index=False)
    assert "in the column 'b'" in refuses("cluster", "t.csv", "-k", 3)
    assert succeeds("cluster", "t.csv", "-k", 3, "--exclude", "b")["columns"] == ["a", "c"]


def test_log_density_is_that_of_the_values_that_a_row_has(table):
    table.loc[1, "b"] = np.nan
    _, rows = clustered(table, "-k", 3, "--covariance", "full")
    model = np.load("out/model.npz")
    scaled = (table[[*"abc"]].to_numpy() - model["centres"]) / model["scales"]
    for row, seen in [(0, [0, 1, 2]), (1, [0, 2])]:
        each = [
            multivariate_normal(mean[seen], covariance[seen][:, seen]).logpdf(scaled[row, seen])
            for mean, covariance in zip(model["means"], model["covariances"], strict=True)
        ]
        wanted = logsumexp(each, b=model["weights"])
        assert rows["log_density"][row] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda x: 1000 * x, id="larger"),
        pytest.param(lambda x: x / 1000, id="smaller"),
        pytest.param(lambda x: 100 * x, id="per cent"),
    ],
)
@pytest.mark.parametrize("column", ["b", "centred", "logged"])
def test_a_model_refuses_a_column_in_other_units(table, column, convert):
    noise = np.random.default_rng(0).standard_normal((2, len(table)))
    table = table.assign(
        centred=table["a"] - 30 + noise[0], logged=np.exp(noise[1] / 8) + 9 * table["label"] // 18
    )
    clustered(table, "-k", 3)
    table.assign(**{column: convert(table[column])}).to_csv("new.csv", index=False)
    assert f"The column {column!r}" in refuses("cluster", "new.csv", "--model", "out/model.npz")


@pytest.mark.parametrize("columns", [["a"], ["a", "b", "c"]])
def test_a_model_assigns_new_talkers_by_all_their_values_and_marks_them(table, columns):
    clustered(table, "-k", 3)
    new = table[table["label"] == 0].copy()
    new[columns] *= 2.5
    report, rows = clustered(new, "--model", "out/model.npz", output="again")
    assert rows["cluster"].notna().all() and rows["outlier"].all() and not report["suspects"]
    assert "fit no cluster of this model" in report["warnings"][-1]


def test_a_model_takes_one_of_its_groups_with_holes_and_slips(table):
    _, first = clustered(table, "-k", 3)
    group = table[table["label"] == 2].reset_index(drop=True)
    group.loc[3, "a"] = np.nan
    group.loc[8, "b"] *= 100
    group.loc[9, [*"abc"]] = 500, -700, 900
    report, rows = clustered(group, "--model", "out/model.npz", output="again")
    assert suspects(report) == {(8, "b")} and np.flatnonzero(rows["outlier"]).tolist() == [9]
    assert set(rows["cluster"].drop(9)) == {3}
    assert report["means"][2][2] == pytest.approx(group["c"].drop(9).mean())
    assert rows["log_density"][9] < first["log_density"].min()


def test_the_terminal_says_what_was_done(table):
    table.loc[:59, "a"], table.loc[70, "c"] = -999, 3210.5
    table.to_csv("t.csv", index=False)
    status, out, err = invoke("cluster", "t.csv", "-k", 3)
    assert status == 0 and "allowed for 60 missing values" in out
    assert "-999 in a (60×)" in err and "3210.5 in c, line 72" in err


@pytest.mark.slow
@pytest.mark.parametrize("factor", [-1, 0.1, 10])
def test_rows_that_agree_on_a_far_value_are_a_group(table, factor):
    table["b"] += 300
    few = table.index[table["label"] == 0][:12]
    table.loc[few, "b"] *= factor
    table.loc[few, "label"] = 3
    report, _ = clustered(table)
    assert (report["k"], report["ari"], report["suspects"]) == (4, 1, [])


@pytest.mark.slow
def test_many_slips_in_a_long_table_are_no_group():
    points, classes = blobs(6000)
    table = pd.DataFrame(30 - points, columns=[*"abc"]).assign(label=classes)
    table.loc[::100, "a"] *= 100
    report, _ = clustered(table)
    assert report["k"] == 3 and report["ari"] > 0.99
    assert suspects(report) == {(row, "a") for row in range(0, 6000, 100)}


def test_two_slips_among_thirty_rows_take_no_cluster():
    rng, classes = np.random.default_rng(0), np.repeat([0, 1, 2], 10)
    table = pd.DataFrame(rng.normal(8 * np.eye(3)[classes] - 25), columns=[*"abc"])
    table.loc[[15, 25], "a"] *= -1
    report, _ = clustered(table.assign(label=classes))
    assert (report["sizes"], suspects(report)) == ([10] * 3, {(15, "a"), (25, "a")})


@pytest.mark.parametrize("zeros", [60, 100])
def test_whole_years_are_not_cut_into_a_cluster_each(zeros):
    rng, plays = np.random.default_rng(3), np.arange(200) >= zeros
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=[*"ab"]).assign(label=plays)
    table["years"] = plays * rng.normal(12, 3, 200).round()
    report, _ = clustered(table, "-k", "auto", "--no-screen")
    assert report["k"] == 2 and report["ari"] > 0.95
