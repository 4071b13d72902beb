"""A trained `mser` model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unclump.mser.candidates import extract_regions
from unclump.mser.plan import Plan
from unclump.objects import Array, Objects, Outline, Shape
from unclump.regions.measure import ranks, region_mask
from unclump.regions.select import best_selection, direct_selection
from unclump.scaling import outline_above, scaled_shape
from unclump.settings import Variant

# Each variant's weights, and its rule for choosing regions.
VARIANTS: dict[Variant, tuple[str, Any]] = {
    "DC": ("binary", direct_selection),
    "B+I": ("binary", best_selection),
    "S+I": ("structured", best_selection),
}


@dataclass(frozen=True)
class Model:
    """`weights` holds "binary", "structured" and "classes". `offsets` holds each variant's τ."""

    plan: Plan
    weights: dict[str, Array]
    offsets: dict[Variant, float]
    variant: Variant

    def predict(self, image: Array) -> Objects:
        """Find the objects in a 2D or channels-last image."""
        shape = np.shape(image)[:2]
        select = VARIANTS[self.variant][1]
        points, scores, labels, outlines = [], [], [], []
        for part in extract_regions(image, self.plan):
            features = part.features(self.plan)
            values = self.values(features, self.variant) + self.offsets[self.variant]
            chosen = np.flatnonzero(select(part.forest.parent, values))
            points.append(part.points(shape, self.plan)[chosen])
            scores.append(values[chosen])
            labels.append((features[chosen] @ self.weights["classes"].T).argmax(axis=1))
            rank = ranks(part.forest)
            regions = (region_mask(part.forest, rank, node) for node in chosen.tolist())
            outlines += [self._in_image(region, part.origin, shape) for region in regions]
        classes = np.array(self.plan.classes)[np.concatenate(labels)]
        found = Objects.of(shape, np.concatenate(points), outlines, np.concatenate(scores), classes)
        return found.in_reading_order()

    def values(self, features: Array, variant: Variant) -> Array:
        """V_i = w · f_i, before τ is added."""
        return features @ self.weights[VARIANTS[variant][0]]

    def _in_image(self, region: Outline, origin: Array, shape: Shape) -> Outline | None:
        top, left = region.top + int(origin[1]), region.left + int(origin[0])
        if self.plan.scale == 1:
            return Outline(top, left, region.mask)
        return outline_above(
            0.5, region.mask, top, left, scaled_shape(shape, self.plan.scale), shape
        )

    def zoomed(self, zoom: float) -> Self:
        return replace(self, plan=self.plan.zoomed(zoom))

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        plan = self.plan.model_dump()
        return {"plan": plan, "offsets": self.offsets, "variant": self.variant}, self.weights

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, Array]) -> Self:
        plan = Plan(**description["plan"])
        return cls(plan, weights, description["offsets"], description["variant"])
