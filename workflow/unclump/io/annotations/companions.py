"""A row's other files: a region, semantic classes, and uncertain objects."""

from pathlib import Path
from typing import cast

import numpy as np

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError, Problems
from unclump.core.objects import Objects
from unclump.io.annotations.fiji import areas_in_tiff
from unclump.io.annotations.marks import fitted_to, objects_of, union
from unclump.io.annotations.masks import pages_of_volume
from unclump.io.annotations.reading import (
    is_label_image,
    naming_the_file,
    read_drawing,
    read_objects,
)
from unclump.io.annotations.volumes import region_through
from unclump.io.files import TIFF_SUFFIXES
from unclump.io.images.facts import ImageFacts
from unclump.io.images.labels import read_label_pages, read_labels
from unclump.io.tables.delimited import read_table


def read_region(path: Path, facts: ImageFacts) -> Array:
    """For a flat image or a volume. In a volume, a flat mask goes through every plane."""
    shape = cast(Shape, facts.full_shape)
    if not facts.depth_axis:
        return read_flat_region(path, shape)
    with naming_the_file(path):
        if not is_label_image(path):
            marks = [mark for mark in read_drawing(path, facts).marks if mark.outline]
            marks = fitted_to(marks, path, shape[1:])
            region = region_through(marks, facts.depth_axis, shape, path)
        elif len((image := read_label_pages(path, facts.shape)).pages) > 1:
            region = pages_of_volume(image, path, facts) != 0
        else:
            region = np.broadcast_to(read_flat_region(path, shape[1:]), shape)
    return _unless_empty(region, path)


def read_flat_region(path: Path, shape: Shape) -> Array:
    """(h, w) True inside the region, from a mask image or from outlines in any format."""
    with naming_the_file(path):
        is_tiff = path.suffix.lower() in TIFF_SUFFIXES
        if not is_label_image(path):
            region = _region_of(read_objects(path, ImageFacts(shape)))
        elif is_tiff and (areas := areas_in_tiff(path)):
            region = _region_of(objects_of(areas, path, shape, drawn=False))
        else:
            region = read_labels(path, shape) != 0
    return _unless_empty(region, path)


def _unless_empty(region: Array, path: Path) -> Array:
    if not region.any():
        raise InputError(f"{path}: the region is empty; it must be an outline, or white on black")
    return region


def read_semantic(path: Path, shape: Shape) -> Array:
    """(h, w) class numbers. White in a black and white image is class 1, at any bit depth."""
    labels = read_labels(path, shape)
    if np.isin(labels, (0, 255)).all() or np.isin(labels, (0, 65535)).all():
        return (labels != 0).astype(np.uint8)
    return labels


def read_uncertain(path: Path, objects: Objects) -> Array:
    """(n,) True for each object that the table's `object` column names by mask file or label."""
    uncertain, problems = np.zeros(len(objects), bool), Problems()
    spellings = [{n, Path(n).name, Path(n).stem} for n in objects.names]
    for row in read_table(path, required=("object",)):
        name = row.cells["object"].replace("\\", "/")
        label = name.removesuffix(".0")  # as pandas writes whole numbers beside a blank
        named = np.array([name in options or label in options for options in spellings], bool)
        if named.sum() != 1:
            problems.append(
                f"{path}, row {row.number}: '{name}' names {named.sum()} objects, not 1"
            )
        uncertain |= named
    problems.raise_any()
    return uncertain


def _region_of(drawn: Objects) -> Array:
    """All the outlines, unless some are around cells."""
    if drawn.region is None:
        return union(drawn.outlined, drawn.shape)
    if len(drawn.inside(drawn.region)):
        return drawn.region
    return drawn.region | union(drawn.outlined, drawn.shape)
