"""What `heatmap` works out from the training images before it learns."""

from collections.abc import Sequence

from unclump.core.examples import Example
from unclump.core.objects import Array, Outline, class_names
from unclump.core.settings import TrainingSettings
from unclump.imaging.cell_size import Appearance, measure_blobs
from unclump.imaging.normalise import Normaliser
from unclump.methods.heatmap import HEATMAP
from unclump.methods.plan import Plan
from unclump.nets.architecture import Architecture, Schedule
from unclump.regions.outlining import Outliner

WORKING_DIAMETER = 8.0  # in the output; the network's input is twice as fine


class HeatmapPlan(Plan, frozen=True):
    """`sigma` is the width of a typical cell's peak, and `stretch` the largest in augmentation."""

    appearance: Appearance
    outliner: Outliner
    schedule: Schedule
    architecture: Architecture = Architecture(widths=(24, 40, 64), oversample=2)
    decoder_widths: tuple[int, ...] = (16, 32)
    sigma: float = 1.3
    crop: int = 48
    batch: int = 8
    stretch: float = 0.2

    def outline(self, normalised: Array, points: Array) -> tuple[Outline | None, ...]:
        return self.outliner(normalised, points, self.diameter, self.appearance)


def make_plan(examples: Sequence[Example], settings: TrainingSettings) -> HeatmapPlan:
    normaliser = Normaliser.fit(examples)
    images = [normaliser(example.image) for example in examples]
    dots = [example.truth.points for example in examples]
    diameter, appearance = measure_blobs(images, dots, settings.diameter)
    return HeatmapPlan(
        normaliser=normaliser,
        classes=class_names(example.truth for example in examples),
        diameter=diameter,
        scale=min(WORKING_DIAMETER / diameter, 1.0),
        appearance=appearance,
        outliner=Outliner.fit(images, dots, diameter, appearance),
        schedule=Schedule(steps=HEATMAP.steps_for(settings), learning_rate=5e-3, weight_decay=0.05),
    )
