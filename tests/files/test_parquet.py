"""A Parquet file's schema is believed."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import blobs, refuses, succeeds

POINTS, CLASSES = blobs()
FRAME = pd.DataFrame(POINTS, columns=list("abc"))
SCATTERED = np.random.default_rng(1).permutation(5000)[:60] + 1
CLUSTER = ["cluster", "t.parquet", "-k", 3, "-o", "out"]


def cluster_with(column, *flags):
    pq.write_table(pa.table(FRAME).append_column("x", column), "t.parquet")
    report = succeeds(*CLUSTER, *flags)
    return report, pd.read_csv("out/clusters.csv", dtype=str, keep_default_na=False)["x"]


def test_names_that_are_numbers_are_names():
    FRAME.set_axis(["0.25", "3", "1"], axis=1).to_parquet("t.parquet")
    report = succeeds(*CLUSTER, "--columns", "0.25,1")
    assert (report["rows"], report["columns"]) == (60, ["0.25", "1"])


@pytest.mark.parametrize("names", [[None], ["track"], ["track", None]])
def test_pandas_index_is_no_feature(names):
    FRAME.set_index([SCATTERED * 1.5] * len(names)).rename_axis(names).to_parquet("t.parquet")
    report = succeeds(*CLUSTER)
    assert report["columns"] == ["a", "b", "c"]
    assert list(report["left_out"].values()) == ["pandas' index"] * len(names)


def test_a_category_of_numbers_is_a_label():
    FRAME.assign(dose=pd.Categorical(CLASSES / 4)).to_parquet("t.parquet")
    assert succeeds(*CLUSTER)["columns"] == ["a", "b", "c"]
    assert succeeds(*CLUSTER, "--labels", "dose", "--overwrite")["accuracy"] == 1


def test_months_are_no_feature():
    FRAME.assign(month=pd.PeriodIndex.from_ordinals(SCATTERED, freq="M")).to_parquet("t.parquet")
    assert succeeds(*CLUSTER)["columns"] == ["a", "b", "c"]


def test_short_floats_keep_their_names_as_labels():
    FRAME.assign(dose=np.float32(CLASSES / 10)).to_parquet("t.parquet")
    assert list(succeeds(*CLUSTER, "--labels", "dose")["confusion"]) == ["0", "0.1", "0.2"]


def test_a_row_called_total_is_a_row():
    FRAME.assign(name=[*map("n{}".format, range(59)), "Total"]).to_parquet("t.parquet")
    assert succeeds(*CLUSTER)["rows_used"] == 60


@pytest.mark.parametrize(
    "column",
    [
        pa.array((SCATTERED % 200 / 8).astype(np.float16)),
        pa.array((SCATTERED % 200 / 8).astype(np.float32)),
        pa.array([decimal.Decimal(int(n) % 200) / 8 for n in SCATTERED]),
        pa.array(SCATTERED % 200 * 125, pa.duration("ms")),
    ],
)
def test_every_kind_of_quantity_is_a_feature(column):
    report, written = cluster_with(column)
    assert report["columns"] == ["a", "b", "c", "x"]
    means = np.array(report["means"])[:, 3]
    assert np.average(means, weights=report["sizes"]) == pytest.approx(np.mean(SCATTERED % 200 / 8))
    assert list(map(float, written)) == list(SCATTERED % 200 / 8)


@pytest.mark.parametrize(
    ("make", "first"),
    [
        (lambda n: f"{n:05}", "00007"),
        (lambda n: b"%d" % n, "7"),
        (lambda n: n % 2 == 1, "true"),
        (lambda n: datetime.date(2000 + n, 1, 2), "2007-01-02"),
        (lambda n: datetime.datetime(2000 + n, 1, 2, 3), "2007-01-02 03:00:00"),
        (lambda n: datetime.time(1, n % 60), "01:07:00"),
        (lambda n: uuid.UUID(int=n), str(uuid.UUID(int=7))),
        (lambda n: None, ""),
    ],
)
def test_other_types_are_carried_and_not_clustered(make, first):
    values = [make(7), None, *(make(int(n)) for n in SCATTERED[2:])]
    report, written = cluster_with(pa.array(values))
    assert (report["columns"], report["rows_used"]) == (["a", "b", "c"], 60)
    assert written[:2].tolist() == [first, ""]


def test_a_long_identifier_is_written_back_whole():
    _, written = cluster_with(pa.array(2**62 + SCATTERED), "--exclude", "x")
    assert written[0] == str(2**62 + SCATTERED[0])


def test_text_is_not_made_a_number_on_request():
    FRAME.astype({"b": str}).to_parquet("t.parquet")
    assert "has the text" in refuses(*CLUSTER, "--columns", "a,b")


@pytest.mark.parametrize(("cell", "kind"), [([1.0, 2.0], "lists"), (b"\xff", "binary data")])
def test_a_column_that_no_table_can_show_is_refused(cell, kind):
    FRAME.assign(mfcc=[cell] * 60).to_parquet("t.parquet")
    assert f"'mfcc' holds {kind}" in refuses(*CLUSTER)
