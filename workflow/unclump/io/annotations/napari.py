"""napari's points and shapes as CSV. The last two axes are y and x, at pixel centres."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np

from unclump.core.errors import Problems
from unclump.core.objects import Objects
from unclump.io.annotations.marks import Mark, objects_of, raise_first
from unclump.io.annotations.polygons import ellipse, fill
from unclump.io.images.facts import ImageFacts
from unclump.io.tables.delimited import (
    TableRow,
    parse_number,
    read_table,
    without_summaries,
    write_table,
)

AXES = tuple(f"axis_{number}" for number in range(6))


def read_napari(path: Path, facts: ImageFacts) -> Objects:
    rows = read_table(path, AXES[:2], known=(*AXES, "index", "shape_type", "class", "label"))
    rows = without_summaries(rows, ("class", "label"))
    problems, vertices = Problems(), {}
    for row in rows:
        *_, y, x = sorted(name for name in row.cells if re.fullmatch(r"axis_\d", name))
        with problems.gathering(f"{path}, row {row.number}"):
            vertices[row.number] = (parse_number(row.cells[x], x), parse_number(row.cells[y], y))
    raise_first(problems, path)
    if not (rows and "shape_type" in rows[0].cells):
        marks = [Mark(f"row {row.number}", vertices[row.number], _class(row)) for row in rows]
        return objects_of(marks, path, facts.shape)
    marks = []
    for _, group in groupby(rows, lambda row: row.cells["index"]):
        first, *others = group
        ring = np.array([vertices[row.number] for row in (first, *others)]) + 0.5
        if (kind := first.cells["shape_type"]) == "ellipse":  # given as its box's four corners
            ring = ellipse(ring.mean(axis=0), (ring[1] - ring[0]) / 2, (ring[3] - ring[0]) / 2)
        if kind not in ("line", "path"):
            marks.append(Mark(f"row {first.number}", fill([ring]), _class(first)))
    return objects_of(marks, path, facts.shape)


def write_napari_points(path: Path, objects: Objects) -> None:
    columns = ["index", "axis-0", "axis-1", "class", "score"]
    x, y = objects.points.T.tolist()
    values = zip(range(len(objects)), y, x, objects.classes, objects.scores, strict=True)
    write_table(path, columns, (dict(zip(columns, row, strict=True)) for row in values))


def _class(row: TableRow) -> str:
    return row.cells.get("class", row.cells.get("label", ""))
