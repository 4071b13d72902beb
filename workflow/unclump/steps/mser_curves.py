"""Precision-recall curves, and scores, for the three variants of an `mser` model."""

from pathlib import Path
from typing import cast

import numpy as np

from unclump.card import read_card
from unclump.evaluation.points import point_scores
from unclump.figures.curves import precision_recall_figure
from unclump.figures.style import save_figure
from unclump.io.tables import write_table
from unclump.models import load
from unclump.mser.candidates import describe_regions, extract_regions
from unclump.mser.curves import OFFSETS, curve, detections
from unclump.mser.model import VARIANTS, Model
from unclump.objects import Objects
from unclump.samples import read_manifest
from unclump.steps.batches import model_folder, read_results
from unclump.steps.held_out import held_out, split_label


def trace(
    model: Path,
    manifest: Path,
    found: list[Path],
    curves: Path,
    variants: Path,
    figure: Path,
    radius: float | None = None,
) -> None:
    card, trained = read_card(model_folder(model)), cast(Model, load(model_folder(model)))
    samples, radius = read_manifest(manifest), radius or card.diameter / 2
    plan = trained.plan
    images = [
        (describe_regions(extract_regions(e.image, plan), e.objects, e.region, plan), e.truth)
        for _, e, _ in held_out(read_results(samples, found), card)
    ]
    points, scores = [], []
    for variant in VARIANTS:
        tallies = curve(
            trained, [(image, truth.points) for image, truth in images], variant, radius
        )
        points += [
            {"variant": variant, "tau": tau, **t._asdict()}
            | {"precision": t.precision, "recall": t.recall, "F1": t.f1}
            for tau, t in zip(OFFSETS, tallies, strict=False)
        ]
        own = np.array([trained.offsets[variant]])
        pairs = [
            (truth, Objects.of(truth.shape, detections(trained, image, variant, own)[0]))
            for image, truth in images
        ]
        label = {"variant": variant, "tau": own[0], "split": split_label(samples)}
        scores.append(label | point_scores(pairs, radius))
    columns = ["variant", "tau", "true", "found", "matched", "precision", "recall", "F1"]
    write_table(curves, columns, points)
    write_table(variants, list(scores[0]), scores)
    save_figure(precision_recall_figure(points, scores), figure)
