"""Placing marks in the planes of a stack, and turning them into the objects of a volume."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.imaging.overlaps import overlaps
from unclump.io.annotations.marks import (
    Mark,
    ParsedAnnotation,
    cells_of,
    centres,
    clip_marks,
    convert_each,
    extent_of,
    union,
    with_regions,
    without_repeats,
)
from unclump.io.images.scenes import ImageInfo, Plane

log = logging.getLogger(__name__)

MAX_LISTED = 6


def stack_axes(info: ImageInfo) -> list[str]:
    """Slowest first, as ImageJ and OME store them. With no image, those of the plane asked for."""
    return [axis for axis in ("T", "page", "Z") if axis in (info.axes or info.plane)]


def plane_of_slice(number: int, info: ImageInfo) -> Plane:
    """From ImageJ's slice number, which starts at 1 and runs through channels, then Z, then T."""
    index = (number - 1) // info.axes.get("C", 1)
    axes = stack_axes(info)
    if not axes or (len(axes) > 1 and not info.axes):
        return {"page": index}
    plane = {}
    for axis in reversed(axes[1:]):
        index, plane[axis] = divmod(index, info.axes[axis])
    return {axes[0]: index, **plane}


def plane_of_zt(z: int | None, t: int | None, info: ImageInfo) -> Plane:
    """From indices that start at 0. Tools disagree on what to call a stack's only axis."""
    stated = {axis: index for axis, index in (("T", t), ("Z", z)) if index is not None}
    axes, moved = stack_axes(info), [index for index in stated.values() if index]
    if info.axes and len(axes) == 1 and stated and len(moved) <= 1:
        return {axes[0]: sum(moved)}
    return stated


def frame_and_z(plane: Plane) -> tuple[int | None, int | None]:
    """Other tools call unexplained pages Z."""
    return plane.get("T"), plane.get("Z", plane.get("page"))


def leading_axes(largest: Sequence[int], info: ImageInfo) -> list[str]:
    """Names for the indices before y and x in the image's array, given the largest of each.

    Channels may be among them. They come last, as in ImageJ, unless the indices fit otherwise.
    """
    axes = [axis for axis in info.axes if axis != "C"] or stack_axes(info)
    if len(largest) == len(axes):
        return axes
    if len(largest) == len(axes) + 1 and "C" in info.axes:
        for at in reversed(range(len(largest))):
            order = [*axes[:at], "C", *axes[at:]]
            if all(i < info.axes[axis] for i, axis in zip(largest, order, strict=True)):
                return order
    return [f"axis-{number}" for number in range(len(largest))]


def marks_in_plane(marks: list[Mark], path: Path, info: ImageInfo) -> list[Mark]:
    """Those in `info.plane`, and any region that has no position."""
    return [
        mark
        for mark in check_planes(marks, path, info, list(info.plane))
        if all(mark.plane.get(axis, index) == index for axis, index in info.plane.items())
    ]


def check_planes(marks: list[Mark], path: Path, info: ImageInfo, axes: Sequence[str]) -> list[Mark]:
    """Refuses an object that lacks a position along `axes`. A region needs none."""
    if any(axis not in mark.plane for mark in marks for axis in axes):
        judged = zip(marks, with_regions(marks), strict=True)
        marks = [old if set(axes) <= set(old.plane) else new for old, new in judged]
    return convert_each(((m.place, m) for m in marks), lambda m: _in_stack(m, axes, info), path)


def planes_of(marks: list[Mark], axes: Sequence[str]) -> list[dict[str, int]]:
    """In order, the planes along `axes` that hold a mark."""
    found = {tuple(m.plane[a] for a in axes) for m in marks if all(a in m.plane for a in axes)}
    return [dict(zip(axes, indices, strict=True)) for indices in sorted(found)]


def merged_planes(marks: list[Mark]) -> str:
    """A phrase for the planes that the marks lie in, if there are several."""
    axes = sorted({axis for mark in marks for axis in mark.plane})
    planes = planes_of(marks, [a for a in axes if len(planes_of(marks, [a])) > 1])
    if len(planes) < 2:
        return ""
    names = [" ".join(f"{axis}={index}" for axis, index in plane.items()) for plane in planes]
    more = ", …" if len(names) > MAX_LISTED else ""
    return f"{len(planes)} planes ({', '.join(names[:MAX_LISTED])}{more})"


def _in_stack(mark: Mark, axes: Sequence[str], info: ImageInfo) -> Mark:
    for axis in axes:
        index = mark.plane.get(axis)
        if index is None and mark.role == "object":
            raise InputError(
                f"has no position along {axis}, which this stack's objects need; annotate the stack"
                " itself, so that each mark is saved with its plane, or add a z or t column to a"
                " table"
            )
        if index is not None and not 0 <= index < info.axes.get(axis, index + 1):
            raise InputError(
                f"lies outside the stack, at {axis}={index} counting from 0; the columns z and t"
                " count from 0, and Slice and Frame from 1"
            )
    return mark


def objects_in_volume(parsed: ParsedAnnotation, path: Path, info: ImageInfo) -> Objects:
    if parsed.shape and len(parsed.shape) == 3:  # a label volume
        return cells_of(parsed.marks, parsed.shape)
    marks = parsed.in_pixels(parsed.marks)
    plane_shape = info.shape or extent_of(marks)
    marks = with_regions(without_repeats(clip_marks(marks, path, plane_shape), path))
    axis = info.depth_axis or _only_axis(marks, info)
    cells = [mark for mark in check_planes(marks, path, info, [axis]) if mark.role == "object"]
    depth = info.axes.get(axis) or 1 + max((mark.plane.get(axis, 0) for mark in marks), default=0)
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
    """Outlines in several planes span those planes. In one or none, they span the whole stack."""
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


def _only_axis(marks: list[Mark], info: ImageInfo) -> str:
    """With no image to name the axes, it is the one along which the marks differ."""
    axes = {axis for mark in marks for axis in mark.plane} - set(info.plane)
    varied = sorted(axis for axis in axes if len({mark.plane.get(axis) for mark in marks}) > 1)
    if len(varied) > 1:
        raise InputError("has marks in several frames; choose one as in plane={'T': 0}")
    return varied[0] if varied else "Z" if "Z" in axes else max(axes, default="Z")


def _check_outlines(cells: list[Mark], axis: str, path: Path) -> None:
    """An outline in one plane is taken as a dot, so a cell must not be traced in several."""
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
