"""Lifting overlapping masks into two sheared volumes, and reading them out (sections 3.2, 3.3).

In the x volume a mask lies on the plane z = middle + slope * (x - pivot_x), and in the y volume
likewise along y. Two masks that overlap are apart in one volume unless their pivots coincide.
Volumes are (2, depth, h, w), with x first.
"""

import math

import torch
from torch import Tensor

from unclump.methods.isoo.plan import IsooPlan
from unclump.nets.masks import window_pixels

PLANE_WIDTH = 1.0  # the standard deviation of a plane's soft profile, in layers
GAP_WIDTH = 3.0
GAP_WEIGHT = 10.0
FOREGROUND_WEIGHT = 4.0


def layer_at(offsets: Tensor, plan: IsooPlan) -> Tensor:
    """The layer that is `offsets` pixels from the pivot. Oversized objects flatten at the ends."""
    return ((plan.depth - 1) / 2 + plan.slope * offsets).clamp(0, plan.depth - 1)


def sheared_targets(
    masks: Tensor, pivots: Tensor, xs: Tensor, ys: Tensor, plan: IsooPlan
) -> tuple[Tensor, Tensor]:
    """The volumes, and their loss weights, for (n, h, w) masks with columns `xs` and rows `ys`.

    Weights are higher wherever a voxel projects onto a mask, and highest between two planes that
    nearly touch. Midway between those, a pair's product below is the U-Net gap term
    exp(-(d1 + d2)² / 2σ²).
    """
    layers = torch.arange(plan.depth, device=masks.device)[:, None]
    volumes, gaps = [], []
    for axis, (positions, rule) in enumerate([(xs, "nzx,nyx->zyx"), (ys, "nzy,nyx->zyx")]):
        squared = (layers - layer_at(positions - pivots[:, axis, None], plan)[:, None]).square()
        plane, halo = _bell(squared / (2 * PLANE_WIDTH**2)), _bell(squared / GAP_WIDTH**2)
        volumes.append(torch.einsum(rule, plane, masks).clamp(max=1))
        alone = torch.einsum(rule, halo.square(), masks.square())
        gaps.append(((torch.einsum(rule, halo, masks).square() - alone) / 2).clamp(0, 1))
    targets = torch.stack(volumes)
    foreground = FOREGROUND_WEIGHT * masks.sum(dim=0).clamp(max=1)
    return targets, 1 + foreground + GAP_WEIGHT * torch.stack(gaps) * (1 - targets)


def _bell(exponent: Tensor) -> Tensor:
    # The tail is cut to zero because arithmetic on denormal floats is many times slower.
    return torch.exp(-exponent.clamp(max=12)) * (exponent < 12)


def layer_offsets(plan: IsooPlan) -> range:
    """The layers either side of an object's plane that the projection's Gaussian reaches."""
    reach = math.ceil(3 * plan.sigma)
    return range(-reach, reach + 1)


def unshear(volumes: Tensor, images: Tensor, points: Tensor, plan: IsooPlan) -> Tensor:
    """p^x_k and p^y_k near z = 0, as (n, 2, layer offsets, window, window) probabilities.

    `volumes` are (batch, 2, depth, h, w) logits. Each point's shear is undone, so that its own
    mask lies flat in the middle.
    """
    height, width = volumes.shape[-2:]
    x, y = (pixels[:, None] for pixels in window_pixels(points, plan.window))
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    shifts = torch.tensor(layer_offsets(plan), device=points.device)[:, None, None]
    planes = []
    for axis, positions in enumerate([x, y]):
        z = layer_at(positions - points[:, axis, None, None, None], plan) + shifts
        below = z.floor().clamp(0, plan.depth - 2).long()
        lower, upper = (
            volumes[:, axis][
                images[:, None, None, None], layer, y.clamp(0, height - 1), x.clamp(0, width - 1)
            ].sigmoid()
            for layer in (below, below + 1)
        )
        within = inside & (z >= 0) & (z <= plan.depth - 1)
        planes.append(torch.lerp(lower, upper, (z - below).clamp(0, 1)) * within)
    return torch.stack(planes, dim=1)
