"""Scoring a model's results against held-out annotations."""

from dataclasses import replace
from pathlib import Path

from unclump.card import Card, read_card
from unclump.evaluation.tables import class_rows, criteria_for, tolerance_rows
from unclump.examples import Example
from unclump.figures.curves import tolerance_figure
from unclump.figures.style import save_figure
from unclump.io.tables import write_rows
from unclump.objects import Objects, connected_outlines
from unclump.samples import read_manifest
from unclump.steps.batches import model_folder, read_results
from unclump.steps.held_out import held_out, split_label


def score(
    model: Path,
    manifest: Path,
    found: list[Path],
    summary: Path,
    per_image: Path,
    tolerance: Path,
    figure: Path,
    radius: float | None = None,
) -> None:
    card, samples = read_card(model_folder(model)), read_manifest(manifest)
    scored = [
        (sample, (_truth(example, card), objects))
        for sample, example, objects in held_out(read_results(samples, found), card)
    ]
    pairs = [pair for _, pair in scored]
    truths = [truth for truth, _ in pairs]
    criteria = criteria_for(truths, card.method == "isoo", radius or card.diameter / 2)
    label = {"split": split_label(samples), "images": len(pairs)}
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


def _truth(example: Example, card: Card) -> Objects:
    """The annotated objects that count, with the connected patches of each semantic class."""
    if example.semantic is None:
        return example.truth
    patches = [
        (outline, name)
        for value, name in card.patch_classes.items()
        for outline in connected_outlines(example.semantic == value)
    ]
    outlines, classes = [outline for outline, _ in patches], [name for _, name in patches]
    whole = Objects.of(example.objects.shape, outlines=outlines, classes=classes)
    return replace(example.objects, patches=whole).inside(example.region)
