"""Choose the reader for a table by the extension of its file."""

from collections.abc import Collection, Sequence
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.tables.cells import Cells
from neurosep.files.tables.delimited import read_delimited, require_table_file
from neurosep.files.tables.parquet import read_parquet
from neurosep.files.tables.sheets import PARQUET, WORKBOOKS
from neurosep.files.tables.workbooks import read_workbook


def read_cells(
    path: Path, sheet: str = "", required: Sequence[str] = (), settings: Collection[str] = ()
) -> Cells:
    """Read the cells of a text table, a workbook or a Parquet file.

    The header is the row that names the `required` columns or, if none are required, the row above
    the numbers. In the columns of `settings`, an empty cell selects a default, so a spreadsheet
    error that would be read as empty is refused there.
    """
    require_table_file(path)
    if path.suffix.lower() in WORKBOOKS:
        return read_workbook(path, sheet, required, settings)
    if sheet:
        raise InputError(
            "The file has no sheets or arrays inside it. Leave out the ::name after its path."
        )
    if path.suffix.lower() in PARQUET:
        return read_parquet(path, required)
    return read_delimited(path, required)
