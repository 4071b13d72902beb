"""Predicting a batch of images, or one job's share of a slide.

A slide's tiles depend on it and the model alone. Jobs take them in turn, so that each gets a like
share of the tissue, and the result is the same for any number of jobs.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from unclump.core.arrays import Shape
from unclump.core.errors import InputError
from unclump.core.samples import Sample, Slide, SlideJob, read_manifest
from unclump.imaging.pixel_size import resize_objects
from unclump.imaging.tissue import in_pixels, is_scattered, tissue_tiles
from unclump.io.archives import Record, read_records
from unclump.io.images.loading import detection_image, load_image, read_info
from unclump.io.images.slides import survey
from unclump.models import load
from unclump.pipeline.reruns.records import model_folder
from unclump.pipeline.steps.batches import naming, prediction_record, without_problem, write_batch

MARGIN, LEAST_MARGIN = 2.5, 96  # around a tile, in diameters and in pixels
DETAIL = 2  # outlines are drawn at up to twice the size at which a model sees an image


def predict(model: Path, batch: Path, out: Path, dataset: str | None = None) -> None:
    """A pretrained model is told the `dataset`, since it has a size for each."""
    loaded = load(model_folder(model)).for_dataset(dataset or "")

    def objects(sample: Sample) -> Record:
        image = load_image(sample)
        sized = loaded.at_pixel_size(image.pixel_size_um, image.z_step_um)
        pixels = detection_image(sample, image)
        with naming(sample):
            return prediction_record(*sized.examine(pixels), sized.plan.diameter)

    write_batch(out, read_manifest(batch), objects)


def find_tissue(batch: Path, out: Path) -> None:
    def overview(sample: Sample) -> dict[str, Any]:
        pixels, tissue = survey(sample)
        slide = cast(Slide, sample.slide)
        # Over its cells alone, a sparse well would look as dense as a confluent one.
        is_dish = not slide.skips_glass or (slide.may_be_a_dish and is_scattered(tissue))
        return {"pixels": pixels, "tissue": tissue | is_dish}

    write_batch(out, read_manifest(batch), overview)


def predict_tiles(
    model: Path, batch: Path, tissue: Path, out: Path, dataset: str | None = None
) -> None:
    """A record for each of this job's tiles, with all that is found in its view."""
    (sample,), surveyed = read_manifest(batch), next(read_records(tissue, ["tissue", "problem"]))
    job = cast(SlideJob, cast(Slide, sample.slide).job)
    try:
        blocks, info = without_problem(surveyed)["tissue"], read_info(sample)
        sized = load(model_folder(model)).for_dataset(dataset or "")
        sized = sized.at_pixel_size(info.pixel_size_um)
        with naming(sample):
            plan = sized.plan
    except InputError as error:
        problem = {"problem": "; ".join(error.problems)}
        return write_batch(out, [sample], lambda _: problem)
    margin = max(math.ceil(MARGIN * plan.diameter), LEAST_MARGIN)
    tiles = list(tissue_tiles(blocks, cast(Shape, info.shape), margin))[job.number :: job.jobs]
    waiting = iter(tiles)

    def objects(_: Sample) -> Record:
        tile = next(waiting)
        pixels = detection_image(sample, load_image(sample, tile.view, 1 / (DETAIL * plan.scale)))
        shrunk = replace(sized, trained=sized.trained.rescaled(tile.shape[0] / len(pixels)))
        with naming(sample):
            found, features = shrunk.examine(pixels)
        field = np.zeros(tile.shape, bool)
        field[tile.core_in_view] = in_pixels(blocks, tile.core)
        record = prediction_record(resize_objects(found, tile.shape), features, plan.diameter)
        return record | {"tile": tile.spans, "field": field}

    return write_batch(out, [sample] * len(tiles), objects)
