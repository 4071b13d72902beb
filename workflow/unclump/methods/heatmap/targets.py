"""What the network learns to give for each cell: its peak, and its mask at the working scale."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from unclump.core.arrays import Array, Shape, spacing
from unclump.core.outlines import Outline
from unclump.imaging.scaling import resize_window
from unclump.methods.heatmap.plan import HeatmapPlan
from unclump.nets.augment import sample

NARROWEST_PEAK, WIDEST_PEAK = 0.8, 3.0  # as multiples of a typical cell's
SEEDS = 12
DRIFT = 0.8  # how far a found peak may lie from its cell's point, in peak widths
ANYWHERE = 0.25  # the share of seeds that lie anywhere on the cell, as a click or a second peak may


def peak_axes(outlines: Sequence[Outline | None], plan: HeatmapPlan) -> Array:
    """(n, axes, axes): each row is a principal axis of a cell's Gaussian peak, one σ long.

    A peak has the shape of its cell. The middle of a large cell is less certain, and so is that
    of a long one along its length. Asked for it exactly, a network answers with a low peak.
    """
    axes = np.tile(np.eye(plan.axes), (len(outlines), 1, 1))
    typical_variance = plan.diameter**2 / (4 * plan.axes + 8)  # of a disk or a ball
    for k, outline in enumerate(outlines):
        if outline:
            places = outline.pixels * spacing(plan.axes, plan.z_step)
            variances, directions = np.linalg.eigh(np.cov(places.T, bias=True))
            widths = np.sqrt(variances.clip(0) / typical_variance)
            axes[k] = (directions * widths.clip(NARROWEST_PEAK, WIDEST_PEAK)).T
    return plan.sigma * axes


def peaks_at(places: Tensor, points: Tensor, sigmas: Tensor) -> Tensor:
    """(n, *shape): at (*shape, axes) places, a Gaussian of height 1 for each of n points."""
    per_sigma = sigmas / sigmas.square().sum(dim=2, keepdim=True)
    offsets = per_sigma @ places.flatten(0, -2).T - per_sigma @ points[:, :, None]
    # The far tails are cut, because arithmetic on denormal floats is many times slower.
    squared = offsets.square_().sum(dim=1).clamp_(max=60)
    return torch.exp(-0.5 * squared).view(len(points), *places.shape[:-1])


class MaskAtlas(NamedTuple):
    """n masks, stacked along the first axis of one array, so that one call reads many.

    Points are x, y(, z). The first four are in the mask's pixels, which are half a working one.

    Attributes:
        values: (1, 1, ...) the share of each pixel that a cell covers. Zeros frame each mask.
        corners, sizes: (n, axes) each frame's first pixel in `values`, and its extent.
        origins: (n, axes) that pixel's place in the image.
        cells: (n,) the index of each mask's cell.
        seeds: (n, SEEDS, axes) working points at which the head may be asked for each.
        reaches: (n, SEEDS) how far the mask goes from each seed, in working pixels.
    """

    values: Tensor
    corners: Tensor
    sizes: Tensor
    origins: Tensor
    cells: Tensor
    seeds: Tensor
    reaches: Tensor

    @classmethod
    def of(
        cls,
        outlines: Sequence[Outline | None],
        points: Array,
        sigmas: Array,
        full: Shape,
        working: Shape,
    ) -> Self:
        """From outlines in an image of the shape `full`, and their cells' working points."""
        axes, fine = len(full), tuple(2 * side for side in working)
        rng = np.random.default_rng(0)
        cells, frames, origins, seeds, reaches = [], [], [], [], []
        for cell, outline in enumerate(outlines):
            if not outline:
                continue
            values, origin = resize_window(outline.mask, outline.origin, full, fine)
            pixels = (np.argwhere(values >= values.max() / 2) + origin)[:, ::-1] / 2 - 0.25
            cells.append(cell)
            frames.append(np.pad(values, 1))
            origins.append(np.subtract(origin[::-1], 1))
            seeds.append(_seeds(pixels, points[cell], sigmas[cell], rng))
            reaches.append(np.sqrt(np.square(pixels - seeds[-1][:, None]).sum(axis=2).max(axis=1)))
        stacked, corners = _stacked(frames, axes)
        sizes = [frame.shape[::-1] for frame in frames]
        return cls(
            values=torch.from_numpy(stacked)[None, None],
            corners=_floats(corners, axes),
            sizes=_floats(sizes, axes),
            origins=_floats(origins, axes),
            cells=torch.tensor(cells, dtype=torch.long),
            seeds=_floats(seeds, SEEDS, axes),
            reaches=_floats(reaches, SEEDS),
        )

    def read(self, which: Tensor, places: Tensor) -> Tensor:
        """(m, *shape): each of the masks `which`, at its own (m, *shape, axes) working points."""
        origins, sizes, corners = (
            rows[which].view(len(which), *[1] * (places.ndim - 2), places.shape[-1])
            for rows in (self.origins, self.sizes, self.corners)
        )
        within = (2 * places + 0.5 - origins).clamp(min=0).minimum(sizes - 1)
        read = sample(self.values, (within + corners).flatten(0, 1)[None], self.values.shape[2:])
        return read.view(places.shape[:-1])


def _seeds(pixels: Array, point: Array, sigmas: Array, rng: np.random.Generator) -> Array:
    """Most are near the cell's point. Along a long cell, a peak may slide far from that."""
    offsets = (pixels - point) @ np.linalg.inv(DRIFT * sigmas)
    near = np.exp(-np.square(offsets).sum(axis=1) / 2) + 1e-9
    odds = (1 - ANYWHERE) * near / near.sum() + ANYWHERE / len(pixels)
    return pixels[rng.choice(len(pixels), SEEDS, p=odds)]


def _stacked(frames: list[Array], axes: int) -> tuple[Array, Array]:
    """One array that holds them all, and the x, y(, z) at which each starts."""
    shapes = np.reshape([frame.shape for frame in frames], (-1, axes)).astype(int)
    stops = shapes[:, 0].cumsum()
    stacked = np.zeros((max(stops, default=1), *shapes.max(axis=0, initial=1)[1:]), np.float32)
    corners = np.zeros_like(shapes)
    corners[:, -1] = stops - shapes[:, 0]
    for frame, start in zip(frames, corners[:, -1], strict=True):
        stacked[start:][tuple(map(slice, frame.shape))] = frame
    return stacked, corners


def _floats(rows: ArrayLike, *shape: int) -> Tensor:
    return torch.from_numpy(np.array(rows, np.float32).reshape(-1, *shape))
