"""Pictures of each image with what was annotated in it, or found."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import cycle, product
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from PIL import Image

from unclump.core.arrays import Array, Box
from unclump.core.design import Analysis
from unclump.core.errors import InputError
from unclump.core.objects import class_names
from unclump.core.samples import Sample, read_manifest
from unclump.imaging.channels import channel_index, distinct_channels
from unclump.imaging.pixel_size import at_common_pixel_size
from unclump.imaging.tiles import Tile
from unclump.imaging.tissue import BLOCK
from unclump.io.examples import read_annotated_part
from unclump.io.files import ProtectedFolder, safe_file_name
from unclump.io.images.decoding import keeping_files_open
from unclump.io.images.loading import detection_image, load_image
from unclump.io.images.scenes import WHOLE
from unclump.io.model_folders import read_card
from unclump.measuring.dataset import called
from unclump.measuring.image import Measurements
from unclump.pipeline.reruns.records import files_in_use, model_folder, write_receipt
from unclump.pipeline.steps.batches import records_of
from unclump.pipeline.steps.measure import Result, read_qualities, results_by_sample
from unclump.quality.annotate_next import suggest
from unclump.report.overlays import draw_overlay
from unclump.report.palette import (
    CYCLE,
    GREEN,
    MAGENTA,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    YELLOW,
    Colour,
    channel_colours,
    composite,
    unlike_first,
)

Pictures = Iterable[tuple[Sample, Image.Image]]

MOST_MARKERS = 3  # their combinations have a colour each
POSITIVE_COLOURS = (MAGENTA, YELLOW, VERMILION, SKY, ORANGE, GREEN, PURPLE)
LEFT_OUT = "(left out)"


def found(
    model: Path,
    manifest: Path,
    found: list[Path],
    analysis: Path,
    most: int,
    out: Path,
    shown: Path,
    receipt: Path,
) -> None:
    """Of the `most` images: marked ones first, then those to annotate next, then any."""
    card = read_card(model_folder(model))
    outcome = Analysis.model_validate_json(analysis.read_bytes())
    images = read_qualities(read_manifest(manifest), found)
    suggested = {suggestion.sample.name for suggestion in suggest(images, card.training_features)}
    images.sort(key=lambda image: (not image.warning, image.sample.name not in suggested))

    def pictures() -> Iterator[tuple[Sample, Image.Image]]:
        for sample, tiles in results_by_sample([image.sample for image in images[:most]], found):
            if sample.slide:
                yield sample, _slide_overlay(sample, tiles, found, card.classes, outcome)
            elif measured := next(tiles).measured:
                yield sample, _overlay(sample, measured, card.classes, outcome)

    with keeping_files_open():
        _save(pictures(), out, shown, receipt)


def _slide_overlay(
    sample: Sample,
    tiles: Iterator[Result],
    found: list[Path],
    classes: list[str],
    outcome: Analysis,
) -> Image.Image:
    """Its fields lie around objects that are evenly spaced in objects.csv."""
    from unclump.report.slides import FIELD_SIDE, FIELDS, draw_slide  # slow to import

    small = [record for _, record in records_of([sample], found, ["scores", "overview", "counted"])]
    total = sum(len(record["scores"]) for record in small)
    chosen = (np.arange(FIELDS) + 0.5) / FIELDS * total // 1
    points, fields = [], {}
    for result in tiles:
        measured, core = cast(Measurements, result.measured), cast(Tile, result.tile).spans[1]
        objects, (_, reasons) = measured.objects, called(measured, outcome)
        points.append(objects.points[reasons == ""])
        if (np.diff(core) > 4 * BLOCK).all():  # a cell at a seam may be the next tile's
            core += [BLOCK, -BLOCK]
        for x, y in objects.points[np.isin(measured.before + np.arange(len(objects)), chosen)]:
            starts = np.minimum(np.array([y, x], int) - FIELD_SIDE // 2, core[:, 1] - FIELD_SIDE)
            starts = starts.clip(core[:, 0])
            stops = np.minimum(starts + FIELD_SIDE, core[:, 1])
            box = tuple(map(slice, starts.tolist(), stops.tolist()))
            near = measured[Tile(box, box).sees(objects.points - starts[::-1])]
            fields[str(box)] = box, _overlay(sample, near, classes, outcome, box)
    overview, size = (small[0]["overview"], small[0]["counted"]), result.pixel_size_um
    return draw_slide(*overview, np.concatenate(points), objects.shape, size, list(fields.values()))


def _overlay(
    sample: Sample, measured: Measurements, classes: list[str], outcome: Analysis, box: Box = WHOLE
) -> Image.Image:
    image, design = load_image(sample, box), outcome.design
    has_tints = not image.is_colour and distinct_channels(image.pixels) > 1
    counted = [channel_index(name, image.names) for name in sample.reading.channels or ()]
    tints = channel_colours(image.names, image.colours, *counted[:1]) if has_tints else []
    table, reasons = called(measured, outcome)
    labels, key = _labels(table, reasons, classes, outcome, tints)
    if box != WHOLE:
        measured = measured.placed_in(image.pixels.shape[:2], [-span.start for span in box], 0, 0)
    foci = measured[reasons == ""].foci_above(outcome.thresholds)
    objects = replace(measured.objects, classes=labels)
    draw = partial(
        draw_overlay,
        objects=objects,
        classes=list(key),
        cells=measured.cells,
        foci={name: spots.points for name, spots in foci.items()},
    )
    if has_tints:
        display = partial(composite, names=image.names, colours=tints, ranges=outcome.ranges)
        return draw(image.pixels, display=display, colours=list(key.values()))
    shows_all = image.is_colour and (design.markers or design.cell or design.foci)
    pixels = image.pixels if shows_all else detection_image(sample, image)
    return draw(pixels, colours=list(key.values()) if len(key) > 1 else CYCLE)


def _labels(
    table: pd.DataFrame, reasons: Array, classes: list[str], outcome: Analysis, tints: list[Colour]
) -> tuple[Array, dict[str, str]]:
    """What each object is shown as, and the colours of all that any image's objects can be."""
    names = [name for name, gate in outcome.gates.items() if gate.above is not None][:MOST_MARKERS]
    labels = table["class"].to_numpy(str)
    key = dict(zip(classes, cycle(unlike_first(CYCLE, tints))))
    if names:
        words = {
            signs: " ".join(name + "-+"[sign] for name, sign in zip(names, signs, strict=True))
            for signs in product((False, True), repeat=len(names))
        }
        calls = table[names].to_numpy(bool, na_value=False).tolist()
        labels = np.array([words[tuple(signs)] for signs in calls], str)
        colours = ["white", *unlike_first(POSITIVE_COLOURS, tints)]
        key = dict(zip(words.values(), colours, strict=False))
    if outcome.design.filters.columns:
        return np.where(reasons == "", labels, LEFT_OUT), key | {LEFT_OUT: "grey"}
    return labels, key


def annotated(manifest: Path, out: Path, shown: Path, receipt: Path) -> None:
    def pictures() -> Iterator[tuple[Sample, Image.Image]]:
        for sample in read_manifest(manifest):
            with suppress(InputError):  # which the job that checks all the samples will report
                example = read_annotated_part(sample)
                objects = example.objects
                if objects.is_volume:
                    objects = replace(
                        objects, z_step=at_common_pixel_size([example])[0].objects.z_step
                    )
                classes = class_names([objects])
                yield sample, draw_overlay(example.image, objects, classes, example.region)

    _save(pictures(), out, shown, receipt)


def _save(pictures: Pictures, out: Path, shown: Path, receipt: Path) -> None:
    """Snakemake empties `out`, the rule's output. Users see, and may save into, `shown`."""
    out.mkdir(parents=True, exist_ok=True)
    shown.mkdir(parents=True, exist_ok=True)
    folder = ProtectedFolder(shown, "pictures", files_in_use())
    for sample, picture in pictures:
        name = f"{safe_file_name(sample.name)}.png"
        picture.save(out / name, compress_level=2)
        folder.write(name, partial(shutil.copyfile, out / name))
    folder.keep_only({path.name for path in folder.wanted})
    write_receipt(receipt, folder.wanted, folder.spared)
