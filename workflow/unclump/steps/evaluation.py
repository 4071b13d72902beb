"""Scoring a model's results against held-out annotations."""

from pathlib import Path
from typing import Any

from unclump.evaluation.tables import class_rows, criteria_for, tolerance_rows
from unclump.figures.charts import worst_figure
from unclump.figures.curves import tolerance_figure
from unclump.figures.overlays import draw_overlay
from unclump.figures.style import save_figure
from unclump.io.pictures import detection_image, read_picture
from unclump.io.tables import write_rows
from unclump.objects import Objects, class_names
from unclump.samples import Sample
from unclump.steps.held_out import default_radius, read_trials, split_label, truth_of

WORST_SHOWN = 3


def score(
    models: list[Path],
    manifests: list[Path],
    found: list[Path],
    summary: Path,
    per_image: Path,
    tolerance: Path,
    figure: Path,
    worst: Path,
    radius: float | None = None,
) -> None:
    trials = read_trials(models, manifests, found)
    scored = [
        (sample, (truth_of(example, trial.card), objects))
        for trial in trials
        for sample, example, objects in trial.held_out()
    ]
    pairs = [pair for _, pair in scored]
    truths = [truth for truth, _ in pairs]
    criteria = criteria_for(
        truths, trials[0].card.method == "isoo", radius or default_radius(trials)
    )
    label = {"split": split_label(trials), "images": len(pairs)}
    write_rows(summary, [label | row for row in class_rows(pairs, criteria)], first=["class"])
    rows: list[dict[str, Any]] = [
        {"sample": sample.name, "image": sample.label, "split": label["split"]}
        | {name: v for name, v in criteria.score([pair]).items() if not name.endswith("_sd")}
        for sample, pair in scored
    ]
    write_rows(per_image, rows, first=["sample", "image", "split"])
    _draw_worst(scored, [row["true"] + row["found"] - 2 * row["matched"] for row in rows], worst)
    rows = [label | row for row in tolerance_rows(pairs, criteria)]
    write_rows(tolerance, rows, first=["class"])
    save_figure(tolerance_figure(rows), figure)


def _draw_worst(
    scored: list[tuple[Sample, tuple[Objects, Objects]]], errors: list[int], out: Path
) -> None:
    rows = []
    for index in sorted(range(len(scored)), key=lambda k: -errors[k])[:WORST_SHOWN]:
        sample, (truth, found) = scored[index]
        image, classes = detection_image(sample, read_picture(sample)), class_names([truth, found])
        title = f"{sample.name[-24:]}, {errors[index]} missed or extra"
        rows.append(
            (
                title,
                draw_overlay(image, truth, classes, truth.region),
                draw_overlay(image, found, classes, truth.region),
            )
        )
    save_figure(worst_figure(rows), out)
