"""Resizing and blurring images, and moving points and windows between an image's sizes.

Resizing is Pillow's bilinear one, whose kernel widens when it shrinks, so that nothing aliases.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from unclump.core.arrays import Array, Box, Shape
from unclump.core.outlines import Outline
from unclump.imaging.masks import box_above


def scaled_shape(shape: Shape, scale: float, z_step: float | None = None) -> Shape:
    """The shape after resizing, without channels. With a `z_step`, voxels become cubes."""
    scales = (scale * z_step, scale, scale) if z_step else (scale, scale)
    return tuple(max(1, round(side * by)) for side, by in zip(shape, scales, strict=False))


def resize(image: Array, shape: Shape) -> Array:
    """An image or a volume, with or without channels -> float32 of the given shape."""
    if image.shape[: len(shape)] == shape:
        return np.asarray(image, np.float32)
    if image.ndim == len(shape):
        return resize(image[..., None], shape)[..., 0]
    return resize_part(image, shape, tuple(slice(0, side) for side in shape))


def resize_part(image: Array, shape: Shape, box: Box) -> Array:
    """`resize(image, shape)[box]`, for an image with channels, without reading the rest."""
    source = image.shape[: len(shape)]
    if source == shape:
        return image[box]
    axes = [_Axis.of_part(*sides) for sides in zip(box, source, shape, strict=True)]
    *planes, rows, columns = (axis.needed for axis in axes)
    if not planes:
        return _resized(image[rows, columns], axes)
    depths = range(planes[0].start, planes[0].stop)
    return _resized(
        np.stack([_resized(image[z, rows, columns], axes[1:]) for z in depths]), axes[:1]
    )


def nearest_pixels(source: Shape, target: Shape) -> tuple[Array, ...]:
    """An index that resizes an image of labels, which must not be blended."""
    sides = zip(source, target, strict=True)
    return np.ix_(*(((np.arange(new) + 0.5) * old / new).astype(int) for old, new in sides))


def rescale_points(points: Array, source: Shape, target: Shape) -> Array:
    """Where points in an image of shape `source` lie once it is resized to `target`."""
    return (points + 0.5) * np.divide(target, source)[::-1] - 0.5


def resize_window(
    values: Array, origin: Sequence[int], source: Shape, target: Shape
) -> tuple[Array, tuple[int, ...]]:
    """Resize an image that is zero outside one window, without building that image.

    Returns the new window, clipped to `target`, and its origin.
    """
    axes = [
        _Axis.of_window(*sides) for sides in zip(origin, values.shape, source, target, strict=True)
    ]
    return _resized(values, axes), tuple(axis.start for axis in axes)


def outline_above(
    level: float, values: Array, origin: Sequence[int], source: Shape, target: Shape
) -> Outline | None:
    """The pixels of `target` where a window of `source` exceeds `level`, once resized."""
    if source == target:
        outline = Outline.around(values > level, origin)
        return outline and outline.within(target)
    if not (box := box_above(values, level)):
        return None
    reach = 2 * math.ceil(max(old / new for old, new in zip(source, target, strict=True)))
    near = tuple(slice(max(span.start - reach, 0), span.stop + reach) for span in box)
    corner = [start + span.start for start, span in zip(origin, near, strict=True)]
    values, origin = resize_window(values[near], corner, source, target)
    if not (box := box_above(values, level)):
        return None
    starts = (start + span.start for start, span in zip(origin, box, strict=True))
    return Outline(tuple(starts), values[box] > level)


class _Axis(NamedTuple):
    """How one axis is resized by a `factor`, to give the new pixels from `start` to `stop`.

    The given values begin at the old pixel `first`, and all others are zero. If the axis has a
    `length`, the kernel is cut off at its ends and renormalised, as Pillow's is.
    """

    first: int
    factor: float
    start: int
    stop: int
    length: int = 0

    @classmethod
    def of_part(cls, span: slice, old: int, new: int) -> Self:
        start, stop, _ = span.indices(new)
        first = math.floor((start - 1) * old / new - 2)
        return cls(max(first, 0), new / old, start, stop, old)

    @classmethod
    def of_window(cls, first: int, side: int, old: int, new: int) -> Self:
        factor = new / old
        start = min(max(math.floor((first - 0.5) * factor), 0), new)
        stop = min(math.ceil((first + side + 0.5) * factor), new)
        return cls(int(first), factor, start, max(start, stop))

    @property
    def needed(self) -> slice:
        """The old pixels that have a part in the new ones."""
        return slice(self.first, min(math.ceil((self.stop + 1) / self.factor + 2), self.length))


def _resized(values: Array, axes: Sequence[_Axis]) -> Array:
    """Resize the leading axes. Each is moved to the front in turn, so whole rows are added."""
    for axis in axes:
        length, *others = values.shape
        rows = np.array(values, np.float32, order="C").reshape(length, math.prod(others))
        values = _blended(rows, *axis).T.reshape(*others, axis.stop - axis.start)
    return values.transpose(*range(-len(axes), values.ndim - len(axes)))


@njit(cache=True)
def _blended(rows: Array, first: int, factor: float, start: int, stop: int, length: int) -> Array:
    result, sums = np.empty((stop - start, rows.shape[1]), np.float32), np.empty(rows.shape[1])
    support = max(1 / factor, 1.0)
    for new in range(start, stop):
        centre = (new + 0.5) / factor
        low, high = math.floor(centre - support + 0.5), math.floor(centre + support + 0.5)
        if length:
            low, high = max(low, 0), min(high, length)
        sums[:], total = 0, 0.0
        for old in range(low, high):
            weight = max(1 - abs(old + 0.5 - centre) / support, 0)
            total += weight
            if first <= old < first + len(rows):
                for k in range(len(sums)):
                    sums[k] += weight * rows[old - first, k]
        for k in range(len(sums)):
            result[new - start, k] = sums[k] * (1 / total)
    return result


def gaussian_blur(plane: Array, sigma: float, step: int = 1, truncate: float = 3) -> Array:
    """scipy's Gaussian filter for (h, w), but faster, as float32 at every `step`-th pixel only."""
    radius = int(truncate * sigma + 0.5)
    weights = np.exp(-0.5 * np.square(np.arange(-radius, radius + 1) / sigma))
    weights = (weights / weights.sum()).astype(np.float32)
    for _ in range(2):
        mirrored = np.arange(-radius, len(plane) + radius) % (2 * len(plane))
        mirrored = np.minimum(mirrored, 2 * len(plane) - 1 - mirrored)
        plane = _down_columns(np.ascontiguousarray(plane, np.float32), weights, mirrored, step).T
    return plane


@njit(cache=True)
def _down_columns(plane: Array, weights: Array, mirrored: Array, step: int) -> Array:
    """Convolve each column. `mirrored` lists the rows, with their reflections before and after."""
    height, width = plane.shape
    radius = len(weights) // 2
    result = np.empty((-(-height // step), width), np.float32)
    for y in range(len(result)):
        for x in range(width):
            result[y, x] = weights[radius] * plane[y * step, x]
        for k in range(radius):
            weight = weights[k]
            above, below = mirrored[y * step + k], mirrored[y * step + 2 * radius - k]
            for x in range(width):
                result[y, x] += weight * (plane[above, x] + plane[below, x])
    return result
