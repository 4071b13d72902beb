"""Learning to score regions from dots: the binary SVM, the structured SVM, and the offset τ.

The workflow runs the same stages, each as a rule.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.svm import LinearSVC

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.core.examples import Example, TrainingSet
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings, Variant
from unclump.evaluation.counts import pooled_curve
from unclump.methods.mser.candidates import Candidates, describe_candidates, extract_candidates
from unclump.methods.mser.cutting_plane import Oracle, minimise
from unclump.methods.mser.detector import OFFSETS, VARIANTS, MserDetector, precision_recall_curve
from unclump.methods.mser.plan import CROPS, EMPTY_FIELDS, MserPlan, make_plan, normalised_set
from unclump.methods.thresholds import smoothed_argmax
from unclump.regions.select import best_selection

log = logging.getLogger(__name__)

BINARY_C = 1.0
# C / M in equation 3, for images of 100 dots. Scaling by dots makes the image size irrelevant.
STRUCTURED_C = 1.0
MOST_ORACLES = 8

Described = Sequence[tuple[Candidates, Example]]


def train(training_set: TrainingSet, settings: TrainingSettings, run: TrainingRun) -> MserDetector:
    plan = make_plan(training_set.training, settings)
    training_set = normalised_set(training_set, plan)
    images = []
    for example in training_set.examples:
        images.append(describe_candidates(extract_candidates(example.image, plan), example, plan))
        run.report("Finding regions", len(images), len(training_set.examples))
    binary = binary_weights(images[: len(training_set.training)])
    return learn(training_set, plan, images, binary, settings.variant, run)


def learn(
    training_set: TrainingSet,
    plan: MserPlan,
    images: Sequence[Candidates],
    binary: Array,
    variant: Variant,
    run: TrainingRun,
) -> MserDetector:
    """From the binary SVM's weights and the candidates of each of `training_set.examples`."""
    count = len(training_set.training)
    structured = structured_weights(images[:count], binary, run)
    described = list(zip(images, training_set.examples, strict=True))
    # From the annotated images alone, as degrading them hides the brightness that tells a class.
    classes = _class_weights(plan, described[: count - EMPTY_FIELDS - CROPS], structured)
    weights = {"binary": binary, "structured": structured, "classes": classes}
    detector = MserDetector(plan, weights, {}, variant)
    offsets = {name: _best_offset(detector, name, described) for name in VARIANTS}
    return replace(detector, offsets=offsets)


def binary_weights(images: Sequence[Candidates]) -> Array:
    """Regions with exactly one dot are positive. The one-hot area acts as the intercept."""
    features = np.concatenate([image.features[image.counted] for image in images])
    positive = np.concatenate([image.dots[image.counted] == 1 for image in images])
    if not positive.any():
        raise InputError(
            "no bright or dark region of the training images holds exactly one dot;"
            " check that x and y are not swapped, or set 'diameter'"
        )
    # A region with no features must score 0, which also keeps both classes present.
    features = np.vstack([features, np.zeros_like(features[0])])
    positive = np.append(positive, False)
    return LinearSVC(C=BINARY_C, fit_intercept=False, dual=False).fit(features, positive).coef_[0]


def structured_weights(images: Sequence[Candidates], binary: Array, run: TrainingRun) -> Array:
    """Learn twice, as the authors' code does. The first result picks a better ground truth."""

    def report(passes_done: int, closed: float) -> None:
        run.report("Training", 100 * passes_done + int(100 * closed), 200)

    weights = binary
    for passes_done in range(2):
        pairs = [(image, ground_truth(image, weights)) for image in images]
        oracles = [_oracle(pairs[k::MOST_ORACLES]) for k in range(min(len(pairs), MOST_ORACLES))]
        cost = STRUCTURED_C * 100 / sum(truth.sum() for _, truth in pairs)
        weights, bounds = minimise(oracles, weights, cost, on_round=partial(report, passes_done))
        log.debug("After %d rounds the optimum lies in [%.3f, %.3f]", len(bounds), *bounds[-1])
    report(2, 0)
    return weights


def ground_truth(image: Candidates, weights: Array) -> Array:
    """For each dot, the best-scoring region that holds it alone. No two of these can overlap."""
    alone = np.flatnonzero((image.dots == 1) & image.counted)
    alone = alone[np.argsort(-(image.features[alone] @ weights), kind="stable")]
    chosen = np.zeros(len(image.parent), bool)
    chosen[alone[np.unique(image.dot[alone], return_index=True)[1]]] = True
    return chosen


def candidate_losses(dots: Array) -> Array:
    """What picking a region adds to the loss: |n - 1| - n, so +1 with no dot and otherwise -1.

    The paper's last step in equation 5 simplifies this wrongly.
    """
    return np.abs(dots - 1) - dots


def most_violated(image: Candidates, weights: Array) -> Array:
    """Loss-augmented inference, equation 5."""
    values = image.features @ weights.astype(np.float32) + candidate_losses(image.dots)
    return best_selection(image.parent, np.where(image.counted, values, -np.inf))


def _oracle(group: list[tuple[Candidates, Array]]) -> Oracle:
    """The loss is counted from the ground truth's, since a dot with no region is always missed."""

    def oracle(weights: Array) -> tuple[Array, float]:
        direction, loss = np.zeros(len(weights)), 0.0
        for image, truth in group:
            change = most_violated(image, weights).astype(float) - truth
            changed = np.flatnonzero(change)
            direction += change[changed] @ image.features[changed]
            loss += change @ candidate_losses(image.dots)
        return direction, loss

    return oracle


def _best_offset(detector: MserDetector, variant: Variant, described: Described) -> float:
    """The τ with the best F1.

    Training images help to choose it: 92 weights barely overfit, and a τ from the few
    validation images alone is noisy.
    """
    radius = detector.plan.diameter / 2
    per_image = [
        precision_recall_curve(detector, image, example.truth.points, variant, radius, OFFSETS)
        for image, example in described
    ]
    return float(OFFSETS[smoothed_argmax([counts.f1 for counts in pooled_curve(per_image)])])


def _class_weights(plan: MserPlan, training: Described, structured: Array) -> Array:
    """(classes, features): linear scores for the class of a chosen region. Not in the paper."""
    features, names = [], []
    for image, example in training:
        chosen = ground_truth(image, structured)
        features.append(image.features[chosen])
        names.append(example.objects.classes[image.dot[chosen]])
    labels, weights = np.concatenate(names), np.zeros((len(plan.classes), len(structured)))
    for row, name in zip(weights, plan.classes, strict=True):
        if 0 < np.count_nonzero(labels == name) < len(labels):
            svm = LinearSVC(fit_intercept=False, dual=False)
            row[:] = svm.fit(np.concatenate(features), labels == name).coef_[0]
        else:
            row[:] = 1 if name in labels else -1
    return weights
