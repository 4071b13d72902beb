"""A trained `isoo` model. It runs the network in tiles, and keeps what the back-transform reads."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from unclump.core.arrays import Array, Shape
from unclump.core.objects import Objects
from unclump.imaging.scaling import rescale_points
from unclump.imaging.tiles import Tile
from unclump.imaging.windows import ScaledMask, Window, find_whole_mask
from unclump.methods.isoo.decode import RawPredictions, Thresholds, back_transform
from unclump.methods.isoo.network import Network, Outputs, expected_sizes
from unclump.methods.isoo.plan import BOX_STEPS, IsooPlan
from unclump.methods.isoo.points import find_points
from unclump.methods.isoo.shear import layer_offsets, unshear
from unclump.methods.plan import Detector
from unclump.nets.devices import load_weights, predicting, weights_of
from unclump.nets.tiling import input_around, input_tiles, outputs_of

VOXELS_AT_ONCE = 400_000
# Oversized objects are predicted again, downscaled. A poor network finds hundreds, so each square
# of this side has only so many.
OVERSIZED, OVERSIZED_SIDE = 8, 512
MIRRORS = [(), (-2, -1), (-1,), (-2,)]  # the axes that each view is flipped along


@dataclass(frozen=True)
class IsooDetector(Detector):
    plan: IsooPlan
    thresholds: Thresholds
    network: Network

    def find(self, normalised: Array) -> Objects:
        raw = predict_in_tiles(self.network, normalised, self.plan, self.thresholds.score)
        return back_transform(raw, self.plan, self.thresholds)

    def raw_predictions(self, image: Array) -> RawPredictions:
        normalised = self.plan.normalise(image)
        return predict_in_tiles(self.network, normalised, self.plan, self.thresholds.score)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        description = {"plan": self.plan.model_dump(), "thresholds": self.thresholds.model_dump()}
        return description, weights_of(self.network)


def restore(description: dict[str, Any], weights: dict[str, Array]) -> IsooDetector:
    plan = IsooPlan(**description["plan"])
    network = Network(plan)
    load_weights(network, weights)
    return IsooDetector(plan, Thresholds(**description["thresholds"]), network)


class MirroredOutputs(NamedTuple):
    """The network's outputs for a tile flipped along some `axes`: test-time augmentation.

    Where overlapping cells meet, each view guesses a little differently, and their mean is better.
    """

    outputs: Outputs
    axes: tuple[int, ...]

    @classmethod
    def of(cls, network: Network, part: Tensor, plan: IsooPlan, axes: tuple[int, ...]) -> Self:
        return cls(outputs_of(network, part.flip(axes), plan.architecture), axes)

    @property
    def probabilities(self) -> Tensor:
        """Those of the background and of each class's points, flipped back."""
        return self.outputs.detection[0].softmax(dim=0).flip(self.axes)

    def mirrored(self, points: Array) -> Array:
        last = np.subtract(self.outputs.detection.shape[:1:-1], 1)
        return np.where([-1 in self.axes, -2 in self.axes], last - points, points)

    def restored(self, windows: Array) -> Array:
        """Flip back and shift by a pixel, since the point of an even-sided window is off centre."""
        side = windows.shape[-1]
        for axis in self.axes:
            windows = windows.take(np.arange(side, 0, -1), axis, mode="clip")
        return windows


@predicting()
def predict_in_tiles(
    network: Network, normalised: Array, plan: IsooPlan, lowest: float
) -> RawPredictions:
    """For every reference point that scores above `lowest` in an (h, w, c) image."""
    shape = plan.working(normalised.shape)
    patches = np.zeros((len(plan.patch_classes), *shape), np.uint8)
    parts = []
    inputs = input_tiles(normalised, shape, plan.architecture, plan.tile, plan.window // 2 + 1)
    for tile, part in inputs:
        patches[:, *tile.core], *found = _predict_tile(network, part, tile, plan, lowest)
        parts.append(found)
    points, scores, labels, sizes, planes = map(np.concatenate, zip(*parts, strict=True))
    full = np.array(normalised.shape[:2])
    downscales, is_whole = np.ones(len(points)), np.ones(len(points), bool)
    raw = RawPredictions(full, points, scores, labels, sizes, planes, downscales, is_whole, patches)
    if network.refiner:
        predict = partial(_downscaled_mask, network, normalised, plan)
        squares = math.prod(math.ceil(side / OVERSIZED_SIDE) for side in shape)
        _complete_oversized(raw, predict, plan, allowed=OVERSIZED * squares)
    return raw


def _complete_oversized(
    raw: RawPredictions, predict: Callable[[float, Array], ScaledMask], plan: IsooPlan, allowed: int
) -> None:
    """Replace, in place, the masks of the `allowed` best objects that may overflow their window."""
    shape, largest = plan.working(raw.full), plan.largest / plan.scale
    for k in np.argsort(-raw.scores, kind="stable").tolist():
        first = _scaled_mask(1.0, raw.points[k], raw.planes[k], shape, raw.full)
        if not first.may_be_a_part(largest):
            continue
        if (allowed := allowed - 1) < 0:
            raw.is_whole[k] = not first.window.is_cut
        elif not (whole := find_whole_mask(first, predict, largest)):
            raw.is_whole[k] = False
        elif whole.downscale > 1:
            raw.downscales[k], raw.points[k] = whole.downscale, whole.point
            raw.planes[k] = np.rint(255 * whole.window.values)


def _downscaled_mask(
    network: Network, normalised: Array, plan: IsooPlan, downscale: float, image_point: Array
) -> ScaledMask:
    full = normalised.shape[:2]
    shape = plan.working(full, downscale)
    point = rescale_points(image_point, full, shape)
    tile, part = input_around(normalised, shape, plan.architecture, point, plan.window)
    outputs = outputs_of(network, part, plan.architecture)
    local = (point - tile.origin)[None]
    sizes = _box_sizes(network, outputs, [np.floor(local + 0.5).astype(int)], plan)
    planes = _planes(network, outputs, local, sizes, plan)[0]
    return _scaled_mask(downscale, point, planes, shape, full)


def _scaled_mask(
    downscale: float, point: Array, refined: Array, shape: Shape, full: Shape
) -> ScaledMask:
    window = Window.around(refined[0, 0] / np.float32(255), point, shape).main_piece()
    return ScaledMask.of(downscale, point, window, full)


def _predict_tile(
    network: Network, part: Tensor, tile: Tile, plan: IsooPlan, lowest: float
) -> tuple[Array, ...]:
    """The core's patches, and its objects' points, scores, labels, sizes and planes."""
    views = [
        MirroredOutputs.of(network, part, plan, axes)
        for axes in MIRRORS[: plan.views if plan.mirrors else 1]
    ]
    patches = _as_bytes(views[0].outputs.semantic[0, 1:][:, *tile.core_in_view].sigmoid())
    probabilities = torch.stack([view.probabilities for view in views]).mean(dim=0)
    points, scores, labels, voters = find_points(probabilities[:, *tile.whole].cpu().numpy(), plan)
    kept = np.flatnonzero(tile.owns(points) & (scores > lowest))
    sizes, planes = [], []
    for view in views:
        boxes = _box_sizes(network, view.outputs, [view.mirrored(voters[k]) for k in kept], plan)
        drawn = _planes(network, view.outputs, view.mirrored(points[kept]), boxes, plan)
        sizes.append(boxes.cpu().numpy())
        planes.append(view.restored(drawn))
    mean = np.asarray(np.mean(planes, axis=0, dtype=np.float32).round(), np.uint8)
    placed = points[kept] + tile.origin
    return patches, placed, scores[kept], labels[kept], np.mean(sizes, axis=0), mean


def _planes(
    network: Network, outputs: Outputs, points: Array, sizes: Tensor, plan: IsooPlan
) -> Array:
    """`RawPredictions.planes`, for (n, 2) points and box sizes in the one image of `outputs`."""
    layers = (1, 1) if network.refiner else (2, len(layer_offsets(plan)))
    planes = np.zeros((len(points), *layers, plan.window, plan.window), np.uint8)
    at_once = max(1, VOXELS_AT_ONCE // (layers[1] * plan.window**2))
    refine = network.refiner.for_outputs(outputs) if network.refiner else None
    for start in range(0, len(points), at_once):
        some = slice(start, start + at_once)
        where = torch.tensor(points[some]).to(outputs.detection)
        first = torch.zeros(len(where), dtype=torch.long, device=where.device)
        if refine:
            planes[some, 0, 0] = _as_bytes(refine(first, where, sizes[some]).sigmoid())
        else:
            planes[some] = _as_bytes(unshear(outputs.volumes, first, where, plan))
    return planes


def _box_sizes(network: Network, outputs: Outputs, voters: list[Array], plan: IsooPlan) -> Tensor:
    """(n, 2) widths and heights: the expected step at a peak, or the majority's over a disk."""
    if not voters:
        return outputs.detection.new_zeros(0, 2)
    x, y = torch.tensor(np.concatenate(voters).T, device=outputs.detection.device)
    logits = network.box_logits(outputs, torch.zeros_like(x), y, x)
    if plan.points == "peaks":
        return expected_sizes(logits, plan)
    votes = logits.argmax(dim=2).split(list(map(len, voters)))
    return torch.stack([steps.mode(dim=0).values for steps in votes]) * plan.largest / BOX_STEPS


def _as_bytes(probabilities: Tensor) -> Array:
    return (probabilities * 255).round().byte().cpu().numpy()
