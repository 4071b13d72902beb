"""The one type that holds annotated or predicted objects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

Array = NDArray[Any]
Shape = tuple[int, int]

DEFAULT_CLASS = "object"


@dataclass(frozen=True, eq=False)
class Outline:
    """An object's pixels: a boolean mask cropped to its box, and where that box starts."""

    top: int
    left: int
    mask: Array

    @classmethod
    def around(cls, mask: Array, top: int = 0, left: int = 0) -> Self | None:
        """Crop `mask`, whose first pixel lies at (top, left), to its box. None if it is empty."""
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        if not len(rows):
            return None
        cropped = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(top + int(rows[0]), left + int(columns[0]), cropped.astype(bool))

    @property
    def bottom(self) -> int:
        return self.top + self.mask.shape[0]

    @property
    def right(self) -> int:
        return self.left + self.mask.shape[1]

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def pixels(self) -> Array:
        """(area, 2) x, y."""
        return np.argwhere(self.mask)[:, ::-1] + (self.left, self.top)

    @property
    def centroid(self) -> Array:
        columns, rows = self.mask.sum(axis=0), self.mask.sum(axis=1)
        x, y = np.arange(self.left, self.right), np.arange(self.top, self.bottom)
        return np.array([columns @ x, rows @ y]) / rows.sum()

    def holds(self, points: Array) -> Array:
        """Which of the (n, 2) x, y points lie on the object."""
        x, y = (np.rint(points).astype(int) - (self.left, self.top)).T
        inside = (x >= 0) & (y >= 0) & (x < self.mask.shape[1]) & (y < self.mask.shape[0])
        inside[inside] = self.mask[y[inside], x[inside]]
        return inside

    def within(self, top: int, left: int, shape: Shape) -> Self | None:
        """What lies in a window of this corner and shape, in that window's own coordinates."""
        down, right = self.top - top, self.left - left
        rows = slice(max(-down, 0), max(shape[0] - down, 0))
        columns = slice(max(-right, 0), max(shape[1] - right, 0))
        return self.around(self.mask[rows, columns], max(down, 0), max(right, 0))

    def intersection(self, other: "Outline") -> int:
        """The number of pixels in both."""
        top, bottom = max(self.top, other.top), min(self.bottom, other.bottom)
        left, right = max(self.left, other.left), min(self.right, other.right)
        if top >= bottom or left >= right:
            return 0
        ours, theirs = (
            o.mask[top - o.top : bottom - o.top, left - o.left : right - o.left]
            for o in (self, other)
        )
        return int(np.count_nonzero(ours & theirs))


@dataclass(frozen=True, eq=False)
class Object:
    """One of an image's `Objects`, which describes these fields."""

    shape: Shape
    x: float
    y: float
    score: float
    class_name: str
    outline: Outline | None

    @property
    def area(self) -> int | None:
        """In pixels."""
        return self.outline.area if self.outline else None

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
        shape: the image's height and width.
        points: (n, 2) x, y, from 0 at the centre of the top-left pixel.
        scores: (n,) higher is surer; 1 in annotations.
        classes: (n,) class names.
        outlines: an Outline or None for each object.
        names: (n,) what an annotation calls each object; empty strings in predictions.
        patches: connected areas of the semantic sub-task's classes, which are not counted.
        region: (h, w) the annotated part of the image, if the annotation itself outlines one.
        warnings: why a prediction may be wrong; none for an ordinary image.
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
        xy = np.asarray(points, float).reshape(-1, 2)
        count = len(xy)
        return cls(
            shape=(int(shape[0]), int(shape[1])),
            points=xy,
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
            x, y = self.points[which].tolist()
            score = float(self.scores[which])
            return Object(self.shape, x, y, score, str(self.classes[which]), self.outlines[which])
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
    def inner_points(self) -> Array:
        """Each object's dot or, for an outline, its innermost pixel."""
        points = self.points.copy()
        for point, outline in zip(points, self.outlines, strict=True):
            if outline:
                depth = ndimage.distance_transform_edt(np.pad(outline.mask, 1))[1:-1, 1:-1]
                point[:] = outline.pixels[depth[outline.mask].argmax()]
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

    def in_reading_order(self) -> Self:
        """Sorted from top to bottom, so that numbering does not depend on tiling."""
        return self[np.lexsort(self.points.round(3).T)]


def values_at(image: Array, points: Array) -> Array:
    """The pixel of `image` nearest to each of the (n, 2) x, y points."""
    x, y = np.rint(points).astype(int).T
    return image[y.clip(0, image.shape[0] - 1), x.clip(0, image.shape[1] - 1)]


def class_names(annotations: Iterable[Objects]) -> list[str]:
    return sorted({str(name) for objects in annotations for name in objects.classes})


def outlines_of_labels(labels: Array) -> list[Outline]:
    """An outline for each of the values 1 to n, all of which occur in `labels`."""
    return [
        Outline(box[0].start, box[1].start, labels[box] == value)
        for value, box in enumerate(ndimage.find_objects(labels), 1)
    ]


def connected_outlines(mask: Array) -> list[Outline]:
    """An outline for each patch of a boolean image. Pixels that share a corner are connected."""
    return outlines_of_labels(ndimage.label(mask, np.ones((3, 3)))[0])
