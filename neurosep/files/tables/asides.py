"""Find the rows under a header that are not data: comments, repeated headers, notes and totals."""

import re
from itertools import takewhile

from neurosep.files.tables.layouts import Row, TableLayout
from neurosep.files.tables.numerals import is_word, mostly_numbers

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal"}
_MEANS = {"mean", "average", "avg", "median", "mittelwert", "moyenne", "gemiddelde"}
# These words can also be people's names or initials, so they count as summaries only in a footer
# that also has a total or a mean.
_STATISTICS = {"sd", "std", "stdev", "se", "sem", "min", "max", "n", "count", "variance"}


def is_comment(cells: list[str], layout: TableLayout) -> bool:
    """Return whether a row is a `#` comment or a repeat of the header."""
    if cells == layout.header:  # Files that were concatenated repeat the header.
        return True
    # If the first column is text, a full row of data may have a name that starts with #.
    could_be_data = len(cells) == layout.width and 0 not in layout.numeric and any(cells[1:])
    return cells[0].startswith("#") and is_word(cells[0]) and not could_be_data


def find_footer(tail: list[Row], layout: TableLayout) -> tuple[list[int], list[str]]:
    """Return the line numbers of the notes and summaries among a table's last rows.

    Also return a warning for each row that is left out as a mean or a median.
    """

    def could_be_footer(row: Row) -> bool:
        """Return whether the row looks like a summary or a note."""
        return _is_summary(row, tail, layout) or (_is_prose(row) and len(layout.names) > 1)

    last_rows = list(takewhile(could_be_footer, reversed(tail)))[::-1]
    has_totals = any(_label(row.cells) in _TOTALS | _MEANS for row in last_rows)
    footer: list[Row] = []
    for row in last_rows:
        # Above any totals, a lone cell in a column of text is a name whose features are missing.
        could_be_data = len(row.cells) == len(layout.names) and 0 not in layout.numeric
        is_note = _is_prose(row) and not could_be_data
        if is_note or (has_totals and (footer or _is_summary(row, tail, layout))):
            footer.append(row)
    warnings = [
        f"The row on line {line} ({_label(cells)!r}) is left out as a summary of the rows above it."
        for line, cells in footer
        if _label(cells) in _MEANS
    ]
    return [row.line for row in footer], warnings


def _is_summary(row: Row, tail: list[Row], layout: TableLayout) -> bool:
    """Return whether a row has a label such as "total" or "mean" that no other row shares.

    A label that several rows share is the name of a class, whatever the word is.
    """
    cells = row.cells
    if _label(cells) not in _TOTALS | _MEANS | _STATISTICS:
        return False
    # The row is a job or a trial that happens to have such a name.
    if not layout.numeric and sum(map(is_word, cells)) > 1:
        return False
    place = next(place for place, cell in enumerate(cells) if cell)
    return sum(other.cells[place : place + 1] == [cells[place]] for other in tail) == 1


def _is_prose(row: Row) -> bool:
    """Return whether a row is a single cell of words, rather than data with another separator."""
    first, *others = row.cells
    return is_word(first) and not any(others) and not mostly_numbers(re.split(r"[\t;|, ]", first))


def _label(cells: list[str]) -> str:
    return next(filter(None, cells)).strip(":. \t").lower()
