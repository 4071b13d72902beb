"""Annotations as images: label images, and folders or stacks with one mask per object."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from PIL import Image
from skimage.measure import label

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError, Problems
from unclump.core.objects import DEFAULT_CLASS, Objects
from unclump.core.outlines import Outline
from unclump.io.annotations.label_kinds import COLOUR_BITS, marks_of_labels, refuse_inverted
from unclump.io.annotations.marks import Mark, ParsedAnnotation, cells_of
from unclump.io.annotations.planes import stack_axes
from unclump.io.files import IMAGE_SUFFIXES, files_under
from unclump.io.images.decoding import open_image
from unclump.io.images.scenes import ImageInfo, Plane


class LabelPages(NamedTuple):
    """A mask, a label image or a stack of either.

    Attributes:
        pages: (n, h, w) whole numbers.
        axes: the length of each axis that the pages run through, slowest first.
        is_colour: whether the numbers stand for colours.
        is_lossy: whether they are a JPEG's, of which only dark and bright can be trusted.
    """

    pages: Array
    axes: dict[str, int]
    is_colour: bool = False
    is_lossy: bool = False


def read_label_pages(path: Path, shape: Shape | None = None) -> LabelPages:
    stored = open_image(path, as_shown=False)
    (height, width), (rows, columns) = stored.pixels.shape[-3:-1], shape or (0, 0)
    if shape and (height, width) != (rows, columns):
        raise InputError(f"{path}: is {width}×{height} pixels, but its image is {columns}×{rows}")
    axes = dict(zip(stored.axes, stored.pixels.shape, strict=False))
    values = stored.pixels.reshape(-1, *stored.pixels.shape[-3:])
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return LabelPages(values.max(axis=3), axes, is_lossy=True)
    values = _whole_numbers(values, path)
    if not stored.is_colour:
        return LabelPages(np.moveaxis(values, 3, 1).reshape(-1, height, width), axes)
    if (values != values[..., :1]).any():
        return LabelPages(values.astype(np.int64) @ 2 ** (COLOUR_BITS * np.arange(3)), axes, True)
    return LabelPages(values[..., 0], axes)


def read_labels(path: Path, shape: Shape | None = None) -> Array:
    """One mask or label image, as (h, w) whole numbers."""
    pages, _, _, is_lossy = read_label_pages(path, shape)
    if len(pages) > 1:
        raise InputError(f"{path}: has {len(pages)} planes, where one is expected")
    return (pages[0] > 127).astype(np.uint8) if is_lossy else pages[0]


def _whole_numbers(values: Array, path: Path) -> Array:
    if values.dtype.kind in "ui":
        return values
    if not np.array_equal(values, np.rint(values, dtype=float)):
        raise InputError(f"{path}: a mask or label image must hold whole numbers")
    return values.astype(np.int32)


def read_mask_folder(folder: Path, info: ImageInfo) -> ParsedAnnotation:
    """One object per image file, of the class that its subfolder names."""
    everything = files_under(folder)
    files = [path for path in everything if path.suffix.lower() in IMAGE_SUFFIXES]
    if everything and not files:
        raise InputError(f"{folder}: holds no mask images")
    shape = info.shape or (read_labels(files[0]).shape if files else (1, 1))
    problems, marks = Problems(), []
    for path in files:
        *subfolders, _ = (place := path.relative_to(folder)).parts
        with problems.gathering():
            outline, name = _read_mask(path, shape), place.as_posix()
            marks.append(Mark(name, outline, subfolders[0] if subfolders else "", name))
    if len({bool(mark.class_name) for mark in marks}) > 1:
        problems.append(f"{folder}: some masks are in class subfolders and some are not")
    problems.raise_any()
    return ParsedAnnotation(marks, shape)


def write_mask_folder(folder: Path, objects: Objects) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(objects.classes):
        place = folder if name == DEFAULT_CLASS else folder / name
        place.mkdir(exist_ok=True)
        Image.fromarray(objects.mask(index)).save(place / f"{index + 1}.png")


def read_label_image(path: Path, info: ImageInfo) -> ParsedAnnotation:
    """In a stack like its image's, an object may run through the planes that are projected."""
    image = read_label_pages(path, info.shape)
    if info.is_volume:
        labels = pages_of_volume(image, path, info)
        marks = marks_of_labels(labels, path, image.is_colour, in_3d=True)
        marks = [mark._replace(plane=info.plane) for mark in marks]
        return ParsedAnnotation(marks, labels.shape, drawn=False)
    if planes := _planes_of_pages(image, info):
        chosen = [k for k, plane in enumerate(planes) if info.plane.items() <= plane.items()]
        marks = marks_of_labels(image.pages[chosen], path, image.is_colour)
        marks = [mark._replace(plane=planes[chosen[mark.plane["page"]]]) for mark in marks]
    else:
        marks = _marks_of_pages(image, path, info)
    return ParsedAnnotation(marks, image.pages.shape[1:], drawn=False)


def pages_of_volume(image: LabelPages, path: Path, info: ImageInfo) -> Array:
    """(depth, h, w): the pages that belong to the volume's time point."""
    planes = _planes_of_pages(image, info)
    chosen = [k for k, plane in enumerate(planes) if info.plane.items() <= plane.items()]
    if info.depth_axis and len(chosen) != info.axes[info.depth_axis]:
        raise InputError(
            f"{path}: has {len(image.pages)} plane(s), but needs one for each of its stack's"
        )
    return image.pages[chosen] if info.depth_axis else image.pages


def marked_pages(path: Path, info: ImageInfo) -> list[Mark]:
    """One placeholder mark for each page that has any object."""
    image = read_label_pages(path, info.shape)
    planes = _planes_of_pages(image, info) or [{}] * len(image.pages)
    marked = np.flatnonzero(image.pages.any(axis=(1, 2)))
    return [Mark(f"page {k + 1}", (0, 0), plane=planes[k]) for k in marked]


def objects_of_labels(labels: Array, path: Path) -> Objects:
    """The objects of an (h, w) or (depth, h, w) array, read as a label image would be."""
    planes = _whole_numbers(labels, path).reshape(-1, *labels.shape[-2:])
    return cells_of(marks_of_labels(planes, path, in_3d=labels.ndim == 3), labels.shape)


def write_label_image(path: Path, objects: Objects, pixel_size_um: float | None = None) -> None:
    """Pixels hold the object's number. Where objects overlap, the higher score wins."""
    # ImageJ reads 32-bit integers, but tifffile will not describe them in ImageJ's way.
    lines = [f"{name}={objects.shape[0]}" for name in ("images", "slices") if objects.is_volume]
    options: dict[str, Any] = {}
    if pixel_size_um:
        lines.append("unit=um")
        lines += [f"spacing={objects.z_step * pixel_size_um:g}"] if objects.z_step else []
        options = {"resolution": (1 / pixel_size_um,) * 2, "resolutionunit": "NONE"}
    if lines:
        options |= {"description": "\n".join(["ImageJ=1.11a", *lines, ""]), "metadata": None}
    tifffile.imwrite(
        path,
        label_planes(objects),
        shape=objects.shape,
        dtype=np.uint32,  # napari takes fewer bits for intensities
        photometric="minisblack",
        compression="zlib",
        **options,
    )


def label_planes(objects: Objects) -> Iterator[Array]:
    by_plane = defaultdict(list)
    for index in np.argsort(objects.scores, kind="stable").tolist():
        if outline := objects.outlines[index]:
            masks = outline.mask if objects.is_volume else [outline.mask]
            for z, mask in enumerate(masks, outline.origin[0] if objects.is_volume else 0):
                by_plane[z].append((outline.slices[-2:], mask, index + 1))
    for z in range(math.prod(objects.shape[:-2])):
        labels = np.zeros(objects.shape[-2:], np.uint32)
        for box, mask, number in by_plane[z]:
            labels[box][mask] = number
        yield labels


def _planes_of_pages(image: LabelPages, info: ImageInfo) -> list[Plane]:
    """The image's plane for each page. Empty unless there is a page for each plane."""
    lengths = {axis: info.axes[axis] for axis in stack_axes(info) if axis in info.axes}
    if not lengths or math.prod(lengths.values()) != len(image.pages):
        return []
    if "page" in lengths and not (info.plane or info.is_volume) and _is_mask_stack(image.pages):
        return []  # unexplained pages may be channels, and as many as the objects by chance
    lengths = image.axes if image.axes == lengths else lengths  # the same axes, perhaps reordered
    return [dict(zip(lengths, index, strict=True)) for index in np.ndindex(*lengths.values())]


def _marks_of_pages(image: LabelPages, path: Path, info: ImageInfo) -> list[Mark]:
    """Of one page, or of pages that are not known to be the planes of the image."""
    if len(image.pages) == 1:
        marks = marks_of_labels(image.pages, path, image.is_colour, image.is_lossy)
        return [mark._replace(plane={}) for mark in marks]
    if _is_mask_stack(image.pages):
        refuse_inverted(path, image.pages)
        outlines = enumerate(map(Outline.around, image.pages != 0), 1)
        return [Mark(f"page {n}", outline, name=str(n)) for n, outline in outlines if outline]
    # With no image to compare with, the pages lie along the one axis that is asked for.
    axis = next(iter(info.plane)) if len(info.plane) == 1 and not info.axes else "layer"
    return [
        mark._replace(name=str(index + 1), plane={axis: index})
        for index, page in enumerate(image.pages)
        for mark in marks_of_labels(page[None], path, image.is_colour)
    ]


def _is_mask_stack(pages: Array) -> bool:
    """Whether each page is one object: black and white, and seldom in more than two pieces."""
    marked = [page for page in pages if page.any()]
    if any(np.ptp(page[page != 0]) for page in marked) or _continues_through(marked):
        return False
    return not marked or bool(np.median([label(page).max() for page in marked]) <= 2)


def _continues_through(pages: list[Array]) -> bool:
    """Whether most pages overlap the one before, as the planes of a volume do."""
    shares = [
        np.count_nonzero((one == other) & (one != 0)) / min(map(np.count_nonzero, (one, other)))
        for one, other in pairwise(pages)
    ]
    return len(shares) > 2 and bool(np.median(shares) > 0.8)


def _read_mask(path: Path, shape: Shape) -> Outline:
    labels = read_labels(path, shape)
    refuse_inverted(path, labels)
    if outline := Outline.around(labels != 0):
        return outline
    raise InputError(f"{path}: the mask is empty; an object must be white on black")
