"""Reading what was done to each well or sample: a long table, or plate grids."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from unclump.core.errors import InputError, Problems
from unclump.core.text import WELL_ROWS
from unclump.io.tables.delimited import (
    MOST_TITLE_ROWS,
    Line,
    TableRow,
    column_key,
    readings_of,
    rows_of,
)
from unclump.io.tables.grids import Grid, Wells, frames_at, grids_in

MOST_BYTES = 50 * 2**20
UNNAMED = "treatment"
# Other names of the columns that a layout is joined on.
ALIASES = {
    **dict.fromkeys(("wells", "wellid", "well_id", "well_name", "well_position"), "well"),
    **dict.fromkeys(("plateid", "plate_id", "plate_name"), "plate"),
}
# What people put in a grid's corner, or programs on a worksheet, that says nothing of its content.
NO_NAME = re.compile(r"|(well|row|col|column)s?([/\\ _]+\w+)?|\W+|(sheet|tabelle|feuil|hoja) ?\d*")
# A longer title, such as the experiment's, would make a poor name for a column.
LONGEST_NAME = 30


def join_keys(names: Sequence[str]) -> list[str]:
    """The keys that columns are joined by. "Metadata_Well" is a well, unless another column is."""
    keys = list(map(column_key, names))
    for place, key in enumerate(keys):
        plain = key.removeprefix("metadata_")
        keys[place] = key if ALIASES.get(plain, plain) in keys else ALIASES.get(plain, plain)
    return keys


def read_layout(path: Path, columns: Collection[str], plates: Collection[str]) -> list[TableRow]:
    """Rows that have some of the samples' `columns`, which are given and returned as keys.

    A grid becomes rows with a `well`. One that is titled with any of the samples' `plates` gets
    that `plate` too.
    """
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: is over 50 MiB, which is the limit for a layout")
    for sheets in readings_of(path):
        tables = {t: rows for t, lines in sheets.items() if (rows := _long(lines, path, columns))}
        grids = [(t, g) for t in sheets if t not in tables for g in _grids(sheets[t], path, t)]
        if len(tables) + bool(grids) > 1:
            titles = dict.fromkeys([*tables, *(title for title, _ in grids)])
            raise InputError(
                f"{path}: the worksheets {' and '.join(map(repr, titles))} each hold a layout;"
                " keep one table, or only grids"
            )
        if tables or grids:
            return next(iter(tables.values())) if tables else _of_grids(grids, path, plates)
    raise InputError(
        f"{path}, row 1: needs a header that names one of the samples' columns"
        f" ({', '.join(columns)}) with rows below it, or a grid with 1, 2, 3 along the top and"
        " A, B, C down the side"
    )


def _grids(lines: list[Line], path: Path, sheet: str) -> list[Grid]:
    try:
        return list(grids_in(lines))
    except InputError as error:
        place = f"{path}, worksheet '{sheet}'" if sheet else path
        raise InputError(f"{place}, {error}") from error


def _long(lines: list[Line], path: Path, columns: Collection[str]) -> list[TableRow]:
    for index, (number, cells) in enumerate(lines[:MOST_TITLE_ROWS]):
        keys = join_keys(cells)
        is_split = "well" in columns and "well" not in keys and _names_rows_and_columns(keys)
        is_header = len(set(keys) - {""}) > 1 and (is_split or not set(keys).isdisjoint(columns))
        if any(frames_at(lines, index)):
            return []  # it tops a grid
        if is_header:
            known = [*columns, *(["row", "col", "column"] if is_split else [])]
            header = [key if key in known else name for key, name in zip(keys, cells, strict=True)]
            below = [line for line in lines[index + 1 :] if line[1] != cells]
            rows = rows_of([(number, header), *below], path, known)
            return list(map(_with_well, rows)) if is_split else rows
    return []


def _names_rows_and_columns(keys: list[str]) -> bool:
    return "row" in keys and ("column" in keys or "col" in keys)


def _with_well(row: TableRow) -> TableRow:
    """From a row's letter or number, and a column's number."""
    cells = dict(row.cells)
    down, along = cells.pop("row"), cells.pop("column", "") or cells.pop("col", "")
    down, along = down.removesuffix(".0"), along.removesuffix(".0")
    well = f"{down}{along}" if down.upper() in WELL_ROWS else f"r{down}c{along}"
    return TableRow(row.number, cells | {"well": well})


def _of_grids(grids: list[tuple[str, Grid]], path: Path, plates: Collection[str]) -> list[TableRow]:
    rows: dict[tuple[str, str], TableRow] = {}
    firsts: dict[tuple[str, str], Wells] = {}
    problems = Problems()
    for sheet, grid in grids:
        plate, name = _about(grid, sheet, plates, is_alone=len(grids) == 1)
        for column, wells in _layers(grid, name):
            if firsts.setdefault((plate, column), wells) is not wells:
                problems.append(
                    f"{path}, row {grid.row}: is a second grid of '{column}'; put each one's name,"
                    " such as dose, in its top left corner, and above it the name of any plate"
                )
            for well, (number, text) in wells.items():
                place = {"well": well} | ({"plate": plate} if plate else {})
                rows.setdefault((plate, well), TableRow(number, place)).cells[column] = text
    if len({bool(plate) for plate, _ in firsts}) > 1:
        problems.append(f"{path}: only some grids are titled with a plate ({', '.join(plates)})")
    problems.raise_any()
    if not rows:
        raise InputError(f"{path}, row {grids[0][1].row}: is a grid with no well filled in")
    return list(rows.values())


def _layers(grid: Grid, name: str) -> Iterator[tuple[str, Wells]]:
    """The columns that a grid fills. An extra line with no label is a dose, if it holds numbers."""
    yield name, grid.wells
    names = [column_key(name)]
    for label, wells in grid.extras:
        numbers = sum(text[0].isdigit() for _, text in wells.values())
        is_dose = 2 * numbers > len(wells) and "dose" not in names
        names.append(label.rstrip(": ") or ("dose" if is_dose else f"{name}_{len(names) + 1}"))
        yield names[-1], wells


def _about(grid: Grid, sheet: str, plates: Collection[str], is_alone: bool) -> tuple[str, str]:
    """The plate that a grid is of, if it says, and the name of its column."""
    texts = [grid.corner, grid.title, sheet]
    named: Mapping[str, str] = {_bare(plate): plate for plate in plates}
    plate = next((named[_bare(text)] for text in texts if text and _bare(text) in named), "")
    # A lone grid's title is as likely the experiment's.
    return plate, next(_names(texts[:1] if is_alone else texts, named), UNNAMED)


def _names(texts: list[str], plates: Mapping[str, str]) -> Iterator[str]:
    for text in (text.rstrip(": ") for text in texts):
        is_plate = _bare(text) in plates or re.fullmatch(r"plate[ _]?\w{0,2}", text.lower())
        if not (is_plate or NO_NAME.fullmatch(text.lower()) or len(text) > LONGEST_NAME):
            yield text


def _bare(plate: str) -> str:
    """ "Plate 1", "plate_01" and "1" are one."""
    return column_key(plate).removeprefix("plate").strip("_").lstrip("0")
