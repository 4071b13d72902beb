"""A stack that stands in for an array, though only the parts that are asked for are ever read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from unclump.core.arrays import Array, Box, Shape

MOST_BYTES_AT_ONCE = 2**28

# Gives the (rows, columns, channels) pixels in a window of one plane.
PlaneReader = Callable[[int, Box], Array]


def volume_of(shape: Shape, dtype: np.dtype, read: PlaneReader) -> Array:
    """(depth, h, w, channels) pixels: a plain array if it is small, and otherwise a `Volume`."""
    volume = Volume(shape, dtype, read)
    is_small = np.prod(shape) * dtype.itemsize <= MOST_BYTES_AT_ONCE
    return np.asarray(volume) if is_small else cast(Array, volume)


@dataclass(frozen=True)
class Volume:
    """It takes [plane or planes, rows, columns], which reads, and [..., channels], which waits."""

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

    def _with_channels(self, channels: Array) -> "Volume":
        shape = (*self.shape[:3], len(channels))
        return Volume(shape, self.dtype, lambda z, box: self.read(z, box)[..., channels])
