"""Reading a sample's files into an Example."""

from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

import numpy as np

from unclump.errors import InputError, Problems
from unclump.examples import Example
from unclump.io.annotations import read_annotation, read_region, read_semantic, read_uncertain
from unclump.io.images import read_image
from unclump.objects import Array, Objects, class_names
from unclump.samples import Sample


def read_example(sample: Sample, image: Array | None = None) -> Example:
    """Read every file of an annotated sample, and report all that is wrong with any of them."""
    image = np.atleast_3d(read_image(sample.files["image"]) if image is None else image)
    shape, problems = image.shape[:2], Problems()
    parts: dict = {}
    readers = {
        "annotation": lambda path: read_annotation(path, shape),
        "region": lambda path: read_region(path, shape),
        "reference_points": lambda path: read_annotation(path, shape).points,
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
    objects, landmarks = parts.pop("annotation"), parts.pop("reference_points", None)
    return Example(image, objects, landmarks=landmarks, **parts)


def check_annotated(samples: Iterable[Sample]) -> None:
    """Raise every problem in the files of the annotated samples.

    An unreadable test image is not one: it is reported with the other images to predict.
    """
    problems = Problems()
    spellings: dict[str, str] = {}
    for sample in samples:
        with problems.gathering(sample.place):
            if sample.annotated and (image := _image(sample.files["image"], sample)) is not None:
                objects = read_example(sample, image).objects
                _check_spellings(objects, spellings, sample.files["annotation"])
                if sample.needs_outlines and len(objects.outlined) < len(objects):
                    raise InputError(
                        f"{sample.files['annotation']}: holds dots, but isoo learns from outlines"
                    )
    problems.raise_any()


def _check_spellings(objects: Objects, spellings: dict[str, str], path: Path) -> None:
    """Refuse "Live" beside "live", which would be learned and counted as two classes."""
    for name in class_names([objects]):
        first = spellings.setdefault(normalize("NFKC", name).casefold().strip(". "), name)
        if first != name:
            raise InputError(f"{path}: the class '{name}' is spelt '{first}' elsewhere")


def _image(path: Path, sample: Sample) -> Array | None:
    try:
        return read_image(path)
    except InputError:
        if sample.split != "test":
            raise
    return None
