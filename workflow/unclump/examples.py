"""An annotated image, as the methods learn from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unclump.objects import Array, Objects
from unclump.samples import VALIDATION_SHARE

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

    @property
    def truth(self) -> Objects:
        """The objects that count."""
        return self.objects.inside(self.region)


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
