"""Parse numbers in the many forms in which people and spreadsheets write them."""

import math
import re
from collections.abc import Sequence

from neurosep.errors import InputError

# These mean "missing" even in text, where "none" and "-" can be values. Excel translates #N/A.
NOT_AVAILABLE = {"", "na", "n/a", "nan", "#n/a", "#nv", "#n/b", "#n/d"}
# Among numbers, the other words of R, pandas, Excel, SPSS, Weka and Praat also mean "missing".
MISSING = NOT_AVAILABLE | {"-nan", "<na>", "null", "none", "-", "--", "–", "—", ".", "?"}
MISSING |= {"#div/0!", "#num!", "#zahl!", "#value!", "#wert!", "#null!", "#ref!", "--undefined--"}
MISSING |= {"#name?", "n.a.", "missing"}

_SPACES = " \u00a0\u202f\u2009'’"
UNIT = (
    r"[kcmuµμ]?(?:s|Hz|V|m|g)|m?sec|min|dB(?: ?[A-Z]+)?|(?i:k?hz|db)"
    r"|a\.u\.|bpm|cents?|sones?|phons?"
)
_WITH_UNIT = re.compile(rf"\s*(.*\d)\s?({UNIT})\s*")
# These patterns match an array, a tensor or a tuple of one number, as Python prints it.
_INNER = r"\s*([^\s\[\](),]*)\s*"
_CALL = r"(?:array|tensor|(?:np|numpy)\.\w+)"
WRAPPED = rf"^\s*(?:\[+{_INNER}\]+|\({_INNER},\)|{_CALL}\(\[*{_INNER}\]*(?:,\s*\w+=.*)?\))\s*$"
_NUMBER = r"[-+−]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?"
_DISGUISED = re.compile(
    rf"[\w.]*[\[({{]+(?=.*\d)(?:[-+\d.ej\s,;\[\]()]|nan|inf)+[\])}}]"
    rf"|(?:[<>≤≥~≈$€£]=?\s*|[b=]?['\"]){_NUMBER}['\"]?"
    rf"|{_NUMBER}\s*(?:[$€£*]+|(?:±|\+/?-)\s*{_NUMBER})"
    r"|[-+−]?\d+[.,]\d+(?:\s?[a-zµ°/²]+|\s[a-zµ°(].{,20})"
    r"|[a-z.]+\d*\(['\"\[]*-?\d+\.\d.*\)"
    rf"|{_NUMBER}\s?(?:{UNIT})",
    re.I,
)


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}{_SPACES}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[+-]?(?:{digits}(?:e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)


_FORMS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_ASCII = str.maketrans("−－．０１２３４５６７８９", "--.0123456789")
_TO_PYTHON = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}


def is_missing(cell: str) -> bool:
    """Return whether the cell is empty or is a word for a missing number, such as `NA` or `?`."""
    return cell.strip().lower() in MISSING


def readings(cell: str) -> dict[str, float]:
    """Map each decimal separator under which the cell is a number to the cell's value.

    For example, `1,234` is 1234 under "." and 1.234 under ",". A word gives an empty result.
    """
    text = cell.strip().translate(_TO_ASCII).removeprefix("'")
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    return {
        mark: float(text.translate(_TO_PYTHON[mark])) / scale
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


def read_number(cell: str, marks: set[str], line: int, column: str) -> float:
    """Return the cell's value, or NaN if the cell is not a number.

    `marks` are the decimal separators that the surrounding cells use. If they do not settle a cell
    such as `1,234`, raise an InputError that names `line` and `column`.
    """
    values = readings(cell)
    if len(set(values.values())) <= 1:
        return next(iter(values.values()), math.nan)
    if len(marks) == 1:
        return values[min(marks)]
    if "," not in cell:
        return values["."]
    raise InputError(
        f"Line {line} has {cell!r} in the column {column!r}, which could be {values[',']:g} or "
        f"{values['.']:g}. Save the table with decimal points."
    )


def split_unit(cell: str) -> tuple[str, str]:
    """Split a cell such as `61.2 dB` into its number and its unit.

    Any other cell is returned whole, with an empty unit.
    """
    found = _WITH_UNIT.fullmatch(cell)
    return (found[1], found[2]) if found and readings(found[1]) else (cell, "")


def is_disguised(cell: str) -> bool:
    """Return whether the cell holds a number in a form that is not read as one.

    Examples are a list of numbers, a bound such as `<5`, an amount of money, and a number with an
    error margin or an unfamiliar unit.
    """
    return bool(_DISGUISED.fullmatch(cell.strip()))


def is_word(cell: str) -> bool:
    """Return whether the cell is text, meaning neither a number nor a missing value."""
    return not (readings(cell) or is_missing(cell))


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Return whether more than half of the cells that are not missing are numbers."""
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(bool(readings(cell)) for cell in present) > len(present)


def decimal_marks(cells: Sequence[str]) -> set[str]:
    """Return each decimal separator that at least one cell needs in order to be a number."""

    def is_needed(mark: str, other: str) -> bool:
        """Return whether some cell is a number under the separator `mark`, but not `other`."""
        telling = (cell for cell in cells if mark in cell or cell.count(other) > 1)
        return any(readings(cell).keys() == {mark} for cell in telling)

    return {mark for mark, other in [(".", ","), (",", ".")] if is_needed(mark, other)}
