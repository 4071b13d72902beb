"""Telling classes apart by brightness, on a scale that is the same for every field.

A method sees each field scaled by its own cells, so all-dim and all-bright fields look alike to it.
Where that matters, a logistic regression decides each object's class again, from the class that the
method gave (its call) and the object's brightness in raw units. Images here are raw, with channels
last. A channel's polarity is 1 if objects are brighter than the background, and -1 if darker.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from unclump.core.arrays import Array, Box, spacing
from unclump.core.card import BrightnessClassifier
from unclump.core.examples import Example
from unclump.core.objects import Object, Objects
from unclump.imaging.intensity import sample_values
from unclump.imaging.padding import dilated, find_padding
from unclump.methods.plan import Plan

OTHER_BRIGHTNESS = "brightness unlike the training images"

# The spread of the brightness features, where a call's is 1. The penalty on weights then prefers
# brightness, where either would do.
BRIGHTNESS_SCALE = 4.0
# Brightness depends on the exposure, so it is used only if the error rate is at least this.
LEAST_ERRORS = 0.05
MOST_RATIO = 1.5  # by which a field's median object may lie outside the training objects' range


def fit_classifier(
    examples: Sequence[Example],
    detections: Sequence[Objects],
    predict: Callable[[Array], Objects],
    plan: Plan,
) -> BrightnessClassifier | None:
    """From the method's `detections` in annotated images. None if its calls are good enough.

    A method may call a mixed field right by comparing neighbours, and fail on a pure one. So it
    is asked again with all objects made equally faint, which leaves it only shape and texture.
    """
    pairs = [(e, found) for e, found in zip(examples, detections, strict=True) if len(found)]
    if len(plan.classes) < 2 or not pairs:
        return None
    from sklearn.linear_model import LogisticRegression  # which takes a second to import

    polarities = _polarities(pairs, plan)
    glass_quantile = BrightnessClassifier.model_fields["glass_quantile"].default
    backgrounds = [_background(e.image, polarities, glass_quantile, plan) for e, _ in pairs]
    contrasts = [
        _contrasts(e.image, found, polarities, background, plan.diameter)
        for (e, found), background in zip(pairs, backgrounds, strict=True)
    ]
    every = np.concatenate(contrasts)
    most = np.quantile(every, 0.99, axis=0).clip(1e-12)
    least, faint = np.quantile(every, [0.01, 0.1], axis=0).clip(most / 1000)
    rows = []
    for (example, found), contrast, background in zip(pairs, contrasts, backgrounds, strict=True):
        equalised = _dimmed(
            example.image, found, faint / contrast.clip(faint), background.astype(np.float32)
        )
        for objects in (found, predict(equalised)):
            matched, truth = _matched(objects, example.truth, plan)
            seen = _contrasts(example.image, matched, polarities, background, plan.diameter)
            rows.append((matched.labels(plan.classes), np.log(seen.clip(least, most)), truth))
    calls, logs, labels = map(np.concatenate, zip(*rows, strict=True))
    if len(np.unique(labels)) < len(plan.classes):
        return None
    # Never under a tenth, so that a channel in which all objects are alike gets no weight.
    middle, gain = logs.mean(axis=0), BRIGHTNESS_SCALE / logs.std(axis=0).clip(0.1)
    scaled = (logs - middle) * gain
    features = np.column_stack([np.eye(len(plan.classes))[calls], scaled])
    regression, alone = (
        LogisticRegression(class_weight="balanced", max_iter=1000).fit(inputs, labels)
        for inputs in (features, scaled)
    )
    is_dimmed = np.concatenate(
        [np.full(len(truth), k % 2 == 1) for k, (*_, truth) in enumerate(rows)]
    )
    if not needs_brightness(
        labels, calls, regression.predict(features), alone.predict(scaled), is_dimmed
    ):
        return None
    weights = np.column_stack([regression.coef_, regression.intercept_])
    if len(weights) == 1:  # of two classes, the first has none
        weights = np.vstack([np.zeros_like(weights), weights])
    of_calls, of_logs = weights[:, : len(plan.classes)], weights[:, len(plan.classes) : -1] * gain
    return BrightnessClassifier(
        sides=polarities.tolist(),
        least=least.tolist(),
        most=most.tolist(),
        call_scores=(of_calls.T + weights[:, -1] - of_logs @ middle).tolist(),
        log_weights=of_logs.T.tolist(),
        glass_quantile=glass_quantile,
    )


def needs_brightness(
    labels: Array, calls: Array, with_brightness: Array, by_brightness: Array, is_dimmed: Array
) -> bool:
    """Whether brightness halves the method's errors, or else clearly tells more than shape does.

    Dim and bright cells may overlap, so that no rule halves the errors. But a little help with
    classes that differ in shape, or that are simply hard, is not worth depending on the exposure.
    """
    before, after = _errors(calls, labels), _errors(with_brightness, labels)
    if before < LEAST_ERRORS:
        return False
    if after <= before / 2:
        return True
    # Two standard errors at their largest, where each object was seen twice.
    chance = np.sqrt(np.mean(2 / np.bincount(labels)) / len(np.unique(labels)))
    margin = max(LEAST_ERRORS, float(chance))
    by_shape = _errors(calls[is_dimmed], labels[is_dimmed]) if is_dimmed.any() else before
    return after < before - LEAST_ERRORS and _errors(by_brightness, labels) < by_shape - margin


def reclassified(
    found: Objects, image: Array, classifier: BrightnessClassifier | None, plan: Plan
) -> Objects:
    """With a warning if the field's objects are far brighter or dimmer than any in training."""
    if not classifier or not len(found):
        return found
    least, most, weights = map(
        np.array, (classifier.least, classifier.most, classifier.log_weights)
    )
    polarities = np.array(classifier.sides)
    background = _background(image, polarities, classifier.glass_quantile, plan)
    contrasts = _contrasts(image, found, polarities, background, plan.diameter)
    scores = np.array(classifier.call_scores)[found.labels(plan.classes)]
    scores += np.log(contrasts.clip(least, most)) @ weights
    typical = np.median(contrasts, axis=0)
    is_outside = (typical < least / MOST_RATIO) | (typical > most * MOST_RATIO)
    influence = np.ptp(weights, axis=1) * np.log(most / least)
    is_unlike = is_outside[influence >= influence.max() / 3].any()
    return replace(
        found,
        classes=np.array(plan.classes)[scores.argmax(axis=1)],
        warnings=(*found.warnings, OTHER_BRIGHTNESS) if is_unlike else found.warnings,
    )


def _contrasts(
    image: Array, objects: Objects, polarities: Array, background: Array, diameter: float
) -> Array:
    """(n, channels): how far each object's mean lies from the background, times the polarity."""
    means = np.reshape([_mean(image, cell, diameter) for cell in objects], (-1, len(polarities)))
    return np.nan_to_num(polarities * (means - background))


def _mean(image: Array, cell: Object, diameter: float) -> Array:
    """(channels,) the mean within its outline, or else in a small square around its point."""
    if cell.outline:
        pixels = image[cell.outline.slices][cell.outline.mask]
    else:
        x, y, *z = np.rint(cell.point).astype(int).clip(0, np.subtract(cell.shape[::-1], 1))
        reach = round(diameter / 5)
        square = (slice(max(middle - reach, 0), middle + reach + 1) for middle in (y, x))
        box: Box = (*map(int, z), *square)
        pixels = image[box].reshape(-1, image.shape[-1])
    return np.ma.masked_invalid(pixels).mean(axis=0, dtype=float).filled(np.nan)


def _background(image: Array, polarities: Array, quantile: float, plan: Plan) -> Array:
    """(channels,) the level of the whole field's bare background."""
    shares = 0.5 - polarities * (0.5 - quantile)
    pairs = zip(_field_values(image, plan), shares, strict=True)
    return np.array([np.quantile(values, share) if len(values) else 0 for values, share in pairs])


def _field_values(image: Array, plan: Plan) -> list[Array]:
    """For each channel, a sample of the pixels that are not padding, from up to five planes."""
    depths = range(0, len(image), len(image) // 5 + 1)
    rules, sampling = plan.normaliser.padding, plan.normaliser.sampling
    samples = []
    for plane in [image] if image.ndim == 3 else [image[z] for z in depths]:
        if (padding := find_padding(plane, plan.diameter, rules)) is not None:
            plane = np.where(dilated(padding, rules.margin)[..., None], np.nan, plane)
        samples.append([sample_values(c, sampling) for c in np.moveaxis(plane, 2, 0)])
    return [np.concatenate(parts).astype(float) for parts in zip(*samples, strict=True)]


def _polarities(pairs: Sequence[tuple[Example, Objects]], plan: Plan) -> Array:
    """(channels,) 1 where objects are brighter than their fields on average, and otherwise -1."""
    excesses = []
    for example, found in pairs:
        means = np.array([_mean(example.image, cell, plan.diameter) for cell in found])
        excesses.append(means - [c.mean() for c in _field_values(example.image, plan)])
    return np.where(np.nanmean(np.concatenate(excesses), axis=0) < 0, -1, 1)


def _dimmed(image: Array, objects: Objects, gains: Array, background: Array) -> Array:
    """Scale each pixel's contrast by its nearest object's (channels,) gains."""
    places = np.rint(objects.points[:, ::-1]).astype(int).clip(0, np.subtract(objects.shape, 1))
    owners = np.full(objects.shape, -1, np.int32)
    owners[*places.T] = np.arange(len(objects))
    steps = spacing(len(objects.shape), objects.z_step)[::-1]
    owners = owners[*ndimage.distance_transform_edt(owners < 0, steps, False, True)]
    return (
        background + (np.asarray(image, np.float32) - background) * gains.astype(np.float32)[owners]
    )


def _matched(found: Objects, truth: Objects, plan: Plan) -> tuple[Objects, Array]:
    """The detections within half a diameter of an annotated object, and that one's class index."""
    steps = spacing(len(found.shape), plan.z_step)
    gaps, nearest = KDTree(truth.points * steps).query(found.points * steps)
    near = gaps <= plan.diameter / 2
    return found[near], truth.labels(plan.classes)[nearest[near]]


def _errors(calls: Array, labels: Array) -> float:
    """The share of wrong calls, with every class counting alike."""
    return float(np.mean([np.mean(calls[labels == k] != k) for k in np.unique(labels)]))
