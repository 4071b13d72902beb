"""Scoring a model against held-out annotations, and comparing several on the same images."""

from dataclasses import replace
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from unclump.core.arrays import Array
from unclump.core.objects import Objects, class_names
from unclump.core.samples import Sample
from unclump.evaluation.summaries import class_rows, criteria_for, tolerance_rows
from unclump.io.images.loading import detection_image, load_image
from unclump.io.tables import write_rows
from unclump.methods import METHODS
from unclump.pipeline.steps.held_out import (
    OPTIMISTIC,
    match_radius,
    read_evaluations,
    split_label,
    truth_of,
)
from unclump.report.overlays import cross, draw_overlay, ring
from unclump.report.plots import save_figure, save_plot, tolerance_figure, worst_figure

WORST_SHOWN = 3


def score(
    models: list[Path],
    manifests: list[Path],
    found: list[Path],
    measured_on: Path,
    summary: Path,
    per_image: Path,
    tolerance: Path,
    figure: Path,
    worst: Path,
    radius: float | None = None,
) -> None:
    evaluations = read_evaluations(models, manifests, found)
    within = match_radius(radius, measured_on)
    scored, pairs = [], []
    for evaluation in evaluations:
        for sample, example, objects in evaluation.held_out():
            truth = truth_of(example, evaluation.card)
            scored.append((sample, (truth, objects)))
            pairs.append((within.to_scale(truth, example), within.to_scale(objects, example)))
    learns_outlines = METHODS[evaluations[0].card.method].learns_outlines
    criteria = criteria_for([truth for truth, _ in pairs], learns_outlines, within.pixels)
    label = {"split": split_label(evaluations), "images": len(pairs)}
    write_rows(summary, [label | row for row in class_rows(pairs, criteria)], first=["class"])
    rows: list[dict[str, Any]] = [
        {"sample": sample.name, "image": sample.label, "split": label["split"]}
        | {name: v for name, v in criteria.score([pair]).items() if not name.endswith("_sd")}
        for (sample, _), pair in zip(scored, pairs, strict=True)
    ]
    write_rows(per_image, rows, first=["sample", "image", "split"])
    _draw_worst(scored, [criteria.matches(*pair) for pair in pairs], worst)
    rows = [label | row for row in tolerance_rows(pairs, criteria)]
    write_rows(tolerance, rows, first=["class"])
    save_plot(tolerance_figure(rows), figure)


def _draw_worst(
    scored: list[tuple[Sample, tuple[Objects, Objects]]],
    matches: list[tuple[Array, Array]],
    out: Path,
) -> None:
    errors = [
        [
            np.delete(objects.points, kept, axis=0)
            for objects, kept in zip(pair, matched, strict=True)
        ]
        for (_, pair), matched in zip(scored, matches, strict=True)
    ]
    rows = []
    for index in sorted(range(len(scored)), key=lambda k: -sum(map(len, errors[k])))[:WORST_SHOWN]:
        sample, (truth, found) = scored[index]
        missed, extra = errors[index]
        image = detection_image(sample, load_image(sample))
        classes, truth = class_names([truth, found]), replace(truth, z_step=found.z_step)
        annotated, predicted = (
            draw_overlay(image, o, classes, truth.region) for o in (truth, found)
        )
        cross(ring(predicted, missed), extra)
        verdict = f"Found: {len(missed)} missed (rings), {len(extra)} extra (crosses)"
        rows.append((sample.name, {"Annotated": annotated, verdict: predicted}))
    save_figure(worst_figure(rows), out)


def compare(
    names: list[str],
    batch_counts: list[int],
    models: list[Path],
    manifests: list[Path],
    found: list[Path],
    measured_on: Path,
    out: Path,
    radius: float | None = None,
) -> None:
    """Score models on what none of them learned from.

    `found` has each model's batches in turn, and `batch_counts` how many each model has.
    """
    batches = iter(found)
    evaluations = [
        read_evaluations([model], [manifest], list(islice(batches, count)))[0]
        for count, model, manifest in zip(batch_counts, models, manifests, strict=True)
    ]
    held = [
        {s.name: (example, objects) for s, example, objects in e.held_out()} for e in evaluations
    ]
    within = match_radius(radius, measured_on)
    pairs: list[list[Any]] = [[] for _ in names]
    for sample in (name for name in held[0] if all(name in other for other in held)):
        examples = [results[sample][0] for results in held]
        regions = [example.region for example in examples if example.region is not None]
        example = replace(examples[0], region=reduce(np.logical_and, regions) if regions else None)
        truth = within.to_scale(example.truth, example)
        for of_model, results in zip(pairs, held, strict=True):
            objects = results[sample][1].inside(example.region)
            of_model.append((truth, within.to_scale(objects, example)))
    criteria = criteria_for([truth for truth, _ in pairs[0]], False, within.pixels)
    splits = {split_label([evaluation]) for evaluation in evaluations}
    label = {"split": OPTIMISTIC if OPTIMISTIC in splits else "test", "images": len(pairs[0])}
    rows = [
        {"model": name} | label | row
        for name, of_model in zip(names, pairs, strict=True)
        for row in class_rows(of_model, criteria)
    ]
    write_rows(out, rows, first=["model", "class"])
