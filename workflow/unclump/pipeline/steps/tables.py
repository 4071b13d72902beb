"""The tables and COCO masks of one model on one dataset."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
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
from unclump.core.settings import SIZES
from unclump.io.annotations.coco import write_coco
from unclump.io.examples import read_annotated_part
from unclump.io.files import write_text
from unclump.io.model_folders import read_card
from unclump.io.tables import column_key, write_rows, write_table
from unclump.measuring.dataset import Measurements, Survey, called, image_ratios, shared_backgrounds
from unclump.pipeline.reruns.records import model_folder, write_receipt
from unclump.pipeline.steps.batches import naming
from unclump.pipeline.steps.measure import Result, read_profiles, results_by_sample

SAMPLE_COLUMNS = ["sample", "image", "split", "problem", "warning", "rescaled", "annotated"]
AREA_COLUMNS = ["tissue_mm2", "area_mm2", "area_pixels"]
AVERAGED = {*SIZES, "cell_area", "cell_area_um2"}  # the measurements that `image_ratios` reads
OBJECT_COLUMNS = ["sample", "image", "object", "x", "y", "class", "score", "outline", "area"]
SOLID_COLUMNS = [*OBJECT_COLUMNS[:5], "z", *OBJECT_COLUMNS[5:-1], "volume"]
GATE_COLUMNS = ["marker", "channel", "measure", "above", "source"]
OPTIONAL_FILES = ("cells.json", "foci.csv", "patches.csv", "patches.json", "regions.csv")

# Reads a dataset's results afresh, since a plate's would not fit in memory.
Results = Callable[[], Iterator[tuple[Sample, Iterator[Result]]]]


@dataclass
class Counted:
    """The objects of an image or a region, gathered a tile at a time. `area` is in pixels."""

    area: int = 0
    tables: list[pd.DataFrame] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)

    def add(self, table: pd.DataFrame, reasons: Array, area: int) -> None:
        self.area += area
        self.tables.append(table[reasons == ""])
        self.reasons.update(reasons.tolist())

    def mm2(self, pixel_size_um: float | None) -> float:
        """0 if the pixel size is unknown."""
        return self.area * ((pixel_size_um or 0) / 1000) ** 2

    def measures(
        self, classes: list[str], design: Design, pixel_size_um: float | None
    ) -> tuple[dict[str, float | None], dict[str, tuple[float, float]]]:
        """By their columns in counts.csv, and then as ratios."""
        kept = pd.concat(self.tables)
        sides = image_ratios(kept, classes, design, self.mm2(pixel_size_um))
        values = {name: top / under if under else None for name, (top, under) in sides.items()}
        values = {name: value for name, value in values.items() if not name.startswith("count_")}
        values |= {**Counter(f"count_{name}" for name in kept["class"]), "count": len(kept)}
        values |= {f"left_out_{reason}": count for reason, count in self.reasons.items()}
        return {name: values.get(name, 0) for name in _count_columns(classes, design)}, sides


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
    annotated = _annotated_counts(annotations)
    rows, region_rows, sides = [], [], {}
    kept: dict[str, Array] = defaultdict(lambda: np.zeros(0, bool))

    def tables() -> Iterator[pd.DataFrame]:
        """Notes each image's counts as its table goes by."""
        for sample, tiles in results():
            whole, regions = Counted(), defaultdict[str, Counted](Counted)
            for result in tiles:
                if measured := result.measured:
                    table, reasons = called(measured, outcome, sample.name, sample.label)
                    kept[sample.name] = np.append(kept[sample.name], reasons == "")
                    yield table[reasons == ""]
                    # A slide's intensities would fill memory, and no count is made from them.
                    table = table.drop(columns=list(measured.columns.keys() - AVERAGED))
                    whole.add(table, reasons, result.area)
                    for name, area in result.regions.items():
                        inside = measured.regions.get(name, np.zeros(len(table), bool))
                        regions[name].add(table[inside], reasons[inside], area)
            size, values = result.pixel_size_um, dict.fromkeys(_count_columns(card.classes, asked))
            if result.measured:
                values, sides[sample.name] = whole.measures(card.classes, asked, size)
            if sample.slide and sample.slide.skips_glass:
                values["tissue_mm2"] = whole.mm2(size) if size else None
            extra = {outcome.columns[column]: text for column, text in sample.extra.items()}
            row = _count_row(result, values, card)
            rows.append(row | {"annotated": annotated.get(sample.name)} | extra)
            for name, region in regions.items():
                row = {"sample": sample.name, "image": sample.label, "region": name}
                row |= {"area_pixels": region.area, "area_mm2": region.mm2(size) if size else None}
                values, _ = region.measures(card.classes, asked, size)
                region_rows.append(row | values | {"warning": result.warning} | extra)

    _write_objects(beside("objects.csv"), columns, tables())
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
        _write_foci(beside("foci.csv"), results, kept, outcome, is_volume=bool(card.z_step))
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


def _write_foci(
    path: Path,
    results: Results,
    kept: Mapping[str, Array],
    analysis: Analysis,
    is_volume: bool,
) -> None:
    def tables() -> Iterator[pd.DataFrame]:
        for sample, measured in _measured(results):
            table = measured.foci_table(analysis.thresholds)
            table = table[kept[sample.name][table["object"] - 1]]
            yield table.assign(sample=sample.name, image=sample.label)

    axes = "xyz" if is_volume else "xy"
    columns = ["sample", "image", "object", "foci", *axes, "strength", "height"]
    _write_objects(path, columns, tables())


def _write_objects(path: Path, columns: list[str], tables: Iterable[pd.DataFrame]) -> None:
    """Sizes in pixels are whole numbers. A marker's value keeps its digits, as its gate does."""
    digits = {name: 4 for name in columns if not name.endswith("_value")} | dict.fromkeys("xyz", 2)

    def cells(name: str, values: Array) -> list[Any]:
        if values.dtype.kind != "f":
            return [None if value is pd.NA else value for value in values.tolist()]
        if name in ("area", "volume", "cell_area"):
            return [int(value) if value == value else None for value in values.tolist()]
        return list((values.round(digits[name]) if name in digits else values).tolist())

    def rows(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
        """pandas' own rounding and conversion would double the job's time."""
        by_column = {str(name): cells(str(name), one.to_numpy()) for name, one in table.items()}
        return (
            dict(zip(by_column, row, strict=True)) for row in zip(*by_column.values(), strict=True)
        )

    write_table(path, columns, (row for table in tables for row in rows(table)))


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


def _count_row(result: Result, values: Mapping[str, Any], card: Card) -> dict[str, Any]:
    """Counts are empty, never 0, where the image could not be read."""
    sample = result.sample
    return (
        {"sample": sample.name, "image": sample.label, "split": _split(sample, card), **values}
        | {"problem": result.problem, "warning": result.warning}
        | ({} if result.zoom == 1 else {"rescaled": result.zoom})
    )


def _user_columns(samples: list[Sample], card: Card, design: Design) -> dict[str, str]:
    """What counts.csv calls each of the user's columns, so that none clashes with another."""
    theirs = list(dict.fromkeys(name for sample in samples for name in sample.extra))
    ours = set(
        map(column_key, [*SAMPLE_COLUMNS, *AREA_COLUMNS, *_count_columns(card.classes, design)])
    )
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
