"""Dots as a table with x and y columns: unclump's own, or a Fiji Results table."""

import logging
import re
from pathlib import Path

import numpy as np

from unclump.core.errors import InputError, Problems
from unclump.core.objects import Array, Objects
from unclump.io.annotations.marks import Mark, fits, objects_of, raise_first
from unclump.io.images.facts import ImageFacts
from unclump.io.tables.delimited import (
    TableRow,
    parse_number,
    read_table,
    without_summaries,
    write_table,
)

log = logging.getLogger(__name__)

# Each way of naming the two columns, and the unit that it states.
COLUMN_UNITS = {("x", "y"): None, ("x_px", "y_px"): "px", ("x_um", "y_um"): "um"}
CLASS_COLUMNS = ("class", "type", "counter")
FIJI_MEASUREMENTS = ("area", "mean", "xm", "perim.", "intden")
FEWEST_TO_SUSPECT = 10


def read_dots(path: Path, facts: ImageFacts, axes: tuple[str, str]) -> Objects:
    rows = read_table(path, required=axes, known=(*CLASS_COLUMNS, *FIJI_MEASUREMENTS))
    rows = without_summaries(rows, (*axes, *CLASS_COLUMNS))
    # Fiji numbers the rows in a first column that has no name.
    measured = bool(rows) and "" in rows[0].cells and bool(rows[0].cells.keys() & FIJI_MEASUREMENTS)
    if measured:
        rows = _with_positions(rows, path, axes)
    classes = _classes(rows)
    problems, points = Problems(), np.zeros((len(rows), 2))
    for point, row, name in zip(points, rows, classes, strict=True):
        with problems.gathering(f"{path}, row {row.number}"):
            point[:] = [parse_number(row.cells[axis], axis) for axis in axes]
            if any(classes) and not name:
                raise InputError("class is empty, though other rows have one")
    if not problems:
        _refuse_thousands(path, rows, axes, facts)
        points /= _unit_in_pixels(points, COLUMN_UNITS[axes], measured, path, facts)
    if measured:
        points -= 0.5 * np.array([_is_centroid(row) for row in rows])[:, None]
    with problems.gathering():
        marks = zip((f"row {row.number}" for row in rows), map(tuple, points), classes, strict=True)
        objects = objects_of((Mark(*mark) for mark in marks), path, facts.shape)
    raise_first(problems, path)
    return objects


def write_dots(path: Path, objects: Objects) -> None:
    rows = zip(objects.points.tolist(), objects.classes.tolist(), strict=True)
    write_table(path, ["x", "y", "class"], ({"x": x, "y": y, "class": c} for (x, y), c in rows))


def _with_positions(rows: list[TableRow], path: Path, axes: tuple[str, str]) -> list[TableRow]:
    """Results tables hold rows that measured something else, with no position."""
    kept = [row for row in rows if all(row.cells[axis] for axis in axes)]
    if len(kept) < len(rows):
        log.warning(
            "%s: %d row(s) have no X or no Y, and are passed over", path, len(rows) - len(kept)
        )
    return kept


def _classes(rows: list[TableRow]) -> list[str]:
    column = next((name for name in CLASS_COLUMNS if rows and name in rows[0].cells), None)
    names = [row.cells[column] if column else "" for row in rows]
    if column == "counter":  # named as in a ROI file, which does not record counter 0
        return [f"counter {name}" if name != "0" else "object" for name in names]
    return names


def _is_centroid(row: TableRow) -> bool:
    """Fiji measures an area's centroid from the image's corner. A point has an area of 0."""
    return not re.fullmatch(r"0([.,]0*)?", row.cells.get("area", "" if "xm" in row.cells else "0"))


def _unit_in_pixels(
    points: Array, unit: str | None, measured: bool, path: Path, facts: ImageFacts
) -> float:
    """What to divide the positions by: the pixel size if they are in µm, and otherwise 1."""
    size, shape = facts.pixel_size_um, facts.shape
    if unit == "um":
        if not size:
            raise InputError(f"{path}: is in µm, but the pixel size is unknown; set pixel_size_um")
        return size
    if unit == "px" or not (size and shape and len(points)) or not fits(points / size, shape).all():
        return 1
    # Fiji measures in the units of the image's own calibration.
    if (measured and facts.stated_um) or not fits(points, shape).all():
        log.warning("%s: is read as µm, at %g µm per pixel", path, size)
        return size
    spans = (points.max(axis=0) / size > 0.8 * np.array(shape[::-1])).all()
    if size < 0.8 and spans and len(points) >= FEWEST_TO_SUSPECT:
        raise InputError(
            f"{path}: its dots fill just the corner that they would if they were in µm;"
            " name the columns x_um and y_um, or else x_px and y_px"
        )
    return 1


def _refuse_thousands(
    path: Path, rows: list[TableRow], axes: tuple[str, str], facts: ImageFacts
) -> None:
    """Refuse 1,234 or 1.234 among whole numbers, where it could be either side of a thousand."""
    cells = [(row, row.cells[axis]) for row in rows for axis in axes]
    marked = [(row, text) for row, text in cells if re.search("[.,]", text)]
    grouped = [re.fullmatch(r"([1-9]\d?)[.,](\d{3})", text) for _, text in marked]
    largest = max(facts.shape or [np.inf])
    if marked and all(match and int(match[1] + match[2]) <= largest for match in grouped):
        row, text = marked[0]
        raise InputError(
            f"{path}, row {row.number}: '{text}' may hold a thousands separator;"
            " save the numbers without one"
        )
