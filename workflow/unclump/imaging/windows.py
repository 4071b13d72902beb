"""From a square of probabilities around one object to its outline, which is whole or absent."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from unclump.core.objects import Array, Outline, Shape
from unclump.imaging.scaling import outline_above
from unclump.imaging.shapes import grown, inner_centre

RIM = 2  # a mask that comes this near to its window's edge may go on beyond it
# How many times further away an object that overflows its window is looked at, in turn.
DISTANCES = (1.5, 2.5, 4.0, 6.5)
LEAST_KEPT = 0.6  # of the part that was seen, or the wider look has drawn something else
GROWTH = 0.15  # a wider look that adds this much has seen more of the object
_EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


class Window(NamedTuple):
    """Square `values` that start at (top, left) of an image that was resized to `shape`."""

    values: Array
    top: int
    left: int
    shape: Shape

    @classmethod
    def around(cls, values: Array, point: Array, shape: Shape, detail: int = 1) -> Self:
        """For an x, y point in `shape`. The values have `detail` pixels for each of its own."""
        left, top = (detail * np.floor(point + 0.5).astype(int) - len(values) // 2).tolist()
        return cls(values, top, left, (detail * shape[0], detail * shape[1]))

    def main_piece(self, level: float = 0.5) -> Self:
        pieces, count = ndimage.label(self.values > level, _EIGHT_NEIGHBOURS)
        if count < 2:
            return self
        main = np.bincount(pieces.ravel())[1:].argmax() + 1
        return self._replace(values=self.values * ((pieces == 0) | (pieces == main)))

    def outline(self, full: Shape, level: float = 0.5) -> Outline | None:
        """Thresholded at the resolution of the image itself, whose shape is `full`."""
        return outline_above(level, self.values, self.top, self.left, self.shape, full)

    @property
    def is_cut(self) -> bool:
        """Whether the object runs into the window's edge, and not merely into the image's."""
        inside = self.values > 0.5
        if np.count_nonzero(inside[RIM:-RIM, RIM:-RIM]) == np.count_nonzero(inside):
            return False
        drawn = Outline.around(inside, self.top, self.left)
        if not (seen := drawn and drawn.within(0, 0, self.shape)):
            return False
        side = len(self.values)
        gaps = seen.top - self.top, seen.left - self.left
        far_gaps = self.top + side - seen.bottom, self.left + side - seen.right
        return min(*gaps, *far_gaps) < RIM


class Sighting(NamedTuple):
    """An object's window in an image shrunk by `distance`, at an x, y `point` of that image.

    `outline` is in the image itself, and `blur` is how many of its pixels that may be off by.
    """

    distance: float
    point: Array
    window: Window
    outline: Outline | None
    blur: float

    @classmethod
    def of(cls, distance: float, point: Array, window: Window, full: Shape) -> Self:
        blur = RIM * full[0] / window.shape[0]
        return cls(distance, point, window, window.outline(full), blur)

    def may_be_a_part(self, largest: float) -> bool:
        """If it runs into its window, or its box's diagonal exceeds the `largest` in training."""
        if not self.outline:
            return False
        return math.hypot(*self.outline.mask.shape) > largest or self.window.is_cut


def whole_sighting(
    first: Sighting, look: Callable[[float, Array], Sighting], largest: float
) -> Sighting | None:
    """Step back from an object until all of it shows. None if it never does.

    `look` shrinks the image by a distance, and draws the object at an x, y point of the image.
    `largest` is in that image's pixels too.
    """
    best = first
    if not best.outline or not first.may_be_a_part(largest):
        return best
    seen, patience = best.outline, 1
    for distance in DISTANCES:
        wider = look(distance, inner_centre(seen))
        whole = wider.outline
        holds_it = whole and whole.intersection(seen) >= LEAST_KEPT * seen.area
        if whole and holds_it and (best.window.is_cut or _adds_to(seen, whole, wider.blur)):
            best, seen, patience = wider, whole, 2  # it is a giant, so one miss settles nothing
        elif not best.window.is_cut and not (patience := patience - 1):
            break
    return None if best.window.is_cut else best


def unless_clumps(
    widest: Sequence[Outline | None], nearest: Sequence[Outline | None], points: Array
) -> tuple[Outline | None, ...]:
    """Each object's widest outline, or its nearest where that one holds an ordinary cell's point.

    From far enough away, a clump or a whole gland looks like one cell.
    """
    pairs = list(zip(widest, nearest, strict=True))
    ordinary = points[np.array([wide is near for wide, near in pairs], bool)]
    return tuple(
        near if wide and wide is not near and wide.holds(ordinary).any() else wide
        for wide, near in pairs
    )


def _adds_to(seen: Outline, whole: Outline, blur: float) -> bool:
    """A coarser look draws a vaguer edge, so only what lies well beyond the old one counts."""
    around = grown(seen, blur, (max(seen.bottom, whole.bottom), max(seen.right, whole.right)))
    return whole.area - (whole.intersection(around) if around else 0) > GROWTH * seen.area
