"""Tables of dots: unclump's, Fiji's Results, and the centroids of QuPath or CellProfiler."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unclump.core.errors import InputError, Problems
from unclump.core.objects import Objects
from unclump.io.annotations.marks import Mark, ParsedAnnotation, centres, fits, raise_first
from unclump.io.annotations.planes import plane_of_slice, plane_of_zt
from unclump.io.annotations.units import Positions, pixel_width
from unclump.io.images.calibration import UNIT_NAMES
from unclump.io.images.file_names import IMAGE_ENDING, choose_image, name_similarity
from unclump.io.images.scenes import ImageInfo, Plane
from unclump.io.tables import (
    NUMBER,
    Line,
    TableRow,
    column_key,
    parse_number,
    rows_of,
    write_values,
)

log = logging.getLogger(__name__)

CLASS_COLUMNS = ("class", "classification", "type", "counter")
FIJI_MEASUREMENTS = ("area", "mean", "xm", "perim.", "intden")
Z_IN_UM = "z_um"
# What each column counts from.
Z_COLUMNS = {"z": 0, "z_index": 0, "z_px": 0}
SLICE_COLUMNS = {"z_pos": 1, "slice": 1}
T_COLUMNS = {"t_pos": 1, "frame": 1, "t": 0, "time_index": 0}
PLANE_COLUMNS = (*Z_COLUMNS, Z_IN_UM, *SLICE_COLUMNS, *T_COLUMNS, "ch")
# The last two are CellProfiler's, which add a channel's name.
IMAGE_COLUMN = re.compile(r"image|image_name|file|file_?name|(image_)?filename_.+")
UNCLUMP_COLUMNS = {"sample", "image", "object", "score"}


# Columns that tell a table's images apart without naming their files.
IMAGE_NUMBERS = ("imagenumber", "scene")
OTHER_COLUMNS = ("label", "object_type", "roi", "num_points", "num_detections")
KNOWN_COLUMNS = (*CLASS_COLUMNS, *FIJI_MEASUREMENTS, *PLANE_COLUMNS, *IMAGE_NUMBERS, *OTHER_COLUMNS)
SUMS, MEANS = ("total", "totals", "sum", "grand total"), ("mean", "average")
SUMMARIES = (*SUMS, *MEANS, "sd", "min", "max", "median")


class Axes(NamedTuple):
    """The x and y columns, any unit that they state, and whether 0 is the image's corner."""

    x: str
    y: str
    unit: str | None
    from_corner: bool = False


WITH_UNITS = [
    *(
        Axes(f"{prefix}x_{word}", f"{prefix}y_{word}", unit, from_corner=bool(prefix))
        for prefix in ("", "centroid_")  # the second is QuPath's
        for unit in ("px", "um", "nm", "mm", "cm", "inch")
        for name in UNIT_NAMES[unit]
        for word in (name, f"{name}s")
    ),
    Axes("location_center_x", "location_center_y", "px"),  # CellProfiler's
    Axes("areashape_center_x", "areashape_center_y", "px"),
]
WITHOUT_UNITS = [Axes("x", "y", None), Axes("centroid_x", "centroid_y", None)]


def axes_among(keys: Collection[str]) -> Axes | None:
    """The columns to take positions from."""
    stated, unstated = (
        next((axes for axes in known if axes.x in keys and axes.y in keys), None)
        for known in (WITH_UNITS, WITHOUT_UNITS)
    )
    # unclump and Cell Counter write x and y in pixels, and add µm where they can.
    if unstated and (set(keys) >= UNCLUMP_COLUMNS or {"z_pos", "t_pos"} <= set(keys)):
        return unstated._replace(unit="px")
    return stated if stated and (stated.unit == "px" or not unstated) else unstated


def read_dots(lines: list[Line], path: Path, info: ImageInfo) -> ParsedAnnotation:
    axes, rows = _dot_rows(lines, path)
    rows = _rows_of_image(rows, path, info.name)
    _refuse_groups(rows, "points", path)
    rows = _cell_rows(rows, path)
    _refuse_groups(rows, "detections", path)
    is_measured = _has_fiji_measurements(rows)
    if is_measured:
        rows = _with_positions(rows, path, axes)
    marks = _marks(rows, axes, path, info)
    _refuse_thousands(path, rows, axes, info)
    table = Positions(centres(marks), axes.unit, is_measured)
    from_corner = {
        mark.place
        for mark, row in zip(marks, rows, strict=True)
        if axes.from_corner or (is_measured and _is_centroid(row))
    }

    def in_pixels(chosen: list[Mark]) -> list[Mark]:
        points = centres(chosen)
        points /= (width := pixel_width(table, points, path, info))
        if width != 1 and "z" in rows[0].cells and any(mark.off_plane for mark in chosen):
            raise InputError(
                f"{path}: x and y are not in pixels, so z may not be the plane; name that"
                " column z_um if it is in µm, or z_px if it counts planes from 0"
            )
        points[np.array([mark.place in from_corner for mark in chosen], bool)] -= 0.5
        moved = zip(chosen, points.tolist(), strict=True)
        return [mark._replace(geometry=(x, y)) for mark, (x, y) in moved]

    return ParsedAnnotation(marks, in_pixels=in_pixels)


def images_in_table(lines: list[Line], path: Path) -> list[str]:
    titles = _image_titles(_dot_rows(lines, path)[1], name=None)
    return [title for title in dict.fromkeys(titles) if title]


def write_dots(path: Path, objects: Objects) -> None:
    columns = ["x_px", "y_px", *(["z"] if objects.is_volume else []), "class"]
    write_values(path, columns, zip(*objects.points.T.tolist(), objects.classes, strict=True))


def _dot_rows(lines: list[Line], path: Path) -> tuple[Axes, list[TableRow]]:
    keys = list(map(column_key, lines[0][1]))
    axes = axes_among(keys)
    assert axes, "the header was found by its axes"
    rows = rows_of(lines, path, (*axes[:2], *KNOWN_COLUMNS, *filter(IMAGE_COLUMN.fullmatch, keys)))
    has_titles = "label" in keys and (_is_fiji_table(rows) or _titles_in(rows, "label", name=None))
    return axes, without_summaries(rows, axes[:2], path, "label" if has_titles else None)


def _is_fiji_table(rows: list[TableRow]) -> bool:
    """Fiji numbers the rows in a first column that has no name. A spreadsheet may move it."""
    return bool(rows) and bool(rows[0].cells.get(""))


def _has_fiji_measurements(rows: list[TableRow]) -> bool:
    return _is_fiji_table(rows) and not rows[0].cells.keys().isdisjoint(FIJI_MEASUREMENTS)


def _image_titles(rows: list[TableRow], name: str | None) -> list[str]:
    """What each row calls its image. Empty if no column does."""
    columns = [c for c in (rows[0].cells if rows else ()) if IMAGE_COLUMN.fullmatch(c)]
    columns += ["label"] if rows and "label" in rows[0].cells else []
    options = [titles for column in columns if (titles := _titles_in(rows, column, name))]
    # CellProfiler names a file for each channel, any of which may be the image.
    return next((t for t in options if _any_matches(t, name)), options[0] if options else [])


def _titles_in(rows: list[TableRow], column: str, name: str | None) -> list[str]:
    """Empty if the column holds something else, as `label` may hold classes or numbers."""
    titles = [row.cells[column] for row in rows]
    if column == "label":  # Fiji adds the names of the ROI and the slice, after colons
        titles = [title.partition(":")[0] for title in titles]
    distinct = set(titles) - {""}
    if any(map(IMAGE_ENDING.search, distinct)):
        return titles
    if column != "label":
        return titles if len(distinct) > 1 else []
    is_text = not all(map(NUMBER.fullmatch, distinct))
    are_images = _has_fiji_measurements(rows) or _any_matches(titles, name)
    return titles if len(distinct) > 1 and is_text and are_images else []


def _any_matches(titles: Sequence[str], name: str | None) -> bool:
    return name is not None and any(name_similarity(name, title) for title in set(titles))


def _rows_of_image(rows: list[TableRow], path: Path, name: str | None) -> list[TableRow]:
    if titles := _image_titles(rows, name):
        listed = [title for title in dict.fromkeys(titles) if title]
        if len(listed) > 1 and "" in titles:
            number = rows[titles.index("")].number
            raise InputError(f"{path}, row {number}: names no image, though other rows do")
        wanted = ("", listed[choose_image(listed, path, name)])
        rows = [row for row, title in zip(rows, titles, strict=True) if title in wanted]
    for column in IMAGE_NUMBERS:
        if (count := len({row.cells.get(column) for row in rows})) > 1:
            raise InputError(
                f"{path}: holds the dots of {count} images, by its column '{column}'; add a column"
                " 'image' with each one's file name, or save a table for each"
            )
    return rows


def _refuse_groups(rows: list[TableRow], members: str, path: Path) -> None:
    """QuPath gives one centroid for all the points or detections that an annotation holds."""
    for row in rows:
        count = row.cells.get(f"num_{members}", "")
        if NUMBER.fullmatch(count):
            is_group = parse_number(count, members) > 1
        else:
            is_group, count = row.cells.get("roi", "").lower() == members, "any number of"
        if is_group:
            raise InputError(
                f"{path}, row {row.number}: stands for {count} {members}, and gives only their"
                " centre; in QuPath, export the objects as GeoJSON"
            )


def _cell_rows(rows: list[TableRow], path: Path) -> list[TableRow]:
    """QuPath also measures the annotations and tiles that its cells were detected in."""
    kinds = [row.cells.get("object_type", "").lower() for row in rows]
    cells = [row for row, kind in zip(rows, kinds, strict=True) if kind in ("cell", "detection")]
    if not cells or not {"annotation", "tile", "tma core"} & set(kinds):
        return rows
    log.warning("%s: %d row(s) are not cells, and are passed over", path, len(rows) - len(cells))
    return cells


def _with_positions(rows: list[TableRow], path: Path, axes: Axes) -> list[TableRow]:
    """Results tables hold rows that measured something else, with no position."""
    kept = [row for row in rows if row.cells[axes.x] and row.cells[axes.y]]
    if count := len(rows) - len(kept):
        log.warning("%s: %d row(s) have no X or no Y, and are passed over", path, count)
    return kept


def _marks(rows: list[TableRow], axes: Axes, path: Path, info: ImageInfo) -> list[Mark]:
    classes = _classes(rows)
    has_classes = any(classes)
    has_planes = bool(rows) and bool(rows[0].cells.keys() & PLANE_COLUMNS)
    problems, marks = Problems(), []
    for row, name in zip(rows, classes, strict=True):
        with problems.gathering(f"{path}, row {row.number}"):
            x, y = (parse_number(row.cells[axis], axis) for axis in axes[:2])
            z = _depth(row, info)
            plane = _plane(row, z, info) if has_planes else {}
            off = z - round(z) if z and info.is_volume else 0.0
            marks.append(Mark(f"row {row.number}", (x, y), name, plane=plane, off_plane=off))
            if has_classes and not name:
                raise InputError("class is empty, though other rows have one")
    is_calibrated = info.pixel_size_um or info.stated_um
    if problems and info.shape and axes.unit in (None, "px") and not is_calibrated:
        # The table must be in pixels, so one run can list these bad rows too.
        strays = compress(marks, ~fits(centres(marks), info.shape))
        problems.extend(f"{path}, {mark.place}: the dot lies outside the image" for mark in strays)
    raise_first(problems, path)
    return marks


def _classes(rows: list[TableRow]) -> list[str]:
    column = next((name for name in CLASS_COLUMNS if rows and name in rows[0].cells), None)
    names = [row.cells[column] if column else "" for row in rows]
    if column == "counter":  # named as in a ROI file, which does not record counter 0
        return [f"counter {name}" if name != "0" else "object" for name in names]
    return names


def _depth(row: TableRow, info: ImageInfo) -> float | None:
    """z in planes from 0, from a column in planes or in µm."""
    if (z := _index(row, Z_COLUMNS)) is not None:
        return z
    has_depth = info.is_volume or ("Z" in info.axes and info.z_step_um)
    if not (has_depth and row.cells.get(Z_IN_UM)) or row.cells.keys() & SLICE_COLUMNS:
        return None
    if not info.z_step_um:
        raise InputError("z is in µm, but the step between planes is unknown; set z_step_um")
    return parse_number(row.cells[Z_IN_UM], Z_IN_UM) / info.z_step_um


def _plane(row: TableRow, depth: float | None, info: ImageInfo) -> Plane:
    """Fiji's Slice is Z if there is a Ch or Frame column. Alone, it numbers all the pages."""
    z, t = _index(row, SLICE_COLUMNS), _index(row, T_COLUMNS)
    if row.cells.keys() & PLANE_COLUMNS in ({"slice"}, {"slice", Z_IN_UM}):
        return {} if z is None else plane_of_slice(round(z) + 1, info)
    z = depth if z is None else z
    return plane_of_zt(None if z is None else round(z), None if t is None else round(t), info)


def _index(row: TableRow, columns: dict[str, int]) -> float | None:
    """From 0, by the first of the columns that holds a number."""
    for column, first in columns.items():
        if NUMBER.fullmatch(text := row.cells.get(column, "")):
            return parse_number(text, column) - first
    return None


def _is_centroid(row: TableRow) -> bool:
    """Fiji measures an area's centroid from the image's corner. A point has an area of 0."""
    return not re.fullmatch(r"0([.,]0*)?", row.cells.get("area", "" if "xm" in row.cells else "0"))


def _refuse_thousands(path: Path, rows: list[TableRow], axes: Axes, info: ImageInfo) -> None:
    """Refuses 1,234 or 1.234, unless another number shows that the separator is decimal."""
    cells = [(row, row.cells[axis]) for row in rows for axis in axes[:2]]
    largest = max(info.shape or [np.inf])
    for separator in ".,":
        marked = [(row, text) for row, text in cells if separator in text]
        grouped = (re.fullmatch(r"([1-9]\d?)[.,](\d{3})", text) for _, text in marked)
        if marked and all(match and int(match[1] + match[2]) <= largest for match in grouped):
            row, text = marked[0]
            raise InputError(
                f"{path}, row {row.number}: '{text}' may hold a thousands separator;"
                " save the numbers without one"
            )


def without_summaries(
    rows: list[TableRow], axes: Sequence[str], path: Path, label_column: str | None = None
) -> list[TableRow]:
    """Drops rows such as "Total" or Fiji's "Mean".

    "Max" may also be an annotator's name. So such a word marks a summary only in `label_column`,
    or in place of the row's number or position, or if the position is missing or is that very sum
    or mean.
    """
    named = {row.number for row in rows if _summary_words(row.cells.values())}
    if not named:
        return rows
    plain = [row for row in rows if row.number not in named]
    first = next(iter(rows[0].cells))
    is_numbered = bool(plain) and all(NUMBER.fullmatch(row.cells[first]) for row in plain)
    label_columns = [*axes, label_column or axes[0], first if is_numbered else axes[0]]
    sums = np.sum([_position(row, axes) for row in plain], axis=0)

    def is_summary(row: TableRow) -> bool:
        is_labelled = _summary_words(row.cells[column] for column in label_columns)
        if is_labelled or not any(row.cells[axis] for axis in axes):
            return True
        words = _summary_words(row.cells.values())
        if len(plain) < 2 or words.isdisjoint((*SUMS, *MEANS)):
            return False
        expected = sums / len(plain) if words.isdisjoint(SUMS) else sums
        return np.allclose(_position(row, axes), expected, rtol=0.005)

    kept = [row for row in rows if row.number not in named or not is_summary(row)]
    if count := len(rows) - len(kept):
        log.info("%s: %d summary row(s) are passed over", path, count)
    return kept


def _summary_words(texts: Iterable[str]) -> set[str]:
    return {text.lower().rstrip(":") for text in texts}.intersection(SUMMARIES)


def _position(row: TableRow, axes: Sequence[str]) -> list[float]:
    return [_index(row, {axis: 0}) or 0 for axis in axes]
