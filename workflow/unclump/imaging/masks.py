"""The box and the connected pieces of a small mask, in 2D or 3D.

Every object needs these, and scipy takes several times longer to set up a call than to do the work.
"""

import numpy as np
from numba import njit

from unclump.core.arrays import Array, Box, Shape


def box_above(values: Array, level: float) -> Box | None:
    """The smallest box around all that exceeds `level`."""
    starts, stops = _bounds(_as_volume(values > level))
    return tuple(map(slice, starts, stops))[-values.ndim :] if stops[0] else None


def minor_pieces(mask: Array) -> Array:
    """The mask without its largest piece. Pixels that share a corner are connected."""
    return _minor_pieces(_as_volume(mask)).reshape(mask.shape)


def _as_volume(mask: Array) -> Array:
    """One type for all, so that numba compiles each function once."""
    return np.ascontiguousarray(mask if mask.ndim == 3 else mask[None])


@njit(cache=True)
def _bounds(mask: Array) -> tuple[Shape, Shape]:
    (front, top, left), (back, bottom, right) = mask.shape, (0, 0, 0)
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            for x in range(mask.shape[2]):
                if mask[z, y, x]:
                    front, top, left = min(front, z), min(top, y), min(left, x)
                    back, bottom, right = z + 1, max(bottom, y + 1), max(right, x + 1)
    return (front, top, left), (back, bottom, right)


@njit(cache=True)
def _minor_pieces(mask: Array) -> Array:
    rest, queue = mask.copy(), np.empty((mask.size, 3), np.int32)
    pieces, most, largest = 0, 0, (0, 0, 0)
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            for x in range(mask.shape[2]):
                if rest[z, y, x]:
                    pieces, size = pieces + 1, _erase_piece(rest, (z, y, x), queue)
                    if size > most:
                        most, largest = size, (z, y, x)
    if pieces > 1:
        rest = mask.copy()
        _erase_piece(rest, largest, queue)
    return rest


@njit(cache=True)
def _erase_piece(mask: Array, start: Shape, queue: Array) -> int:
    """Flood fill from a voxel of the mask, and return how many were erased."""
    depth, height, width = mask.shape
    queue[0, 0], queue[0, 1], queue[0, 2] = start
    mask[start], done, size = False, 0, 1
    while done < size:
        pz, py, px = queue[done, 0], queue[done, 1], queue[done, 2]
        done += 1
        for z in range(max(pz - 1, 0), min(pz + 2, depth)):
            for y in range(max(py - 1, 0), min(py + 2, height)):
                for x in range(max(px - 1, 0), min(px + 2, width)):
                    if mask[z, y, x]:
                        mask[z, y, x] = False
                        queue[size, 0], queue[size, 1], queue[size, 2] = z, y, x
                        size += 1
    return size
