"""Changing one row of a user's sheet, and leaving all else in it as it was."""

import codecs
import csv
import io
from collections.abc import Mapping, Sequence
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
    header_number, header = lines_from_header(path, lambda keys: "image" in keys)[0]
    keys = list(map(column_key, header))
    while not keys[-1]:
        keys.pop()
    added = list(dict.fromkeys(name for own in changes for name in own if name not in keys))
    cells = [
        {(keys + added).index(name): as_cell(text) for name, text in own.items()} for own in changes
    ]
    edits = [(header_number, [dict(enumerate(added, len(keys)))]), (number, cells)]
    with replacing(path.resolve()) as partial:
        (_edit_workbook if path.suffix.lower() == ".xlsx" else _edit_text)(path, edits, partial)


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


def _edit_workbook(path: Path, edits: Edits, out: Path) -> None:
    import openpyxl  # slow to import, and most projects have no workbook

    book = openpyxl.load_workbook(path)
    if any(cell.data_type == "f" for sheet in book for row in sheet.rows for cell in row):
        raise InputError(
            f"{path}: has formulas, whose values would be lost if unclump saved it; save it as CSV,"
            " and name that file as the dataset's 'samples'"
        )
    sheet = next(one for one in book if "image" in map(_key, one[edits[0][0]]))
    for number, copies in edits:
        number = number or sheet.max_row + 1
        old = {k: cell.value for k, cell in enumerate(sheet[number])}
        if len(copies) > 1:
            sheet.insert_rows(number + 1, len(copies) - 1)
        for row, own in enumerate(copies, number):
            for column, value in (old | own).items():
                sheet.cell(row, column + 1, value)
    book.save(out)


def _key(cell: Any) -> str:
    return column_key(str(cell.value or ""))
