"""Marks, which every annotation reader returns, and how they become `Objects`.

Marks are clipped to the image, duplicates are dropped, and an outline around many cells is taken
for the annotated region.
"""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError, Problems
from unclump.core.objects import DEFAULT_CLASS, Objects
from unclump.core.outlines import Outline
from unclump.io.images.scenes import Plane

log = logging.getLogger(__name__)


MAX_BYTES = 2**30
MAX_PROBLEMS = 10
# A click on the image's very edge is up to a pixel outside, by another tool's convention.
EDGE_TOLERANCE = 1.0

# An outline is a region if it holds MANY marks, and is FAR_LARGER than them. One that has LARGE
# pixels needs fewer.
MANY, FAR_LARGER, LARGE = 4, 8, 40**2

Item = TypeVar("Item")
Result = TypeVar("Result")
Geometry = tuple[float, ...] | Outline


class Mark(NamedTuple):
    """A dot or an outline.

    Attributes:
        place: where it is in its file, for messages, as in "row 3".
        plane: where it lies in a stack, as far as its file says.
        role: what its file says that it is. An "object" may still turn out to be a region. An
            "area" is ignored unless it is a region. A "crowd" is cut out of the region.
        off_plane: a dot's z minus its plane's index, from -0.5 to 0.5.
    """

    place: str
    geometry: Geometry
    class_name: str = ""
    name: str = ""
    plane: Plane = {}
    role: Literal["object", "area", "region", "crowd"] = "object"
    off_plane: float = 0.0

    @property
    def outline(self) -> Outline | None:
        return self.geometry if isinstance(self.geometry, Outline) else None


class ParsedAnnotation(NamedTuple):
    """A file's marks for one image, in all its planes.

    Attributes:
        shape: the image's, if the file states it.
        drawn: whether it may be drawn by hand, and so may hold regions or duplicates.
        in_pixels: converts one plane's marks to pixels. It may load the image to decide their unit.
        is_one_count: whether the tool that wrote it counts all planes together.
    """

    marks: list[Mark]
    shape: Shape | None = None
    drawn: bool = True
    in_pixels: Callable[[list[Mark]], list[Mark]] = list
    is_one_count: bool = False


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: holds more than 1 GiB of annotations, which is the limit")


def objects_of(
    marks: Iterable[Mark], path: Path, shape: Shape | None, drawn: bool = True
) -> Objects:
    """Fits the marks to their image. Among `drawn` ones, it also finds regions and duplicates."""
    marks = list(marks)
    shape = shape or extent_of(marks)
    marks = clip_marks(marks, path, shape)
    if drawn:
        marks = _without_dots_on_outlines(with_regions(without_repeats(marks, path)), path)
    return _with_region(cells_of(marks, shape), marks, path)


def cells_of(marks: Sequence[Mark], shape: Shape) -> Objects:
    cells = [mark for mark in marks if mark.role == "object"]
    return Objects.of(
        shape,
        points=centres(cells, len(shape)),
        outlines=[mark.outline for mark in cells],
        classes=[mark.class_name.strip() or DEFAULT_CLASS for mark in cells],
        names=[mark.name or str(number) for number, mark in enumerate(cells, 1)],
    )


def with_regions(marks: list[Mark]) -> list[Mark]:
    """The marks, with the role "region" for each outline that surrounds cells."""
    outlines = [mark.outline if mark.role in ("object", "area") else None for mark in marks]
    is_cell = np.array([mark.role == "object" for mark in marks], bool)
    is_region = _find_regions(centres(marks), outlines, is_cell)
    return [m._replace(role="region") if r else m for m, r in zip(marks, is_region, strict=True)]


def centres(marks: Sequence[Mark], axes: int = 2) -> Array:
    """(n, axes) x, y(, z)."""
    geometries = (mark.geometry for mark in marks)
    points = [g.centroid if isinstance(g, Outline) else g for g in geometries]
    return np.array(points, float).reshape(-1, axes)


def convert_each(
    items: Iterable[tuple[str, Item]], convert: Callable[[Item], Result], path: Path
) -> list[Result]:
    """Converts items that each have a place in the file, and reports all that fail."""
    problems, results = Problems(), []
    for place, item in items:
        with problems.gathering(f"{path}, {place}"):
            results.append(convert(item))
    raise_first(problems, path)
    return results


def raise_first(problems: Problems, path: Path) -> None:
    """One cause, such as swapped axes, can spoil every row, so only the first few are listed."""
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"{path}: and {len(problems) - MAX_PROBLEMS} more like these"]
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


def extent_of(marks: list[Mark]) -> Shape:
    corners = [
        (g.bottom, g.right) if isinstance(g, Outline) else (int(g[1]) + 2, int(g[0]) + 2)
        for g in (mark.geometry for mark in marks)
    ]
    height, width = np.max([(1, 1), *corners], axis=0).tolist()
    return height, width


def clip_marks(marks: list[Mark], path: Path, shape: Shape) -> list[Mark]:
    placed = ((mark.place, mark) for mark in marks)
    return convert_each(placed, lambda m: m._replace(geometry=_clipped(m.geometry, shape)), path)


def _clipped(geometry: Geometry, shape: Shape) -> Geometry:
    height, width = shape
    outside = f"lies outside the {width}×{height} image"
    if isinstance(geometry, Outline):
        if clipped := geometry.within(shape):
            return clipped
        raise InputError(f"the outline {outside}; it may be from another image")
    x, y = geometry
    nearest = min(max(x, 0), width - 1), min(max(y, 0), height - 1)
    if abs(nearest[0] - x) <= EDGE_TOLERANCE and abs(nearest[1] - y) <= EDGE_TOLERANCE:
        return nearest
    swapped = fits(np.array((y, x)), shape)
    cause = "x and y may be swapped" if swapped else "it may be in µm, or from another image"
    raise InputError(f"the dot ({x:g}, {y:g}) {outside}; {cause}")


def without_repeats(marks: list[Mark], path: Path) -> list[Mark]:
    firsts: dict[tuple[Hashable, str], Mark] = {}
    for mark in marks:
        firsts.setdefault((_identity(mark), mark.class_name), mark)
    if repeats := len(marks) - len(firsts):
        log.warning("%s: %d mark(s) were saved twice, and count once", path, repeats)
    if shared := sum(count > 1 for count in Counter(spot for spot, _ in firsts).values()):
        log.warning("%s: %d place(s) have several classes, and count in each", path, shared)
    return list(firsts.values())


def _identity(mark: Mark) -> Hashable:
    one, plane = mark.geometry, tuple(mark.plane.values())
    if isinstance(one, Outline):
        return one.top, one.left, one.mask.shape, one.mask.tobytes(), plane, mark.role
    return round(one[0], 2), round(one[1], 2), plane


def _without_dots_on_outlines(marks: list[Mark], path: Path) -> list[Mark]:
    """Each outline absorbs the dot inside it that is nearest to its centre."""
    dots = np.flatnonzero([mark.outline is None for mark in marks])
    if not len(dots):
        return marks
    points, is_free, merged = centres(marks)[dots], np.ones(len(dots), bool), list(marks)
    for index, mark in enumerate(marks):
        if not (mark.outline and mark.role == "object"):
            continue
        enclosed = np.flatnonzero(mark.outline.holds(points) & is_free)
        if len(enclosed):
            nearest = enclosed[np.hypot(*(points[enclosed] - mark.outline.centroid).T).argmin()]
            is_free[nearest] = False
            name = mark.class_name or marks[dots[nearest]].class_name
            merged[index] = mark._replace(class_name=name)
    taken = set(dots[~is_free].tolist())
    if taken:
        log.info("%s: %d dot(s) lie in an outline, and are that same object", path, len(taken))
    return [mark for index, mark in enumerate(merged) if index not in taken]


def _with_region(objects: Objects, marks: list[Mark], path: Path) -> Objects:
    regions, crowds, areas = (
        [mark.outline for mark in marks if mark.role == role and mark.outline]
        for role in ("region", "crowd", "area")
    )
    if areas:
        log.warning("%s: %d outline(s) are neither a cell nor a region", path, len(areas))
    if not (regions or crowds):
        return objects
    region = union(regions, objects.shape) if regions else np.ones(objects.shape, bool)
    if regions:
        text = "%s: %d outline(s) are taken as the annotated region, which holds %d of %d objects"
        log.warning(text, path, len(regions), len(objects.inside(region)), len(objects))
    if crowds:
        log.warning("%s: %d crowd(s) are neither learned from nor scored", path, len(crowds))
    return replace(objects, region=region & ~union(crowds, objects.shape))


def _find_regions(points: Array, outlines: Sequence[Outline | None], is_cell: Array) -> Array:
    """(n,) True for each region among marks that are centred at `points`.

    `is_cell` is False for marks that are known not to be cells. Any outline is a region if it
    holds many far smaller marks. A large or rectangular one, unlike a cell, needs fewer.
    """
    areas = np.array([outline.area if outline else 0 for outline in outlines], float)
    if not areas.any():
        return np.zeros(len(areas), bool)
    is_box = np.array([bool(outline and outline.mask.all()) for outline in outlines])
    enclosed = _smaller_marks_in(outlines, points[is_cell], areas[is_cell])
    is_region = (enclosed >= MANY) & (areas > FAR_LARGER * np.median(areas))
    is_region |= is_box & (enclosed >= 2) & (areas > FAR_LARGER * np.median(areas[enclosed == 0]))
    is_candidate = (areas >= LARGE) & (is_box | (enclosed >= 2))
    outlined_cells = areas[is_cell & (areas > 0) & ~is_region & ~is_candidate]
    if len(outlined_cells):
        return is_region | (is_candidate & (areas > FAR_LARGER * np.median(outlined_cells)))
    # Many rectangles and few dots are a box around each cell.
    candidates, dots = np.sum(is_candidate & ~is_region), np.sum(is_cell & (areas == 0))
    if candidates < MANY or dots > candidates:
        return is_region | is_candidate
    return is_region | (is_candidate & (areas > FAR_LARGER * np.median(areas[is_candidate])))


def _smaller_marks_in(outlines: Sequence[Outline | None], points: Array, areas: Array) -> Array:
    """How many far smaller marks each outline holds. `points` and `areas` are those marks'."""
    order = np.argsort(points[:, 0])
    points, areas = points[order], areas[order]
    columns = np.ascontiguousarray(points[:, 0])
    counts = np.zeros(len(outlines), int)
    for index, outline in enumerate(outlines):
        if outline:
            near = slice(*np.searchsorted(columns, (outline.left - 1, outline.right)))
            smaller = points[near][areas[near] * FAR_LARGER < outline.area]
            counts[index] = outline.holds(smaller).sum()
    return counts
