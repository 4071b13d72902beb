"""Making an `Example` from a sample's files, or from arrays that a Python caller gives."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from unclump.core.arrays import Array, Shape, box_of
from unclump.core.errors import InputError, Problems
from unclump.core.examples import Example, crop_annotations
from unclump.core.objects import DEFAULT_CLASS, Objects, class_names
from unclump.core.samples import ReadOptions, Sample, Split
from unclump.core.settings import ImageSettings
from unclump.io.annotations.marks import Mark, ParsedAnnotation, objects_of
from unclump.io.annotations.masks import objects_of_labels
from unclump.io.annotations.planes import objects_in_volume
from unclump.io.annotations.reading import read_objects, read_semantic, read_uncertain
from unclump.io.annotations.regions import read_region
from unclump.io.files import content_digest
from unclump.io.images import check_pixels
from unclump.io.images.calibration import checked_z_step
from unclump.io.images.loading import LoadedImage, detection_image, load_image, read_info
from unclump.io.images.scenes import WHOLE, ImageInfo, Window, channel_names

# A region is cut out with this much around it, or a quarter of its side if that is more.
MIN_MARGIN = 128
MIN_PIXELS_TO_CUT = 2_000_000


def read_example(sample: Sample, crop: bool = False) -> Example:
    """Reads every file of an annotated sample, and reports all that is wrong with any of them.

    With `crop`, only the surroundings of a small region are read from a large image.
    """
    info = read_info(sample)
    shape = cast(Shape, info.full_shape)
    check_pixels(sample.files["image"], shape[-2:])
    parts = _annotation_parts(sample, info, shape)
    objects = parts.pop("annotation")
    landmarks = parts.pop("reference_points", None)
    region = parts.pop("region", objects.region)
    if z_range := sample.reading.z_range:
        region = _in_planes(region, z_range, shape)
    window = _surroundings(region) if crop and region is not None else WHOLE
    image = np.asarray(detection_image(sample, load_image(sample, window)))
    parts |= {"pixel_size_um": info.pixel_size_um, "z_step_um": info.z_step_um}
    example = Example(image, objects, region, landmarks, **parts)
    return example if window == WHOLE else crop_annotations(example, window)


def read_annotated_part(sample: Sample) -> Example:
    return read_example(sample, crop=True)


def _in_planes(region: Array | None, z_range: tuple[int, int], shape: Shape) -> Array:
    first, last = z_range
    if last >= shape[0]:
        raise InputError(f"z_last is {last}, but the stack's planes are 0 to {shape[0] - 1}")
    result = np.zeros(shape, bool)
    result[first : last + 1] = True if region is None else region[first : last + 1]
    return result


def _surroundings(region: Array) -> Window:
    """The whole image, unless cutting it saves at least half."""
    if region.size < MIN_PIXELS_TO_CUT or not (box := box_of(region)):
        return WHOLE
    margins = [max(MIN_MARGIN, (span.stop - 1 - span.start) // 4) for span in box]
    window = tuple(
        slice(max(span.start - margin, 0), min(span.stop + margin, side))
        for span, margin, side in zip(box, margins, region.shape, strict=True)
    )
    return window if 2 * region[window].size <= region.size else WHOLE


def _annotation_parts(sample: Sample, info: ImageInfo, shape: Shape) -> dict:
    problems = Problems()
    parts: dict = {}
    readers = {
        "annotation": lambda path: read_objects(path, info),
        "region": lambda path: read_region(path, info),
        "reference_points": lambda path: read_objects(path, info).points,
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

    An unreadable test image is left to be reported with the other images to predict.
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
        load_image(sample)
    except InputError:
        return False
    return True


Image = str | Path | Array
Annotation = str | Path | Objects | ArrayLike


def as_list(given: Any, single: bool = True, axes: int = 2) -> list[Any]:
    """Wraps a lone item in a list. If `single`, an array with up to `axes` axes is one item."""
    is_one = isinstance(given, str | Path | Objects) or (
        single and 2 <= getattr(given, "ndim", 0) <= axes
    )
    return [given] if is_one else list(given)


def is_in_3d(annotation: Any) -> bool:
    """Whether it is x, y, z points, or objects that were read in a volume."""
    if isinstance(annotation, Objects):
        return annotation.is_volume
    return isinstance(annotation, np.ndarray) and annotation.shape[1:] == (3,)


def make_sample(
    name: str, split: Split, image: Image, annotation: Annotation | None, settings: ImageSettings
) -> Sample:
    given = {"image": image, "annotation": annotation}
    files = {k: Path(v).expanduser() for k, v in given.items() if isinstance(v, str | Path)}
    if missing := [path for path in files.values() if not path.exists()]:
        raise InputError(*(f"{path}: does not exist" for path in missing))
    return Sample(
        name=name,
        split=split,
        files=files,
        reading=ReadOptions.of(settings),
        complete=settings.complete,
        fingerprints={column: content_digest(path) for column, path in files.items()},
    )


def make_example(sample: Sample, image: Image, annotation: Annotation) -> Example:
    if sample.files.keys() == {"image", "annotation"}:
        return read_annotated_part(sample)
    if isinstance(image, str | Path):
        info = read_info(sample)
        pixels = np.asarray(detection_image(sample, load_image(sample)))
    else:
        loaded = image_from_array(sample, np.asarray(image))
        channels = sample.reading.channels
        pixels = loaded.pick(channels, sample.name) if channels else loaded.pixels
        size = loaded.pixel_size_um
        info = ImageInfo(pixels.shape[-3:-1], None, size, size, "um", pixels=lambda: pixels)
        if pixels.ndim == 4:
            step = checked_z_step(sample.reading.z_step_um, size, sample.name)
            info = replace(info, is_volume=True, axes={"Z": len(pixels)}, z_step_um=step)
            info = replace(info, pixels=lambda: pixels.max(axis=0))
    if "annotation" in sample.files:
        objects = read_objects(sample.files["annotation"], info)
    else:
        place = Path(f"the annotation of {sample.name}")
        objects = _objects_in_memory(annotation, pixels.shape[:-1], place)
    size, step = info.pixel_size_um, info.z_step_um
    return Example(pixels, objects, objects.region, pixel_size_um=size, z_step_um=step)


def image_from_array(sample: Sample, image: Array) -> LoadedImage:
    axes = 3 if sample.reading.is_volume else 2
    is_planes_first = image.ndim > axes and image.shape[-1] > min(image.shape[:-1])
    has_numbers = image.size and image.dtype.kind in "uif"
    if image.ndim - axes not in (0, 1) or is_planes_first or not has_numbers:
        solid = "z, y, x array of numbers, with any channels last"
        kind = solid if axes == 3 else "2D or channels-last array of numbers"
        hint = "; for a volume, give stack='volume'" if axes == 2 < image.ndim else ""
        raise InputError(
            f"{sample.name}: should be a {kind}, but it is {image.dtype} of the shape"
            f" {image.shape}{hint}"
        )
    pixels = image[..., None] if image.ndim == axes else image
    return LoadedImage(
        pixels, channel_names([], pixels.shape[-1]), False, sample.reading.pixel_size_um
    )


def _objects_in_memory(annotation: Any, shape: Shape, place: Path) -> Objects:
    if isinstance(annotation, Objects):
        return _fit_to_shape(annotation, shape, place)
    values, axes = np.asarray(annotation), len(shape)
    if values.dtype.kind in "buif" and values.shape == shape:
        return objects_of_labels(values, place)
    if values.dtype.kind not in "uif" or (values.size and values.shape[1:] != (axes,)):
        raise InputError(
            f"{place}: should be (n, {axes}) numbers for"
            f" {'x and y' if axes == 2 else 'x, y and z'}, or a label image of the shape {shape},"
            f" but it is {values.dtype} of the shape {values.shape}"
        )
    dots = enumerate(values.reshape(-1, axes).tolist())
    if axes == 2:
        return objects_of((Mark(f"row {k}", (x, y)) for k, (x, y) in dots), place, shape)
    if not np.isfinite(values).all():
        raise InputError(f"{place}: holds a value that is no number")
    marks = [
        Mark(f"row {k}", (x, y), plane={"Z": round(z)}, off_plane=z - round(z))
        for k, (x, y, z) in dots
    ]
    info = ImageInfo(shape[1:], axes={"Z": shape[0]}, is_volume=True)
    return objects_in_volume(ParsedAnnotation(marks), place, info)


def _fit_to_shape(objects: Objects, shape: Shape, place: Path) -> Objects:
    """An annotation that was read without its image knows only its own extent."""
    if objects.shape == shape:
        return objects
    if len(objects.shape) != len(shape):
        raise InputError(f"{place}: is {len(objects.shape)}D, but its image is {len(shape)}D")
    if objects.is_volume:
        is_outside = (objects.points[:, ::-1] > np.subtract(shape, 1)).any()
        if objects.region is not None or objects.outlined or is_outside:
            raise InputError(f"{place}: does not fit the shape {shape}; read it with its image")
        return replace(objects, shape=shape)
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
