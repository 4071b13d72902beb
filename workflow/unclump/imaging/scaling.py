"""Moving images, points and windows between an image's own size and a method's working size."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from PIL import Image

from unclump.core.arrays import Array, Box, Shape, box_of
from unclump.core.outlines import Outline

BILINEAR = Image.Resampling.BILINEAR  # Pillow widens the kernel when shrinking, so nothing aliases


def scaled_shape(shape: Shape, scale: float, z_step: float | None = None) -> Shape:
    """Without any channels. With a `z_step`, it is a volume's, and its voxels become cubes."""
    scales = (scale * z_step, scale, scale) if z_step else (scale, scale)
    return tuple(max(1, round(side * own)) for side, own in zip(shape, scales, strict=False))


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
    factor = np.divide(shape, source)
    start, stop = np.transpose([s.indices(side)[:2] for s, side in zip(box, shape, strict=True)])
    reach = np.maximum(1 / factor, 1) + 1
    corner = np.floor(start / factor - reach).astype(int).clip(0)
    end = np.ceil(stop / factor + reach).astype(int).clip(max=source)
    window: Box = tuple(map(slice, corner[-2:].tolist(), end[-2:].tolist()))
    edges = np.array([start / factor, np.minimum(stop / factor, end)]) - corner
    area, size = edges[:, :-3:-1].ravel().tolist(), (stop - start)[:-3:-1].tolist()
    if len(shape) == 2:
        return _resized_plane(image[window], area, size)
    planes = [_resized_plane(image[z, *window], area, size) for z in range(corner[0], end[0])]
    return _along(np.stack(planes), 0, corner[0], factor[0], range(start[0], stop[0]), source[0])


def _resized_plane(plane: Array, area: list[float], size: list[int]) -> Array:
    """The left, top, right and bottom `area` of (h, w, c), at a width and a height."""
    channels = (Image.fromarray(c.astype(np.float32, copy=False)) for c in np.moveaxis(plane, 2, 0))
    return np.stack([c.resize(size, BILINEAR, area) for c in channels], axis=-1)  # type: ignore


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
    starts = []
    for axis, (first, old, new) in enumerate(zip(origin, source, target, strict=True)):
        factor = new / old
        start = min(max(math.floor((first - 0.5) * factor), 0), new)
        stop = min(math.ceil((first + values.shape[axis] + 0.5) * factor), new)
        values = _along(values, axis, first, factor, range(start, max(start, stop)))
        starts.append(start)
    return values, tuple(starts)


def outline_above(
    level: float, values: Array, origin: Sequence[int], source: Shape, target: Shape
) -> Outline | None:
    """The pixels of `target` where a window of `source` exceeds `level`, once resized."""
    if source == target:
        outline = Outline.around(values > level, origin)
        return outline and outline.within(target)
    if not (box := box_of(values > level)):
        return None
    reach = 2 * math.ceil(max(old / new for old, new in zip(source, target, strict=True)))
    near = tuple(slice(max(span.start - reach, 0), span.stop + reach) for span in box)
    corner = [start + span.start for start, span in zip(origin, near, strict=True)]
    values, origin = resize_window(values[near], corner, source, target)
    return Outline.around(values > level, origin)


def _along(
    values: Array, axis: int, first: int, factor: float, wanted: range, length: int = 0
) -> Array:
    """Resize one axis by a `factor`, as Pillow does. The values start at its pixel `first`.

    Beyond them it is zero, unless it has a `length`, past which nothing counts.
    """
    before, after = values.shape[:axis], values.shape[axis + 1 :]
    rows = np.array(values, np.float32, order="C")
    rows = rows.reshape(math.prod(before), values.shape[axis], math.prod(after))
    blended = _blended(rows, int(first), float(factor), wanted.start, wanted.stop, length)
    return blended.reshape(*before, len(wanted), *after)


@njit(cache=True)
def _blended(rows: Array, first: int, factor: float, start: int, stop: int, length: int) -> Array:
    result = np.zeros((len(rows), stop - start, rows.shape[2]), np.float32)
    support = max(1 / factor, 1.0)
    sums = np.empty(rows.shape[2])
    for new in range(start, stop):
        centre = (new + 0.5) / factor
        low, high = math.floor(centre - support + 0.5), math.floor(centre + support + 0.5)
        if length:
            low, high = max(low, 0), min(high, length)
        weights = np.maximum(1 - np.abs(np.arange(low, high) + 0.5 - centre) / support, 0)
        weights /= weights.sum()
        for row in range(len(rows)):
            sums[:] = 0
            for old in range(max(low, first), min(high, first + rows.shape[1])):
                for k in range(len(sums)):
                    sums[k] += weights[old - low] * rows[row, old - first, k]
            for k in range(len(sums)):
                result[row, new - start, k] = sums[k]
    return result
