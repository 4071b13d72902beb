"""What `mser` works out from the training images before it learns."""

import math
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from unclump.blobs import Blobs
from unclump.examples import Example
from unclump.normalise import Normaliser
from unclump.objects import class_names

WORKING_DIAMETER = 20  # larger cells are shrunk to this, which smooths away their texture


class Plan(BaseModel, frozen=True):
    """`blobs` is in image pixels. The other lengths are in working pixels."""

    normaliser: Normaliser
    blobs: Blobs
    classes: list[str]
    scale: float
    least_area: int
    most_area: int
    most_side: int
    smoothing: float
    tile: int = 1024

    @property
    def diameter(self) -> float:
        return self.blobs.diameter

    def zoomed(self, zoom: float) -> Self:
        return self.model_copy(update={"scale": self.scale * zoom})


def make_plan(examples: Sequence[Example], diameter: float | None = None) -> Plan:
    normaliser = Normaliser.fit(examples)
    images = [normaliser(example.image) for example in examples]
    blobs = Blobs.measure(images, [example.truth.points for example in examples], diameter)
    working = min(blobs.diameter, WORKING_DIAMETER)
    area = math.pi * working**2 / 4
    return Plan(
        normaliser=normaliser,
        blobs=blobs,
        classes=class_names(example.truth for example in examples),
        scale=working / blobs.diameter,
        least_area=max(3, round(area / 16)),
        most_area=round(12 * area),
        most_side=round(6 * working),
        smoothing=working / 12,
    )
