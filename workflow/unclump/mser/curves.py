"""Precision and recall as τ varies. τ is added to every score, and inference runs again."""

from collections.abc import Iterable

import numpy as np

from unclump.evaluation.counts import Tally
from unclump.evaluation.points import tally_points
from unclump.mser.candidates import Candidates
from unclump.mser.model import VARIANTS, Model
from unclump.objects import Array
from unclump.settings import Variant

OFFSETS = np.linspace(-3, 3, 121).round(2)


def detections(
    model: Model, image: Candidates, variant: Variant, offsets: Iterable[float]
) -> list[Array]:
    """For each τ, the (n, 2) points that a variant finds in the annotated region."""
    values, select = model.values(image.features, variant), VARIANTS[variant][1]
    return [image.points[select(image.parent, values + tau) & image.counted] for tau in offsets]


def curve(
    model: Model, image: Candidates, dots: Array, variant: Variant, radius: float, offsets: Array
) -> list[Tally]:
    """A tally for each τ."""
    return [tally_points(dots, xy, radius) for xy in detections(model, image, variant, offsets)]
