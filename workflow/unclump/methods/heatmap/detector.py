"""A trained `heatmap` model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import nn

from unclump.core.objects import Array, Objects
from unclump.imaging.scaling import rescale_points, scaled_shape
from unclump.methods.heatmap.plan import HeatmapPlan
from unclump.methods.plan import Detector
from unclump.nets.devices import predicting
from unclump.nets.peaks import classed_peaks
from unclump.nets.tiling import input_tiles, outputs_by_tile
from unclump.nets.unet import RARE, Decoder, Encoder, head
from unclump.nets.weights import load_weights, weights_of


def make_network(plan: HeatmapPlan) -> nn.Module:
    """Image -> logits of the background, then of each class's peaks."""
    return nn.Sequential(
        Encoder(plan.normaliser.channels, plan.architecture),
        Decoder(plan.decoder_widths, plan.architecture),
        head(plan.decoder_widths[0], [0.0] + [RARE] * len(plan.classes)),
    )


@dataclass(frozen=True)
class HeatmapDetector(Detector):
    plan: HeatmapPlan
    threshold: float
    network: nn.Module

    def predict(self, image: Array) -> Objects:
        """Find the objects in a 2D or channels-last image. Some may have no outline."""
        normalised = self.plan.normaliser(image)
        found = self.detect(normalised)
        return replace(found, outlines=self.plan.outline(normalised, found.points))

    @predicting()
    def detect(self, normalised: Array) -> Objects:
        """The peaks above the threshold, without outlines."""
        plan = self.plan
        full = normalised.shape[:2]
        shape = scaled_shape(full, plan.scale)
        parts = []
        inputs = input_tiles(normalised, shape, plan.architecture, plan.tile, margin=3)
        for tile, outputs in outputs_by_tile(self.network, inputs):
            logits = outputs[0, :, *tile.whole]
            points, scores, labels = classed_peaks(logits.softmax(dim=0).cpu().numpy(), radius=2)
            kept = tile.owns(points) & (scores > self.threshold)
            parts.append((points[kept] + tile.origin, scores[kept], labels[kept]))
        points, scores, labels = map(np.concatenate, zip(*parts, strict=True))
        points = rescale_points(points, shape, full).clip(0, np.subtract(full[::-1], 1))
        classes = np.array(plan.classes)[labels]
        return Objects.of(full, points, scores=scores, classes=classes).in_reading_order()

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        description = {"plan": self.plan.model_dump(), "threshold": self.threshold}
        return description, weights_of(self.network)


def restore(description: dict[str, Any], weights: dict[str, Array]) -> HeatmapDetector:
    plan = HeatmapPlan(**description["plan"])
    network = make_network(plan)
    load_weights(network, weights)
    return HeatmapDetector(plan, description["threshold"], network)
