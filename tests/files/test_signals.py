from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from neurosep.errors import InputError
from neurosep.files.arrays.signals import read_continuous
from neurosep.files.inputs import InputFile
from neurosep.files.tables.numbers import read_table

VALUES = np.random.default_rng(0).uniform(40, 80, 200).round(2)
TIMES = np.arange(200) / 50
SIDE = pd.DataFrame({"time": TIMES, "level": VALUES})


def read(name="h.csv"):
    return read_continuous(InputFile.parse(name), "the side")


def assert_is_the_side(signal, rate=50):
    assert signal.rate == rate
    np.testing.assert_allclose(signal.rows, [VALUES])


@pytest.mark.parametrize(
    ("head", "times"),
    [
        ("Time (MS),level", 1000 * TIMES),
        ("time,level\nMilliseconds,dB", 1000 * TIMES),
        ("time_us,level", 1e6 * TIMES),
        ("timestamp,level", 1.7e9 + TIMES),
        ("timestamp,level", 1.7e12 + 1000 * TIMES),
    ],
)
def test_time_stamps_give_the_rate_in_any_unit(head, times):
    np.savetxt("h.csv", np.c_[times, VALUES], "%.3f", ",", header=head, comments="")
    assert_is_the_side(read())


def test_a_series_header_is_no_frame():
    pd.Series(VALUES).to_csv("h.csv", index=False)
    assert_is_the_side(read(), rate=None)


def test_units_in_cells_are_read_and_a_column_of_text_is_named():
    SIDE.assign(level=[f"{x} dB" for x in VALUES], note="ok").to_csv("h.csv", index=False)
    assert_is_the_side(signal := read())
    assert signal.warnings == ["h.csv: left out as text: the column(s) note"]


@pytest.mark.parametrize("timing", [{"t": TIMES}, {"sr": 50}])
def test_a_mat_files_time_vector_or_rate_is_no_second_array(timing):
    savemat("h.mat", {"envelope": VALUES} | timing)
    assert_is_the_side(read("h.mat"))


def test_a_cnd_cell_with_a_single_feature_is_indexed_like_any_other():
    cell = np.empty((1, 2), object)
    cell[0] = [-VALUES[:, None], VALUES[:, None]]
    savemat("h.mat", {"stim": {"data": cell, "fs": 50}})
    assert_is_the_side(read("h.mat::stim/data/1/2"))


def test_frames_that_the_times_skip_are_bridged_and_named():
    SIDE.drop(range(60, 70)).to_csv("h.csv", index=False)
    signal = read()
    np.testing.assert_allclose(signal.rows[0, 70:], VALUES[70:])
    assert "10 frames are missing" in signal.warnings[0]


def test_empty_cells_are_never_closed_up():
    level = SIDE["level"].mask(SIDE.index % 20 == 7)
    level.to_csv("h.csv", index=False)
    with pytest.raises(InputError, match="line 9 has no values, of 10 empty rows"):
        read()


def test_several_header_rows_make_one_name_for_each_column():
    columns = pd.MultiIndex.from_product([["mfcc"], ["mean", "std"], ["01", "02"]])
    table = pd.DataFrame(VALUES.reshape(-1, 4), columns=columns).rename_axis("track")
    table.to_csv("t.csv")
    found = read_table(Path("t.csv"))
    assert found.names == ["track", *map("_".join, columns)]
    np.testing.assert_array_equal(found.numbers[:, 1:], table)


def test_a_class_named_like_a_summary_row_is_kept():
    rating = np.repeat(["good", "average"], 100)
    pd.DataFrame({"rating": rating, "level": VALUES}).to_csv("t.csv", index=False)
    np.testing.assert_array_equal(read_table(Path("t.csv")).numbers[:, 1], VALUES)


@pytest.mark.parametrize(
    ("text", "kind"), [('File type = "ooTextFile"\n1\n2\n', "Praat"), ("[0.1,\n0.2]", "JSON")]
)
def test_another_programs_text_is_named_and_not_misread(text, kind):
    Path("h.csv").write_text(text)
    with pytest.raises(InputError, match=kind):
        read()
