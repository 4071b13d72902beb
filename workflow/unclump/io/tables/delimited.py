"""Reading CSV files as people save them, and writing ones that are safe to open."""

import csv
import io
import math
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unclump.core.errors import InputError, Problems
from unclump.io.files import replacing

DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 20
SUMMARIES = ("total", "sum", "mean", "average", "sd", "min", "max")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class TableRow:
    """A row's number, as a spreadsheet shows it, and its cells by column name."""

    number: int
    cells: dict[str, str]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it again as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def read_table(path: Path, required: Sequence[str], known: Sequence[str] = ()) -> list[TableRow]:
    """The rows below the first line that names every `required` column.

    `required` and `known` columns are recognised however they are capitalised or spaced.
    Other columns keep their own spelling. Blank rows and repeats of the header are passed over.
    """
    if (found := _lines_from_header(path, required)) is None:
        wanted = " and ".join(f"'{name}'" for name in required)
        raise InputError(f"{path}, row 1: needs a header that names the column(s) {wanted}")
    (_, header), *lines = found
    names = [column_key(c) if column_key(c) in (*required, *known) else c for c in header]
    problems = Problems(
        f"{path}: has two columns named '{name}'"
        for name in names
        if name and names.count(name) > 1
    )
    for number, cells in lines:
        if any(cells[len(names) :]):
            problems.append(
                f"{path}, row {number}: has more cells than the header;"
                " put quotes around a value that holds the separator"
            )
    problems.raise_any()
    return [
        TableRow(number, dict(zip(names, cells + [""] * len(names), strict=False)))
        for number, cells in lines
        if any(cells) and cells != header
    ]


def without_summaries(rows: list[TableRow], data: Container[str]) -> list[TableRow]:
    """Drop rows that a column not in `data` calls "Total" or, as Fiji does, "Mean" or "SD"."""
    return [
        row
        for row in rows
        if not any(
            text.lower() in SUMMARIES for name, text in row.cells.items() if name not in data
        )
    ]


def has_columns(path: Path, names: Sequence[str]) -> bool:
    return _lines_from_header(path, names) is not None


def column_key(name: str) -> str:
    """ "X (µm)" and "x_um" are one column."""
    return re.sub(r"[\s_()\[\]-]+", "_", re.sub("[µμ]", "u", name.lower())).strip("_")


def _lines_from_header(path: Path, required: Sequence[str]) -> list[tuple[int, list[str]]] | None:
    text = read_text(path)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(n, list(map(_plain, cells))) for n, cells in enumerate(reader, 1)]
        except csv.Error as error:
            raise InputError(f"{path}, row {reader.line_num}: is not CSV ({error})") from error
        for start, (_, cells) in enumerate(lines[:MOST_TITLE_ROWS]):
            if set(required) <= set(map(column_key, cells)):
                return lines[start:]
    return None


def _plain(cell: str) -> str:
    """Without surrounding space, or the quote that `write_table` puts before a would-be formula."""
    return re.sub(r"^'(?=[=+@-].)", "", cell.strip())


def parse_number(text: str, column: str) -> float:
    """A finite number, with a decimal point or a decimal comma."""
    plain = text.replace("\N{MINUS SIGN}", "-")
    if not NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain.replace(",", "."))):
        raise InputError(f"{column} is '{text}', not a number" if text else f"{column} is empty")
    return value


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a UTF-8 CSV file in which missing values are empty and no text is a formula."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]], first: Sequence[str] = ()) -> None:
    """`write_table`, with the `first` columns and then every other that a row has."""
    write_table(path, list(dict.fromkeys([*first, *(name for row in rows for name in row)])), rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):  # numpy's too
        return "" if math.isnan(value) else round(float(value), 6)
    if isinstance(value, str) and len(value) > 1 and value[0] in "=+-@":
        return value if NUMBER.fullmatch(value) else f"'{value}"
    return value
