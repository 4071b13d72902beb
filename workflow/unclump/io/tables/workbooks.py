"""Reading the cells of an Excel workbook as the text that a CSV file would hold."""

import datetime
import warnings
from pathlib import Path
from typing import Any

from unclump.core.errors import InputError


def read_worksheets(path: Path, fill_merged: bool = False) -> dict[str, list[list[str]]]:
    """Each worksheet's rows, by its title. A formula gives the value that was saved with it.

    To `fill_merged` cells, each with the value that they show, the whole workbook must be loaded.
    """
    import openpyxl  # slow to import, and most projects have no workbook

    try:
        # openpyxl warns of styles and extensions that it lacks, none of which is a cell's value.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            sheets = openpyxl.load_workbook(file, not fill_merged, data_only=True).worksheets
            for sheet in sheets:
                if fill_merged:
                    _fill_merged(sheet)
                else:
                    sheet.reset_dimensions()  # some programs state too few rows
            return {s.title: [list(map(_text, row)) for row in s.values] for s in sheets}
    except Exception as error:  # each part of a damaged workbook has its own exceptions
        raise InputError(f"{path}: cannot be read as an Excel workbook ({error})") from error


def _fill_merged(sheet: Any) -> None:
    for span in list(sheet.merged_cells.ranges):
        value = span.start_cell.value
        sheet.unmerge_cells(span.coord)
        for row, column in span.cells:
            sheet.cell(row, column, value)


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
