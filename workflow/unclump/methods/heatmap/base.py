"""The pretrained base that ships with unclump, and how its weights fit another plan."""

import json
import math
from dataclasses import replace
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from unclump import BASE_FOLDER
from unclump.core.arrays import Array
from unclump.methods.heatmap.detector import HeatmapDetector, restore
from unclump.methods.heatmap.plan import HeatmapPlan
from unclump.nets.weights import weights_of

FIRST_LAYER, PEAKS = "0.levels.0.1.0.weight", "2."


@cache
def base_detector() -> HeatmapDetector:
    card = json.loads((BASE_FOLDER / "model.json").read_bytes())
    return restore(card["model"], load_file(BASE_FOLDER / "weights.safetensors"))


def base_for(diameter: float) -> HeatmapDetector:
    """The base, for cells that are so many pixels wide."""
    base = base_detector()
    return replace(base, plan=base.plan.rescaled(base.plan.diameter / diameter))


def starting_weights(plan: HeatmapPlan) -> dict[str, Array]:
    """The base's, for the plan's channels and classes. They find what the base finds in grey."""
    weights = weights_of(base_detector().network)
    colours, contrast = np.split(weights[FIRST_LAYER], [-1], axis=1)
    if plan.colours != colours.shape[1]:
        shared = colours.sum(axis=1, keepdims=True) / plan.colours
        weights[FIRST_LAYER] = np.concatenate([shared] * plan.colours + [contrast], axis=1)
    rows = [0, *[1] * len(plan.classes), 2]  # the background, each class, and the density
    weight, bias = weights[PEAKS + "weight"][rows], weights[PEAKS + "bias"][rows]
    bias[1:-1] -= math.log(len(plan.classes))
    return weights | {PEAKS + "weight": weight, PEAKS + "bias": bias}
