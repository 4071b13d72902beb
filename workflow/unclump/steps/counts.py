"""The tables and COCO masks of one model on one dataset."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unclump.analysis.totals import count_columns, totals
from unclump.core.card import Card
from unclump.core.samples import Sample, read_manifest
from unclump.io.annotations.coco import write_coco
from unclump.io.model_folders import read_card
from unclump.io.tables.delimited import column_key, write_rows, write_table
from unclump.project.kept_models import model_folder
from unclump.project.receipts import write_receipt
from unclump.steps.batches import Result, read_results

SAMPLE_COLUMNS = ["sample", "image", "split", "problem", "warning", "rescaled"]
OBJECT_COLUMNS = ["sample", "image", "object", "x", "y", "class", "score", "outline"]


def write(model: Path, manifest: Path, found: list[Path], counts: Path, receipt: Path) -> None:
    """Write `counts` and, beside it, the totals and the tables and masks of objects and patches."""
    card = read_card(model_folder(model))
    samples = read_manifest(manifest)
    own = _own_columns(samples, card)
    rows = []
    columns = dict.fromkeys([*OBJECT_COLUMNS, "area"])
    for result in read_results(samples, found):
        rows.append(_count_row(result, card) | {own[k]: v for k, v in result.sample.extra.items()})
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
    patch_files = [counts.with_name(name) for name in ("patches.csv", "patches.json")]
    for stale in patch_files:
        stale.unlink(missing_ok=True)
    if card.patch_classes:
        export("patches.csv", "patches.json", list(card.patch_classes.values()), "patch_")
    sums = totals(rows, by=list(own.values()), counts=count_columns(card.classes))
    write_rows(counts.with_name("totals.csv"), sums, first=["column", "value"])
    write_rows(counts, rows)
    write_receipt(receipt, patch_files if card.patch_classes else [])


def _own_columns(samples: list[Sample], card: Card) -> dict[str, str]:
    """What counts.csv calls each of the sheet's own columns, so that none clashes with another."""
    theirs = list(dict.fromkeys(name for sample in samples for name in sample.extra))
    ours = set(map(column_key, [*SAMPLE_COLUMNS, *count_columns(card.classes)]))
    names = {}
    for name in theirs:
        names[name] = name
        while column_key(names[name]) in ours or (names[name] != name and names[name] in theirs):
            names[name] = f"sheet_{names[name]}"
    return names


def _count_row(result: Result, card: Card) -> dict[str, Any]:
    """Counts are empty, never 0, where the image could not be read."""
    counts: dict[str, Any] = dict.fromkeys(count_columns(card.classes))
    if result.found is not None:
        tally = Counter(result.found.classes.tolist())
        counts |= zip(counts, [tally.total(), *(tally[n] for n in card.classes)], strict=True)
    sample = result.sample
    names = {"sample": sample.name, "image": sample.label, "split": _split(sample, card)}
    rescaled = {} if result.zoom == 1 else {"rescaled": result.zoom}
    return names | counts | {"problem": result.problem, "warning": result.warning} | rescaled


def _split(sample: Sample, card: Card) -> str:
    if not sample.annotated:
        return "test" if sample.split == "test" else ""
    source = card.source_for(sample)
    was_trained_on = sample.split == "parts" or (source and source.held_out != "all")
    return "train" if was_trained_on else sample.split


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
