"""The training loss: detection, box sizes, sheared masks, semantics and refined masks."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from unclump.methods.isoo.crops import Crop
from unclump.methods.isoo.network import Network, Outputs, Refiner, expected_sizes
from unclump.methods.isoo.plan import BOX_STEPS, IsooPlan
from unclump.methods.isoo.points import DISK_RADIUS, box_steps, point_targets
from unclump.methods.isoo.shear import sheared_targets
from unclump.nets.masks import cut_windows, mask_loss, sample_seeds
from unclump.nets.peaks import distances, gaussians

# Each term is a mean over pixels, most of them easy. These bring the terms to a like size.
DETECTION_WEIGHT, BOX_WEIGHT, VOLUME_WEIGHT, SEMANTIC_WEIGHT = 20.0, 0.5, 10.0, 0.5
REFINED_PIXELS = 80_000  # a step refines as many objects as fit in this
POINT_DRIFT = 1.7  # in peak widths

bce = F.binary_cross_entropy_with_logits


def training_loss(
    network: Network, crops: Sequence[Crop], plan: IsooPlan, rng: np.random.Generator
) -> Tensor:
    images = torch.stack([crop.image for crop in crops])
    outputs = network(images.contiguous(memory_format=torch.channels_last))
    loss = (
        DETECTION_WEIGHT * _detection_loss(outputs, crops, plan)
        + BOX_WEIGHT * _box_loss(network, outputs, crops, plan)
        + VOLUME_WEIGHT * _volume_loss(network, outputs, crops, plan, rng)
        + SEMANTIC_WEIGHT * _semantic_loss(outputs, crops)
    )
    if network.refiner:
        loss = loss + _refiner_loss(network, network.refiner, outputs, crops, plan, rng)
    return loss


def _detection_loss(outputs: Outputs, crops: Sequence[Crop], plan: IsooPlan) -> Tensor:
    """Weighted softmax cross entropy."""
    pairs = [point_targets(crop, plan) for crop in crops]
    targets, weights = map(torch.stack, zip(*pairs, strict=True))
    known = torch.stack([crop.known for crop in crops])
    return (F.cross_entropy(outputs.detection, targets, reduction="none") * weights * known).mean()


def _box_loss(network: Network, outputs: Outputs, crops: Sequence[Crop], plan: IsooPlan) -> Tensor:
    """Sigmoid cross entropy on the discretised width and height, around each reference point."""
    radius = DISK_RADIUS if plan.points == "disks" else 2.0
    places, steps = [], []
    for index, crop in enumerate(crops):
        if len(crop.points):
            distance, nearest = distances(crop.points, plan.crop).min(dim=0)
            y, x = torch.nonzero((distance <= radius) & crop.learned[nearest]).T
            places.append(torch.stack([torch.full_like(y, index), y, x]))
            steps.append(box_steps(crop.box_sizes[nearest[y, x]], plan))
    if not sum(map(len, steps)):
        return outputs.detection.new_zeros(())
    logits = network.box_logits(outputs, *torch.cat(places, dim=1))
    return bce(logits, F.one_hot(torch.cat(steps), BOX_STEPS + 1).float())


def _volume_loss(
    network: Network,
    outputs: Outputs,
    crops: Sequence[Crop],
    plan: IsooPlan,
    rng: np.random.Generator,
) -> Tensor:
    """Weighted sigmoid cross entropy, on a lattice of pixels that shifts at every step."""
    rows, columns = (
        slice(s, None, plan.loss_stride) for s in rng.integers(plan.loss_stride, size=2)
    )
    pixels = torch.arange(plan.crop, device=outputs.volumes.device)
    targets, weights = [], []
    for crop in crops:
        pivots = crop.box_centres if plan.pivot == "box" else crop.points
        masks = crop.masks[:, rows, columns]
        target, weight = sheared_targets(masks, pivots, pixels[columns], pixels[rows], plan)
        targets.append(target)
        weights.append(weight * crop.known[rows, columns])
    # The head runs again on the lattice alone, so that its gradient need not fill the volumes.
    lattice = outputs.segmentation_features.movedim(1, -1)[:, rows, columns].movedim(-1, 1)
    logits = network.volume_logits(lattice).contiguous()
    return bce(logits, torch.stack(targets), torch.stack(weights))


def _semantic_loss(outputs: Outputs, crops: Sequence[Crop]) -> Tensor:
    targets = [torch.cat([c.masks.sum(0, keepdim=True).clamp(max=1), c.patches]) for c in crops]
    known = [torch.cat([crop.known[None], crop.patches_known]) for crop in crops]
    errors = bce(outputs.semantic, torch.stack(targets), torch.stack(known), reduction="none")
    # Patches are small and are a result in themselves, so they outweigh the foreground.
    return errors[:, 0].mean() + DETECTION_WEIGHT * errors[:, 1:].mean(dim=(0, 2, 3)).sum()


def _refiner_loss(
    network: Network,
    refiner: Refiner,
    outputs: Outputs,
    crops: Sequence[Crop],
    plan: IsooPlan,
    rng: np.random.Generator,
) -> Tensor:
    """Cross entropy plus soft Dice, for a random few of the objects whose point is in a crop."""
    choices = [
        (index, k)
        for index, crop in enumerate(crops)
        for k in torch.nonzero(
            crop.learned & ((crop.points > 1) & (crop.points < plan.crop - 2)).all(dim=1)
        )[:, 0].tolist()
    ]
    if not choices:
        return outputs.detection.new_zeros(())
    chosen = rng.permutation(choices)[: max(4, REFINED_PIXELS // plan.window**2)].tolist()
    images = torch.tensor([index for index, _ in chosen], device=outputs.detection.device)
    with torch.no_grad():
        heat = 1 - outputs.detection.softmax(dim=1)[:, 0]
        nearness = torch.stack([_nearness(crops[i], k, plan.crop) for i, k in chosen])
        points = sample_seeds(heat[images], nearness, rng)
        x, y = torch.floor(points + 0.5).long().T
        sizes = expected_sizes(network.box_logits(outputs, images, y, x), plan)
        truth = torch.stack([torch.stack([crops[i].masks[k], crops[i].known]) for i, k in chosen])
        each = torch.arange(len(chosen), device=images.device)
        masks, known = cut_windows(truth, each, points, plan.window).unbind(dim=1)
    return mask_loss(refiner.for_outputs(outputs)(images, points, sizes), masks, known)


def _nearness(crop: Crop, k: int, side: int) -> Tensor:
    """(side, side): how well each pixel would serve as the point of object k, and of no other."""
    is_nearest = distances(crop.points, side).min(dim=0).indices == k
    near = gaussians(crop.points[k, None], POINT_DRIFT * crop.spreads[k], side)[0]
    return near * is_nearest * (crop.masks[k] + 0.01)
