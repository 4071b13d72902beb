"""Training a `heatmap` model."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from unclump.core.arrays import Array
from unclump.core.examples import Example, TrainingSet, sampling_probabilities
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings
from unclump.imaging.copy_paste import packed_field
from unclump.imaging.empty_fields import quantised
from unclump.methods.heatmap.base import starting_weights
from unclump.methods.heatmap.calibration import calibrated, with_best_level
from unclump.methods.heatmap.crops import Crop, TrainingImage
from unclump.methods.heatmap.detector import HeatmapDetector
from unclump.methods.heatmap.loss import training_loss
from unclump.methods.heatmap.network import Network
from unclump.methods.heatmap.plan import HeatmapPlan, make_plan
from unclump.methods.heatmap.sizing import base_f1
from unclump.methods.heatmap.teachers import training_outlines
from unclump.nets.loop import fit

log = logging.getLogger(__name__)

EMPTY_FIELDS = {2: 30, 3: 8}  # by the number of axes
# A step draws as many masks as fit in so many working pixels. A U-Net's cost far more each.
EMBEDDING_PIXELS, UNET_PIXELS = 32_000, 9000
FEWEST_MASKS = 6
OUTLINED_CROPS = 3 / 8  # the share that is centred on an outline, unless most cells have one
GIANT_STEPS, UNET_GIANT_STEPS = 0.25, 0.5  # the share of steps that add a magnified crop
KEPT_FROM_START = 0.25
PACKED_FIELDS, PACKED_MASKS = 8, 8  # the masks are of each crop


def train(
    training_set: TrainingSet, settings: TrainingSettings, run: TrainingRun
) -> HeatmapDetector:
    taught = training_outlines(training_set.training, settings, run)
    plan = make_plan(taught, settings, run.start, lambda: base_f1(taught.examples, taught.diameter))
    log.info("The cells are about %.0f pixels wide. %s", plan.diameter, taught.outlining.describe())
    if is_fine_tuning := plan.embedding and not settings.starts_from_scratch:
        run = replace(run, start=starting_weights(plan, run.start))
    empty = plan.empty_fields(EMPTY_FIELDS[plan.axes], 2 * plan.crop)
    if plan.embedding:  # its local contrast would bring out even the faintest patches
        empty = [quantised(field, np.random.default_rng(k)) for k, field in enumerate(empty)]
    images = [TrainingImage.of(example, plan) for example in [*taught.examples, *empty]]
    odds = sampling_probabilities(taught.examples, len(empty))
    packed = _packed_images(taught.examples, plan, np.random.default_rng(run.seed))
    torch.manual_seed(run.seed)
    network = Network(plan)

    def draw(_step: int, rng: np.random.Generator) -> list[Crop]:
        crops = draw_batch(images, odds, plan, rng)
        if plan.embedding:  # on clean images alone, it would soon take any faint blob for a cell
            crops.append(images[-rng.integers(len(empty)) - 1].noise_crop(plan, rng))
        if packed:
            crops.append(packed[rng.integers(len(packed))].random_crop(plan, PACKED_MASKS, rng))
        return crops

    fit(network, draw, lambda crops, _: training_loss(network, crops), plan.schedule, run)
    if is_fine_tuning and not packed:
        _interpolate_weights(network, run.start)
    return with_best_level(calibrated(network, plan, training_set), taught.examples)


def _packed_images(
    examples: Sequence[Example], plan: HeatmapPlan, rng: np.random.Generator
) -> list[TrainingImage]:
    outlined = [example for example in examples if example.truth.outlined]
    if plan.z_step or not plan.embedding or not outlined:
        return []
    images, side = [], round(2 * plan.crop / plan.scale)
    for k in rng.choice(len(outlined), PACKED_FIELDS, p=sampling_probabilities(outlined)):
        images.append(TrainingImage.of(packed_field(outlined[k], side, plan.diameter, rng), plan))
    return images


def _interpolate_weights(network: Network, start: Mapping[str, Array]) -> None:
    """Move part of the way back to the start (WiSE-FT), which knew packed fields."""
    with torch.no_grad():
        for name, weight in network.named_parameters():
            weight.lerp_(torch.tensor(start[name]).to(weight), KEPT_FROM_START)


def draw_batch(
    images: Sequence[TrainingImage], odds: Array, plan: HeatmapPlan, rng: np.random.Generator
) -> list[Crop]:
    def any_image() -> TrainingImage:
        return images[rng.choice(len(images), p=odds)]

    if not plan.window:
        return [any_image().random_crop(plan, 0, rng) for _ in range(plan.batch)]
    outlines = np.array([len(image.masks.cells) for image in images])

    def outlined_image() -> TrainingImage:
        return images[rng.choice(len(images), p=outlines / outlines.sum())]

    is_sparsely_outlined = outlines.sum() < sum(len(image.learned) for image in images) / 2
    on_outlines = round(OUTLINED_CROPS * plan.batch) if is_sparsely_outlined else 0
    pixels = EMBEDDING_PIXELS if plan.embedding else UNET_PIXELS
    masks = max(pixels / plan.window**plan.axes, FEWEST_MASKS)
    crops = [
        outlined_image().outlined_crop(plan, round(masks / on_outlines * 0.7), rng)
        for _ in range(on_outlines)
    ]
    each = 1 if is_sparsely_outlined else max(round(masks / plan.batch), 1)
    crops += [any_image().random_crop(plan, each, rng) for _ in range(plan.batch - on_outlines)]
    if rng.random() < (GIANT_STEPS if plan.embedding else UNET_GIANT_STEPS):
        crops.append(outlined_image().magnified_crop(plan, rng))
    return crops
