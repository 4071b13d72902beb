"""Scoring a model's results against held-out annotations."""

from pathlib import Path

from unclump.evaluation.tables import class_rows, criteria_for, tolerance_rows
from unclump.figures.curves import tolerance_figure
from unclump.figures.style import save_figure
from unclump.io.tables import write_rows
from unclump.steps.held_out import default_radius, read_trials, split_label, truth_of


def score(
    models: list[Path],
    manifests: list[Path],
    found: list[Path],
    summary: Path,
    per_image: Path,
    tolerance: Path,
    figure: Path,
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
    rows = [
        {"sample": sample.name, "image": sample.label, "split": label["split"]}
        | {name: v for name, v in criteria.score([pair]).items() if not name.endswith("_sd")}
        for sample, pair in scored
    ]
    write_rows(per_image, rows, first=["sample", "image", "split"])
    rows = [label | row for row in tolerance_rows(pairs, criteria)]
    write_rows(tolerance, rows, first=["class"])
    save_figure(tolerance_figure(rows), figure)
