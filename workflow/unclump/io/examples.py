"""Reading a sample's files into an Example."""

from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from unclump.errors import InputError, Problems
from unclump.examples import Example
from unclump.io.annotations import read_objects, read_region, read_semantic, read_uncertain
from unclump.io.formats.marks import Subject
from unclump.io.pictures import Picture, detection_image, read_picture
from unclump.objects import DEFAULT_CLASS, Objects, class_names
from unclump.samples import Sample


def read_example(sample: Sample, picture: Picture | None = None) -> Example:
    """Read every file of an annotated sample, and report all that is wrong with any of them."""
    picture = picture or read_picture(sample)
    image = detection_image(sample, picture)
    shape, problems = image.shape[:2], Problems()
    name = str(sample.files["image"])
    subject = Subject(shape, name, picture.pixel_size_um, picture.calibrated_file)
    parts: dict = {}
    readers = {
        "annotation": lambda path: read_objects(path, subject),
        "region": lambda path: read_region(path, shape),
        "reference_points": lambda path: read_objects(path, subject).points,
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
    region = parts.pop("region", objects.region)
    return Example(image, objects, region, landmarks, pixel_size_um=picture.pixel_size_um, **parts)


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
                _check_spellings(objects, spellings, sample.files["annotation"])
                if sample.needs_outlines and len(objects.outlined) < len(objects):
                    raise InputError(
                        f"{sample.files['annotation']}: holds dots, but isoo learns from outlines"
                    )
    problems.raise_any()


def _check_spellings(objects: Objects, spellings: dict[str, str], path: Path) -> None:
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
