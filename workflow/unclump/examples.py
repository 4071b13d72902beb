"""An annotated image, as the methods learn from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unclump.objects import Array, Objects, Outline, Shape
from unclump.samples import VALIDATION_SHARE
from unclump.scaling import (
    nearest_pixels,
    outline_above,
    rescale_points,
    resize,
    scaled_shape,
    zoom_between,
)

FEWEST_VALIDATION_OBJECTS = 8


@dataclass(frozen=True, eq=False)
class Example:
    """One annotated image.

    Attributes:
        image: (h, w, channels) raw intensities.
        objects: everything annotated, inside `region` or not.
        region: (h, w) where to learn or score; None for everywhere.
        landmarks: (m, 2) x, y reference points, not yet paired with objects.
        semantic: (h, w) class numbers, 0 for none.
        uncertain: (n,) True for objects annotated with low confidence.
    """

    image: Array
    objects: Objects
    region: Array | None = None
    landmarks: Array | None = None
    semantic: Array | None = None
    uncertain: Array | None = None
    pixel_size_um: float | None = None

    @property
    def truth(self) -> Objects:
        """The objects that count."""
        return self.objects.inside(self.region)


def at_pixel_size(example: Example, size_um: float | None) -> Example:
    """The example as another objective would show it, if both pixel sizes are known."""
    full = example.objects.shape
    shape = scaled_shape(full, zoom_between(example.pixel_size_um, size_um))
    if shape == full:
        return example
    objects, landmarks, nearest = example.objects, example.landmarks, nearest_pixels(full, shape)
    outlines = tuple(outline and _resized(outline, full, shape) for outline in objects.outlines)
    points = rescale_points(objects.points, full, shape)
    return replace(
        example,
        image=resize(example.image, shape),
        objects=replace(objects, shape=shape, points=points, outlines=outlines),
        region=None if example.region is None else example.region[nearest],
        landmarks=None if landmarks is None else rescale_points(landmarks, full, shape),
        semantic=None if example.semantic is None else example.semantic[nearest],
        pixel_size_um=size_um,
    )


def _resized(outline: Outline, source: Shape, target: Shape) -> Outline | None:
    """An object that would shrink to nothing keeps its faint trace."""
    window = outline.mask, outline.top, outline.left, source, target
    return outline_above(0.5, *window) or outline_above(0, *window)


def split_off_strip(example: Example, side: int) -> tuple[Example, Example]:
    """Split into a part to train on and a strip that holds about a fifth of the objects.

    `side` is 0 to 3, for right, bottom, left and top. The cut follows the objects and not the
    frame, since a colony in the middle would leave a fixed strip empty.
    """
    axis, sign = side % 2, 1 if side < 2 else -1
    positions = sign * np.arange(example.objects.shape[1 - axis])
    along = np.sort(sign * np.rint(example.truth.points[:, axis]))
    held = round(VALIDATION_SHARE * len(along))
    cut = (along[-held - 1] + along[-held]) / 2 if held else positions.max()
    beyond = np.broadcast_to(np.expand_dims(positions > cut, axis), example.objects.shape)
    region = True if example.region is None else example.region
    return replace(example, region=region & ~beyond), replace(example, region=region & beyond)


def drawing_odds(examples: Sequence[Example]) -> Array:
    """How often to draw from each image: more if crowded, though an empty one teaches too."""
    counts = np.array([len(example.truth) for example in examples], float)
    counts += counts.mean() / 4
    return counts / counts.sum()


def for_thresholds(training: Sequence[Example], validation: Sequence[Example]) -> list[Example]:
    """The validation images, and the training images too if those alone are too few to judge."""
    enough = sum(len(example.truth) for example in validation) >= FEWEST_VALIDATION_OBJECTS
    return [*validation] if enough else [*validation, *training]
