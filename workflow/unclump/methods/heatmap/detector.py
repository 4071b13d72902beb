"""A trained `heatmap` model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch.nn.functional as F
from torch import nn

from unclump.core.objects import Array, Objects, Shape
from unclump.imaging.scaling import rescale_points, scaled_shape
from unclump.imaging.tiles import Tile
from unclump.methods.heatmap.crowds import REACH, cells_of_peaks
from unclump.methods.heatmap.plan import HeatmapPlan
from unclump.methods.plan import Detector
from unclump.nets.devices import predicting
from unclump.nets.peaks import classed_peaks
from unclump.nets.tiling import input_tiles, outputs_by_tile
from unclump.nets.unet import RARE, Decoder, Encoder, head
from unclump.nets.weights import load_weights, weights_of


def make_network(plan: HeatmapPlan) -> nn.Module:
    """Image -> logits of the background, then of each class's peaks, then of any density."""
    return nn.Sequential(
        Encoder(plan.normaliser.channels, plan.architecture),
        Decoder(plan.decoder_widths, plan.architecture),
        head(plan.decoder_widths[0], [0.0] + [RARE] * (len(plan.classes) + plan.counts_crowds)),
    )


class Maps(NamedTuple):
    """What the network says of a tile: (n, 2) x, y peaks, their heights and classes; density."""

    tile: Tile
    peaks: Array
    scores: Array
    labels: Array
    density: Array | None


@dataclass(frozen=True)
class HeatmapDetector(Detector):
    """`threshold` is the least height of a peak, and `cell_mass` the density of one cell."""

    plan: HeatmapPlan
    threshold: float
    network: nn.Module
    cell_mass: float = 1.0

    def find(self, normalised: Array) -> Objects:
        """Some of the objects may have no outline."""
        found = self.detect(normalised)
        return replace(found, outlines=self.plan.outline(normalised, found.points))

    @predicting()
    def detect(self, normalised: Array) -> Objects:
        """A point for each cell, without outlines."""
        return self.cells_in(self.maps_of(normalised), normalised.shape[:2])

    def maps_of(self, normalised: Array) -> Iterator[Maps]:
        plan = self.plan
        shape = scaled_shape(normalised.shape, plan.scale)
        inputs = input_tiles(normalised, shape, plan.architecture, plan.tile, 2 * REACH + 3)
        for tile, outputs in outputs_by_tile(self.network, inputs):
            logits = outputs[0, :, *tile.whole]
            probabilities = logits[: 1 + len(plan.classes)].softmax(dim=0).cpu().numpy()
            density = F.softplus(logits[-1]).cpu().numpy() if plan.counts_crowds else None
            yield Maps(tile, *classed_peaks(probabilities, radius=2), density)

    def cells_in(self, maps: Iterable[Maps], full: Shape) -> Objects:
        """From the maps of each tile of an image whose shape is `full`."""
        points, scores, labels = map(np.concatenate, zip(*map(self._cells, maps), strict=True))
        shape = scaled_shape(full, self.plan.scale)
        points = rescale_points(points, shape, full).clip(0, np.subtract(full[::-1], 1))
        classes = np.array(self.plan.classes)[labels]
        return Objects.of(full, points, scores=scores, classes=classes).in_reading_order()

    def _cells(self, maps: Maps) -> tuple[Array, Array, Array]:
        """Those of the tile's own peaks. Cells that share a peak share its score and class."""
        kept = maps.tile.owns(maps.peaks) & (maps.scores > self.threshold)
        points, peak = maps.peaks[kept], np.flatnonzero(kept)
        if maps.density is not None:
            points, peak = cells_of_peaks(
                maps.peaks, kept, maps.density, self.cell_mass, self.plan.sigma
            )
        return points + maps.tile.origin, maps.scores[peak], maps.labels[peak]

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        description = {
            "plan": self.plan.model_dump(),
            "threshold": self.threshold,
            "cell_mass": self.cell_mass,
        }
        return description, weights_of(self.network)


def restore(description: dict[str, Any], weights: dict[str, Array]) -> HeatmapDetector:
    plan = HeatmapPlan(**description["plan"])
    network = make_network(plan)
    load_weights(network, weights)
    return HeatmapDetector(
        plan, description["threshold"], network, description.get("cell_mass", 1.0)
    )
