"""The one type that holds annotated or predicted objects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, overload

import numpy as np
from numpy.typing import ArrayLike

from unclump.core.arrays import Array, Box, Shape, spacing, values_at
from unclump.core.outlines import Outline, edge_distances

DEFAULT_CLASS = "object"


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
        scores: (n,) higher is more confident; 1 in annotations.
        classes: (n,) class names.
        outlines: an Outline or None for each object.
        names: (n,) what an annotation calls each object; empty strings in predictions.
        patches: connected areas of the semantic sub-task's classes, which are not counted.
        region: a mask of the annotated part of the image, if the annotation itself outlines one.
        warnings: why a prediction may be wrong; none for an ordinary image.
        z_step: how many pixels apart the planes of a volume are, once that is known.
        diameter: a typical object's in pixels, by the model that found them.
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
    diameter: float | None = None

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
            outlines=tuple(self.outlines[i] for i in index.tolist()),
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
                point[:] = outline.pixels[edge_distances(outline, self.z_step).argmax()]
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

    def placed_in(self, shape: Shape, corner: Sequence[int]) -> Self:
        """In the coordinates of a larger image, in which theirs starts at `corner`."""
        outlines = tuple(outline and outline.moved(corner) for outline in self.outlines)
        return replace(self, shape=shape, points=self.points + corner[::-1], outlines=outlines)

    def in_reading_order(self) -> Self:
        """Sorted from top to bottom, so that numbering does not depend on tiling."""
        return self[np.lexsort(self.points.round(3).T)]


def concatenate(parts: Iterable[Objects]) -> Objects:
    """The objects of one image, from its tiles'."""
    first, *others = every = list(parts)
    if not others:
        return first
    arrays: dict = {
        name: np.concatenate([getattr(part, name) for part in every])
        for name in ("points", "scores", "classes", "names")
    }
    patches = [part.patches for part in every if part.patches is not None]
    outlines = tuple(outline for part in every for outline in part.outlines)
    return replace(
        first, outlines=outlines, patches=concatenate(patches) if patches else None, **arrays
    )


def class_names(annotations: Iterable[Objects]) -> list[str]:
    return sorted({str(name) for objects in annotations for name in objects.classes})
