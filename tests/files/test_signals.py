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
    assert signal.warnings == ["h.csv: Columns that hold text were left out: note."]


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
    with pytest.raises(InputError, match=r"Line 9 has no values \(10 rows are empty in all\)"):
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


def write_lines(lines, end="\n"):
    Path("h.csv").write_bytes((end.join(lines) + end).encode())


LEVELS = [f"{value:.2f}" for value in VALUES]


@pytest.mark.parametrize(
    ("row", "empty"), [("{}", ""), ("{}", '""'), ("{},1.5", ","), ("{} 1.5", ""), ("{};1.5", " ; ")]
)
def test_one_empty_row_that_may_be_a_frame_is_refused(row, empty):
    rows = list(map(row.format, LEVELS))
    write_lines([*rows[:50], empty, *rows[50:]])
    with pytest.raises(InputError, match="Line 51 has no values"):
        read()


@pytest.mark.parametrize(
    ("lines", "end"),
    [
        ([*[""] * 9, "level", *LEVELS, *[""] * 9], "\n"),
        (["level", *[""] * 9, *LEVELS], "\r\n"),
        (["level,", ",", *(f"{x}," for x in LEVELS), *[","] * 9], "\n"),
        (["level", *LEVELS], "\r\r\n"),
        (["level", "", *LEVELS[:9], "# a pause", *LEVELS[9:], ""], "\n"),
        (LEVELS, "\n\n"),
    ],
)
def test_empty_rows_that_cannot_be_frames_change_nothing(lines, end):
    write_lines(lines, end)
    assert_is_the_side(signal := read(), rate=None)
    assert not signal.warnings


def test_a_line_without_separators_is_no_frame_of_several_columns():
    rows = [f"{x},{x}" for x in LEVELS]
    write_lines([*rows[:50], "", "  ", *rows[50:]])
    np.testing.assert_allclose(read().rows, [VALUES, VALUES])


def test_a_lost_frame_is_seen_among_doubled_line_ends():
    write_lines(["level", *LEVELS[:50], "", *LEVELS[50:]], "\r\r\n")
    with pytest.raises(InputError, match="no values"):
        read()


def test_a_row_of_a_side_is_not_left_out_for_its_spelling():
    SIDE.assign(power=[f"{x} µW" for x in VALUES]).to_csv("h.csv", index=False)
    with pytest.raises(InputError, match="µW' in the column 'power'"):
        read()


START = pd.Timestamp("2026-03-01")
ELAPSED = pd.to_timedelta(20 * np.arange(200), "ms")


@pytest.mark.parametrize(
    ("name", "stamps"),
    [
        ("h.csv", START + ELAPSED),
        ("h.csv", (START + ELAPSED).tz_localize("UTC")),
        ("h.parquet", (START + ELAPSED).tz_localize("Asia/Tokyo")),
        ("h.parquet", (START + ELAPSED).time),
        ("h.parquet", ELAPSED),
        ("h.xlsx", START + ELAPSED),
    ],
)
def test_dates_and_durations_give_the_rate_and_show_gaps(name, stamps):
    frame = pd.DataFrame({"when": stamps, "level": VALUES}).drop(range(60, 63))
    {"h.csv": frame.to_csv, "h.parquet": frame.to_parquet, "h.xlsx": frame.to_excel}[name](
        name, index=False
    )
    signal = read(name)
    assert signal.rate == 50
    np.testing.assert_allclose(signal.rows[:, 63:], [VALUES[63:]])


def test_the_day_of_a_recording_is_no_clock():
    pd.DataFrame({"day": START, "level": VALUES}).to_parquet("h.parquet")
    assert_is_the_side(read("h.parquet"), rate=None)


@pytest.mark.parametrize(
    "frame",
    [
        SIDE.set_index("time"),
        SIDE.assign(trial=7).set_index(["trial", "time"]),
        SIDE[["level"]].set_axis(pd.RangeIndex(0, 4000, 20, name="time_ms")),
    ],
)
def test_pandas_index_is_a_clock_and_never_a_row_of_the_side(frame):
    frame.to_parquet("h.parquet")
    assert_is_the_side(read("h.parquet"))


def test_a_side_whose_index_is_shuffled_is_refused():
    SIDE[["level"]].sample(frac=1, random_state=0).to_parquet("h.parquet")
    with pytest.raises(InputError, match="index does not count"):
        read("h.parquet")


def test_a_null_in_parquet_is_a_frame_wherever_it_is():
    SIDE[["level"]].shift(1).to_parquet("h.parquet")
    assert np.flatnonzero(np.isnan(read("h.parquet").rows)).tolist() == [0]


def test_times_of_day_that_are_written_out_give_the_rate():
    rows = (f"9:00:{frame / 20:06.3f},{np.sin(frame)}" for frame in range(100) if frame != 50)
    Path("side.csv").write_text("\n".join(["time,envelope", *rows]))
    side = read_continuous(InputFile(Path("side.csv")), "the side")
    assert (side.rate, side.rows.shape) == (20, (1, 100))
