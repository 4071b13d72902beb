"""Precision-recall curves, and scores, for the three variants of an `mser` model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from unclump.evaluation.counts import Scores, pooled_curve
from unclump.evaluation.points import point_scores
from unclump.figures.curves import precision_recall_figure
from unclump.figures.style import save_figure
from unclump.io.tables import write_rows
from unclump.models import load
from unclump.mser.candidates import Candidates, describe_regions, extract_regions
from unclump.mser.curves import OFFSETS, curve, detections
from unclump.mser.model import VARIANTS, Model
from unclump.objects import Objects
from unclump.settings import Variant
from unclump.steps.held_out import Trial, default_radius, read_trials, split_label

# A held-out image's model, its candidate regions, and its annotation.
Described = tuple[Model, Candidates, Objects]


def trace(
    models: list[Path],
    manifests: list[Path],
    found: list[Path],
    curves: Path,
    variants: Path,
    figure: Path,
    radius: float | None = None,
) -> None:
    """In the tables, τ is counted from the value that training chose, so that folds can pool."""
    trials = read_trials(models, manifests, found)
    images, radius = list(_described(trials)), radius or default_radius(trials)
    label = {"split": split_label(trials)}
    points = [row for variant in VARIANTS for row in _curve_rows(images, variant, radius)]
    scores = [{"variant": v} | label | _scores(images, v, radius) for v in VARIANTS]
    write_rows(curves, points, first=["variant", "tau"])
    write_rows(variants, scores)
    save_figure(precision_recall_figure(points, scores), figure)


def _curve_rows(images: list[Described], variant: Variant, radius: float) -> list[dict[str, Any]]:
    per_image = [
        curve(model, image, truth.points, variant, radius, model.offsets[variant] + OFFSETS)
        for model, image, truth in images
    ]
    return [
        {"variant": variant, "tau": tau, **tally._asdict()}
        | {"precision": tally.precision, "recall": tally.recall, "F1": tally.f1}
        for tau, tally in zip(OFFSETS, pooled_curve(per_image), strict=False)
    ]


def _scores(images: list[Described], variant: Variant, radius: float) -> Scores:
    """At the τ that training chose."""
    pairs = []
    for model, image, truth in images:
        (points,) = detections(model, image, variant, [model.offsets[variant]])
        pairs.append((truth, Objects.of(truth.shape, points)))
    return point_scores(pairs, radius)


def _described(trials: list[Trial]) -> Iterator[Described]:
    for trial in trials:
        for _, example, _ in trial.held_out():
            model = cast(Model, load(trial.folder, example.pixel_size_um))
            parts = extract_regions(example.image, model.plan)
            image = describe_regions(parts, example.objects, example.region, model.plan)
            yield model, image, example.truth
