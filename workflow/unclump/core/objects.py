"""The one type that holds annotated or predicted objects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add, sub
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

Array = NDArray[Any]
# Shapes, origins and boxes run (z,) y, x, as arrays do. Points run the other way: x, y(, z).
Shape = tuple[int, ...]
Box = tuple[Any, ...]  # of slices, which mypy would not let an index unpack

DEFAULT_CLASS = "object"


@dataclass(frozen=True, eq=False)
class Outline:
    """An object's pixels or voxels: a boolean mask cropped to its box, and where that starts."""

    origin: tuple[int, ...]
    mask: Array

    @classmethod
    def around(cls, mask: Array, origin: Sequence[int] | None = None) -> Self | None:
        """Crop `mask`, whose first pixel lies at `origin`, to its box. None if it is empty."""
        if not (box := box_of(mask)):
            return None
        starts = zip(box, origin or [0] * mask.ndim, strict=True)
        return cls(tuple(span.start + start for span, start in starts), mask[box].astype(bool))

    @property
    def end(self) -> tuple[int, ...]:
        return tuple(map(add, self.origin, self.mask.shape))

    @property
    def top(self) -> int:
        return self.origin[-2]

    @property
    def left(self) -> int:
        return self.origin[-1]

    @property
    def bottom(self) -> int:
        return self.top + self.mask.shape[-2]

    @property
    def right(self) -> int:
        return self.left + self.mask.shape[-1]

    @cached_property
    def slices(self) -> Box:
        return tuple(map(slice, self.origin, self.end))

    @cached_property
    def area(self) -> int:
        """The number of its pixels or voxels."""
        return int(np.count_nonzero(self.mask))

    @property
    def pixels(self) -> Array:
        """(area, axes) x, y(, z)."""
        return (np.argwhere(self.mask) + self.origin)[:, ::-1]

    @property
    def centroid(self) -> Array:
        axes = set(range(self.mask.ndim))
        sums = [self.mask.sum(tuple(axes - {k})) @ np.r_[s] for k, s in enumerate(self.slices)]
        return np.array(sums[::-1]) / self.area

    def holds(self, points: Array) -> Array:
        """Which of the (n, axes) points lie on the object."""
        index = np.rint(points).astype(int)[:, ::-1] - self.origin
        inside = ((index >= 0) & (index < self.mask.shape)).all(axis=1)
        inside[inside] = self.mask[*index[inside].T]
        return inside

    def moved(self, offset: Sequence[int]) -> Self:
        return type(self)(tuple(map(add, self.origin, offset)), self.mask)

    def within(self, shape: Shape, corner: Sequence[int] | None = None) -> Self | None:
        """What lies in a window of this shape and corner, in that window's own coordinates."""
        origin = list(map(sub, self.origin, corner or [0] * len(shape)))
        box = part_inside(origin, shape)
        return self.around(self.mask[box], [max(start, 0) for start in origin])

    def intersection(self, other: "Outline") -> int:
        """The number of pixels in both."""
        ours = self.mask[part_inside(list(map(sub, self.origin, other.origin)), other.mask.shape)]
        if not ours.size:
            return 0
        box = part_inside(list(map(sub, other.origin, self.origin)), self.mask.shape)
        return int(np.count_nonzero(ours & other.mask[box]))


@dataclass(frozen=True, eq=False)
class Object:
    """One of an image's `Objects`, which describes these fields. `z` is None in a flat image."""

    shape: Shape
    x: float
    y: float
    score: float
    class_name: str
    outline: Outline | None
    z: float | None = None

    @property
    def point(self) -> tuple[float, ...]:
        return (self.x, self.y) if self.z is None else (self.x, self.y, self.z)

    @property
    def area(self) -> int | None:
        """In pixels."""
        return self.outline.area if self.outline and self.z is None else None

    @property
    def volume(self) -> int | None:
        """In voxels."""
        return self.outline.area if self.outline and self.z is not None else None

    def mask(self) -> Array:
        """A boolean array of the image's size; all False if the object has no outline."""
        full = np.zeros(self.shape, bool)
        if self.outline:
            full[self.outline.slices] = self.outline.mask
        return full


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects of one image. Outlines may overlap, and an object may have none.

    Attributes:
        shape: the image's height and width, after its depth if it is a volume.
        points: (n, axes) x, y(, z), from 0 at the centre of the top-left pixel. z is the plane.
        scores: (n,) higher is surer; 1 in annotations.
        classes: (n,) class names.
        outlines: an Outline or None for each object.
        names: (n,) what an annotation calls each object; empty strings in predictions.
        patches: connected areas of the semantic sub-task's classes, which are not counted.
        region: a mask of the annotated part of the image, if the annotation itself outlines one.
        warnings: why a prediction may be wrong; none for an ordinary image.
        z_step: how many pixels apart the planes of a volume are, once that is known.
    """

    shape: Shape
    points: Array
    scores: Array
    classes: Array
    outlines: tuple[Outline | None, ...]
    names: Array
    patches: "Objects | None" = None
    region: Array | None = None
    warnings: tuple[str, ...] = ()
    z_step: float | None = None

    @classmethod
    def of(
        cls,
        shape: Sequence[int],
        points: ArrayLike | None = None,
        outlines: Sequence[Outline | None] | None = None,
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        names: ArrayLike | None = None,
    ) -> Self:
        """Build from points, outlines or both. Missing points are the outlines' centroids."""
        if points is None:
            points = [outline.centroid for outline in outlines or () if outline]
        places = np.asarray(points, float).reshape(-1, len(shape))
        count = len(places)
        return cls(
            shape=tuple(map(int, shape)),
            points=places,
            scores=np.ones(count) if scores is None else np.asarray(scores, float),
            classes=np.asarray([DEFAULT_CLASS] * count if classes is None else classes, str),
            outlines=(None,) * count if outlines is None else tuple(outlines),
            names=np.asarray([""] * count if names is None else names, str),
        )

    def __len__(self) -> int:
        return len(self.points)

    def __iter__(self) -> Iterator[Object]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, which: int) -> Object: ...

    @overload
    def __getitem__(self, which: Array | Sequence[int] | slice) -> Self: ...

    def __getitem__(self, which: int | Array | Sequence[int] | slice) -> Object | Self:
        """One object by its index, or those that a boolean mask, indices or a slice pick."""
        if isinstance(which, int | np.integer):
            x, y, *z = self.points[which].tolist()
            score, name = float(self.scores[which]), str(self.classes[which])
            return Object(self.shape, x, y, score, name, self.outlines[which], *z)
        index = np.arange(len(self))[which]
        return replace(
            self,
            points=self.points[index],
            scores=self.scores[index],
            classes=self.classes[index],
            outlines=tuple(self.outlines[i] for i in index),
            names=self.names[index],
        )

    @property
    def outlined(self) -> list[Outline]:
        """The outlines that exist, in order."""
        return [outline for outline in self.outlines if outline]

    @property
    def is_volume(self) -> bool:
        return len(self.shape) == 3

    @property
    def positions(self) -> Array:
        """The points with z in pixels, for measuring distances."""
        return self.points * spacing(len(self.shape), self.z_step)

    @property
    def inner_points(self) -> Array:
        """Each object's dot or, for an outline, its innermost pixel."""
        points = self.points.copy()
        for point, outline in zip(points, self.outlines, strict=True):
            if outline:
                point[:] = outline.pixels[depths(outline, self.z_step).argmax()]
        return points

    def labels(self, classes: Sequence[str]) -> Array:
        """(n,) each object's index in `classes`, or 0 if its class is not there."""
        index = {name: k for k, name in enumerate(classes)}
        return np.array([index.get(name, 0) for name in self.classes], int)

    def mask(self, index: int) -> Array:
        """One object as a boolean array of the image's size; all False if it has no outline."""
        return self[index].mask()

    def inside(self, region: Array | None) -> Self:
        """The objects centred in a boolean image. None stands for the whole image."""
        if region is None:
            return self
        patches = None if self.patches is None else self.patches.inside(region)
        return replace(self[values_at(region, self.points)], patches=patches)

    def seen_in(self, box: Box) -> Self:
        """In the coordinates of a part of the image, to which their outlines are cut."""
        corner, shape = [s.start for s in box], tuple(s.stop - s.start for s in box)
        outlines = tuple(outline and outline.within(shape, corner) for outline in self.outlines)
        points = self.points - corner[::-1]
        return replace(self, shape=shape, points=points, outlines=outlines, region=None)

    def in_reading_order(self) -> Self:
        """Sorted from top to bottom, so that numbering does not depend on tiling."""
        return self[np.lexsort(self.points.round(3).T)]


def values_at(image: Array, points: Array) -> Array:
    """The pixel of `image` nearest to each of the (n, axes) points."""
    last = np.subtract(image.shape[: points.shape[1]], 1)
    return image[*np.rint(points).astype(int)[:, ::-1].clip(0, last).T]


def spacing(axes: int, z_step: float | None) -> Array:
    """The length of a step along x, y(, z), in pixels."""
    return np.array([1.0, 1.0, z_step or 1.0][:axes])


def depths(outline: Outline, z_step: float | None = None) -> Array:
    """(area,) how far each of its `pixels` lies from the outside, in pixels."""
    padded = np.pad(outline.mask, 1)
    return ndimage.distance_transform_edt(padded, spacing(padded.ndim, z_step)[::-1])[padded]


def box_of(mask: Array) -> Box | None:
    """The smallest box around all that is not 0."""
    if not mask.size:
        return None
    return ndimage.find_objects(mask.astype(bool, copy=False).view(np.uint8), 1)[0]


def part_inside(origin: Sequence[int], shape: Shape) -> Box:
    """Of an array that starts at `origin`, the part that lies in an image of this shape."""
    pairs = zip(origin, shape, strict=True)
    return tuple(slice(max(-start, 0), max(side - start, 0)) for start, side in pairs)


def class_names(annotations: Iterable[Objects]) -> list[str]:
    return sorted({str(name) for objects in annotations for name in objects.classes})


def outlines_of_labels(labels: Array) -> list[Outline]:
    """An outline for each of the values 1 to n, all of which occur in `labels`."""
    return [
        Outline(tuple(span.start for span in box), labels[box] == value)
        for value, box in enumerate(ndimage.find_objects(labels), 1)
    ]


def connected_outlines(mask: Array) -> list[Outline]:
    """An outline for each patch of a boolean image. Pixels that share a corner are connected."""
    return outlines_of_labels(ndimage.label(mask, np.ones((3, 3)))[0])
