"""The pretrained base as a model: it needs no annotation, only the size of the cells."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from unclump import BASE_FOLDERS
from unclump.core.arrays import Array
from unclump.core.card import CellSizeEstimate, Provenance, ReferenceFeatures
from unclump.core.errors import InputError, Problems
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.samples import Sample, images_digest, name_hash
from unclump.core.settings import ImageSettings, ModelSettings, TrainingSettings, is_volume
from unclump.imaging.channels import distinct_channels, without_alpha
from unclump.imaging.pixel_size import (
    at_pixel_size,
    median_apparent_z_step,
    median_pixel_size,
    median_z_step_um,
)
from unclump.io.examples import Image, as_list, image_from_array, make_sample
from unclump.io.images import LARGE_PIXELS
from unclump.io.images.loading import LoadedImage, detection_image, load_image, read_info
from unclump.io.images.slides import fields_in_tissue, survey
from unclump.io.model_folders import read_card
from unclump.methods.heatmap.base import base_detector
from unclump.methods.heatmap.sizing import MOST_IMAGES, MOST_VOLUMES, SURE_SCORE, find_size
from unclump.models import Model
from unclump.training.api import names_of, parse_settings
from unclump.training.fitting import versions_in_use

log = logging.getLogger(__name__)

CANDIDATES = 3  # images are read for each one that is measured, since some may be empty fields
MOST_PROBLEMS = 3
# What is read of each image and volume, as several whole ones would not fit in memory.
LARGEST_SHAPES = {2: (4096, 4096), 3: (128, 512, 512)}
SLIDE_FIELD = 2048  # the side of each field that is taken from a slide
LAG = 4  # pixels between the two that `_structure` compares
DATASET = "images"  # what the card calls a Python caller's images

Reader = Callable[[Sample], LoadedImage]


def pretrained(
    images: Image | Sequence[Image] = (), diameter: float | None = None, **settings: Any
) -> Model:
    """The base that ships with unclump, for cells like those in `images`.

    Args:
        images: 2D or channels-last arrays, or paths. The cells' size is measured on a few. With
            stack="volume", arrays are z, y, x.
        diameter: a typical cell's width in pixels, which then needs no images.
        settings: a dataset's `channels`, `pixel_size_um`, `stack` and `z_step_um`.
    """
    given = {"pretrained": True, "predict": DATASET, "diameter": diameter, **settings}
    model, dataset = parse_settings(ModelSettings, given)
    in_3d, size, step_um = is_volume(dataset.stack), dataset.pixel_size_um, dataset.z_step_um
    listed = as_list(images, axes=3 + in_3d)  # so that one colour image is not taken for its rows
    if listed:
        sizing = _size_in_given_images(listed, model.diameter, dataset)
    elif model.diameter and (not in_3d or (size and step_um)):
        sizing = CellSizeEstimate(
            diameter=model.diameter,
            pixel_size_um=size,
            z_step=size and step_um and step_um / size,
            z_step_um=step_um,
            settings=dataset,
        )
    else:
        voxel = ", with pixel_size_um and z_step_um" if in_3d else ""
        raise InputError(
            f"give images to measure the cells' size on, or a diameter in pixels{voxel}"
        )
    log.info("%s", sizing.describe(is_given=bool(model.diameter)))
    for doubt in sizing.warnings():
        log.warning("%s", doubt)
    return base_model({DATASET: sizing}, model.diameter)


def base_model(
    sizings: Mapping[str, CellSizeEstimate], diameter: float | None, kept: Model | None = None
) -> Model:
    """The base, sized for each dataset, with a `kept` model's weights or else those that ship."""
    axes = 3 if any(sizing.z_step for sizing in sizings.values()) else 2
    kept = kept if kept and kept.trained.plan.axes == axes else None
    digest = kept.provenance.base_sha256 if kept else read_card(BASE_FOLDERS[axes]).weights_sha256
    provenance = Provenance(
        method="heatmap",
        pixel_size_um=None,
        settings=TrainingSettings(method="heatmap", diameter=diameter),
        versions=kept.provenance.versions if kept else versions_in_use(),
        training=[],
        base_sha256=digest,
        sizings=dict(sizings),
        references=ReferenceFeatures(looks=[], doubtful_score=SURE_SCORE),
    )
    model = Model(kept.trained if kept else base_detector(axes), provenance)
    return model.for_dataset(next(iter(sizings)))


def estimate_cell_size(
    samples: Sequence[Sample],
    diameter: float | None,
    read: Reader = load_image,
    problems: Problems | None = None,
) -> CellSizeEstimate:
    """Measure the cells in a few of a dataset's samples. Unreadable ones go to `problems`."""
    problems = Problems() if problems is None else problems
    fields = list(_fields(samples, read, problems))
    if not fields:
        raise InputError(*problems[:MOST_PROBLEMS] or ["there is no image to measure the cells on"])
    examples = [field for _, field in fields]
    size, step_um = median_pixel_size(examples), median_z_step_um(examples)
    images, digests = [], {}
    for sample, field in fields:
        with problems.gathering(sample.shown_as):
            images.append(at_pixel_size(field, size, step_um).image)
            digests[sample.name] = sample.fingerprints.get("image", "")
    z_step = None
    if samples[0].reading.is_volume:
        z_step = step_um / size if size and step_um else _estimated_z_step(images, diameter)
    found = find_size(images, diameter, z_step)
    return CellSizeEstimate(
        diameter=diameter or round(found.diameter, 1),
        pixel_size_um=size,
        z_step=z_step,
        z_step_um=step_um,
        images=digests,
        settings=samples[0].reading.settings,
        is_sure=found.is_sure,
        cells_are_sure=found.cells_are_sure,
        dataset_sha256=images_digest(samples),
    )


def _estimated_z_step(volumes: Sequence[Array], diameter: float | None) -> float:
    """The cells' width in their clearest planes says at what distance to compare voxels."""
    width = diameter or find_size([max(volume, key=_structure) for volume in volumes]).diameter
    return median_apparent_z_step(volumes, width)


def _fields(
    samples: Sequence[Sample], read: Reader, problems: Problems
) -> Iterator[tuple[Sample, Example]]:
    """The least empty image of each group of CANDIDATES.

    Samples are drawn by a hash of their names, since every nth could lie in one column of a plate.
    Slides give fields from their tissue.
    """
    count = MOST_VOLUMES if samples and samples[0].reading.is_volume else MOST_IMAGES
    drawn = sorted(samples, key=lambda sample: name_hash(sample.name))[: CANDIDATES * count]
    if any(map(_is_slide, drawn)):
        slides, drawn = drawn[:count], []
        for slide in slides:
            with problems.gathering():
                each = CANDIDATES * count // len(slides)
                boxes = fields_in_tissue(survey(slide).tissue, each, SLIDE_FIELD)
                drawn += [slide] if slide.reading.window else map(slide.in_window, boxes)
    for start in range(count):
        fields = []
        for sample in drawn[start::count]:
            with problems.gathering():
                fields.append((sample, _middle(sample, read(sample))))
        if fields:
            yield max(fields, key=lambda pair: _structure(pair[1].image))


def _is_slide(sample: Sample) -> bool:
    """The workflow says so, and a Python caller does not."""
    with suppress(InputError):  # which reading it will report
        if sample.files and not (sample.slide or sample.reading.is_volume):
            return math.prod(read_info(sample).shape or ()) > LARGE_PIXELS
    return bool(sample.slide)


def _middle(sample: Sample, picture: LoadedImage) -> Example:
    """A copy of the central part, without any alpha, so that the rest can be freed."""
    image = detection_image(sample, picture)
    sides = zip(image.shape, LARGEST_SHAPES[image.ndim - 1], strict=False)
    part = np.array(image[*(slice(max(n - most, 0) // 2, (n + most) // 2) for n, most in sides)])
    sizes: dict = {"pixel_size_um": picture.pixel_size_um, "z_step_um": picture.z_step_um}
    return Example(without_alpha(part), Objects.of(part.shape[:-1]), **sizes)


def _structure(image: Array) -> float:
    """How much more distant pixels differ than neighbours do: 1 for noise, and more for cells."""
    rows = image.reshape(-1, *image.shape[-2:])
    rows = np.nan_to_num(rows[:: len(rows) // 512 + 1].astype(np.float32))
    near, far = (np.square(rows[:, lag:] - rows[:, :-lag]).sum() for lag in (1, LAG))
    return float(far / near) if near else 0.0


def _size_in_given_images(
    images: Sequence[Image], diameter: float | None, dataset: ImageSettings
) -> CellSizeEstimate:
    """A caller's image that cannot be read is an error, as no later step would report it."""
    by_name = dict(zip(names_of(images), images, strict=True))
    samples = [make_sample(name, "", image, None, dataset) for name, image in by_name.items()]

    def read(sample: Sample) -> LoadedImage:
        return load_image(sample) if sample.files else _picture(sample, by_name[sample.name])

    problems = Problems()
    sizing = estimate_cell_size(samples, diameter, read, problems)
    problems.raise_any()
    return sizing


def _picture(sample: Sample, image: Any) -> LoadedImage:
    """An array does not say whether three channels are colours, but a camera's have 8 bits."""
    picture = image_from_array(sample, np.asarray(image))
    if sample.reading.is_volume:
        return picture
    count = distinct_channels(without_alpha(picture.pixels))
    if count == 3 and picture.pixels.dtype != np.uint8 and not sample.reading.channels:
        log.warning(
            "%s: its three channels are taken for red, green and blue. If they are dyes, choose"
            " those to detect in with 'channels'",
            sample.name,
        )
    return replace(picture, is_colour=count in (1, 3))
