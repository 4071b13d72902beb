"""Reading tables as people save them, as text or in Excel, and writing CSV that is safe to open."""

import csv
import datetime
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse

from unclump.core.errors import InputError, Problems
from unclump.io.files import atomic_path

DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 20
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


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


class TableRow(NamedTuple):
    """A row's number, as a spreadsheet shows it, and its cells by column name."""

    number: int
    cells: dict[str, str]


def read_text(path: Path, save_as: str = "UTF-8") -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it again as {save_as}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def read_table(path: Path, required: Sequence[str], known: Sequence[str] = ()) -> list[TableRow]:
    """The rows of a CSV or .xlsx file, below the first line that names every `required` column.

    `required` and `known` columns are recognised however they are capitalised or spaced.
    Other columns keep their own spelling. Blank rows and repeats of the header are passed over.
    """
    lines = lines_from_header(path, set(required).issubset)
    if not lines:
        wanted = " and ".join(f"'{name}'" for name in required)
        raise InputError(f"{path}, row 1: needs a header that names the column(s) {wanted}")
    return rows_of(lines, path, (*required, *known))


def lines_from_header(path: Path, is_header: Callable[[list[str]], bool]) -> list[Line]:
    """The lines from the first whose column keys make a header. Empty if there is none."""
    return list(find_table(path, is_header).lines)


def find_table(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet:
    """The one sheet that has such a header, from that line on."""
    for sheets in readings_of(path):
        cut = (sheet._replace(lines=_from_header(sheet.lines, is_header)) for sheet in sheets)
        tables = [sheet for sheet in cut if sheet.lines]
        refuse_uncalculated(tables or sheets, path)
        if len(tables) > 1:
            raise InputError(
                f"{path}: the worksheets {' and '.join(repr(one.title) for one in tables)} each"
                " hold such a table; join them, or save each as a file of its own"
            )
        if tables:
            return tables[0]
    return Sheet([])


def _from_header(lines: Iterable[Line], is_header: Callable[[list[str]], bool]) -> list[Line]:
    lines = iter(lines)
    for line in islice(lines, MOST_TITLE_ROWS):
        if is_header(list(map(column_key, line[1]))):
            return [line, *lines]
    return []


def readings_of(path: Path) -> Iterator[list[Sheet]]:
    """Every way to read a file: a workbook's one, or one for each delimiter. Lines are lazy."""

    def cleaned(lines: Iterable[Line]) -> Iterator[Line]:
        return ((number, list(map(_clean_cell, cells))) for number, cells in lines)

    if path.suffix.lower() == ".xlsx":
        yield [sheet._replace(lines=cleaned(sheet.lines)) for sheet in _read_worksheets(path)]
        return
    text = read_text(path, save_as='"CSV UTF-8"')
    for one in DELIMITERS:
        yield [Sheet(cleaned(enumerate(csv_rows(text, one, path), 1)), delimiter=one)]


def rows_of(lines: list[Line], path: Path, known: Sequence[str]) -> list[TableRow]:
    """The rows below the header, which is the first line. `known` columns go by their keys."""
    (_, header), *lines = lines
    names = [column_key(c) if column_key(c) in known else c for c in header]
    problems = Problems(
        f"{path}: has two columns named '{name}'"
        for name in names
        if name and names.count(name) > 1 and not _is_one_column(name, names, lines)
    )
    for number, cells in lines:
        if any(cells[len(names) :]):
            problems.append(
                f"{path}, row {number}: has more cells than the header;"
                " put quotes around a value that holds the separator"
            )
    problems.raise_any()
    return [
        TableRow(number, _by_name(names, cells))
        for number, cells in lines
        if any(cells) and cells != header
    ]


def column_key(name: str) -> str:
    """ "X (µm)" and "x_um" are one column."""
    return re.sub(r"[\s_()\[\]-]+", "_", re.sub("[µμ]", "u", name.lower())).strip("_")


def _is_one_column(name: str, names: list[str], lines: list[Line]) -> bool:
    """Whether a repeated name is one merged header cell, with at most one value in each row."""
    span = slice(names.index(name), names.index(name) + names.count(name))
    return set(names[span]) == {name} and all(len({*cells[span]} - {""}) < 2 for _, cells in lines)


def _by_name(names: list[str], cells: list[str]) -> dict[str, str]:
    """Of several columns with no name, such as row numbers and a stray separator, one is kept."""
    named: dict[str, str] = {}
    for name, text in zip(names, cells + [""] * len(names), strict=False):
        named[name] = named.get(name) or text
    return named


def csv_rows(text: str, delimiter: str, path: Path) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: is not CSV ({error})") from error


def _clean_cell(cell: str) -> str:
    """Without surrounding space, or the quote that `write_table` puts before a would-be formula."""
    text = cell.strip()
    return text[1:] if len(text) > 2 and text.startswith(("'=", "'+", "'@", "'-")) else text


def parse_number(text: str, column: str) -> float:
    """A finite number, with a decimal point or a decimal comma."""
    plain = text.replace("\N{MINUS SIGN}", "-")
    if not NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain.replace(",", "."))):
        raise InputError(f"{column} is '{text}', not a number" if text else f"{column} is empty")
    return value


def _read_worksheets(path: Path) -> list[Sheet]:
    """The text that CSV files would hold. A formula gives the value that was saved with it."""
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
        if value is not None and (text := _cell_text(value))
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


def _cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value).strip()


def write_values(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a UTF-8 CSV file in which missing values are empty and no text is a formula."""
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_cell, columns))
        writer.writerows(map(as_cell, row) for row in rows)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    write_values(path, columns, (map(row.get, columns) for row in rows))


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]], first: Sequence[str] = ()) -> None:
    """`write_table`, with the `first` columns and then every other that a row has."""
    write_table(path, list(dict.fromkeys([*first, *(name for row in rows for name in row)])), rows)


def as_cell(value: Any) -> Any:
    if isinstance(value, float):  # numpy's too
        return "" if math.isnan(value) else round(float(value), 6)
    if isinstance(value, str) and len(value) > 1 and value[0] in "=+-@":
        return value if NUMBER.fullmatch(value) else f"'{value}"
    return value
