"""What `mser` learns from: the annotated images, degraded crops of them, and empty fields."""

from dataclasses import replace

import numpy as np

from unclump.core.arrays import values_at
from unclump.core.examples import Example, TrainingSet, annotations_in, drawing_odds
from unclump.imaging.degradations import compressed, degraded, linear
from unclump.methods.mser.plan import MserPlan

EMPTY_FIELDS = 40
CROPS, CROP_SIDE = 120, 10  # the latter in diameters
DEGRADED_SHARE = 0.8


def normalised_set(training_set: TrainingSet, plan: MserPlan) -> TrainingSet:
    """With normalised images, and the made-up ones added to `training`. Always the same ones."""

    def normalised(examples: list[Example]) -> list[Example]:
        return [replace(example, image=plan.normalise(example.image)) for example in examples]

    training = normalised(training_set.training)
    empty = normalised(plan.empty_fields(EMPTY_FIELDS, working_side=2 * plan.most_side))
    rng = np.random.default_rng(0)
    sources = rng.choice(len(training) + len(empty), CROPS, p=drawing_odds(training, len(empty)))
    crops = [_degraded(_crop([*training, *empty][k], plan, rng), plan, rng) for k in sources]
    validation = normalised(training_set.validation)
    return replace(training_set, training=[*training, *empty, *crops], validation=validation)


def _crop(example: Example, plan: MserPlan, rng: np.random.Generator) -> Example:
    """Near an annotated object, if there is one. Each crop can then have faults of its own."""
    shape, dots = np.array(example.objects.shape), example.truth.points[:, ::-1]
    sides = np.minimum(round(CROP_SIDE * plan.diameter), shape)
    inside = rng.choice(dots) if len(dots) else shape / 2
    corner = (inside - rng.uniform(0.1, 0.9, 2) * sides).astype(int).clip(0, shape - sides)
    window = tuple(map(slice, corner.tolist(), (corner + sides).tolist()))
    return annotations_in(replace(example, image=example.image[window]), window)


def _degraded(example: Example, plan: MserPlan, rng: np.random.Generator) -> Example:
    image = linear(np.moveaxis(example.image, 2, 0))
    image, hidden, doubtful = degraded(image, plan.diameter, rng, DEGRADED_SHARE)
    return Example(
        image=np.moveaxis(compressed(image, plan.normaliser.limit), 0, 2),
        objects=example.objects[~values_at(hidden, example.objects.points)],
        region=~doubtful if example.region is None else example.region & ~doubtful,
    )
