"""Training a `heatmap` model."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from unclump.core.examples import TrainingSet, drawing_odds
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.methods.heatmap.calibration import calibrated, leaves_little_to_learn
from unclump.methods.heatmap.crops import Crop, DottedImage
from unclump.methods.heatmap.detector import HeatmapDetector
from unclump.methods.heatmap.network import Network, Outputs
from unclump.methods.heatmap.plan import HeatmapPlan, make_plan
from unclump.methods.heatmap.teaching import Outlined, outlined
from unclump.nets.devices import channels_last, device_of
from unclump.nets.loop import fit
from unclump.nets.masks import cut_windows, likely_points, mask_loss

log = logging.getLogger(__name__)

PEAK_WEIGHT, DENSITY_WEIGHT, OUTLINE_WEIGHT = 20.0, 10.0, 1.0
EMPTY_FIELDS = {2: 24, 3: 8}  # by the number of axes
MASS_BLOCK = {2: 8, 3: 5}
MASK_PIXELS = 9000  # a step draws as many masks as fit in this many working pixels
FEWEST_MASKS = 6
OUTLINED_CROPS = 3 / 8  # the share that is centred on an outline, unless most cells have one
MAGNIFIED_STEPS = 0.5


def train(training_set: TrainingSet, settings: TrainingSettings, run: Run) -> HeatmapDetector:
    taught = outlined(training_set.training, settings, run)
    plan = make_plan(taught, settings)
    log.info("The cells are about %.0f pixels wide. %s", plan.diameter, taught.outlining.describe())
    judge = partial(leaves_little_to_learn, plan=plan, training_set=training_set, taught=taught)
    network = learn(taught, plan, run, None if settings.steps else judge)
    return calibrated(network, plan, training_set)


def learn(
    taught: Outlined,
    plan: HeatmapPlan,
    run: Run,
    is_enough: Callable[[Network], bool] | None = None,
) -> Network:
    pairs = zip(taught.examples, taught.areas, strict=True)
    images = [DottedImage.of(example, areas, plan) for example, areas in pairs]
    empty = plan.empty_fields(EMPTY_FIELDS[plan.axes], 2 * plan.crop)
    images += [DottedImage.of(field, np.zeros(0), plan) for field in empty]
    odds = drawing_odds(taught.examples, len(empty))
    torch.manual_seed(run.seed)
    network = Network(plan)

    def loss_of(crops: list[Crop], rng: np.random.Generator) -> Tensor:
        device = device_of(network)
        return training_loss(network, [Crop(*(t.to(device) for t in c)) for c in crops], rng)

    def draw(_step: int, rng: np.random.Generator) -> list[Crop]:
        return draw_batch(images, odds, plan, rng)

    fit(network, draw, loss_of, plan.schedule, run, is_enough and partial(is_enough, network))
    return network


def draw_batch(
    images: Sequence[DottedImage], odds: np.ndarray, plan: HeatmapPlan, rng: np.random.Generator
) -> list[Crop]:
    def any_image() -> DottedImage:
        return images[rng.choice(len(images), p=odds)]

    if not plan.window:
        return [any_image().random_crop(plan, 0, rng) for _ in range(plan.batch)]
    outlines = np.array([len(image.masks) for image in images])

    def outlined_image() -> DottedImage:
        return images[rng.choice(len(images), p=outlines / outlines.sum())]

    are_few = outlines.sum() < sum(len(image.learned) for image in images) / 2
    aimed = round(OUTLINED_CROPS * plan.batch) if are_few else 0
    masks = max(MASK_PIXELS / plan.window**plan.axes, FEWEST_MASKS)
    crops = [
        outlined_image().outlined_crop(plan, round(masks / aimed * 0.7), rng) for _ in range(aimed)
    ]
    each = 1 if are_few else max(round(masks / plan.batch), 1)
    crops += [any_image().random_crop(plan, each, rng) for _ in range(plan.batch - aimed)]
    if rng.random() < MAGNIFIED_STEPS:
        crops.append(outlined_image().magnified_crop(plan, rng))
    return crops


def training_loss(network: Network, crops: list[Crop], rng: np.random.Generator) -> Tensor:
    inputs, targets, density, known = (
        torch.stack([getattr(crop, name) for crop in crops])
        for name in ("image", "peaks", "density", "known")
    )
    outputs = network(channels_last(inputs))
    peaks = (F.cross_entropy(outputs.logits[:, :-1], targets, reduction="none") * known).mean()
    loss = PEAK_WEIGHT * peaks + DENSITY_WEIGHT * _density_loss(
        outputs.logits[:, -1], density, known
    )
    if any(len(crop.masks) for crop in crops):
        loss = loss + OUTLINE_WEIGHT * _outline_loss(network, outputs, crops, rng)
    return loss


def _density_loss(logits: Tensor, density: Tensor, known: Tensor) -> Tensor:
    """Poisson's loss, which is least at the mean, and the error in the mass of each cell's area."""
    predicted = F.softplus(logits)
    poisson = (predicted - density * torch.log(predicted + 1e-6)) * known
    pool = F.avg_pool2d if logits.ndim == 3 else F.avg_pool3d
    return (
        poisson.mean()
        + pool((predicted - density) * known, MASS_BLOCK[logits.ndim - 1]).abs().mean()
    )


def _outline_loss(
    network: Network, outputs: Outputs, crops: list[Crop], rng: np.random.Generator
) -> Tensor:
    """A cell with only a dot has no say. Nor has the part of a window that leaves its crop."""
    masks = torch.cat([crop.masks for crop in crops])[:, None]
    counts = torch.tensor([len(crop.masks) for crop in crops], device=masks.device)
    images = torch.repeat_interleave(counts)
    points = likely_points(outputs.heat[images, 0], torch.cat([c.nearness for c in crops]), rng)
    logits = network.mask_logits(outputs.evidence, images, points)
    each = torch.arange(len(masks), device=masks.device)
    truth = torch.cat([masks, torch.ones_like(masks)], dim=1)
    fine_points = 2 * torch.floor(points + 0.5)
    return mask_loss(logits, *cut_windows(truth, each, fine_points, logits.shape[-1]).unbind(dim=1))
