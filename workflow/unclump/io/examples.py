"""Reading a sample's files into an Example."""

from collections.abc import Iterable
from pathlib import Path
from typing import cast
from unicodedata import normalize

import numpy as np

from unclump.core.arrays import Array, Shape, box_of
from unclump.core.errors import InputError, Problems
from unclump.core.examples import Example, annotations_in
from unclump.core.objects import DEFAULT_CLASS, Objects, class_names
from unclump.core.samples import Sample
from unclump.io.annotations.companions import read_region, read_semantic, read_uncertain
from unclump.io.annotations.reading import read_objects
from unclump.io.images.facts import ImageFacts
from unclump.io.images.pictures import detection_image, facts_of, read_picture
from unclump.io.images.scenes import WHOLE, Window

# A region is cut out with this much around it, or a quarter of its side if that is more.
LEAST_MARGIN = 128
FEWEST_PIXELS_TO_CUT = 2_000_000


def read_example(sample: Sample) -> Example:
    """Read every file of an annotated sample, and report all that is wrong with any of them."""
    return _read(sample, cut=False)


def read_annotated_part(sample: Sample) -> Example:
    """The same, but of a large image with a small region, only the region's surroundings."""
    return _read(sample, cut=True)


def _read(sample: Sample, cut: bool) -> Example:
    facts = facts_of(sample)
    shape = cast(Shape, facts.full_shape)
    parts = _annotation_parts(sample, facts, shape)
    objects = parts.pop("annotation")
    landmarks = parts.pop("reference_points", None)
    region = parts.pop("region", objects.region)
    if z_range := sample.reading.z_range:
        region = _in_planes(region, z_range, shape)
    window = _surroundings(region) if cut and region is not None else WHOLE
    image = np.asarray(detection_image(sample, read_picture(sample, window)))
    parts |= {"pixel_size_um": facts.pixel_size_um, "z_step_um": facts.z_step_um}
    example = Example(image, objects, region, landmarks, **parts)
    return example if window == WHOLE else annotations_in(example, window)


def _in_planes(region: Array | None, z_range: tuple[int, int], shape: Shape) -> Array:
    first, last = z_range
    if last >= shape[0]:
        raise InputError(f"z_last is {last}, but the stack's planes are 0 to {shape[0] - 1}")
    result = np.zeros(shape, bool)
    result[first : last + 1] = True if region is None else region[first : last + 1]
    return result


def _surroundings(region: Array) -> Window:
    """The whole image, unless cutting it saves at least half."""
    if region.size < FEWEST_PIXELS_TO_CUT or not (box := box_of(region)):
        return WHOLE
    margins = [max(LEAST_MARGIN, (span.stop - 1 - span.start) // 4) for span in box]
    window = tuple(
        slice(max(span.start - margin, 0), min(span.stop + margin, side))
        for span, margin, side in zip(box, margins, region.shape, strict=True)
    )
    return window if 2 * region[window].size <= region.size else WHOLE


def _annotation_parts(sample: Sample, facts: ImageFacts, shape: Shape) -> dict:
    problems = Problems()
    parts: dict = {}
    readers = {
        "annotation": lambda path: read_objects(path, facts),
        "region": lambda path: read_region(path, facts),
        "reference_points": lambda path: read_objects(path, facts).points,
        "semantic": lambda path: read_semantic(path, shape),
    }
    for column, read in readers.items():
        if column in sample.files:
            with problems.gathering():
                parts[column] = read(sample.files[column])
    if "uncertain" in sample.files and "annotation" in parts:
        with problems.gathering():
            parts["uncertain"] = read_uncertain(sample.files["uncertain"], parts["annotation"])
    problems.raise_any()
    return parts


def check_annotated(samples: Iterable[Sample]) -> None:
    """Raise every problem in the files of the annotated samples.

    An unreadable test image is not one: it is reported with the other images to predict.
    """
    problems = Problems()
    spellings: dict[str, str] = {}
    for sample in samples:
        with problems.gathering(sample.place):
            if sample.annotated and (objects := _annotated_objects(sample)) is not None:
                check_class_names(objects, spellings, sample.files["annotation"])
                if sample.needs_outlines and len(objects.outlined) < len(objects):
                    path = sample.files["annotation"]
                    raise InputError(f"{path}: holds dots, but its model learns from outlines")
    problems.raise_any()


def check_class_names(objects: Objects, spellings: dict[str, str], path: Path | str) -> None:
    """Refuse "Live" beside "live", which would be learned and counted as two classes."""
    names = class_names([objects])
    if DEFAULT_CLASS in names and any(not n.startswith((DEFAULT_CLASS, "counter ")) for n in names):
        raise InputError(f"{path}: some objects have no class, though others have one")
    for name in names:
        first = spellings.setdefault(normalize("NFKC", name).casefold().strip(". "), name)
        if first != name:
            raise InputError(f"{path}: the class '{name}' is spelt '{first}' elsewhere")


def _annotated_objects(sample: Sample) -> Objects | None:
    try:
        return read_annotated_part(sample).objects
    except InputError:
        if sample.split == "test" and not _is_readable(sample):
            return None
        raise


def _is_readable(sample: Sample) -> bool:
    try:
        read_picture(sample)
    except InputError:
        return False
    return True
