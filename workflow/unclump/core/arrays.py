"""Images, points and boxes as plain arrays, over two axes or three, and lazily read volumes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import scipy  # whose parts load on first use, which reading a header never comes to
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
# Shapes, origins and boxes run (z,) y, x, as arrays do. Points run the other way: x, y(, z).
Shape = tuple[int, ...]
Box = tuple[Any, ...]  # of slices, which mypy would not let an index unpack
MOST_BYTES_AT_ONCE = 2**28

# Gives the (rows, columns, channels) pixels in a window of one plane.
PlaneReader = Callable[[int, Box], Array]


def values_at(image: Array, points: Array) -> Array:
    """The pixel of `image` nearest to each of the (n, axes) points."""
    last = np.subtract(image.shape[: points.shape[1]], 1)
    return image[*np.rint(points).astype(int)[:, ::-1].clip(0, last).T]


def quantile(values: Array, shares: ArrayLike, axis: int | None = None) -> Array:
    """Like `np.quantile`, but several times as fast, as its selection of two ranks is slow.

    The values are finite floats. Several `shares` lie along the result's last axis.
    """
    values = values.ravel() if axis is None else np.moveaxis(values, axis, -1)
    places = np.asarray(shares) * (values.shape[-1] - 1)
    low, high = np.floor(places).astype(int), np.ceil(places).astype(int)
    if places.ndim:
        ordered = np.sort(values)
        below, above = ordered[..., low], ordered[..., high]
    else:
        parted = np.partition(values, low)
        below, above = parted[..., low], parted[..., high:].min(axis=-1)
    return below + (above - below) * (places % 1)


def spacing(axes: int, z_step: float | None) -> Array:
    """The length of a step along x, y(, z), in pixels."""
    return np.array([1.0, 1.0, z_step or 1.0][:axes])


def box_of(mask: Array) -> Box | None:
    """The smallest box around all that is not 0."""
    if not mask.size:
        return None
    return scipy.ndimage.find_objects(mask.astype(bool, copy=False).view(np.uint8), 1)[0]


def part_inside(origin: Sequence[int], shape: Shape) -> Box:
    """Of an array that starts at `origin`, the part that lies in an image of this shape."""
    pairs = zip(origin, shape, strict=True)
    return tuple(slice(max(-start, 0), max(side - start, 0)) for start, side in pairs)


def volume_of(shape: Shape, dtype: np.dtype, read: PlaneReader) -> Array:
    """(depth, h, w, channels) pixels: a plain array if it is small, or else a `LazyVolume`."""
    volume = LazyVolume(shape, dtype, read)
    is_small = np.prod(shape) * dtype.itemsize <= MOST_BYTES_AT_ONCE
    return np.asarray(volume) if is_small else cast(Array, volume)


@dataclass(frozen=True)
class LazyVolume:
    """A (depth, h, w, channels) stack that reads only the parts that are indexed.

    `[plane or planes, rows, columns]` gives an array. `[..., channels]` gives another LazyVolume.
    """

    shape: Shape
    dtype: np.dtype
    read: PlaneReader
    ndim = 4

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        planes, *window = index if isinstance(index, tuple) else [index]
        if planes is Ellipsis:
            return self._with_channels(np.arange(self.shape[3])[window[0]])
        box = (*window, slice(None), slice(None))[:2]
        if not isinstance(planes, slice):
            return self.read(int(planes), box)
        chosen = range(len(self))[planes]
        sides = (len(range(side)[span]) for side, span in zip(self.shape[1:3], box, strict=True))
        result = np.empty((len(chosen), *sides, self.shape[3]), self.dtype)
        for plane, z in zip(result, chosen, strict=True):
            plane[:] = self.read(z, box)
        return result

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self[:], dtype)

    def _with_channels(self, channels: Array) -> "LazyVolume":
        shape = (*self.shape[:3], len(channels))
        return LazyVolume(shape, self.dtype, lambda z, box: self.read(z, box)[..., channels])
