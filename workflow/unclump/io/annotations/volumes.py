"""How a file's marks, each in a plane, become the objects and the region of a volume."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.evaluation.masks import overlaps
from unclump.io.annotations.marks import (
    Drawing,
    Mark,
    cells_of,
    centres,
    extent_of,
    fitted_to,
    union,
    with_regions,
    without_repeats,
)
from unclump.io.annotations.planes import placed
from unclump.io.images.facts import ImageFacts

log = logging.getLogger(__name__)


def objects_in_volume(drawing: Drawing, path: Path, facts: ImageFacts) -> Objects:
    if drawing.shape and len(drawing.shape) == 3:  # a label volume
        return cells_of(drawing.marks, drawing.shape)
    marks = drawing.in_pixels(drawing.marks)
    plane_shape = facts.shape or extent_of(marks)
    marks = with_regions(without_repeats(fitted_to(marks, path, plane_shape), path))
    axis = facts.depth_axis or _only_axis(marks, facts)
    cells = [mark for mark in placed(marks, path, facts, [axis]) if mark.role == "object"]
    depth = facts.axes.get(axis) or 1 + max((mark.plane.get(axis, 0) for mark in marks), default=0)
    _check_outlines(cells, axis, path)
    dots = [
        mark._replace(geometry=(x, y, min(max(mark.plane[axis] + mark.off_plane, 0), depth - 1)))
        for mark, (x, y) in zip(cells, centres(cells).tolist(), strict=True)
    ]
    objects = cells_of(dots, (depth, *plane_shape))
    if not (regions := [mark for mark in marks if mark.role == "region"]):
        return objects
    return replace(objects, region=region_through(regions, axis, objects.shape, path))


def region_through(marks: list[Mark], axis: str, shape: Shape, path: Path) -> Array:
    """Outlines in several planes span those planes. Otherwise they go through the whole stack."""
    by_plane = {
        z: union([m.outline for m in marks if m.outline and m.plane.get(axis, z) == z], shape[1:])
        for z in sorted({mark.plane[axis] for mark in marks if axis in mark.plane} or {0})
    }
    first, *others = by_plane
    planes = range(first, others[-1] + 1) if others else range(shape[0])
    text = "%s: %d outline(s) are taken as a region, in the planes %d to %d, counted from 0"
    log.warning(text, path, len(marks), planes[0], planes[-1])
    if not others:
        return np.broadcast_to(by_plane[first], shape)
    region = np.zeros(shape, bool)
    for z in planes[: max(shape[0] - first, 0)]:
        region[z] = by_plane[min(by_plane, key=lambda drawn: abs(drawn - z))]
    return region


def _only_axis(marks: list[Mark], facts: ImageFacts) -> str:
    """With no image to name the axes, it is the one along which the marks differ."""
    axes = {axis for mark in marks for axis in mark.plane} - set(facts.plane)
    varied = sorted(axis for axis in axes if len({mark.plane.get(axis) for mark in marks}) > 1)
    if len(varied) > 1:
        raise InputError("has marks in several frames; choose one as in plane={'T': 0}")
    return varied[0] if varied else "Z" if "Z" in axes else max(axes, default="Z")


def _check_outlines(cells: list[Mark], axis: str, path: Path) -> None:
    """An outline in one plane stands for a dot. A cell traced in each plane would be many."""
    outlines = [mark.outline for mark in cells]
    if not any(outlines):
        return
    is_dot = np.array([outline is None for outline in outlines])
    points, planes = centres(cells), np.array([mark.plane[axis] for mark in cells])
    pairs = overlaps(outlines, outlines)
    are_next = np.abs(planes[pairs.true_index] - planes[pairs.found_index]) == 1
    repeated = pairs.true_index[are_next & (pairs.dice > 0.5)].tolist() or [
        k
        for k, outline in enumerate(outlines)
        if outline and outline.holds(points[is_dot & (np.abs(planes - planes[k]) <= 1)]).any()
    ]
    if repeated:
        raise InputError(
            f"{path}, {cells[repeated[0]].place}: outlines a cell that is marked again, in its"
            " plane or the next; mark each cell once, or give 3D outlines as a label volume"
        )
    text = "%s: %d outline(s) lie in one plane each, and are taken as dots"
    log.warning(text, path, np.sum(~is_dot))
