"""A trained `heatmap` model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, starmap
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from unclump.core.arrays import Array, Shape
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.imaging.overlaps import non_max_suppression, suppress_fragments
from unclump.imaging.scaling import rescale_points
from unclump.imaging.tiles import Tile
from unclump.imaging.windows import ScaledMask, Window, find_whole_mask, reject_merged_masks
from unclump.methods.heatmap.crowds import REACH, cells_of_peaks
from unclump.methods.heatmap.network import Network
from unclump.methods.heatmap.plan import HeatmapPlan
from unclump.methods.plan import Detector
from unclump.nets.devices import load_weights, predicting, weights_of
from unclump.nets.peaks import classed_peaks
from unclump.nets.tiling import input_around, input_tiles, outputs_by_tile, outputs_of

MASK_PIXELS_AT_ONCE = 80_000  # enough to outweigh the calls, and few enough for a CPU's cache


class TileOutputs(NamedTuple):
    """The network's output for a tile, with its (n, axes) peaks, their heights and classes."""

    tile: Tile
    peaks: Array
    scores: Array
    labels: Array
    density: Array | None
    mask_features: Tensor | None


class Detections(NamedTuple):
    """`points` are in the working pixels of the whole image."""

    points: Array
    scores: Array
    labels: Array


@dataclass(frozen=True)
class HeatmapDetector(Detector):
    """Some of the objects that it finds may have no outline.

    Attributes:
        threshold: the least height of a peak.
        cell_mass: the density of one cell.
        duplicate: the Dice above which two peaks' outlines are one cell; 1 to keep them all.
        level: the probability at which a mask from embeddings is cut.
    """

    plan: HeatmapPlan
    threshold: float
    network: Network
    cell_mass: float = 1.0
    duplicate: float = 1.0
    level: float = 0.5

    @predicting()
    def find(self, normalised: Array) -> Objects:
        return self.objects_in(self.predict_tiles(normalised), normalised)

    def objects_in(self, tiles: Iterable[TileOutputs], normalised: Array) -> Objects:
        """The cells and their outlines, from the network's output for each tile of the image."""
        plan = self.plan
        if plan.window and plan.embedding:
            return self._outlined_by_embedding(tiles, normalised.shape[:-1])
        if plan.window:
            return self._outlined_by_unet(tiles, normalised)
        found = self.points_in(tiles, normalised.shape[:-1])
        if not (plan.outliner and plan.appearance):
            return found
        outlines = plan.outliner(normalised, found.points, plan.diameter, plan.appearance)
        return replace(found, outlines=outlines)

    def predict_tiles(self, normalised: Array, at: Array | None = None) -> Iterator[TileOutputs]:
        """Of every tile, or of those that hold any of the working points `at`."""
        plan = self.plan
        shape = plan.working(normalised.shape)
        margin = REACH + max(REACH + 3, max(plan.windows) // 2 + 1)
        inputs = input_tiles(normalised, shape, plan.architecture, plan.tile, margin)
        if at is not None:
            inputs = (pair for pair in inputs if pair[0].owns(at - pair[0].origin).any())
        # A loop's variables would keep one tile's maps while the next are made.
        return starmap(self._tile_outputs, outputs_by_tile(self.network, inputs, plan.architecture))

    def _tile_outputs(self, tile: Tile, outputs: Any) -> TileOutputs:
        logits = outputs.logits[0, :, *tile.whole].contiguous()
        probabilities = logits[: 1 + len(self.plan.classes)].softmax(dim=0).cpu().numpy()
        density = F.softplus(logits[-1]).cpu().numpy() if self.plan.counts_crowds else None
        mask_features = outputs.mask_features[:, :, *tile.whole]
        return TileOutputs(tile, *classed_peaks(probabilities, radius=2), density, mask_features)

    def points_in(self, maps: Iterable[TileOutputs], full: Shape) -> Objects:
        """The cells without outlines, from each tile of an image whose shape is `full`."""
        return self._objects(list(map(self._cells, maps)), full).in_reading_order()

    def _cells(self, maps: TileOutputs) -> Detections:
        """Those of the tile's own peaks. Cells that share a peak share its score and class."""
        kept = maps.tile.owns(maps.peaks) & (maps.scores > self.threshold)
        points, peak = maps.peaks[kept], np.flatnonzero(kept)
        if maps.density is not None:
            points, peak = cells_of_peaks(
                maps.peaks, kept, maps.density, self.cell_mass, self.plan.sigma
            )
        return Detections(points + maps.tile.origin, maps.scores[peak], maps.labels[peak])

    def _objects(self, tiles: Iterable[Detections], full: Shape) -> Objects:
        points, scores, labels = map(np.concatenate, zip(*tiles, strict=True))
        shape = self.plan.working(full)
        points = rescale_points(points, shape, full).clip(0, np.subtract(full[::-1], 1))
        found = Objects.of(full, points, scores=scores, classes=np.array(self.plan.classes)[labels])
        return replace(found, z_step=self.plan.z_step)

    @predicting()
    def windows_at(self, normalised: Array, points: Array) -> list[Window | None]:
        """The whole mask that the head draws at each of the (n, 2) x, y points, if it draws one."""
        full = normalised.shape[:-1]
        shape = self.plan.working(full)
        working = rescale_points(points, full, shape).clip(0, np.subtract(shape[::-1], 1))
        windows: dict[int, Window | None] = {}
        for maps in self.predict_tiles(normalised, working):
            owned = np.flatnonzero(maps.tile.owns(working - maps.tile.origin))
            drawn = self._whole_windows(maps, working[owned], shape)
            windows.update(zip(owned.tolist(), drawn, strict=True))
        return [windows[k] for k in range(len(points))]

    def _outlined_by_embedding(self, tiles: Iterable[TileOutputs], full: Shape) -> Objects:
        def outlined(maps: TileOutputs) -> tuple[Detections, list[Outline | None]]:
            cells = self._cells(maps)
            windows = self._whole_windows(maps, cells.points, self.plan.working(full))
            return cells, [window and window.outline(full, self.level) for window in windows]

        detections, outlines = zip(*map(outlined, tiles), strict=True)
        found = replace(self._objects(detections, full), outlines=tuple(chain(*outlines)))
        return non_max_suppression(found, self.duplicate).in_reading_order()

    def _whole_windows(self, maps: TileOutputs, points: Array, shape: Shape) -> list[Window | None]:
        """At working points. A mask that runs into its window is drawn again, in a wider one."""
        windows: list[Window | None] = [None] * len(points)
        for side in self.plan.windows:
            waiting = [k for k, window in enumerate(windows) if not window]
            masks = self._masks(maps.mask_features, points[waiting] - maps.tile.origin, side)
            for k, mask in zip(waiting, masks, strict=True):
                window = Window.around(mask, points[k], shape, detail=2).main_piece(self.level)
                windows[k] = None if window.is_cut else window
        return windows

    def _outlined_by_unet(self, tiles: Iterable[TileOutputs], normalised: Array) -> Objects:
        detections: list[Detections] = []
        nearest: list[Outline | None] = []
        widest: list[Outline | None] = []
        for maps in tiles:
            detections.append(cells := self._cells(maps))
            masks = self._masks(
                maps.mask_features, cells.points - maps.tile.origin, *self.plan.windows
            )
            for near, wide in map(partial(self._outlines, normalised), cells.points, masks):
                nearest.append(near)
                widest.append(wide)
        found = self._objects(detections, normalised.shape[:-1])
        found = replace(found, outlines=reject_merged_masks(widest, nearest, found.points))
        found = suppress_fragments(found, self.plan.largest / self.plan.scale)
        return non_max_suppression(found, self.duplicate).in_reading_order()

    def _masks(self, mask_features: Any, points: Array, side: int) -> Iterator[Array]:
        """The probabilities in the window around each point of one (1, c, ...) map."""
        mask_features = mask_features.movedim(1, -1).contiguous().movedim(-1, 1)
        at_once = max(MASK_PIXELS_AT_ONCE // side**self.plan.axes, 2)
        for start in range(0, len(points), at_once):
            some = torch.tensor(points[start : start + at_once]).to(mask_features)
            first = some.new_zeros(len(some), dtype=torch.long)
            yield from (
                self.network.mask_logits(mask_features, first, some, side).sigmoid().cpu().numpy()
            )

    def _outlines(
        self, normalised: Array, point: Array, mask: Array
    ) -> tuple[Outline | None, Outline | None]:
        """The outline at the working scale, if it is whole; and the one from a zoomed-out view."""
        plan, full = self.plan, normalised.shape[:-1]
        window = Window.around(mask, point, plan.working(full), detail=2).main_piece()
        first = ScaledMask.of(1.0, point, window, full, plan.z_step)
        whole = find_whole_mask(
            first, partial(self._zoomed_out, normalised), plan.largest / plan.scale
        )
        near = first.outline if whole is first or not window.is_cut else None
        return near, whole.outline if whole else None

    def _zoomed_out(self, normalised: Array, distance: float, image_point: Array) -> ScaledMask:
        plan, full = self.plan, normalised.shape[:-1]
        shape = plan.working(full, distance)
        point = rescale_points(image_point, full, shape)
        tile, part = input_around(normalised, shape, plan.architecture, point, plan.window or 0)
        mask_features = outputs_of(self.network, part, plan.architecture).mask_features[
            :, :, *tile.whole
        ]
        mask = next(self._masks(mask_features, (point - tile.origin)[None], *plan.windows))
        window = Window.around(mask, point, shape, detail=2).main_piece()
        return ScaledMask.of(distance, point, window, full, plan.z_step)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        thresholds = {
            name: getattr(self, name) for name in ("threshold", "cell_mass", "duplicate", "level")
        }
        return {"plan": self.plan.model_dump()} | thresholds, weights_of(self.network)


def restore(description: dict[str, Any], weights: dict[str, Array]) -> HeatmapDetector:
    plan = HeatmapPlan(**description["plan"])
    network = Network(plan)
    load_weights(network, weights)
    thresholds = {name: value for name, value in description.items() if name != "plan"}
    return HeatmapDetector(plan, network=network, **thresholds)
