"""The tables and COCO masks of one model on one dataset."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unclump.card import Card, read_card
from unclump.io.coco import write_coco
from unclump.io.tables import write_rows, write_table
from unclump.objects import Objects
from unclump.samples import Sample, read_manifest
from unclump.steps.batches import Result, model_folder, read_results

OBJECT_COLUMNS = ["sample", "image", "object", "x", "y", "class", "score", "outline", "area"]


def write(model: Path, manifest: Path, found: list[Path], counts: Path) -> None:
    """Write `counts`, and beside it the tables and masks of the objects and of any patches."""
    card, samples = read_card(model_folder(model)), read_manifest(manifest)
    folder = counts.parent
    rows = [_count_row(result, card) for result in read_results(samples, found)]

    def export(table: Path, masks: Path, classes: list[str], patches: bool) -> None:
        def each() -> Iterator[tuple[Sample, Objects]]:
            for sample, objects, _ in read_results(samples, found):
                chosen = objects.patches if patches and objects is not None else objects
                if chosen is not None:
                    yield sample, chosen

        write_table(table, OBJECT_COLUMNS, (row for pair in each() for row in _object_rows(*pair)))
        write_coco(masks, ((sample.label, objects) for sample, objects in each()), classes)

    export(folder / "objects.csv", folder / "instances.json", card.classes, patches=False)
    patch_files = (folder / "patches.csv", folder / "patches.json")
    for stale in patch_files:
        stale.unlink(missing_ok=True)
    if card.patch_classes:
        export(*patch_files, list(card.patch_classes.values()), patches=True)
    write_rows(counts, rows)


def _count_row(result: Result, card: Card) -> dict[str, Any]:
    """Counts are empty, never 0, where the image could not be read."""
    sample, found, problem = result
    tally = Counter([] if found is None else found.classes.tolist())
    counts = {"count": tally.total()} | {f"count_{name}": tally[name] for name in card.classes}
    split = "train" if sample.split == "parts" else sample.split
    row = {
        "sample": sample.name,
        "image": sample.label,
        "split": split if sample.annotated or split == "test" else "",
        **(dict.fromkeys(counts) if found is None else counts),
        "problem": problem,
    }
    return row | {f"sheet_{k}" if k in row else k: text for k, text in sample.extra.items()}


def _object_rows(sample: Sample, objects: Objects) -> Iterator[dict[str, Any]]:
    points, scores = objects.points.round(2).tolist(), objects.scores.round(4).tolist()
    for index, (outline, name) in enumerate(zip(objects.outlines, objects.classes, strict=True)):
        yield {
            "sample": sample.name,
            "image": sample.label,
            "object": index + 1,
            "x": points[index][0],
            "y": points[index][1],
            "class": name,
            "score": scores[index],
            "outline": "found" if outline else "none",
            "area": outline.area if outline else None,
        }
