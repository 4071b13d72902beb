"""Precision and recall as τ varies. τ is added to every score, and inference runs again."""

from collections.abc import Sequence

import numpy as np

from unclump.evaluation.counts import Tally
from unclump.evaluation.points import tally_points
from unclump.mser.candidates import Candidates
from unclump.mser.model import VARIANTS, Model
from unclump.objects import Array
from unclump.settings import Variant

OFFSETS = np.linspace(-3, 3, 121).round(2)


def detections(model: Model, image: Candidates, variant: Variant, offsets: Array) -> list[Array]:
    """For each τ, the (n, 2) points that a variant finds in the annotated region."""
    values, select = model.values(image.features, variant), VARIANTS[variant][1]
    return [image.points[select(image.parent, values + tau) & image.counted] for tau in offsets]


def curve(
    model: Model, images: Sequence[tuple[Candidates, Array]], variant: Variant, radius: float
) -> list[Tally]:
    """A tally for each of OFFSETS, pooled over (candidates, true dots) pairs."""
    per_image = [
        [tally_points(dots, found, radius) for found in detections(model, image, variant, OFFSETS)]
        for image, dots in images
    ]
    return [Tally.pooled(tallies) for tallies in zip(*per_image, strict=True)]
