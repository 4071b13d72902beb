"""Changing one row of a user's sheet, and leaving all else in it as it was."""

import codecs
import csv
import io
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from unclump.core.errors import InputError
from unclump.io.files import replacing
from unclump.io.tables.delimited import (
    DELIMITERS,
    as_cell,
    column_key,
    lines_from_header,
    read_text,
)

Changes = Mapping[str, str]


def change_row(path: Path, number: int | None, changes: Sequence[Changes]) -> None:
    """Replace a row by a copy for each of the `changes`. With no `number`, add them at the end.

    Rows are numbered as in a spreadsheet. A column that the sheet lacks is added.
    """
    lines = lines_from_header(path, lambda keys: "image" in keys)
    header_number, header = lines[0]
    # A column of notes with no name is in use too.
    width = 1 + max(k for _, texts in lines for k, text in enumerate(texts) if text)
    keys = list(map(column_key, header + [""] * width))[:width]
    added = list(dict.fromkeys(name for own in changes for name in own if name not in keys))
    cells = [
        {(keys + added).index(name): as_cell(text) for name, text in own.items()} for own in changes
    ]
    edits = [(header_number, [dict(enumerate(added, len(keys)))]), (number, cells)]
    with replacing(path.resolve()) as partial:
        if path.suffix.lower() == ".xlsx":
            _edit_workbook(path, edits, lines[-1][0], partial)
        else:
            _edit_text(path, edits, partial)


Edits = list[tuple[int | None, list[dict[int, str]]]]


def _edit_text(path: Path, edits: Edits, out: Path) -> None:
    text, raw = read_text(path), path.read_bytes()
    header_number = edits[0][0] or 1
    readings = {
        one: list(csv.reader(io.StringIO(text), delimiter=one, skipinitialspace=True))
        for one in DELIMITERS
    }
    delimiter = next(
        one
        for one, rows in readings.items()
        if any(
            "image" in map(column_key, cells) for cells in rows[header_number - 1 : header_number]
        )
    )
    rows = readings[delimiter]
    for number, copies in edits:
        at = slice(number - 1, number) if number else slice(len(rows), None)
        old = rows[at][0] if number else []
        width = max(len(rows[header_number - 1]), len(old), *(1 + k for own in copies for k in own))
        rows[at] = [[own.get(k, (old + [""] * width)[k]) for k in range(width)] for own in copies]
    encoding = "utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else "utf-8"
    with out.open("w", encoding=encoding, newline="") as file:
        ending = "\r\n" if b"\r\n" in raw else "\n"
        csv.writer(file, delimiter=delimiter, lineterminator=ending).writerows(rows)


def _edit_workbook(path: Path, edits: Edits, last_row: int, out: Path) -> None:
    import openpyxl  # slow to import, and most projects have no workbook

    book = openpyxl.load_workbook(path)
    # Going by rows would make every empty cell up to the farthest that is formatted.
    if any(cell.data_type == "f" for sheet in book for cell in sheet._cells.values()):
        raise InputError(
            f"{path}: has formulas, whose values would be lost if unclump saved it; save it as CSV,"
            " and name that file as the dataset's 'samples'"
        )
    sheet = next(one for one in book if "image" in map(_key, one[edits[0][0]]))
    for number, copies in edits:
        number = number or last_row + 1
        if len(copies) > 1:
            _repeat_row(sheet, number, len(copies) - 1, last_row)
        for row, own in enumerate(copies, number):
            for column, value in own.items():
                place = sheet.cell(row, column + 1).coordinate
                _unmerge(sheet, [span for span in sheet.merged_cells.ranges if place in span])
                sheet[place] = value
    book.save(out)


def _repeat_row(sheet: Any, number: int, times: int, last_row: int) -> None:
    """openpyxl moves cells, but leaves their merges behind."""
    _unmerge(sheet, [span for span in sheet.merged_cells.ranges if span.max_row >= number])
    width = max(column for (_, column), cell in sheet._cells.items() if cell.value is not None)
    if number < last_row:
        last = sheet.cell(last_row, width).coordinate
        sheet.move_range(f"A{number + 1}:{last}", rows=times)
    for row, column in product(range(number + 1, number + 1 + times), range(1, width + 1)):
        sheet.cell(row, column).value = sheet.cell(number, column).value


def _unmerge(sheet: Any, spans: list[Any]) -> None:
    """Each cell keeps the value that it showed."""
    for span in spans:
        value = span.start_cell.value
        sheet.unmerge_cells(span.coord)
        for row, column in span.cells:
            sheet.cell(row, column, value)


def _key(cell: Any) -> str:
    return column_key(str(cell.value or ""))
