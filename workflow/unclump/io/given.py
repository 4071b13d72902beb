"""Images and annotations as a Python caller gives them: files, or things already in memory."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unclump.core.errors import InputError
from unclump.core.examples import Example
from unclump.core.objects import Array, Objects, Shape
from unclump.core.samples import Reading, Sample, Split
from unclump.core.settings import ImageSettings
from unclump.io.annotations.marks import Mark, objects_of
from unclump.io.annotations.masks import objects_of_labels
from unclump.io.annotations.reading import read_objects
from unclump.io.examples import read_annotated_part
from unclump.io.files import content_digest
from unclump.io.images.facts import ImageFacts
from unclump.io.images.labels import whole_numbers
from unclump.io.images.pictures import Picture, detection_image, facts_of, read_picture

Image = str | Path | Array
Annotation = str | Path | Objects | ArrayLike


def as_list(given: Any, single: bool = True) -> list[Any]:
    """Where a `single` image or annotation may be meant, it needs no list around it."""
    is_one = isinstance(given, str | Path | Objects) or (single and getattr(given, "ndim", 0) == 2)
    return [given] if is_one else list(given)


def given_sample(
    name: str, split: Split, image: Image, annotation: Annotation, settings: ImageSettings
) -> Sample:
    given = {"image": image, "annotation": annotation}
    files = {k: Path(v).expanduser() for k, v in given.items() if isinstance(v, str | Path)}
    if missing := [path for path in files.values() if not path.exists()]:
        raise InputError(*(f"{path}: does not exist" for path in missing))
    return Sample(
        name=name,
        split=split,
        files=files,
        reading=Reading.of(settings),
        complete=settings.complete,
        fingerprints={column: content_digest(path) for column, path in files.items()},
    )


def given_example(sample: Sample, image: Image, annotation: Annotation) -> Example:
    if sample.files.keys() == {"image", "annotation"}:
        return read_annotated_part(sample)
    if isinstance(image, str | Path):
        facts = facts_of(sample)
        pixels = detection_image(sample, read_picture(sample))
    else:
        picture = _picture_of(sample, np.asarray(image))
        channels = sample.reading.channels
        pixels = picture.pick(channels, sample.name) if channels else picture.pixels
        size = picture.pixel_size_um
        facts = ImageFacts(pixels.shape[:2], None, size, size, "um", pixels=lambda: pixels)
    if "annotation" in sample.files:
        objects = read_objects(sample.files["annotation"], facts)
    else:
        place = Path(f"the annotation of {sample.name}")
        objects = _objects_of(annotation, pixels.shape[:2], place)
    return Example(pixels, objects, objects.region, pixel_size_um=facts.pixel_size_um)


def _picture_of(sample: Sample, image: Array) -> Picture:
    is_planes_first = image.ndim == 3 and image.shape[2] > min(image.shape[:2])
    if (
        image.ndim not in (2, 3)
        or is_planes_first
        or not image.size
        or image.dtype.kind not in "uif"
    ):
        raise InputError(
            f"{sample.name}: should be a 2D or channels-last array of numbers, but it is"
            f" {image.dtype} of the shape {image.shape}"
        )
    pixels = np.atleast_3d(image)
    names = [str(number) for number in range(1, pixels.shape[2] + 1)]
    return Picture(pixels, names, False, sample.reading.pixel_size_um)


def _objects_of(annotation: Any, shape: Shape, place: Path) -> Objects:
    if isinstance(annotation, Objects):
        return _refitted(annotation, shape, place)
    values = np.asarray(annotation)
    if values.dtype.kind in "buif" and values.shape == shape:
        return objects_of_labels(whole_numbers(values, place)[None], place)
    if values.dtype.kind not in "uif" or (values.size and values.shape[1:] != (2,)):
        raise InputError(
            f"{place}: should be (n, 2) numbers for x and y, or a label image of the shape {shape},"
            f" but it is {values.dtype} of the shape {values.shape}"
        )
    dots = values.reshape(-1, 2).tolist()
    return objects_of((Mark(f"row {k}", (x, y)) for k, (x, y) in enumerate(dots)), place, shape)


def _refitted(objects: Objects, shape: Shape, place: Path) -> Objects:
    """An annotation that was read without its image knows only its own extent."""
    if objects.shape == shape:
        return objects
    marks = (
        Mark(f"object {number}", one.outline or (one.x, one.y), one.class_name)
        for number, one in enumerate(objects, 1)
    )
    fitted = objects_of(marks, place, shape, drawn=False)
    if objects.region is None:
        return fitted
    region = objects.region[: shape[0], : shape[1]]
    beyond = [(0, wanted - side) for wanted, side in zip(shape, region.shape, strict=True)]
    return replace(fitted, region=np.pad(region, beyond))
