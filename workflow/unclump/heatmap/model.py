"""A trained `heatmap` model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from unclump.heatmap.plan import Plan
from unclump.nets.peaks import classed_peaks
from unclump.nets.tiling import input_tiles, outputs_by_tile
from unclump.nets.unet import RARE, Decoder, Encoder, head
from unclump.nets.weights import load_weights, weights_of
from unclump.objects import Array, Objects
from unclump.scaling import rescale_points, scaled_shape


def make_network(plan: Plan) -> nn.Module:
    """Image -> logits of the background, then of each class's peaks."""
    return nn.Sequential(
        Encoder(plan.normaliser.channels, plan.architecture),
        Decoder(plan.decoder_widths, plan.architecture),
        head(plan.decoder_widths[0], [0.0] + [RARE] * len(plan.classes)),
    )


@dataclass(frozen=True)
class Model:
    plan: Plan
    threshold: float
    network: nn.Module

    def predict(self, image: Array) -> Objects:
        """Find the objects in a 2D or channels-last image. Some may have no outline."""
        normalised = self.plan.normaliser(image)
        found = self.detect(normalised)
        return replace(found, outlines=self.plan.outliner(normalised, found.points))

    def zoomed(self, zoom: float) -> Self:
        plan = self.plan
        blobs = plan.outliner.blobs.model_copy(update={"diameter": plan.diameter / zoom})
        outliner = plan.outliner.model_copy(
            update={"blobs": blobs, "scale": plan.outliner.scale * zoom}
        )
        return replace(
            self, plan=plan.model_copy(update={"scale": plan.scale * zoom, "outliner": outliner})
        )

    @torch.inference_mode()
    def detect(self, normalised: Array) -> Objects:
        """The peaks above the threshold, without outlines."""
        plan, full = self.plan, normalised.shape[:2]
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

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, Array]) -> Self:
        plan = Plan(**description["plan"])
        network = make_network(plan)
        load_weights(network, weights)
        return cls(plan, description["threshold"], network)
