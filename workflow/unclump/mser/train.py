"""The last stage of training: from two weight vectors to a model with classes and thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unclump.evaluation.counts import pooled_curve
from unclump.evaluation.thresholds import steadiest_best
from unclump.examples import Example
from unclump.mser.candidates import Candidates
from unclump.mser.curves import OFFSETS, curve
from unclump.mser.learn import class_weights, ground_truth
from unclump.mser.model import VARIANTS, Model
from unclump.mser.plan import Plan
from unclump.objects import Array
from unclump.settings import Variant

Described = Sequence[tuple[Candidates, Example]]


def finish_model(
    plan: Plan,
    weights: dict[str, Array],
    training: Described,
    validation: Described,
    variant: Variant,
) -> Model:
    """Each variant takes the τ with the best F1.

    Training images help to choose it: 92 weights barely overfit, and a τ from the few
    validation images alone is noisy.
    """
    classes = _class_weights(plan, training, weights["structured"])
    model = Model(plan, {**weights, "classes": classes}, {}, variant)
    offsets = {}
    for name in VARIANTS:
        per_image = [
            curve(model, image, example.truth.points, name, plan.diameter / 2, OFFSETS)
            for image, example in (*training, *validation)
        ]
        offsets[name] = float(OFFSETS[steadiest_best([t.f1 for t in pooled_curve(per_image)])])
    return replace(model, offsets=offsets)


def _class_weights(plan: Plan, training: Described, structured: Array) -> Array:
    features, names = [], []
    for image, example in training:
        chosen = ground_truth(image, structured)
        features.append(image.features[chosen])
        names.append(example.objects.classes[image.dot[chosen]])
    labels = np.searchsorted(plan.classes, np.concatenate(names))
    return class_weights(np.concatenate(features), labels, len(plan.classes))
