"""From a window of probabilities around one object to its outline.

An object too large for its window is predicted again in a downscaled image. So an outline is
either whole or absent, and never truncated.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from unclump.core.arrays import Array, Shape, part_inside
from unclump.core.outlines import Outline, diagonal, dilated_outline, inner_centre
from unclump.imaging.masks import box_above, minor_pieces
from unclump.imaging.scaling import outline_above

RIM = 2  # a mask that comes this near to its window's edge may go on beyond it
DOWNSCALES = (1.5, 2.5, 4.0, 6.5)  # tried in turn, for an object that overflows its window
LEAST_KEPT = 0.6  # a downscaled mask that covers less of the last one is of another object
FAR_LARGER = 1.4  # an object this many times the largest in training gets a second try at once
GROWTH = 0.15  # a downscaled mask must add this share of area to replace the last one


class Window(NamedTuple):
    """A square or cube of `values`, at an `origin` in an image that was resized to `shape`."""

    values: Array
    origin: tuple[int, ...]
    shape: Shape

    @classmethod
    def around(cls, values: Array, point: Array, shape: Shape, detail: int = 1) -> Self:
        """For a point in `shape`. The values have `detail` pixels for each of that shape's."""
        origin = (detail * int((x + 0.5) // 1) - len(values) // 2 for x in point[::-1].tolist())
        return cls(values, tuple(origin), tuple(detail * side for side in shape))

    @property
    def seen(self) -> Array:
        """A view of the values in the image. What is predicted beyond its edge means nothing."""
        return self.values[part_inside(self.origin, self.shape)]

    @property
    def stability(self) -> float:
        """From 0 for a vague mask to 1 for a sharp one: its area at 0.8, over that at 0.2."""
        return float(np.sum(self.seen > 0.8) / np.sum(self.seen > 0.2).clip(1))

    def main_piece(self, level: float = 0.5) -> Self:
        """With only the largest connected component above `level`."""
        if not (minor := minor_pieces(self.seen > level)).any():
            return self
        copy = self._replace(values=self.values.copy())
        copy.seen[minor] = 0
        return copy

    def outline(self, full: Shape, level: float = 0.5) -> Outline | None:
        """Thresholded at the resolution of the image itself, whose shape is `full`."""
        return outline_above(level, self.values, self.origin, self.shape, full)

    @property
    def is_cut(self) -> bool:
        """Whether the object runs into the window's edge, and not merely into the image's."""
        part = part_inside(self.origin, self.shape)
        if not (box := box_above(self.values[part], 0.5)):
            return False
        return any(
            seen.start + span.start < RIM or seen.start + span.stop > len(self.values) - RIM
            for seen, span in zip(part, box, strict=True)
        )


class ScaledMask(NamedTuple):
    """An object's window in an image shrunk by `downscale`, at a `point` of that image.

    `outline` is in the full-size image, and may be off by up to `blur` of its pixels.
    """

    downscale: float
    point: Array
    window: Window
    outline: Outline | None
    blur: float
    z_step: float | None

    @classmethod
    def of(
        cls,
        downscale: float,
        point: Array,
        window: Window,
        full: Shape,
        z_step: float | None = None,
    ) -> Self:
        blur = RIM * full[-2] / window.shape[-2]
        return cls(downscale, point, window, window.outline(full), blur, z_step)

    def may_be_a_part(self, largest: float) -> bool:
        """Whether it is cut by its window, or its diagonal exceeds the `largest` in training."""
        if not self.outline:
            return False
        return diagonal(self.outline, self.z_step) > largest or self.window.is_cut


def find_whole_mask(
    first: ScaledMask, predict: Callable[[float, Array], ScaledMask], largest: float
) -> ScaledMask | None:
    """Downscale the image until the whole object fits in its window. None if it never does.

    `predict` takes a downscale factor and a point, and gives the mask there. That point and
    `largest` are in the pixels of the full-size image.
    """
    best = first
    if not best.outline or not first.may_be_a_part(largest):
        return best
    seen = best.outline
    patience = 2 if diagonal(seen, first.z_step) > FAR_LARGER * largest else 1
    for downscale in DOWNSCALES:
        wider = predict(downscale, inner_centre(seen, first.z_step))
        whole = wider.outline
        holds_it = whole and whole.intersection(seen) >= LEAST_KEPT * seen.area
        if whole and holds_it and (best.window.is_cut or _adds_to(seen, whole, wider)):
            best, seen, patience = wider, whole, 2  # it is oversized, so allow one miss
        elif not best.window.is_cut and not (patience := patience - 1):
            break
    return None if best.window.is_cut else best


def reject_merged_masks(
    downscaled: Sequence[Outline | None], originals: Sequence[Outline | None], points: Array
) -> tuple[Outline | None, ...]:
    """Each object's downscaled outline, or its original where that holds another cell's point.

    Once it is downscaled enough, a clump or a whole gland looks like one cell.
    """
    pairs = list(zip(downscaled, originals, strict=True))
    ordinary = points[np.array([wide is near for wide, near in pairs], bool)]
    return tuple(
        near if wide and wide is not near and wide.holds(ordinary).any() else wide
        for wide, near in pairs
    )


def _adds_to(seen: Outline, whole: Outline, wider: ScaledMask) -> bool:
    """A downscaled mask has a vaguer edge, so only what lies well beyond the old one counts."""
    around = dilated_outline(seen, wider.blur, tuple(map(max, seen.end, whole.end)), wider.z_step)
    return whole.area - (whole.intersection(around) if around else 0) > GROWTH * seen.area
