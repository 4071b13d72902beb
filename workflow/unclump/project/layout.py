"""Joining a layout to a dataset's samples, on the columns that both have."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.core.text import plain_well, some_of
from unclump.io.tables.delimited import NUMBER, TableRow, column_key
from unclump.io.tables.layouts import join_keys, read_layout

Key = tuple[str, ...]


def _cells(sample: Sample) -> dict[str, str]:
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


def with_layout(samples: list[Sample], path: Path) -> tuple[list[Sample], list[str]]:
    """The samples with the layout's other columns, and notes on all that matched nothing."""
    cells = list(map(_cells, samples))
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
        sample.model_copy(update={"extra": sample.extra | _added(by_key.get(key), added)})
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
