"""What was done to each well or sample: reading a long table or plate grids, and joining it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.core.text import WELL_ROWS, plain_well, some_of
from unclump.io.tables import (
    MOST_TITLE_ROWS,
    NUMBER,
    Line,
    TableRow,
    column_key,
    readings_of,
    refuse_uncalculated,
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

Key = tuple[str, ...]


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
    for reading in readings_of(path):
        refuse_uncalculated(reading, path)
        sheets = {sheet.title: list(sheet.lines) for sheet in reading}
        tables = {
            t: rows for t, lines in sheets.items() if (rows := _long_table(lines, path, columns))
        }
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


def _long_table(lines: list[Line], path: Path, columns: Collection[str]) -> list[TableRow]:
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
            return [_with_well(row, path) for row in rows] if is_split else rows
    return []


def _names_rows_and_columns(keys: list[str]) -> bool:
    return "row" in keys and ("column" in keys or "col" in keys)


def _with_well(row: TableRow, path: Path) -> TableRow:
    """From a row's letter or number, and a column's number."""
    cells = dict(row.cells)
    down, along = cells.pop("row"), cells.pop("column", "") or cells.pop("col", "")
    down, along = down.removesuffix(".0"), along.removesuffix(".0")
    if any(re.fullmatch("0+", text) for text in (down, along)):  # all wells would be off by one
        raise InputError(
            f"{path}, row {row.number}: counts from 0; the well A01 is row 1, column 1"
        )
    well = f"{down}{along}" if down.upper() in WELL_ROWS else f"r{down}c{along}"
    return TableRow(row.number, cells | {"well": well})


def _of_grids(grids: list[tuple[str, Grid]], path: Path, plates: Collection[str]) -> list[TableRow]:
    rows: dict[tuple[str, str], TableRow] = {}
    firsts: dict[tuple[str, str], Wells] = {}
    problems = Problems()
    for sheet, grid in grids:
        plate, name = _plate_and_name(grid, sheet, plates, is_alone=len(grids) == 1)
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


def _plate_and_name(
    grid: Grid, sheet: str, plates: Collection[str], is_alone: bool
) -> tuple[str, str]:
    """The plate that a grid is of, if it says, and the name of its column."""
    texts = [grid.corner, grid.title, sheet]
    named: Mapping[str, str] = {_plate_key(plate): plate for plate in plates}
    plate = next(
        (named[_plate_key(text)] for text in texts if text and _plate_key(text) in named), ""
    )
    # A lone grid's title is as likely the experiment's.
    return plate, next(_column_names(texts[:1] if is_alone else texts, named), UNNAMED)


def _column_names(texts: list[str], plates: Mapping[str, str]) -> Iterator[str]:
    for text in (text.rstrip(": ") for text in texts):
        is_plate = _plate_key(text) in plates or re.fullmatch(r"plate[ _]?\w{0,2}", text.lower())
        if not (is_plate or NO_NAME.fullmatch(text.lower()) or len(text) > LONGEST_NAME):
            yield text


def _plate_key(plate: str) -> str:
    """ "Plate 1", "plate_01" and "1" are one."""
    return column_key(plate).removeprefix("plate").strip("_").lstrip("0")


def with_layout(samples: list[Sample], path: Path) -> tuple[list[Sample], list[str]]:
    """The samples with the layout's other columns, and notes on all that matched nothing."""
    cells = list(map(_sample_cells, samples))
    columns = list(dict.fromkeys(column for one in cells for column in one))
    rows = read_layout(path, columns, sorted({one.get("plate", "") for one in cells} - {""}))
    names = list(dict.fromkeys(name for row in rows for name in row.cells if name))
    shared = [name for name in names if name in columns]
    added = [name for name in names if name not in columns]
    _check_columns(path, shared, added, columns)
    if "image" in shared and not any("/" in _key(row.cells, ["image"])[0] for row in rows):
        cells = [one | {"image": PurePosixPath(_key(one, ["image"])[0]).name} for one in cells]
    by_key = _rows_by_key(rows, shared, added, path)
    keys = [_key(one, shared) for one in cells]
    if by_key.keys().isdisjoint(keys):
        raise InputError(
            f"{path}: no row matches an image by {' and '.join(shared)}. Row {rows[0].number} has"
            f" '{_shown(rows[0].cells, shared)}', and the first image '{_shown(cells[0], shared)}'"
        )
    joined = [
        sample.changed(extra=sample.extra | _added(by_key.get(key), added))
        for sample, key in zip(samples, keys, strict=True)
    ]
    lacking = [sample.name for sample, key in zip(samples, keys, strict=True) if key not in by_key]
    used = set(keys)
    unused = [
        f"{_shown(r.cells, shared)} (row {r.number})" for k, r in by_key.items() if k not in used
    ]
    notes = [
        f"{len(lacking):,} image(s) are not in {path}: {some_of(lacking)}" if lacking else "",
        f"{len(unused):,} entries of {path} match no image: {some_of(unused)}" if unused else "",
    ]
    return joined, list(filter(None, notes))


def _sample_cells(sample: Sample) -> dict[str, str]:
    """By their columns' keys."""
    cells = dict(zip(join_keys(list(sample.extra)), sample.extra.values(), strict=True))
    return cells | {"sample": sample.name, "image": sample.label}


def _comparable(column: str, text: str) -> str:
    """The same for all the ways of typing one well, number, name or path."""
    text = normalize("NFKC", text)
    if column == "well":
        text = plain_well(text)
    if NUMBER.fullmatch(text) and len(text) < 16:
        return repr(float(text.replace(",", ".")))
    return text.replace("\\", "/").casefold()


def _check_columns(path: Path, shared: list[str], added: list[str], columns: list[str]) -> None:
    if "well" in added and not shared:
        raise InputError(
            f"{path}: is a plate, but the images have no 'well'; put {{well}} in their pattern,"
            " or add that column to their sheet"
        )
    if not added:
        raise InputError(f"{path}: adds no column to those of the samples ({', '.join(columns)})")
    Problems(
        f"{path}: gives '{name}', which the samples have already; rename one of them"
        for name in added
        if column_key(name) in columns
    ).raise_any()


def _rows_by_key(
    rows: list[TableRow], shared: list[str], added: list[str], path: Path
) -> dict[Key, TableRow]:
    alike = defaultdict(list)
    for row in rows:
        alike[_key(row.cells, shared)].append(row)
    Problems(
        f"{path}, row {row.number}: describes '{_shown(row.cells, shared)}' otherwise than row"
        f" {first.number} does; remove one, or give the images a column that tells them apart"
        for first, *others in alike.values()
        for row in [row for row in others if _added(row, added) != _added(first, added)][:1]
    ).raise_any()
    return {key: same[0] for key, same in alike.items()}


def _key(cells: dict[str, str], columns: Sequence[str]) -> Key:
    return tuple(_comparable(column, cells.get(column, "")) for column in columns)


def _added(row: TableRow | None, columns: list[str]) -> dict[str, str]:
    return {column: row.cells.get(column, "") if row else "" for column in columns}


def _shown(cells: dict[str, str], columns: Sequence[str]) -> str:
    return " ".join(cells.get(column, "") for column in columns)
