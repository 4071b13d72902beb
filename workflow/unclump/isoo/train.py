"""Training an `isoo` model, and choosing its thresholds."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from unclump.evaluation.counts import Tally, steadiest_best
from unclump.evaluation.masks import overlaps, tally_masks
from unclump.examples import Example
from unclump.isoo.crops import Crop, Scene
from unclump.isoo.decode import Thresholds, back_transform
from unclump.isoo.loss import training_loss
from unclump.isoo.model import Model
from unclump.isoo.network import Network
from unclump.isoo.plan import Plan
from unclump.nets.loop import device_of, fit
from unclump.normalise import Normaliser

log = logging.getLogger(__name__)

SCORE_THRESHOLDS = np.linspace(0.04, 0.8, 39)
MASK_THRESHOLDS = (0.5, 0.4, 0.6)


def train(
    training: Sequence[Example], validation: Sequence[Example], plan: Plan, seed: int
) -> Model:
    normaliser = Normaliser.fit(training)
    scenes = [Scene.of(example, normaliser, plan) for example in training]
    torch.manual_seed(seed)
    network = Network(normaliser.channels, plan)
    # Crowded images are drawn more often, but an empty one still teaches background.
    shares = np.array([len(example.truth) for example in training], float)
    shares += shares.mean() / 4

    def crop_at(step: int, rng: np.random.Generator) -> Crop:
        scene = scenes[rng.choice(len(scenes), p=shares / shares.sum())]
        return scene.random_crop(plan, step < plan.certain_only_steps, rng)

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        crops = [crop_at(step, rng) for _ in range(plan.batch)]
        crops = [c.over(crop_at(step, rng)) if rng.random() < plan.stacking else c for c in crops]
        return training_loss(network, [crop.to(device_of(network)) for crop in crops], plan, rng)

    fit(network, loss_at, plan.schedule, seed)
    model = Model(normaliser, plan, Thresholds(), network)
    if plan.thresholds == "otsu":
        return model
    return replace(model, thresholds=choose_thresholds(model, validation))


def choose_thresholds(model: Model, validation: Sequence[Example]) -> Thresholds:
    """The thresholds with the best object F1. FNo would reward a flood of masks."""
    evidence = [model.evidence(example.image) for example in validation]
    options = []
    for level in MASK_THRESHOLDS:
        lenient = Thresholds(score=SCORE_THRESHOLDS[0], mask=level)
        per_image = []
        for example, seen in zip(validation, evidence, strict=True):
            found = back_transform(seen, model.plan, lenient).inside(example.region)
            truth = example.truth
            pairs = overlaps(truth.outlines, found.outlines)
            per_image.append(
                [tally_masks(pairs, len(truth), found.scores > t) for t in SCORE_THRESHOLDS]
            )
        index, f1 = steadiest_best([Tally.pooled(t) for t in zip(*per_image, strict=True)])
        options.append((f1, Thresholds(score=SCORE_THRESHOLDS[index], mask=level)))
    f1, best = max(options, key=lambda option: option[0])
    log.info("Thresholds %s give an object F1 near %.3f on validation images", best, f1)
    return best
