"""What `mser` works out from the training images before it learns."""

import logging
import math
from collections.abc import Sequence

from unclump.core.examples import Example
from unclump.core.objects import class_names
from unclump.core.settings import TrainingSettings
from unclump.imaging.cell_size import Appearance, measure_dotted
from unclump.imaging.normalise import Normaliser
from unclump.methods.plan import Plan

log = logging.getLogger(__name__)

WORKING_DIAMETER = 20  # larger cells are shrunk to this, which smooths away their texture


class MserPlan(Plan, frozen=True):
    """The limits on a candidate's size, and the σ of the blur before they are sought."""

    appearance: Appearance
    least_area: int
    most_area: int
    most_side: int
    smoothing: float
    tile: int = 1024


def make_plan(examples: Sequence[Example], settings: TrainingSettings) -> MserPlan:
    diameter, appearance = measure_dotted(examples, settings.diameter)
    normaliser = Normaliser.fit(examples, diameter)
    look = appearance.describe(normaliser.channels)
    log.info("The cells are about %.0f pixels wide, and %s", diameter, look)
    working = min(diameter, WORKING_DIAMETER)
    area = math.pi * working**2 / 4
    return MserPlan(
        normaliser=normaliser,
        appearance=appearance,
        diameter=diameter,
        classes=class_names(example.truth for example in examples),
        scale=working / diameter,
        least_area=max(3, round(area / 16)),
        most_area=round(12 * area),
        most_side=round(6 * working),
        smoothing=working / 12,
    )
