"""Sample sheets: reading their rows, and changing one row while all else stays as it was."""

import codecs
import csv
import os
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Any, get_args

from unclump.core.errors import InputError, Problems
from unclump.core.samples import ANNOTATION_COLUMNS, FILE_COLUMNS, Sample, Split
from unclump.io.files import as_path, atomic_path
from unclump.io.images.listing import default_names, with_parts
from unclump.io.tables import (
    TableRow,
    as_cell,
    column_key,
    csv_rows,
    find_table,
    read_table,
    read_text,
)

RANGE_COLUMNS = ("z_first", "z_last")
WINDOW_COLUMN = "window_xywh"
COLUMNS = (*FILE_COLUMNS, "split", "sample", *RANGE_COLUMNS, WINDOW_COLUMN)
REWRITTEN = ("instances.json", "objects.csv", "patches.json", "patches.csv")
SPLITS: dict[str, Split] = {
    **{split: split for split in get_args(Split) if split != "parts"},
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "testing": "test",
}


def read_sheet(path: Path, problems: Problems) -> list[Sample]:
    """The sheet's valid rows. What is wrong with the others is added to `problems`."""
    rows = read_table(path, required=("image",), known=COLUMNS)
    if not rows:
        raise InputError(f"{path}: lists no images")
    problems.extend(f"{path}: {text}" for text in _misspelt_columns(list(rows[0].cells)))
    defaults = default_names([row.cells["image"] for row in rows])
    samples: list[Sample] = []
    first_row: dict[tuple[str, str], int] = {}
    for row, default in zip(rows, defaults, strict=True):
        default += "".join(f"_{number}" for number in _window_numbers(row))
        place, name = f"{path}, row {row.number}", row.cells.get("sample") or default
        # Given names may not differ in case alone, since they name files.
        key = (name.lower(), "") if row.cells.get("sample") else (name, _scene_cell(row))
        if name and first_row.setdefault(key, row.number) != row.number:
            problems.append(
                f"{place}: the sample '{name}' is also in row {first_row[key]};"
                " remove one, or give each its own name in a 'sample' column"
            )
            continue
        with problems.gathering(place):
            samples.append(_sample(row, name, path.parent, place))
    return samples


def _scene_cell(row: TableRow) -> str:
    return next((text for column, text in row.cells.items() if column_key(column) == "scene"), "")


def _window_numbers(row: TableRow) -> list[str]:
    return re.findall(r"[^\s,;]+", row.cells.get(WINDOW_COLUMN, ""))


def _sample(row: TableRow, name: str, folder: Path, place: str) -> Sample:
    cells, problems = row.cells, Problems()
    files = {column: as_path(cells[column], folder) for column in FILE_COLUMNS if cells.get(column)}
    extra = {column: text for column, text in cells.items() if column not in (*COLUMNS, "")}
    sample = with_parts(
        Sample(name=name, files=files, label=cells["image"], place=place, extra=extra)
    )
    for column, path in files.items():
        if path.name in REWRITTEN and path.resolve().is_relative_to(Path("results").resolve()):
            problems.append(f"the workflow rewrites {path}; copy it out of results/ first")
        if not os.path.exists(sample.files[column]):  # noqa: PTH110 (Path.exists raises on an overlong name)
            foreign = PureWindowsPath(cells[column]).drive
            hint = "that drive is not on this machine" if foreign else "paths start from the sheet"
            problems.append(f"the {column} '{cells[column]}' does not exist ({hint})")
    if "image" not in files:
        problems.append("image is empty")
    if "annotation" not in files:
        problems.extend(f"has {c} but no annotation" for c in ANNOTATION_COLUMNS if c in files)
    if (split := cells.get("split", "").lower()) not in SPLITS:
        problems.append(f"split is '{cells['split']}', not train, validation or test")
    if any(ends := [cells.get(column, "").removesuffix(".0") for column in RANGE_COLUMNS]):
        if all(map(str.isdecimal, ends)) and int(ends[0]) <= int(ends[1]):
            sample = sample.read_as(z_range=tuple(map(int, ends)))
        else:
            problems.append("z_first and z_last should be two planes, in order, counted from 0")
    if window := _window_numbers(row):
        if len(window) == 4 and all(map(str.isdecimal, window)) and all(map(int, window[2:])):
            sample = sample.read_as(window=tuple(map(int, window)))
        else:
            problems.append(f"{WINDOW_COLUMN} should be x, y, width and height, in whole pixels")
    problems.raise_any()
    return sample.changed(split=SPLITS[split])


def _misspelt_columns(names: list[str]) -> list[str]:
    """A misspelt `split` would pass for an extra column, and test rows would be trained on."""
    absent = [column for column in COLUMNS if column not in names and column != "sample"]
    return [
        f"is the column '{name}' meant to be '{close[0]}'? Correct it, or give it a different name"
        for name in names
        if name not in COLUMNS and (close := get_close_matches(column_key(name), absent, 1, 0.8))
        if abs(len(name) - len(close[0])) <= 1
    ]


# For each row's number, the copies that replace it, each with its new texts by column.
Edits = list[tuple[int | None, list[dict[int, str]]]]


def change_row(path: Path, number: int | None, changes: Sequence[Mapping[str, str]]) -> None:
    """Replace a row by a copy for each of the `changes`. With no `number`, add them at the end.

    Rows are numbered as in a spreadsheet. A column that the sheet lacks is added.
    """
    table = find_table(path, lambda keys: "image" in keys)
    lines = list(table.lines)
    header_number, header = lines[0]
    # A column of notes with no name is in use too.
    width = 1 + max(k for _, texts in lines for k, text in enumerate(texts) if text)
    keys = list(map(column_key, header + [""] * width))[:width]
    added = list(dict.fromkeys(name for change in changes for name in change if name not in keys))
    cells = [
        {(keys + added).index(name): as_cell(text) for name, text in change.items()}
        for change in changes
    ]
    edits = [(header_number, [dict(enumerate(added, len(keys)))]), (number, cells)]
    with atomic_path(path.resolve()) as partial:
        if table.delimiter:
            _edit_text(path, table.delimiter, edits, partial)
        else:
            _edit_workbook(path, table.title, edits, lines[-1][0], partial)


def _edit_text(path: Path, delimiter: str, edits: Edits, out: Path) -> None:
    text, raw = read_text(path), path.read_bytes()
    header = (edits[0][0] or 1) - 1
    rows = list(csv_rows(text, delimiter, path))
    for number, copies in edits:
        at = slice(number - 1, number) if number else slice(len(rows), None)
        old = rows[at][0] if number else []
        width = max(len(rows[header]), len(old), *(1 + k for copy in copies for k in copy))
        rows[at] = [[copy.get(k, (old + [""] * width)[k]) for k in range(width)] for copy in copies]
    encoding = "utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else "utf-8"
    with out.open("w", encoding=encoding, newline="") as file:
        ending = "\r\n" if b"\r\n" in raw else "\n"
        csv.writer(file, delimiter=delimiter, lineterminator=ending).writerows(rows)


def _edit_workbook(path: Path, title: str, edits: Edits, last_row: int, out: Path) -> None:
    import openpyxl  # slow to import, and most projects have no workbook

    book = openpyxl.load_workbook(path)
    # Going by rows would make every empty cell up to the farthest that is formatted.
    if any(cell.data_type == "f" for sheet in book for cell in sheet._cells.values()):
        raise InputError(
            f"{path}: has formulas, whose values would be lost if unclump saved it; save it as CSV,"
            " and name that file as the dataset's 'samples'"
        )
    sheet = book[title]
    for number, copies in edits:
        number = number or last_row + 1
        if len(copies) > 1:
            _repeat_row(sheet, number, len(copies) - 1, last_row)
        for row, copy in enumerate(copies, number):
            for column, value in copy.items():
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
