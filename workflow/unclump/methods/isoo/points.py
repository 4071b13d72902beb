"""Reference points and box sizes as network targets, and back (sections 3.1 and 3.3)."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from unclump.core.arrays import Array
from unclump.methods.isoo.crops import Crop
from unclump.methods.isoo.plan import BOX_STEPS, IsooPlan
from unclump.nets.peaks import classed_peaks, distances, gaussians, peak_targets

DISK_RADIUS = 4.5
# The U-Net paper's w0 and σ.
GAP_WEIGHT, GAP_SIGMA = 10.0, 5.0
DISK_WEIGHT = 5.0
# Whether a pixel this close to a lone disk is called disk or background matters little.
RIM_WIDTH, RIM_WEIGHT = 2.0, 0.1


def point_targets(crop: Crop, plan: IsooPlan) -> tuple[Tensor, Tensor]:
    """(1 + classes, size, size) class probabilities, and (size, size) loss weights."""
    if plan.points == "disks":
        return _disk_targets(crop.points, crop.labels, len(plan.classes), plan.crop)
    # Within its own mask, a wide peak becomes a ridge along a long object.
    peaks = gaussians(crop.points, crop.spreads, plan.crop) * crop.masks
    targets = peak_targets(peaks, crop.labels, len(plan.classes))
    return targets, torch.ones_like(targets[0])


def _disk_targets(points: Tensor, labels: Tensor, classes: int, size: int) -> tuple[Tensor, Tensor]:
    """Disks 9 pixels wide, parted by a line of background that the U-Net gap weights enforce."""
    far = torch.full((2, 2), -1e4, device=points.device)  # so that two nearest points always exist
    (first, second), (nearest, _) = distances(torch.cat([points, far]), size).topk(2, 0, False)
    inside = (first <= DISK_RADIUS) & (second - first > 1.5)
    owner = torch.where(inside, 1 + F.pad(labels, (0, 2))[nearest], 0)
    d1, d2 = (first - DISK_RADIUS).clamp(min=0), (second - DISK_RADIUS).clamp(min=0)
    gap = GAP_WEIGHT * torch.exp(-((d1 + d2).square() / (2 * GAP_SIGMA**2)).clamp(max=60))
    weights = torch.where(inside, DISK_WEIGHT, gap + torch.where(d1 < RIM_WIDTH, RIM_WEIGHT, 1.0))
    return F.one_hot(owner, 1 + classes).permute(2, 0, 1).float(), weights


def box_steps(sizes: Tensor, plan: IsooPlan) -> Tensor:
    """⌈size / D_max · R⌉. Larger objects take the last step."""
    return torch.ceil(sizes / plan.largest * BOX_STEPS).clamp(0, BOX_STEPS).long()


def find_points(probabilities: Array, plan: IsooPlan) -> tuple[Array, Array, Array, list[Array]]:
    """Reference points in a (1 + classes, h, w) map.

    Returns their x, y positions, their scores, their class indices, and for each the (m, 2) x, y
    pixels that vote on its box.
    """
    if plan.points == "peaks":
        points, scores, labels = classed_peaks(probabilities, radius=1)
        return points, scores, labels, list(np.floor(points + 0.5).astype(int)[:, None])
    heat, hard = 1 - probabilities[0], probabilities.argmax(axis=0)
    parts = ndimage.value_indices(ndimage.label(hard)[0], ignore_value=0).values()
    return (
        np.reshape([(x.mean(), y.mean()) for y, x in parts], (-1, 2)),
        np.array([heat[part].mean() for part in parts]),
        np.array([np.bincount(hard[part]).argmax() - 1 for part in parts], int),
        [np.stack([x, y], axis=1) for y, x in parts],
    )
