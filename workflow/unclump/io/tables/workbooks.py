"""Reading the cells of an Excel workbook as the text that a CSV file would hold."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse

from unclump.core.errors import InputError

# A row's number, from 1, and its cells.
Line = tuple[int, list[str]]


class Sheet(NamedTuple):
    """A worksheet's text, or a text file's as it is cut at one `delimiter`.

    Merged cells each have their value. `uncalculated` are the cells, such as "D3", whose formula
    has no saved value.
    """

    lines: Iterable[Line]
    title: str = ""
    uncalculated: Sequence[str] = ()
    delimiter: str = ""


def read_worksheets(path: Path) -> list[Sheet]:
    """A formula gives the value that was saved with it."""
    import openpyxl  # slow to import, and most projects have no workbook

    try:
        # openpyxl warns of styles and extensions that it lacks, none of which is a cell's value.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            has_placeholders = _awaits_calculation(path)
            return [_worksheet(sheet, has_placeholders) for sheet in book.worksheets]
    except Exception as error:  # each part of a damaged workbook has its own exceptions
        raise InputError(f"{path}: cannot be read as an Excel workbook ({error})") from error


def refuse_uncalculated(sheets: Iterable[Sheet], path: Path) -> None:
    for _, title, cells, _ in sheets:
        if cells:
            more = f" and {len(cells) - 1} more" if len(cells) > 1 else ""
            raise InputError(
                f"{path}, worksheet '{title}', cell {cells[0]}{more}: has a formula with no saved"
                " value; open the workbook in Excel or LibreOffice, recalculate it, and save it"
            )


def _awaits_calculation(path: Path) -> bool:
    """XlsxWriter, which pandas uses, saves 0 for each formula and asks Excel to calculate them."""
    with zipfile.ZipFile(path) as archive:
        parts = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
        return any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)


def _worksheet(sheet: Any, has_placeholders: bool) -> Sheet:
    """Only cells that hold a value take up memory, however far the formatting reaches."""
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # some programs state too few rows, and formatting adds too many
    texts = {
        (row, column): text
        for row, values in enumerate(sheet.values, 1)
        if values
        for column, value in enumerate(values, 1)
        if value is not None and (text := _text(value))
    }
    merged, uncalculated = _merged_and_uncalculated(sheet, has_placeholders)
    for left, top, right, bottom in map(range_boundaries, merged):
        if text := texts.get((top, left), ""):
            texts |= dict.fromkeys(product(range(top, bottom + 1), range(left, right + 1)), text)
    width = max((column for _, column in texts), default=0)
    rows = {row: [""] * width for row in sorted({row for row, _ in texts})}
    for (row, column), text in texts.items():
        rows[row][column - 1] = text
    return Sheet(rows.items(), sheet.title, uncalculated)


def _merged_and_uncalculated(sheet: Any, has_placeholders: bool) -> tuple[list[str], list[str]]:
    """From the worksheet's XML, since openpyxl reports neither while it streams values."""
    merged, uncalculated = [], []
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag.endswith("}mergeCell"):
                merged.append(element.attrib["ref"])
            elif element.tag.endswith("}row"):
                for cell in element.iterfind("*/{*}f/.."):
                    value = cell.findtext("{*}v")
                    is_blank = value is None or (value == "" and cell.get("t") != "str")
                    if is_blank or (value == "0" and has_placeholders):
                        uncalculated.append(cell.get("r", f"in row {element.get('r')}"))
                element.clear()
    return merged, uncalculated


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value).strip()
