"""Cutting an image into overlapping tiles, so that memory does not grow with its size."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from unclump.core.objects import Array, Shape


@dataclass(frozen=True)
class Tile:
    """A part of the image to look at (`view`), and the part of that to answer for (`core`)."""

    view: tuple[slice, slice]
    core: tuple[slice, slice]

    @property
    def origin(self) -> Array:
        """The view's first pixel, as x, y."""
        return np.array([self.view[1].start, self.view[0].start])

    @property
    def core_in_view(self) -> tuple[slice, ...]:
        pairs = zip(self.core, self.view, strict=True)
        return tuple(slice(c.start - v.start, c.stop - v.start) for c, v in pairs)

    @property
    def whole(self) -> tuple[slice, slice]:
        """The view in its own coordinates."""
        rows, columns = self.view
        return slice(0, rows.stop - rows.start), slice(0, columns.stop - columns.start)

    def owns(self, points: Array) -> Array:
        """Which of the (n, 2) x, y points, in the view's coordinates, lie in the core."""
        return _within(points, *self.core_in_view)

    def sees(self, points: Array) -> Array:
        """Likewise for the whole view."""
        return _within(points, *self.whole)


def tiles(shape: Shape, size: int, margin: int, align: int = 1) -> Iterator[Tile]:
    """Tiles whose cores partition the image, each seen with `margin` pixels around it.

    Views start at multiples of `align`, so that every tile is pooled on the same lattice.
    """
    size, margin = round_up(size, align), round_up(margin, align)
    for (rows, core_rows), (columns, core_columns) in product(
        *(_spans(length, size, margin) for length in shape)
    ):
        yield Tile((rows, columns), (core_rows, core_columns))


def round_up(value: float, step: int) -> int:
    return int(-(-value // step) * step)


def _within(points: Array, rows: slice, columns: slice) -> Array:
    x, y = np.floor(points + 0.5).T
    return (x >= columns.start) & (x < columns.stop) & (y >= rows.start) & (y < rows.stop)


def _spans(length: int, size: int, margin: int) -> list[tuple[slice, slice]]:
    # The last core runs to the edge if its view would get there anyway.
    starts = list(range(0, max(length - margin, 1), size))
    return [
        (slice(max(start - margin, 0), min(stop + margin, length)), slice(start, stop))
        for start, stop in zip(starts, [*starts[1:], length], strict=True)
    ]
