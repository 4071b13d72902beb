"""Placing marks in the planes of a stack. Each tool has its own way to say where a mark lies."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unclump.core.errors import InputError, Problems
from unclump.io.annotations.marks import Mark, Plane, raise_first, with_regions
from unclump.io.images.facts import ImageFacts

MOST_LISTED = 6


def stack_axes(facts: ImageFacts) -> list[str]:
    """Slowest first, as ImageJ and OME store them. With no image, those of the plane asked for."""
    return [axis for axis in ("T", "page", "Z") if axis in (facts.axes or facts.plane)]


def plane_of_slice(number: int, facts: ImageFacts) -> Plane:
    """From ImageJ's slice number, which starts at 1 and runs through channels, then Z, then T."""
    index = (number - 1) // facts.axes.get("C", 1)
    axes = stack_axes(facts)
    if not axes or (len(axes) > 1 and not facts.axes):
        return {"page": index}
    plane = {}
    for axis in reversed(axes[1:]):
        index, plane[axis] = divmod(index, facts.axes[axis])
    return {axes[0]: index, **plane}


def plane_of_zt(z: int | None, t: int | None, facts: ImageFacts) -> Plane:
    """From indices that start at 0. Tools disagree on what to call a stack's only axis."""
    stated = {axis: index for axis, index in (("T", t), ("Z", z)) if index is not None}
    axes, moved = stack_axes(facts), [index for index in stated.values() if index]
    if facts.axes and len(axes) == 1 and stated and len(moved) <= 1:
        return {axes[0]: sum(moved)}
    return stated


def frame_and_z(plane: Plane) -> dict[str, Any]:
    """A plane as the writers take it. Other tools call unexplained pages Z."""
    return {"frame": plane.get("T"), "z": plane.get("Z", plane.get("page"))}


def leading_axes(largest: Sequence[int], facts: ImageFacts) -> list[str]:
    """Names for the indices before y and x in the image's array, given the largest of each.

    Channels may be among them. They come last, as in ImageJ, unless the indices fit otherwise.
    """
    axes = [axis for axis in facts.axes if axis != "C"] or stack_axes(facts)
    if len(largest) == len(axes):
        return axes
    if len(largest) == len(axes) + 1 and "C" in facts.axes:
        for at in reversed(range(len(largest))):
            order = [*axes[:at], "C", *axes[at:]]
            if all(i < facts.axes[axis] for i, axis in zip(largest, order, strict=True)):
                return order
    return [f"axis-{number}" for number in range(len(largest))]


def marks_in_plane(marks: list[Mark], path: Path, facts: ImageFacts) -> list[Mark]:
    """Those in `facts.plane`, and any region that has no position."""
    return [
        mark
        for mark in placed(marks, path, facts, list(facts.plane))
        if all(mark.plane.get(axis, index) == index for axis, index in facts.plane.items())
    ]


def placed(marks: list[Mark], path: Path, facts: ImageFacts, split: Sequence[str]) -> list[Mark]:
    """The marks, once each is known to lie in one plane of the image, or to be no cell."""
    if any(axis not in mark.plane for mark in marks for axis in split):
        judged = zip(marks, with_regions(marks), strict=True)
        marks = [old if set(split) <= set(old.plane) else new for old, new in judged]
    problems = Problems()
    for mark in marks:
        with problems.gathering(f"{path}, {mark.place}"):
            for axis in split:
                _check_position(mark, axis, facts.axes.get(axis))
    raise_first(problems, path)
    return marks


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
    more = ", …" if len(names) > MOST_LISTED else ""
    return f"{len(planes)} planes ({', '.join(names[:MOST_LISTED])}{more})"


def _check_position(mark: Mark, axis: str, length: int | None) -> None:
    index = mark.plane.get(axis)
    if index is None and mark.role == "object":
        raise InputError(
            f"has no position along {axis}, which this stack's objects need; annotate the stack"
            " itself, so that each mark is saved with its plane, or add a z or t column to a table"
        )
    if index is not None and (index < 0 or (length and index >= length)):
        raise InputError(
            f"lies outside the stack, at {axis}={index} counting from 0; the columns z and t count"
            " from 0, and Slice and Frame from 1"
        )
