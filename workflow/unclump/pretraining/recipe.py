"""Training the base from random weights."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from unclump.core.arrays import Array
from unclump.core.objects import DEFAULT_CLASS
from unclump.core.runs import TrainingRun
from unclump.imaging.normalise import Normaliser
from unclump.methods.heatmap.crops import Crop, TrainingImage
from unclump.methods.heatmap.detector import HeatmapDetector
from unclump.methods.heatmap.loss import training_loss
from unclump.methods.heatmap.network import Network
from unclump.methods.heatmap.plan import BASE_FLOOR, BASES, HeatmapPlan
from unclump.nets.architecture import Schedule
from unclump.nets.loop import fit
from unclump.pretraining.sources import SOURCES

EMPTY_SHARE = 0.03
# Towards the end, one crop of each step is empty as well. Noise is quickly learned, and earlier
# steps are better spent on cells.
LATE_SHARE = 0.17
Z_STEP = 2.0  # any would do, since a stack is resampled to cubic voxels


class Recipe(NamedTuple):
    """`real` is each public set's share of the crops. The last four are a detector's thresholds."""

    steps: int
    crop: int
    batch: int
    masks_per_crop: int
    real: dict[str, float]
    threshold: float
    cell_mass: float
    duplicate: float
    level: float

    @property
    def shares(self) -> dict[str, float]:
        shares = self.real | {"empty": EMPTY_SHARE}
        return shares | {"generated": 1 - sum(shares.values())}


# By the number of axes. Thresholds were chosen on the training images of sets that it never saw.
RECIPES = {
    2: Recipe(26_700, 56, 8, 10, {n: s.share for n, s in SOURCES.items()}, 0.5, 1.2, 0.5, 0.37),
    3: Recipe(6000, 20, 4, 5, {}, 0.3, 1.6, 0.5, 0.38),
}


def base_plan(axes: int, steps: int | None = None) -> HeatmapPlan:
    """For cells as wide as the network's input has them. `rescaled` gives it for any others."""
    base, recipe = BASES[axes], RECIPES[axes]
    return HeatmapPlan(
        normaliser=Normaliser(floors=(BASE_FLOOR,), any_channels=True),
        classes=[DEFAULT_CLASS],
        diameter=base.network.oversample * base.diameter,
        scale=1 / base.network.oversample,
        z_step=Z_STEP if axes == 3 else None,
        tile=base.tile,
        architecture=base.network,
        decoder_widths=base.decoder,
        embedding=base.embedding,
        counts_crowds=True,
        window=base.windows[0],
        sigma=base.sigma,
        crop=recipe.crop,
        batch=recipe.batch,
        stretch=0.33,
        degradation=1.0 if axes == 2 else 0.5,  # a generated stack has faults of its own
        schedule=Schedule(
            steps=steps or recipe.steps, learning_rate=4e-3, weight_decay=0.05, frozen_share=0.1
        ),
    )


def pretrain(
    corpus: Mapping[str, Sequence[TrainingImage]], plan: HeatmapPlan, run: TrainingRun
) -> Network:
    """`corpus` holds the images of each of its recipe's `shares`."""
    shares, masks = RECIPES[plan.axes].shares, RECIPES[plan.axes].masks_per_crop
    recolour = recoloured if plan.colours > 1 else inverted
    images = [image for name in shares for image in corpus[name]]
    odds = np.concatenate([share * _odds(corpus[name]) for name, share in shares.items()])
    torch.manual_seed(run.seed)
    network = Network(plan)

    def draw(step: int, rng: Generator) -> list[Crop]:
        chosen = [images[k] for k in rng.choice(len(images), plan.batch, p=odds)]
        crops = [image.random_crop(plan, masks, rng, recolour) for image in chosen]
        if step >= (1 - LATE_SHARE) * plan.schedule.steps:
            empty = corpus["empty"][int(rng.integers(len(corpus["empty"])))]
            crops.append(empty.noise_crop(plan, rng))
        return [c._replace(image=c.image.expand(plan.colours, *c.image.shape[1:])) for c in crops]

    fit(network, draw, lambda crops, _: training_loss(network, crops), plan.schedule, run)
    return network


def calibrated_base(network: Network, plan: HeatmapPlan) -> HeatmapDetector:
    *_, threshold, cell_mass, duplicate, level = RECIPES[plan.axes]
    return HeatmapDetector(plan, threshold, network, cell_mass, duplicate, level)


def recoloured(image: Array, rng: Generator) -> Array:
    """Cells may be dark or bright, and grey or of any colour."""
    chance = rng.random()
    if len(image) == 1 and chance < 0.12:  # one dye, shown in some of three channels
        image = (
            image * rng.permutation([1, *(rng.random(2) < 0.4)]).astype(np.float32)[:, None, None]
        )
    elif len(image) > 1 and chance < 0.2:
        image = np.tensordot(rng.dirichlet([1] * len(image)).astype(np.float32), image, 1)[None]
    elif len(image) > 1 and chance < 0.35:
        image = rng.permutation(image)
    return inverted(image, rng)


def inverted(image: Array, rng: Generator) -> Array:
    """Now and then, if it is grey."""
    return -image if len(image) == 1 and rng.random() < 0.1 else image


def _odds(images: Sequence[TrainingImage]) -> Array:
    """An image with more cells is drawn more often, but not in proportion."""
    weights = np.array([len(image.points) + 2 for image in images]) ** 0.4
    return weights / weights.sum()
