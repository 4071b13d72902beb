"""Images, points and boxes as plain arrays, over two axes or three."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

Array = NDArray[Any]
# Shapes, origins and boxes run (z,) y, x, as arrays do. Points run the other way: x, y(, z).
Shape = tuple[int, ...]
Box = tuple[Any, ...]  # of slices, which mypy would not let an index unpack


def values_at(image: Array, points: Array) -> Array:
    """The pixel of `image` nearest to each of the (n, axes) points."""
    last = np.subtract(image.shape[: points.shape[1]], 1)
    return image[*np.rint(points).astype(int)[:, ::-1].clip(0, last).T]


def quantile(values: Array, shares: ArrayLike, axis: int | None = None) -> Array:
    """numpy's, several times as fast, since its sort is vectorised and its selection is not.

    The values are finite floats. Several `shares` lie along the result's last axis.
    """
    ordered = np.moveaxis(np.sort(values, axis), axis or 0, -1)
    places = np.asarray(shares) * (ordered.shape[-1] - 1)
    below, above = (ordered[..., near(places).astype(int)] for near in (np.floor, np.ceil))
    return below + (above - below) * (places % 1)


def spacing(axes: int, z_step: float | None) -> Array:
    """The length of a step along x, y(, z), in pixels."""
    return np.array([1.0, 1.0, z_step or 1.0][:axes])


def box_of(mask: Array) -> Box | None:
    """The smallest box around all that is not 0."""
    if not mask.size:
        return None
    return ndimage.find_objects(mask.astype(bool, copy=False).view(np.uint8), 1)[0]


def part_inside(origin: Sequence[int], shape: Shape) -> Box:
    """Of an array that starts at `origin`, the part that lies in an image of this shape."""
    pairs = zip(origin, shape, strict=True)
    return tuple(slice(max(-start, 0), max(side - start, 0)) for start, side in pairs)
