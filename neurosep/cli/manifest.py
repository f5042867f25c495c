"""Read a manifest's rows as flags. A column that is named after a flag sets it for that row."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosep.cli.values import Number
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, require_file
from neurosep.study.labels import label_key

if TYPE_CHECKING:
    from neurosep.files.tables.manifests import Entry


def row_flags(
    cells: dict[str, str], params: Sequence[click.Parameter], folder: Path
) -> dict[str, Any]:
    """Parse the cells as their flags would be parsed, with paths relative to the manifest."""
    flags = {}
    for param in params:
        if param.name not in cells:
            continue
        values = []
        for cell in listed(cells[param.name]) if param.multiple else [cells[param.name]]:
            try:
                values.append(located(param.type.convert(_plain(cell, param), None, None), folder))
            except click.BadParameter as error:
                raise InputError(f"In the column {param.name}, {error.message}") from None
        flags[param.name] = tuple(values) if param.multiple else values[0]
    return flags


def listed(cell: str) -> list[str]:
    """Return the file names in a cell, which has semicolons between them."""
    return [part.strip() for part in cell.split(";") if part.strip()]


def located(value: Any, folder: Path, may_be_folder: bool = True) -> Any:
    """Return a flag's value with any path checked. Only a decoder's path may be a folder."""
    if isinstance(value, InputFile):
        return value._replace(path=located(value.path, folder, may_be_folder=False))
    if not isinstance(value, Path):
        return value
    path = folder / Path(str(value).replace("\\", "/")).expanduser()  # as typed on Windows
    if not (may_be_folder and path.is_dir()):
        require_file(path)
    return path


class Decoders:
    """Decoders gives each row its own decoder, out of a folder that `train --by` wrote."""

    def __init__(self) -> None:
        from neurosep.files.results.reports import read_report

        self._report = cache(read_report)

    def pick(self, path: Path | None, entry: "Entry") -> Path | None:
        """Return the decoder's file for this row. `path` is that file, or a folder of decoders."""
        if path is None or not path.is_dir():
            return path
        report = self._report(path) or {}
        if "decoders" not in report:
            raise InputError(
                f"{path} is not a folder from `train --by`. Give a decoder's file instead."
            )
        label = entry.label(report["by"])
        for decoder in report["decoders"]:
            if label_key(decoder["label"]) == label_key(label):
                return path / str(decoder["file"])
        raise InputError(
            f"{path} has no decoder for the {report['by']} {label!r}. Check the spelling, or "
            "train one."
        )


def folder_name(text: str) -> str:
    """Return a row's id as a relative path, or raise InputError if it could leave the output."""
    path = Path(text.replace("\\", "/"))
    if path.is_absolute() or not path.parts or any(part[0] == "." for part in path.parts):
        raise InputError(f"The id {text!r} is not a plain name. It must not begin with / or a dot.")
    return path.as_posix()


def _plain(cell: str, param: click.Parameter) -> str:
    """Respell a number as Python does. Spreadsheets write 0,5 for a half, and pandas 3.0 for 3."""
    from neurosep.files.tables.numerals import readings

    if param.name == "trigger":
        return cell.removesuffix(".0") if cell.removesuffix(".0").isdecimal() else cell
    if not isinstance(param.type, Number | click.IntRange) or not (values := readings(cell)):
        return cell
    # 1.000 is one to Python, but nobody gives a count three decimals.
    if len(set(values.values())) > 1 and ("," in cell or isinstance(param.type, click.IntRange)):
        raise click.BadParameter(
            f"{cell!r} is ambiguous. Write it with a decimal point, and no thousands separator."
        )
    value = values.get(".", values.get(",", 0.0))
    return str(int(value)) if value.is_integer() else str(value)
