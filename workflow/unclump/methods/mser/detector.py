"""A trained `mser` model, and its precision and recall as the offset τ on every score varies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from unclump.core.arrays import Array
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.core.settings import Variant
from unclump.evaluation.counts import MatchCounts, matched
from unclump.evaluation.points import near_pairs
from unclump.imaging.scaling import outline_above
from unclump.methods.mser.candidates import Candidates, extract_candidates
from unclump.methods.mser.plan import MserPlan
from unclump.methods.plan import Detector
from unclump.regions.select import best_selection, direct_selection
from unclump.regions.tree import node_outlines

# Each variant's weights, and its rule for choosing regions.
VARIANTS: dict[Variant, tuple[str, Any]] = {
    "DC": ("binary", direct_selection),
    "B+I": ("binary", best_selection),
    "S+I": ("structured", best_selection),
}
OFFSETS = np.linspace(-3, 3, 121).round(2)


@dataclass(frozen=True)
class MserDetector(Detector):
    """`weights` holds "binary", "structured" and "classes". `offsets` holds each variant's τ."""

    plan: MserPlan
    weights: dict[str, Array]
    offsets: dict[Variant, float]
    variant: Variant

    def find(self, normalised: Array) -> Objects:
        shape = normalised.shape[:2]
        select = VARIANTS[self.variant][1]
        points, scores, labels = [], [], []
        outlines: list[Outline | None] = []
        for part in extract_candidates(normalised, self.plan):
            features = part.features(self.plan)
            values = self.values(features, self.variant) + self.offsets[self.variant]
            chosen = np.flatnonzero(select(part.forest.parent, values))
            selection = part._replace(forest=part.forest.keeping(chosen))
            points.append(selection.points(shape, self.plan))
            scores.append(values[chosen])
            labels.append((features[chosen] @ self.weights["classes"].T).argmax(axis=1))
            outlines += node_outlines(selection.forest, part.origin[::-1].tolist())
        if self.plan.scale != 1:
            working = self.plan.working(shape)
            outlines = [
                o and outline_above(0.5, o.mask, o.origin, working, shape) for o in outlines
            ]
        classes = np.array(self.plan.classes)[np.concatenate(labels)]
        found = Objects.of(shape, np.concatenate(points), outlines, np.concatenate(scores), classes)
        return found.in_reading_order()

    def values(self, features: Array, variant: Variant) -> Array:
        """V_i = w · f_i, before τ is added."""
        return features @ self.weights[VARIANTS[variant][0]]

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        plan = self.plan.model_dump()
        return {"plan": plan, "offsets": self.offsets, "variant": self.variant}, self.weights


def restore(description: dict[str, Any], weights: dict[str, Array]) -> MserDetector:
    plan = MserPlan(**description["plan"])
    return MserDetector(plan, weights, description["offsets"], description["variant"])


def detections(
    detector: MserDetector, image: Candidates, variant: Variant, offsets: Iterable[float]
) -> list[Array]:
    """For each τ, the (n, 2) points that a variant finds in the annotated region."""
    return [image.points[chosen] for chosen in _selections(detector, image, variant, offsets)]


def _selections(
    detector: MserDetector, image: Candidates, variant: Variant, offsets: Iterable[float]
) -> Iterator[Array]:
    values = detector.values(image.features, variant)
    _, select = VARIANTS[variant]
    return (select(image.parent, values + tau) & image.counted for tau in offsets)


def precision_recall_curve(
    detector: MserDetector,
    image: Candidates,
    dots: Array,
    variant: Variant,
    radius: float,
    offsets: Array,
) -> list[MatchCounts]:
    """The match counts for each τ. Most steps in τ change no choice, and need no new matching."""
    dot, region = near_pairs(dots, image.points, radius)
    curve: list[MatchCounts] = []
    selections = _selections(detector, image, variant, offsets)
    for _, (chosen, *repeats) in groupby(selections, lambda one: one.tobytes()):
        matches = matched(dot[chosen[region]], region[chosen[region]])
        curve += [MatchCounts(len(dots), int(chosen.sum()), matches)] * (1 + len(repeats))
    return curve
