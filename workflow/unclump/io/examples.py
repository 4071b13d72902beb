"""Reading a sample's files into an Example."""

from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from unclump.core.errors import InputError, Problems
from unclump.core.examples import Example
from unclump.core.objects import DEFAULT_CLASS, Objects, class_names
from unclump.core.samples import Sample
from unclump.io.annotations.reading import read_objects, read_region, read_semantic, read_uncertain
from unclump.io.images.facts import ImageFacts
from unclump.io.images.pictures import Picture, detection_image, read_picture


def read_example(sample: Sample, picture: Picture | None = None) -> Example:
    """Read every file of an annotated sample, and report all that is wrong with any of them."""
    picture = picture or read_picture(sample)
    image = detection_image(sample, picture)
    shape = image.shape[:2]
    facts = facts_of(sample, picture)
    problems = Problems()
    parts: dict = {}
    readers = {
        "annotation": lambda path: read_objects(path, facts),
        "region": lambda path: read_region(path, shape),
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
    objects = parts.pop("annotation")
    landmarks = parts.pop("reference_points", None)
    region = parts.pop("region", objects.region)
    return Example(image, objects, region, landmarks, pixel_size_um=picture.pixel_size_um, **parts)


def facts_of(sample: Sample, picture: Picture) -> ImageFacts:
    shape = picture.pixels.shape[:2]
    stated = picture.pixel_size_um if picture.calibrated_file else None
    return ImageFacts(shape, sample.shown_as, picture.pixel_size_um, stated, "um")


def check_annotated(samples: Iterable[Sample]) -> None:
    """Raise every problem in the files of the annotated samples.

    An unreadable test image is not one: it is reported with the other images to predict.
    """
    problems = Problems()
    spellings: dict[str, str] = {}
    for sample in samples:
        with problems.gathering(sample.place):
            if sample.annotated and (picture := _picture(sample)):
                objects = read_example(sample, picture).objects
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


def _picture(sample: Sample) -> Picture | None:
    try:
        return read_picture(sample)
    except InputError:
        if sample.split != "test":
            raise
    return None
