"""Workbooks, whose cells have types, and may be merged or hold formulas and errors."""

import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from neurosep.errors import InputError
from neurosep.files.tables.manifests import read_manifest
from neurosep.files.tables.numbers import read_table

BOOK = Path("t.xlsx")
NUMBERS = [[1.234, 5.5], [2.5, 4.25], [0.75, 6.5], [3.5, 1.5]]
TRIALS = [["eeg", "onset", "note"], ["a.edf", 2, "x"]]


def save(rows, merged=(), hidden=(), **other_sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, own in (other_sheets | {"data": rows}).items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in own:
            sheet.append(row)
    for span in merged:
        book["data"].merge_cells(span)
    book.save(BOOK)
    return BOOK


def replace_xml(*changes):
    """To store what openpyxl cannot, such as a formula's result."""
    with zipfile.ZipFile(BOOK) as packed:
        parts = {name: packed.read(name).decode() for name in packed.namelist()}
    with zipfile.ZipFile(BOOK, "w") as packed:
        for name, text in parts.items():
            for old, new in changes:
                text = text.replace("<v />", "<v></v>").replace("<v/>", "<v></v>").replace(old, new)
            packed.writestr(name, text)


def onsets(path=BOOK):
    return [entry.cells.get("onset") for entry in read_manifest(path, ["eeg"], ["eeg", "onset"])]


def test_text_among_numbers_does_not_change_them():
    table = read_table(save([["a", "b"], [1.234, 1.234], ["2,5", "NA"], ["50%", 7.0], [3, 8]]))
    np.testing.assert_array_equal(table.numbers.T, [[1.234, 2.5, 0.5, 3], [1.234, np.nan, 7, 8]])


def test_text_that_could_be_two_numbers_is_refused_among_numbers():
    with pytest.raises(InputError, match="Line 6 has '1,234'"):
        read_table(save([["a", "b"], *NUMBERS, ["1,234", 2]]))


def test_text_over_numbers_is_a_header():
    table = read_table(save([["0.5", "1"], *NUMBERS]))
    assert (table.names, table.numbers.tolist()) == (["0.5", "1"], NUMBERS)


def test_dates_and_booleans_are_labels_and_durations_are_seconds():
    day, span = datetime.date(2026, 3, 1), datetime.timedelta(seconds=90)
    table = read_table(save([list("abdtw"), *([*row, day, True, span] for row in NUMBERS)]))
    assert [table.is_text(place) for place in range(5)] == [False, False, True, True, False]
    assert [table.text(i)[0].as_py() for i in (2, 3, 4)] == ["2026-03-01", "True", "90"]


def test_a_margin_a_merged_title_and_totals_are_not_data():
    rows = [["Pilot study"], ["a", "b"], *NUMBERS, [], ["Total", "=SUM(C3:C6)"], ["A note"]]
    table = read_table(save([[None, *row] for row in rows], merged=["B1:C1", "B9:C9"]))
    assert (table.names, table.numbers.tolist()) == (["a", "b"], NUMBERS)


def test_merged_levels_of_a_header_make_one_name_each():
    columns = pd.MultiIndex.from_product([["pitch", "level"], ["mean", "sd"]])
    pd.DataFrame(np.tile(NUMBERS, 2), columns=columns).to_excel(BOOK)
    table = read_table(BOOK)
    assert table.names[1:] == list(map("_".join, columns))
    assert len(table.numbers) == 4


def test_merged_headings_leave_distinct_names_alone():
    rows = [["Pitch", None, "Level", None], list("abcd"), *np.tile(NUMBERS, 2).tolist()]
    assert read_table(save(rows, merged=["A1:B1", "C1:D1"])).names == list("abcd")


def test_a_decimal_comma_in_one_column_settles_the_others():
    rows = [["a", "b", "c"], ["2,5", "1.024", "2.048"], [3, 512, "4.096"]]
    assert read_table(save(rows)).numbers[0].tolist() == [2.5, 1024, 2048]


def test_a_merged_cell_counts_in_each_of_its_rows():
    assert onsets(save([*TRIALS, ["b.edf"], ["c.edf"]], merged=["B2:B3"])) == ["2", "2", None]


@pytest.mark.parametrize("error", ["#REF!", "#N/A", "#DIV/0!"])
def test_an_error_is_no_default(error):
    with pytest.raises(InputError, match=f"Line 3 has the error {error} in the column 'onset'"):
        onsets(save([*TRIALS, ["b.edf", error]]))


def test_an_error_elsewhere_is_a_missing_value():
    assert onsets(save([*TRIALS, ["b.edf", 3, "#REF!"]])) == ["2", "3"]
    table = read_table(save([["a", "b"], *NUMBERS, ["#NAME?", "#DIV/0!"]]))
    assert np.isnan(table.numbers[4]).all()


@pytest.mark.parametrize("result", ["<v></v>", "<v>0</v>"])
def test_a_column_of_formulas_that_were_never_calculated_is_refused(result):
    save([["a", "b", "twice"], *([*row, "=2*A2"] for row in NUMBERS)])
    replace_xml(("<v></v>", result))
    with pytest.raises(InputError, match=r"Line 2 has a formula .* 'twice'"):
        read_table(BOOK)


def test_an_error_is_found_far_to_the_right_on_a_later_sheet():
    gap = [None] * 26
    save([["eeg", *gap, "onset"], ["a.edf", *gap, "#N/A"]], scores=NUMBERS)
    with pytest.raises(InputError, match="Line 2 has the error #N/A"):
        onsets()


def test_a_last_row_of_formulas_is_not_lost():
    with pytest.raises(InputError, match="Line 6 has a formula"):
        read_table(save([["a", "b"], *NUMBERS, ["=A2", "=B2", "=B3"]]))


def test_formulas_that_were_calculated_give_their_results():
    save([*TRIALS, ["b.edf", "=B2-2"], ["c.edf", "=T(B2)"]])
    replace_xml(
        ("B2-2</f><v></v>", "B2-2</f><v>0</v>"),
        ('<c r="B4"', '<c r="B4" t="str"'),
        ('fullCalcOnLoad="1"', ""),
    )
    assert onsets() == ["2", "0", None]


@pytest.mark.parametrize("span", [1, 2])
def test_an_empty_setting_in_ods_is_refused_if_cells_are_merged(span):
    def cell(text, rows=1):
        kind = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {kind}><text:p>{text}</text:p></table:table-cell>"

    rows = [cell("eeg") + cell("onset"), cell("a") + cell("2", span), cell("b")]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("t.ods", "w") as packed:
        packed.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        packed.writestr("META-INF/manifest.xml", "<manifest/>")
        packed.writestr("content.xml", f'<table:table table:name="s">{table}</table:table>')
    if span == 1:
        assert onsets(Path("t.ods")) == ["2", None]
    else:
        with pytest.raises(InputError, match="Line 3 has no onset"):
            onsets(Path("t.ods"))


def test_the_sheet_with_the_required_columns_is_the_table():
    assert onsets(save(TRIALS, scores=[["a", "b"], *NUMBERS])) == ["2"]
    assert onsets(save(TRIALS, hidden=["old"], old=[["eeg"], ["z.edf"]])) == ["2"]
    with pytest.raises(InputError, match=r"several sheets \(old, data\)"):
        onsets(save(TRIALS, old=TRIALS))
    with pytest.raises(InputError, match="no header that names the column eeg"):
        onsets(save(NUMBERS, scores=NUMBERS))
