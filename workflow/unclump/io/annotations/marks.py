"""What every annotation reader produces, and how a file's marks become its objects."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from unclump.core.errors import InputError, Problems
from unclump.core.objects import DEFAULT_CLASS, Array, Objects, Outline, Shape

log = logging.getLogger(__name__)

MOST_BYTES = 2**30
MOST_PROBLEMS = 10
# A click on the image's very edge is up to a pixel outside, by another tool's convention.
EDGE_TOLERANCE = 1.0
# An outline is a region if it holds this many dots, or this many far smaller outlines.
MANY, FAR_LARGER = 4, 8


class Mark(NamedTuple):
    """A dot or an outline. `place` finds it in its file, as in "row 3"."""

    place: str
    geometry: tuple[float, float] | Outline
    class_name: str = ""
    name: str = ""


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path}: holds more than 1 GiB of annotations, which is the limit")


def objects_of(
    marks: Iterable[Mark], path: Path, shape: Shape | None, drawn: bool = True
) -> Objects:
    """Fit the marks to their image. If a person has `drawn` one around many, it is the region."""
    marks = list(marks)
    shape = shape or _extent(marks)
    problems, fitted = Problems(), []
    for mark in marks:
        with problems.gathering(f"{path}, {mark.place}"):
            fitted.append(_fitted(mark.geometry, shape))
    raise_first(problems, path)
    objects = Objects.of(
        shape,
        points=[one.centroid if isinstance(one, Outline) else one for one in fitted],
        outlines=[one if isinstance(one, Outline) else None for one in fitted],
        classes=[mark.class_name.strip() or DEFAULT_CLASS for mark in marks],
        names=[mark.name or str(number) for number, mark in enumerate(marks, 1)],
    )
    return _with_region(objects, path) if drawn else objects


def raise_first(problems: Problems, path: Path) -> None:
    """One cause, such as swapped axes, can spoil every row. A few of them make the point."""
    if len(problems) > MOST_PROBLEMS:
        problems[MOST_PROBLEMS:] = [f"{path}: and {len(problems) - MOST_PROBLEMS} more like these"]
    problems.raise_any()


def fits(points: Array, shape: Shape) -> Array:
    """Which of the (n, 2) x, y points lie in the image."""
    last = np.subtract(shape[::-1], 1)
    return np.asarray(((points >= -EDGE_TOLERANCE) & (points <= last + EDGE_TOLERANCE)).all(-1))


def union(outlines: Sequence[Outline], shape: Shape) -> Array:
    mask = np.zeros(shape, bool)
    for outline in outlines:
        mask[outline.slices] |= outline.mask
    return mask


def _extent(marks: list[Mark]) -> Shape:
    corners = [
        (g.bottom, g.right) if isinstance(g, Outline) else (int(g[1]) + 2, int(g[0]) + 2)
        for g in (mark.geometry for mark in marks)
    ]
    height, width = np.max([(1, 1), *corners], axis=0).tolist()
    return height, width


def _fitted(geometry: tuple[float, float] | Outline, shape: Shape) -> Array | Outline:
    outside = f"lies outside the {shape[1]}×{shape[0]} image"
    if isinstance(geometry, Outline):
        top, left = max(geometry.top, 0), max(geometry.left, 0)
        rows = slice(top - geometry.top, max(shape[0] - geometry.top, 0))
        columns = slice(left - geometry.left, max(shape[1] - geometry.left, 0))
        if clipped := Outline.around(geometry.mask[rows, columns], top, left):
            return clipped
        raise InputError(f"the outline {outside}; it may be from another image")
    if fits(np.array(geometry), shape):
        return np.clip(geometry, 0, np.subtract(shape[::-1], 1))
    swapped = fits(np.array(geometry[::-1]), shape)
    cause = "x and y may be swapped" if swapped else "it may be in µm, or from another image"
    raise InputError(f"the dot ({geometry[0]:g}, {geometry[1]:g}) {outside}; {cause}")


def _with_region(objects: Objects, path: Path) -> Objects:
    areas = np.array([outline.area if outline else 0 for outline in objects.outlines])
    if len(objects) <= MANY:
        return objects
    is_region = np.zeros(len(objects), bool)
    for index in np.flatnonzero(areas > FAR_LARGER * np.quantile(areas, 0.5)).tolist():
        held = cast(Outline, objects.outlines[index]).holds(objects.points)
        is_region[index] = np.sum(held & (areas * FAR_LARGER < areas[index])) >= MANY
    if not is_region.any():
        return objects
    log.warning(
        "%s: %d outline(s) enclose many objects, and are taken as the annotated region",
        path,
        is_region.sum(),
    )
    return replace(objects[~is_region], region=union(objects[is_region].outlined, objects.shape))
