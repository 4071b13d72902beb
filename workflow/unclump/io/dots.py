"""Dots as a CSV table with the columns x, y and, optionally, class."""

import re
from pathlib import Path

from unclump.errors import InputError, Problems
from unclump.io.tables import Row, parse_number, read_table, write_table
from unclump.objects import DEFAULT_CLASS, Objects, Shape

MOST_PROBLEMS = 10
# A click on the image's very edge is up to a pixel outside, by another tool's convention.
EDGE_TOLERANCE = 1.0


def read_dots(path: Path, shape: Shape) -> Objects:
    rows = read_table(path, required=("x", "y"), known=("class",))
    classes = _classes(rows)
    problems, points = Problems(), []
    for row, name in zip(rows, classes, strict=True):
        with problems.gathering(f"{path}, row {row.number}"):
            points.append(_point(row, shape))
            if not name:
                raise InputError("class is empty, though other rows have one")
    if len(problems) > MOST_PROBLEMS:
        problems[MOST_PROBLEMS:] = [f"{path}: and {len(problems) - MOST_PROBLEMS} more rows"]
    problems.raise_any()
    _refuse_ambiguous_commas(path, rows, shape)
    return Objects.of(shape, points, classes=classes, names=[str(r.number) for r in rows])


def write_dots(path: Path, objects: Objects) -> None:
    rows = zip(objects.points.tolist(), objects.classes.tolist(), strict=True)
    write_table(path, ["x", "y", "class"], ({"x": x, "y": y, "class": c} for (x, y), c in rows))


def _classes(rows: list[Row]) -> list[str]:
    names = [row.cells.get("class", "") for row in rows]
    return names if any(names) else [DEFAULT_CLASS] * len(rows)


def _point(row: Row, shape: Shape) -> tuple[float, float]:
    x, y = (parse_number(row.cells[axis], axis) for axis in "xy")
    height, width = shape
    if not all(
        -EDGE_TOLERANCE <= v <= n - 1 + EDGE_TOLERANCE for v, n in ((x, width), (y, height))
    ):
        raise InputError(
            f"the dot ({x:g}, {y:g}) lies outside the {width}×{height} image;"
            " x and y may be swapped, not in pixels, or from another image"
        )
    return min(max(x, 0), width - 1), min(max(y, 0), height - 1)


def _refuse_ambiguous_commas(path: Path, rows: list[Row], shape: Shape) -> None:
    """Refuse 1,234 or 1.234 among whole numbers, where it could be either side of a thousand."""
    cells = [(row, row.cells[axis]) for row in rows for axis in "xy"]
    marked = [(row, text) for row, text in cells if re.search("[.,]", text)]
    grouped = [re.fullmatch(r"([1-9]\d?)[.,](\d{3})", text) for _, text in marked]
    if marked and all(match and int(match[1] + match[2]) <= max(shape) for match in grouped):
        row, text = marked[0]
        raise InputError(
            f"{path}, row {row.number}: '{text}' may hold a thousands separator;"
            " save the numbers without one"
        )
