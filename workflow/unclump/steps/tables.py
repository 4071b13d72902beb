"""The tables and COCO masks of one model on one dataset."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unclump.card import Card, read_card
from unclump.io.formats.coco import write_coco
from unclump.io.tables import column_key, write_rows, write_table
from unclump.samples import read_manifest
from unclump.steps.batches import Result, model_folder, read_results
from unclump.totals import totals

OBJECT_COLUMNS = ["sample", "image", "object", "x", "y", "class", "score", "outline"]


def write(model: Path, manifest: Path, found: list[Path], counts: Path) -> None:
    """Write `counts` and, beside it, the totals and the tables and masks of objects and patches."""
    card, samples = read_card(model_folder(model)), read_manifest(manifest)
    rows, columns = [], dict.fromkeys([*OBJECT_COLUMNS, "area"])
    for result in read_results(samples, found):
        rows.append(_count_row(result, card))
        columns |= dict.fromkeys(result.measured)

    def export(table: str, masks: str, classes: list[str], prefix: str) -> None:
        objects = (
            row for result in read_results(samples, found, prefix) for row in _object_rows(result)
        )
        write_table(counts.with_name(table), list(columns), objects)
        images = (
            (r.sample.label, r.found)
            for r in read_results(samples, found, prefix)
            if r.found is not None
        )
        write_coco(counts.with_name(masks), images, classes)

    export("objects.csv", "instances.json", card.classes, "")
    for stale in ("patches.csv", "patches.json"):
        counts.with_name(stale).unlink(missing_ok=True)
    if card.patch_classes:
        export("patches.csv", "patches.json", list(card.patch_classes.values()), "patch_")
    write_rows(counts.with_name("totals.csv"), totals(rows), first=["column", "value"])
    write_rows(counts, rows)


def _count_row(result: Result, card: Card) -> dict[str, Any]:
    """Counts are empty, never 0, where the image could not be read."""
    sample, found = result.sample, result.found
    tally = Counter([] if found is None else found.classes.tolist())
    counts = {"count": tally.total()} | {f"count_{name}": tally[name] for name in card.classes}
    split = "train" if sample.split == "parts" else sample.split
    row = {
        "sample": sample.name,
        "image": sample.label,
        "split": split if sample.annotated or split == "test" else "",
        **(dict.fromkeys(counts) if found is None else counts),
        "problem": result.problem,
    }
    taken = set(map(column_key, row))
    return row | {f"sheet_{k}" if column_key(k) in taken else k: v for k, v in sample.extra.items()}


def _object_rows(result: Result) -> Iterator[dict[str, Any]]:
    if (objects := result.found) is None:
        return
    x, y = objects.points.round(2).T.tolist()
    columns = {name: values.round(4).tolist() for name, values in result.measured.items()}
    columns |= {"x": x, "y": y, "score": objects.scores.round(4).tolist()}
    columns["class"] = objects.classes.tolist()
    columns["outline"] = ["found" if outline else "none" for outline in objects.outlines]
    for name, kind in (("area", int), ("touches_border", bool)):
        pairs = zip(columns[name], objects.outlines, strict=True)
        columns[name] = [kind(value) if outline else None for value, outline in pairs]
    same = {"sample": result.sample.name, "image": result.sample.label}
    for number, values in enumerate(zip(*columns.values(), strict=True), 1):
        yield dict(zip(columns, values, strict=True), object=number, **same)
