"""Measuring what a model found in a batch, and reading those measurements back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unclump.core.arrays import Array, values_at
from unclump.core.card import ImageFeatures
from unclump.core.design import MeasuringPlan
from unclump.core.objects import Objects
from unclump.core.samples import Sample, read_manifest
from unclump.imaging.padding import find_padding
from unclump.imaging.pixel_size import zoom_between
from unclump.imaging.tiles import Tile
from unclump.imaging.tissue import BLOCK
from unclump.io.annotations.regions import read_counted_region, read_named_regions
from unclump.io.archives import Record, pack_objects, read_records, unpack_objects
from unclump.io.images.loading import detection_image, load_image
from unclump.io.images.scenes import WHOLE
from unclump.io.model_folders import read_card
from unclump.measuring.foci import Foci
from unclump.measuring.image import Measurements, measure_image, pixel_size_of
from unclump.pipeline.reruns.records import model_folder
from unclump.pipeline.steps.batches import (
    naming,
    records_by_sample,
    records_of,
    without_problem,
    write_batch,
)
from unclump.quality.annotate_next import ImageQuality


class Result(NamedTuple):
    """A sample's objects and their measurements, or the `problem` for which there are none.

    `zoom` is the factor by which the image was resized, to match the training images' pixels.
    `area` is the number of pixels that were counted in, without padding or glass, and `regions`
    has that of each named region. A slide has a result for each `tile`.
    """

    sample: Sample
    measured: Measurements | None
    problem: str = ""
    warning: str = ""
    zoom: float = 1.0
    pixel_size_um: float | None = None
    area: int = 0
    regions: Mapping[str, int] = {}
    tile: Tile | None = None


def write(model: Path, batch: Path, plan: Path, found: Path, spots: list[Path], out: Path) -> None:
    """Keep the objects that are centred in each sample's region, with their measurements.

    `spots` has what a model found in the batch, for each kind of foci that names one.
    """
    card = read_card(model_folder(model))
    asked = MeasuringPlan.model_validate_json(plan.read_bytes())
    learned = [name for name, search in asked.foci.items() if search.model]
    predictions = zip(*map(read_records, [found, *spots]), strict=True)

    def measure(sample: Sample) -> Record:
        predicted, *others = map(without_problem, next(predictions))
        objects, diameter = unpack_objects(predicted), float(predicted["diameter"])
        tile = _tile_of(predicted)
        view = tile.view if tile else tuple(slice(0, side) for side in objects.shape)
        dots = {name: _seen_in(tile, one) for name, one in zip(learned, others, strict=True)}
        image = load_image(sample, view if tile else WHOLE)
        region = read_counted_region(sample, view if tile else None)
        record = {name: predicted[name] for name in ("warning", "features", "diameter")}
        record["zoom"] = np.array(zoom_between(image.pixel_size_um, card.pixel_size_um))
        record["pixel_size_um"] = np.array(pixel_size_of(image) or 0)
        padding, field = None, np.zeros(0, bool)
        if not objects.is_volume:
            padding = find_padding(detection_image(sample, image), diameter)
            field = predicted["field"] if tile else np.ones(objects.shape, bool)
            field &= True if region is None else region
            field &= True if padding is None else ~padding
        if tile:
            record |= {"tile": tile.spans, "blocks": field[tile.core_in_view][::BLOCK, ::BLOCK]}
        areas, inside = {}, dict[str, Array]()
        for name, mask in read_named_regions(sample, view):
            areas[name] = 0 if mask is None else np.count_nonzero(mask & field)
            inside |= {} if mask is None else {name: values_at(mask, objects.points)}
        record["area"] = np.array(np.count_nonzero(field))
        record |= {"regions": np.array(list(areas), str), "areas": np.array(list(areas.values()))}
        kinds = ("", objects, asked), ("patch_", objects.patches, MeasuringPlan())
        for prefix, kind, wanted in kinds:
            if kind is not None:
                # All of them, since one outside the region is still a neighbour.
                with naming(sample):
                    measured = measure_image(kind, image, diameter, wanted, padding, dots)
                measured = measured if prefix else replace(measured, regions=inside)
                if region is not None:
                    measured = measured[values_at(region, kind.points)]
                record |= pack_measurements(measured, prefix)
        return record

    samples = {sample.name: sample for sample in read_manifest(batch)}  # a slide's is in each tile
    write_batch(out, [samples[str(r["sample"])] for r in read_records(found, ["sample"])], measure)


def _tile_of(record: Record) -> Tile | None:
    return Tile.of(record["tile"]) if "tile" in record else None


def _seen_in(tile: Tile | None, record: Record) -> Objects:
    """Another model's objects, whose view of the same tile may have another margin."""
    objects, other = unpack_objects(record), _tile_of(record)
    if not (tile and other):
        return objects
    return objects.placed_in(tile.shape, (other.origin - tile.origin)[::-1].tolist())


def pack_measurements(measured: Measurements, prefix: str) -> Record:
    record = pack_objects(measured.objects, prefix)
    record[f"{prefix}columns"] = np.array(list(measured.columns))
    record[f"{prefix}values"] = np.array(list(measured.columns.values()))
    record[f"{prefix}before"] = np.array(measured.before)
    if prefix:
        return record
    record["in_regions"] = np.array(list(measured.regions), str)
    record["inside"] = np.array(list(measured.regions.values()))
    record["channels"] = np.array(list(measured.profiles))
    record["profiles"] = np.array(list(measured.profiles.values()))
    record |= {} if measured.cells is None else pack_objects(measured.cells, "cell_")
    return record | {f"foci {name}": np.column_stack(foci) for name, foci in measured.foci.items()}


def unpack_measurements(record: Record, prefix: str) -> Measurements:
    objects = unpack_objects(record, prefix)
    columns = zip(record[f"{prefix}columns"].tolist(), record[f"{prefix}values"], strict=True)
    before = int(record[f"{prefix}before"])
    if prefix:
        return Measurements(objects, dict(columns), before=before)
    regions = dict(zip(record["in_regions"].tolist(), record["inside"], strict=True))
    cells = unpack_objects(record, "cell_") if "cell_shape" in record else None
    foci = {
        key.removeprefix("foci "): Foci(rows[:, :-3], rows[:, -3].astype(int), *rows[:, -2:].T)
        for key, rows in record.items()
        if key.startswith("foci ")
    }
    return Measurements(objects, dict(columns), _profiles(record), cells, foci, regions, before)


def _profiles(record: Record) -> dict[str, Array]:
    return dict(zip(record["channels"].tolist(), record["profiles"], strict=True))


def read_profiles(samples: Iterable[Sample], batches: list[Path]) -> Iterator[dict[str, Array]]:
    """Of the readable samples' backgrounds, without unpacking their objects."""
    records = (record for _, record in records_of(samples, batches, ["channels", "profiles"]))
    return (_profiles(record) for record in records if "profiles" in record)


def read_results(
    samples: Iterable[Sample], batches: list[Path], prefix: str = ""
) -> Iterator[Result]:
    """The objects, or with the prefix "patch_" the patches, in the order of `samples`."""
    return chain.from_iterable(tiles for _, tiles in results_by_sample(samples, batches, prefix))


def results_by_sample(
    samples: Iterable[Sample], batches: list[Path], prefix: str = ""
) -> Iterator[tuple[Sample, Iterator[Result]]]:
    """Likewise, with all of a slide's tiles together. Each is read when it is reached."""
    for sample, records in records_by_sample(samples, batches):
        yield sample, map(partial(_result, sample, prefix), records)


def _result(sample: Sample, prefix: str, record: Record) -> Result:
    if "problem" in record:
        return Result(sample, None, str(record["problem"]))
    return Result(
        sample,
        unpack_measurements(record, prefix),
        warning=str(record["warning"]),
        zoom=float(record["zoom"]),
        pixel_size_um=float(record["pixel_size_um"]) or None,
        area=int(record["area"]),
        regions=dict(zip(record["regions"].tolist(), record["areas"].tolist(), strict=True)),
        tile=_tile_of(record),
    )


def read_qualities(samples: Iterable[Sample], batches: list[Path]) -> list[ImageQuality]:
    """Of the readable samples, in their order, without unpacking their objects."""
    return [
        ImageQuality(
            sample, ImageFeatures.model_validate_json(str(one["features"])), str(one["warning"])
        )
        for sample, one in records_of(samples, batches, ["features", "warning"])
        if "features" in one
    ]
