import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from neurosep.errors import InputError
from neurosep.files.arrays.signals import read_signal
from neurosep.files.inputs import InputFile
from neurosep.files.tables.numbers import read_table
from neurosep.files.tables.writing import write_csv

NAMES = ["pitch", "level dB", "größe"]
VALUES = np.random.default_rng(0).normal(0, 700, (12, 3)).round(2)

saved_forms = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", ",,"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "title": st.sampled_from([[], [["Study 2, pilot"], []], [["# exported 2024"]]]),
        "gap": st.sampled_from([[], [[]], [["", "", ""]]]),
        "footer": st.sampled_from([[], [[], ["Values are medians"]], [["Total", "1", "2"]]]),
        "header": st.booleans(),
        "trailing": st.booleans(),
    }
)


def save(form):
    delimiter, mark = form["marks"]
    body = [[f"{value:.2f}".replace(".", mark) for value in row] for row in VALUES]
    rows = [NAMES] * form["header"] + body[:5] + form["gap"] + body[5:]
    rows = form["title"] + [row + [""] * form["trailing"] for row in rows] + form["footer"]
    with Path("t.csv").open("w", encoding=form["encoding"], newline="") as file:
        options = {"lineterminator": form["newline"], "quoting": form["quoting"]}
        csv.writer(file, delimiter=delimiter, **options).writerows(rows)
    return Path("t.csv")


def table_of(text):
    Path("t.csv").write_text(text, "utf-8")
    return read_table(Path("t.csv"))


@given(saved_forms)
def test_a_table_reads_the_same_however_it_was_saved(form):
    table = read_table(save(form))
    np.testing.assert_array_equal(table.numbers, VALUES)
    assert table.names == (NAMES if form["header"] else ["column_1", "column_2", "column_3"])
    if form["gap"] != [["", "", ""]]:  # which may be a frame
        signal = read_signal(InputFile(table.path), "the side")
        np.testing.assert_array_equal(signal.rows, VALUES.T)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1.5,NA\n,2\n#N/A,3\n", [[1.5, np.nan], [np.nan, 2], [np.nan, 3]]),
        ("a;b\n1.234,5;7\n12,25;1.000\n", [[1234.5, 7], [12.25, 1000]]),
        ('a,b\n"1,234.5",50%\n−2.5,1e-3\n', [[1234.5, 0.5], [-2.5, 0.001]]),
        ("level\n0,5\n1,25\n", [[0.5], [1.25]]),
        ("  1.5   2\n 10.25  3\n", [[1.5, 2], [10.25, 3]]),
        ("a,b\n1,2\na,b\n3,4\n", [[1, 2], [3, 4]]),
        ("a,b\n1,2\n3,4\n5,6\n2 listeners were excluded\n", [[1, 2], [3, 4], [5, 6]]),
        ("a;b\n1.234.567;1.000\n2;3\n", [[1234567, 1000], [2, 3]]),
        ("a;b\n1,5;#NV\n#WERT!;2\n", [[1.5, np.nan], [np.nan, 2]]),
        ("sep=;\na;b\n1;2\n3;4\n", [[1, 2], [3, 4]]),
        ("a,b\n１.５,－２\n3,4\n", [[1.5, -2], [3, 4]]),
        ("a,b\nHz,dB\n1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("125,250,500\n1.5,2.5,0.5\n3.5,1.5,2.5\n", [[1.5, 2.5, 0.5], [3.5, 1.5, 2.5]]),
    ],
)
def test_numbers_are_read_as_they_were_meant(text, expected):
    np.testing.assert_array_equal(table_of(text).numbers, expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "Line 3 has 3 cells"),
        ("a;b\n1,234;5\n2,345;6\n", "could be 1.234 or 1234"),
        ('a,b\n1,2\n3,4\n5,6\n"7,8\n9,1\n', "Line 5 has a quotation mark"),
        ("a,b\n1,2\n3,4\n5,6\n-7;8\n", "Line 5 has 1 cell,"),
        ("who,a,b\nAnn,1,2\nBo,3,4\nCy,5,6\nDi;7;8\n", "Line 5 has 1 cell,"),
        ("@relation x\n@attribute a numeric\n@data\n1\n", "ARFF"),
        ("a,b\n", "no rows"),
        ("", "empty"),
    ],
)
def test_a_table_that_cannot_be_read_with_certainty_is_refused(text, cause):
    with pytest.raises(InputError, match=f"^t.csv: .*{cause}"):
        table_of(text)


def test_a_spreadsheets_own_file_is_refused():
    Path("t.csv").write_bytes(b"PK\3\4" + bytes(range(256)) * 20)
    with pytest.raises(InputError, match="save it as CSV"):
        read_table(Path("t.csv"))


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("across", [True, False])
def test_a_side_saved_by_pandas_loses_its_numbering(index, header, across):
    pd.DataFrame(VALUES.T if across else VALUES).to_csv("t.csv", index=index, header=header)
    signal = read_signal(InputFile(Path("t.csv")), "the side")
    np.testing.assert_array_equal(signal.rows, VALUES.T)
    assert signal.rate is None


@pytest.mark.parametrize(("name", "step"), [("time", 0.02), ("Time (ms)", 20), ("x", 0.02)])
def test_a_time_column_gives_the_rate(name, step):
    pd.DataFrame({name: step * np.arange(12), "h": VALUES[:, 0]}).to_csv("t.csv", index=False)
    signal = read_signal(InputFile(Path("t.csv")), "the side")
    assert signal.rate == pytest.approx(50)
    np.testing.assert_array_equal(signal.rows, VALUES.T[:1])


@pytest.mark.parametrize(
    "units",
    [
        "s,a.u.,a.u.",
        "s,-,-",
        "-,-,-",
        "---,---,---",
        "[s],–,dB",
        "s,Hz,dB",
        "ms,,",
        "s,sone,dB",
    ],
)
def test_a_row_of_units_under_the_header_is_not_data(units):
    table = table_of(f"time,a,b\n{units}\n0.0,3,1\n0.5,1,4\n1.0,2,2\n1.5,9,0\n")
    assert table.names == ["time", "a", "b"]
    assert table.numbers.tolist() == [[0, 3, 1], [0.5, 1, 4], [1, 2, 2], [1.5, 9, 0]]


def test_a_first_row_with_a_name_and_dashes_is_data():
    table = table_of("who,a,b\nAnn,-,-\nBo,1,4\nCy,2,2\nDi,9,0\n")
    np.testing.assert_array_equal(table.numbers[:, 1], [np.nan, 1, 2, 9])


@pytest.mark.parametrize("header", ["time,h\nms,a.u.", "time,h\n[ms],-", "time_ms,h\nms,a.u."])
def test_milliseconds_in_a_row_of_units_give_the_rate(header):
    Path("t.csv").write_text(header + "".join(f"\n{20 * n},{n % 3}" for n in range(12)))
    assert read_signal(InputFile(Path("t.csv")), "the side").rate == pytest.approx(50)


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("first", [0, 4])
def test_a_rejected_stretch_of_a_signal_is_not_closed_up(columns, first):
    values = np.insert(VALUES[:, :columns], [first] * 8, np.nan, axis=0)
    pd.DataFrame(values, columns=NAMES[:columns]).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=f"Lines {first + 2} to {first + 9} have no values"):
        read_signal(InputFile(Path("t.csv")), "the side")


def test_empty_rows_are_only_spacing_where_a_clock_says_so():
    rows = [f"{n / 50},{n % 3}\n" + ",\n" * 8 * (n == 4) for n in range(12)]
    Path("t.csv").write_text("time,h\n" + "".join(rows))
    assert read_signal(InputFile(Path("t.csv")), "the side").rows.tolist() == [[0, 1, 2] * 4]


def test_audio_is_not_taken_for_a_table():
    soundfile.write("guide.wav", np.zeros(100), 8000)
    with pytest.raises(InputError, match="is audio, but the side must be an array"):
        read_signal(InputFile(Path("guide.wav")), "the side")


@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("subject,250,500,1000,2000", "S0{}"),
        ("subject,250,500,1000,2000", "Ann"),
        ("subject,0.25,0.5,1,2", "S0{}"),
        ("subject,age,250,500,1000", "{}"),
        ("125,250,500,1000,2000", "{}"),
    ],
)
def test_frequencies_over_an_audiogram_are_its_header(header, label):
    levels = np.random.default_rng(0).integers(-2, 12, (8, 4)) * 5
    rows = [",".join([label.format(n), *map(str, row)]) for n, row in enumerate(levels)]
    table = table_of("\n".join([header, *rows, "Total,900,900,900,900"]))
    assert table.names == header.split(",")
    np.testing.assert_array_equal(table.numbers[:, 1:], levels)


@pytest.mark.parametrize("top", ["S0,5,10,20", "who,a,b,c\npilot,500,1000,2000"])
def test_a_first_row_that_happens_to_rise_is_data(top):
    assert len(table_of(f"{top}\nS1,10,5,0\nS2,0,15,10\nS3,5,5,30\n").numbers) == 4


@pytest.mark.parametrize(
    ("foot", "rows"),
    [
        (",Total,9,9", 6),
        ("Mean,,9,9\nSD,,9,9", 6),
        ("Min,,9,9\nMax,,9,9\nAvg.,,9,9\nn,,6,6", 6),
        ("\nMittelwert,,9,9", 6),
        ("Max,oboe,9,9", 7),
        ("Total,,9,9\n,,,\nRecorded in May,,,", 6),
        ("Zoe,,,\nTotal,,9,9", 7),
        ("SD,oboe,9,9\nMax,oboe,9,9\nRecorded in May", 8),
    ],
)
def test_summaries_at_the_foot_are_told_from_people(foot, rows):
    body = "".join(f"P{n},flute,{n},{n % 2}\n" for n in range(6))
    assert len(table_of(f"who,plays,a,b\n{body}{foot}\n").numbers) == rows


def test_uneven_times_are_refused():
    pd.DataFrame({"time": np.arange(12) ** 2, "h": VALUES[:, 0]}).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="not evenly spaced"):
        read_signal(InputFile(Path("t.csv")), "the side")


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    write_csv(Path("t.csv"), ["=name"], [["=1+1"], ["@x"], ["-2+3"], ["+A1"], ["-1.5"], ["-1e-3"]])
    written = Path("t.csv").read_text().split()
    assert written == ["'=name", "'=1+1", "'@x", "'-2+3", "'+A1", "-1.5", "-1e-3"]


@given(st.lists(st.text("-+=@1.,e a", max_size=5), min_size=2, max_size=4))
def test_a_cell_is_written_the_same_whatever_is_beside_it(cells):
    write_csv(Path("t.csv"), cells, [[*cells, "=forces a look at each cell"]])
    header, row = csv.reader(Path("t.csv").read_text().splitlines())
    assert header == row[:-1]
    assert [cell.removeprefix("'") for cell in header] == cells


def test_a_mistyped_first_row_is_not_taken_for_the_header():
    rows = "".join(f"{n / 50},{n % 7 / 8}\n" for n in range(1, 30))
    Path("t.csv").write_text(f"time,envelope\nabout 0.0,0.125\n{rows}")
    table = read_table(Path("t.csv"))
    assert (table.names, table.words[0].line) == (["time", "envelope"], 2)


@pytest.mark.parametrize("unit", ["Hz", "hz", "HZ", "db"])
def test_a_unit_in_any_case_is_taken_off(unit):
    Path("t.csv").write_text(f"a,b\n205.3 {unit},1.5\n896.1 {unit},2.5\n")
    assert read_table(Path("t.csv")).numbers[:, 0].tolist() == [205.3, 896.1]


def test_thousands_of_columns_are_read_as_a_few_are():
    values = np.random.default_rng(0).normal(size=(3, 2500)).round(2)
    frame = pd.DataFrame(values, index=list("xyz")).add_prefix("f")
    table = table_of(frame.to_csv(sep=";", decimal=",", lineterminator="\n"))
    np.testing.assert_array_equal(table.numbers[:, 1:], values)
    assert list(table.words) == [0]


def test_windows_text_with_bare_carriage_returns_keeps_its_letters():
    Path("t.csv").write_bytes("größe;höhe\r1,5;2\r2,5;3\r".encode("cp1252"))
    assert read_table(Path("t.csv")).names == ["größe", "höhe"]


@pytest.mark.parametrize("form", ["({})", "{}-"])
def test_a_column_of_mostly_misspelt_negatives_is_no_text(form):
    rows = [f"{n / 4},{form.format(n / 8) if n % 4 else n}" for n in range(12)]
    table = table_of("\n".join(["a,b", *rows]))
    assert not table.is_text(1)
    assert table.words[1].line == 3


@given(st.lists(st.booleans(), min_size=8, max_size=8), st.booleans(), st.sampled_from([0, 2]))
def test_the_first_rows_are_kept_whatever_they_lack(holes, name_first, decimals):
    values = np.random.default_rng(0).uniform(1, 99, (30, 4)).round(decimals)
    values[:2][np.reshape(holes, (2, 4))] = np.nan
    frame = pd.DataFrame(values, columns=[*"abcd"])
    frame.insert(0 if name_first else 4, "kind", "flute")
    frame = frame.assign(player="Ann", room="hall")
    table = table_of(frame.to_csv(index=False, float_format="%g"))
    assert table.names == list(frame)
    np.testing.assert_array_equal(
        table.numbers[:, 1:5] if name_first else table.numbers[:, :4], values
    )
