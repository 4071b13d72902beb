"""What `heatmap` works out from the training images before it learns."""

from collections.abc import Sequence

from pydantic import BaseModel

from unclump.blobs import Blobs
from unclump.examples import Example
from unclump.nets.plan import Architecture, Schedule
from unclump.normalise import Normaliser
from unclump.objects import class_names
from unclump.regions.outlining import Outliner
from unclump.settings import TrainingSettings

WORKING_DIAMETER = 8.0  # in the output; the network's input is twice as fine


class Plan(BaseModel, frozen=True):
    """`sigma`, the width of a typical cell's peak, `crop` and `tile` are in working pixels."""

    normaliser: Normaliser
    outliner: Outliner
    classes: list[str]
    scale: float
    schedule: Schedule
    architecture: Architecture = Architecture(widths=(24, 40, 64), oversample=2)
    decoder_widths: tuple[int, ...] = (16, 32)
    sigma: float = 1.3
    crop: int = 48
    batch: int = 8
    zoom: float = 0.2
    tile: int = 512

    @property
    def diameter(self) -> float:
        return self.outliner.blobs.diameter


def make_plan(examples: Sequence[Example], settings: TrainingSettings) -> Plan:
    normaliser = Normaliser.fit(examples)
    images = [normaliser(example.image) for example in examples]
    dots = [example.truth.points for example in examples]
    blobs = Blobs.measure(images, dots, settings.diameter)
    return Plan(
        normaliser=normaliser,
        outliner=Outliner.fit(blobs, images, dots),
        classes=class_names(example.truth for example in examples),
        scale=min(WORKING_DIAMETER / blobs.diameter, 1.0),
        schedule=Schedule(steps=settings.steps_or(1800), learning_rate=5e-3, weight_decay=0.05),
    )
