"""Choosing the reader for an annotation."""

from pathlib import Path

import numpy as np

from unclump.errors import InputError, Problems
from unclump.io.dots import read_dots
from unclump.io.files import IMAGE_SUFFIXES
from unclump.io.images import read_labels
from unclump.io.masks import read_label_image, read_mask_folder
from unclump.io.tables import read_table
from unclump.objects import Array, Objects, Shape

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_annotation(path: str | Path, shape: tuple[int, ...] | None = None) -> Objects:
    """Read dots or outlines. `shape` is the image's, and is needed for dots."""
    path = Path(path)
    size = None if shape is None else (shape[0], shape[1])
    if path.is_dir():
        return read_mask_folder(path, size)
    if not path.exists():
        raise InputError(f"{path}: does not exist")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return read_label_image(path, size)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path}: is not a CSV of dots, a label image or a folder of masks")
    if size is None:
        raise InputError(f"{path}: dots need their image's size; pass shape=(height, width)")
    return read_dots(path, size)


def read_region(path: Path, shape: Shape) -> Array:
    """(h, w) True inside the region, from a mask image."""
    region = read_labels(path, shape) != 0
    if not region.any():
        raise InputError(f"{path}: the region is empty; it must be white on black")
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
        named = np.array([name in options for options in spellings], bool)
        if named.sum() != 1:
            problems.append(
                f"{path}, row {row.number}: '{name}' names {named.sum()} objects, not 1"
            )
        uncertain |= named
    problems.raise_any()
    return uncertain
