"""The tables and COCO masks of one model on one dataset."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unclump.core.arrays import Array
from unclump.core.card import Card
from unclump.core.design import RATIOS, Analysis, Design
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.core.samples import Sample, read_manifest
from unclump.io.annotations.coco import write_coco
from unclump.io.examples import read_annotated_part
from unclump.io.files import write_text
from unclump.io.model_folders import read_card
from unclump.io.tables import column_key, write_rows, write_table, write_values
from unclump.measuring.background import shared_backgrounds
from unclump.measuring.dataset import Survey, Tally, called
from unclump.measuring.image import Measurements
from unclump.pipeline.reruns.records import model_folder, write_receipt
from unclump.pipeline.steps.batches import naming
from unclump.pipeline.steps.measure import Result, read_profiles, results_by_sample

SAMPLE_COLUMNS = ["sample", "image", "split", "problem", "warning", "rescaled", "annotated"]
SAMPLE_COLUMNS += ["tissue_mm2", "area_mm2", "area_pixels"]
FRAME_COLUMNS = ["t", "page"]  # of counts.csv, which a tracker needs in objects.csv too
OBJECT_COLUMNS = ["sample", "image", "object", "x", "y", "class", "score", "outline", "area"]
SOLID_COLUMNS = [*OBJECT_COLUMNS[:5], "z", *OBJECT_COLUMNS[5:-1], "volume"]
GATE_COLUMNS = ["marker", "channel", "measure", "above", "source"]
OPTIONAL_FILES = ("cells.json", "foci.csv", "patches.csv", "patches.json", "regions.csv")

# Reads a dataset's results afresh, since a plate's would not fit in memory.
Results = Callable[[], Iterator[tuple[Sample, Iterator[Result]]]]


def write(
    model: Path,
    manifest: Path,
    design: Path,
    annotations: Path,
    found: list[Path],
    counts: Path,
    analysis: Path,
    ratios: Path,
    receipt: Path,
) -> None:
    """Write `counts` and, beside it, the tables of objects and gates, and the masks."""
    card = read_card(model_folder(model))
    samples = read_manifest(manifest)
    asked = Design.model_validate_json(design.read_bytes())
    if both := sorted(set(asked.markers) & set(card.classes)):
        raise InputError(f"the marker '{both[0]}' has the name of a class; give it another")
    beside, results = counts.with_name, partial(results_by_sample, samples, found)
    survey = Survey(asked, shared_backgrounds(read_profiles(samples, found)))
    outcome, columns = _analyse(results, survey, card)
    outcome = outcome.model_copy(update={"columns": _user_columns(samples, card, asked)})
    frames = [c for c in FRAME_COLUMNS if c in outcome.columns and c not in columns]
    annotated = _annotated_counts(annotations)
    rows, region_rows, sides = [], [], {}
    kept: dict[str, Array] = defaultdict(lambda: np.zeros(0, bool))

    def tables() -> Iterator[pd.DataFrame]:
        """Notes each image's counts as its table goes by."""
        for sample, tiles in results():
            whole, regions = Tally(asked), defaultdict[str, Tally](lambda: Tally(asked))
            for result in tiles:
                if measured := result.measured:
                    table, reasons = called(measured, outcome, sample.name, sample.label)
                    kept[sample.name] = np.append(kept[sample.name], reasons == "")
                    yield table[reasons == ""].assign(**{c: sample.extra.get(c) for c in frames})
                    whole.add(table, reasons, result.area)
                    for name, area in result.regions.items():
                        inside = measured.regions.get(name, np.zeros(len(table), bool))
                        regions[name].add(table[inside], reasons[inside], area)
            size, names = result.pixel_size_um, {"sample": sample.name, "image": sample.label}
            extra = {outcome.columns[column]: text for column, text in sample.extra.items()}
            # Counts are empty, never 0, where the image could not be read.
            values = dict.fromkeys(_count_columns(card.classes, asked))
            if result.measured:
                values = _counts(whole, card.classes, size)
                sides[sample.name] = whole.ratios(card.classes, whole.mm2(size))
            if sample.slide and sample.slide.skips_glass:
                values["tissue_mm2"] = whole.mm2(size) if size else None
            row = names | {"split": _split(sample, card)} | values
            row |= {"problem": result.problem, "warning": result.warning}
            row |= {} if result.zoom == 1 else {"rescaled": result.zoom}
            rows.append(row | {"annotated": annotated.get(sample.name)} | extra)
            for name, region in regions.items():
                row = names | {"region": name, "area_pixels": region.area}
                row |= {"area_mm2": region.mm2(size) if size else None}
                row |= _counts(region, card.classes, size) | {"warning": result.warning}
                region_rows.append(row | extra)

    _write_objects(beside("objects.csv"), [*columns[:2], *frames, *columns[2:]], tables())
    write_coco(beside("instances.json"), _masks(results, kept), card.classes)
    write_rows(counts, rows)
    write_table(beside("gates.csv"), GATE_COLUMNS, _gate_rows(outcome))
    write_text(ratios, RATIOS.dump_json(sides).decode())
    write_text(analysis, outcome.model_dump_json())
    for name in OPTIONAL_FILES:
        beside(name).unlink(missing_ok=True)
    if region_rows:
        write_rows(beside("regions.csv"), region_rows)
    if asked.cell:
        write_coco(beside("cells.json"), _masks(results, kept, "cells"), card.classes)
    if asked.foci:
        axes = "xyz" if card.z_step else "xy"
        columns = ["sample", "image", "object", "foci", *axes, "strength", "height"]
        _write_objects(beside("foci.csv"), columns, _foci_tables(results, kept, outcome))
    if card.patch_classes:
        _write_patches(counts.parent, partial(results, "patch_"), card)
    write_receipt(receipt, filter(Path.exists, map(beside, OPTIONAL_FILES)))


def _measured(results: Results) -> Iterator[tuple[Sample, Measurements]]:
    return ((one, tile.measured) for one, tiles in results() for tile in tiles if tile.measured)


def _analyse(results: Results, survey: Survey, card: Card) -> tuple[Analysis, list[str]]:
    """The dataset's gates, and the columns of its objects.csv."""
    design = survey.design
    for sample, measured in _measured(results):
        with naming(sample):
            survey.add(sample.name, measured)
    first = SOLID_COLUMNS if card.z_step else OBJECT_COLUMNS
    measurements = [name for name in survey.columns if name != "measured_in"]
    calls = [f"foci_{name}" for name in design.foci]
    calls += [column for name in design.markers for column in (f"{name}_value", name)]
    return survey.analysis(), list(dict.fromkeys([*first, *measurements, "measured_in", *calls]))


def _write_patches(folder: Path, results: Results, card: Card) -> None:
    """No patch is filtered or gated."""
    tables = (measured.table(one.name, one.label) for one, measured in _measured(results))
    _, columns = _analyse(results, Survey(Design(), {}), card)
    _write_objects(folder / "patches.csv", columns, tables)
    write_coco(folder / "patches.json", _masks(results, {}), list(card.patch_classes.values()))


def _foci_tables(
    results: Results, kept: Mapping[str, Array], analysis: Analysis
) -> Iterator[pd.DataFrame]:
    for sample, measured in _measured(results):
        table = measured.foci_table(analysis.thresholds)
        table = table[kept[sample.name][table["object"] - 1]]
        yield table.assign(sample=sample.name, image=sample.label)


def _write_objects(path: Path, columns: list[str], tables: Iterable[pd.DataFrame]) -> None:
    """Sizes in pixels are whole numbers. A marker's value keeps its digits, as its gate does."""
    digits = {name: 4 for name in columns if not name.endswith("_value")} | dict.fromkeys("xyz", 2)

    def cells(table: pd.DataFrame, name: str) -> list[Any]:
        """pandas' own rounding and conversion would double the job's time."""
        values = table[name].to_numpy() if name in table else np.full(len(table), None)
        if values.dtype.kind != "f":
            return [None if value is pd.NA else value for value in values.tolist()]
        if name in ("area", "volume", "cell_area"):
            return [int(value) if value == value else None for value in values.tolist()]
        return list((values.round(digits[name]) if name in digits else values).tolist())

    parts = (zip(*(cells(table, name) for name in columns), strict=True) for table in tables)
    write_values(path, columns, chain.from_iterable(parts))


def _masks(
    results: Results, kept: Mapping[str, Array], which: str = "objects"
) -> Iterator[tuple[str, Iterator[Objects], dict[str, int]]]:
    """An object keeps its number when others are left out, since its ROI goes by that number."""

    def outlined(tile: Result) -> Objects:
        objects, name = getattr(tile.measured, which), tile.sample.name
        if not (tile.measured and name in kept):
            return objects
        pairs = zip(objects.outlines, kept[name][tile.measured.before :], strict=False)
        return replace(objects, outlines=tuple(o if k else None for o, k in pairs))

    for sample, tiles in results():
        if (first := next(tiles)).measured:
            yield sample.label, map(outlined, chain([first], tiles)), sample.reading.plane


def _count_columns(classes: list[str], design: Design) -> list[str]:
    several = classes if len(classes) > 1 else []
    percents = [f"percent_{name}" for name in (*several, *design.markers)]
    foci = [column for name in design.foci for column in (f"foci_{name}", f"percent_foci_{name}")]
    counts = ["count", *(f"count_{name}" for name in classes)]
    return [*counts, "per_mm2", *percents, *foci, *design.filters.columns]


def _counts(tally: Tally, classes: list[str], pixel_size_um: float | None) -> dict[str, Any]:
    """A value for each of `_count_columns`."""
    ratios = tally.ratios(classes, tally.mm2(pixel_size_um))
    means = {name: top / under if under else None for name, (top, under) in ratios.items()}
    return {
        name: tally.counts[name] if name.startswith(("count", "left_out_")) else means[name]
        for name in _count_columns(classes, tally.design)
    }


def _user_columns(samples: list[Sample], card: Card, design: Design) -> dict[str, str]:
    """What counts.csv calls each of the user's columns, so that none clashes with another."""
    theirs = list(dict.fromkeys(name for sample in samples for name in sample.extra))
    ours = {column_key(name) for name in (*SAMPLE_COLUMNS, *_count_columns(card.classes, design))}
    names = {}
    for name in theirs:
        names[name] = name
        while column_key(names[name]) in ours or (names[name] != name and names[name] in theirs):
            names[name] = f"sheet_{names[name]}"
    return names


def _annotated_counts(manifest: Path) -> dict[str, int]:
    """An annotation of only a part of what is counted cannot be set beside the count."""
    counts = {}
    for sample in read_manifest(manifest):
        with suppress(InputError):  # which the job that checks all the samples will report
            example = read_annotated_part(sample)
            if example.region is None or "region" in sample.files:
                counts[sample.name] = len(example.truth)
    return counts


def _split(sample: Sample, card: Card) -> str:
    if not sample.annotated:
        return "test" if sample.split == "test" else ""
    source = card.record_for(sample)
    was_trained_on = sample.split == "parts" or (source and source.held_out != "all")
    return "train" if was_trained_on else sample.split


def _gate_rows(analysis: Analysis) -> Iterator[dict[str, Any]]:
    for name, marker in analysis.design.markers.items():
        source = {"channel": marker.channel or marker.stain, "measure": marker.measure}
        yield {"marker": name} | source | analysis.gates[name].model_dump()
    for name, foci in analysis.design.foci.items():
        source = {"channel": foci.channel, "measure": "strength"}
        yield {"marker": f"foci_{name}"} | source | analysis.thresholds[name].model_dump()
