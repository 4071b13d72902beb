"""Choosing the reader for an annotation."""

import gzip
import json
import struct
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from unclump.core.errors import InputError, Problems
from unclump.core.objects import Array, Objects, Shape
from unclump.io.annotations.cell_counter import read_cell_counter
from unclump.io.annotations.coco import read_coco
from unclump.io.annotations.dots import COLUMN_UNITS, read_dots
from unclump.io.annotations.fiji import read_rois, rois_in_tiff
from unclump.io.annotations.marks import MOST_BYTES, check_size, union
from unclump.io.annotations.masks import read_label_image, read_mask_folder
from unclump.io.annotations.napari import AXES, read_napari
from unclump.io.annotations.qupath import is_geojson, read_qupath
from unclump.io.files import IMAGE_SUFFIXES, TIFF_SUFFIXES
from unclump.io.images.facts import ImageFacts
from unclump.io.images.labels import read_labels
from unclump.io.tables.delimited import has_columns, read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls")  # Fiji once saved its text tables as .xls
JSON_SUFFIXES = (".json", ".geojson", ".gz")
ANNOTATION_SUFFIXES = (*TABLE_SUFFIXES, *JSON_SUFFIXES, ".roi", ".zip", ".xml")

# What the parsers raise for a file that is cut short, or is not what its name says.
MALFORMED = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError),
    *(struct.error, zlib.error, zipfile.BadZipFile, ElementTree.ParseError),
    tifffile.TiffFileError,  # which is no ValueError in older releases
)


def read_annotation(
    path: str | Path,
    shape: tuple[int, ...] | None = None,
    image: str | None = None,
    pixel_size_um: float | None = None,
) -> Objects:
    """Read dots or outlines in any known format.

    `shape` is the image's; without it, the objects' own extent stands in. `image` is its file
    name, for a COCO file that describes several.
    """
    size = None if shape is None else (int(shape[0]), int(shape[1]))
    facts = ImageFacts(size, image, pixel_size_um, stated_um=pixel_size_um, stated_unit="um")
    return read_objects(Path(path), facts)


def read_objects(path: Path, facts: ImageFacts) -> Objects:
    if not path.exists():
        raise InputError(f"{path}: does not exist")
    try:
        return read_mask_folder(path, facts) if path.is_dir() else _read_file(path, facts)
    except InputError as error:
        named = (text if str(path) in text else f"{path}: {text}" for text in error.problems)
        raise InputError(*named) from error
    except MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: is damaged, or is not an annotation ({cause})") from error


def _read_file(path: Path, facts: ImageFacts) -> Objects:
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return (read_rois if holds_rois(path) else read_label_image)(path, facts)
    check_size(path, path.stat().st_size)
    if suffix in (".roi", ".zip"):
        return read_rois(path, facts)
    if suffix == ".xml":
        return read_cell_counter(path, facts)
    if suffix in JSON_SUFFIXES:
        content = read_json(path)
        return (read_qupath if is_geojson(content) else read_coco)(content, path, facts)
    if suffix not in TABLE_SUFFIXES:
        raise InputError(f"{path}: is not a known kind of annotation; save a table as CSV")
    if has_columns(path, AXES[:2]):
        return read_napari(path, facts)
    axes = next((axes for axes in COLUMN_UNITS if has_columns(path, axes)), ("x", "y"))
    return read_dots(path, facts, axes)


def holds_rois(path: Path) -> bool:
    """False for a damaged file too, which the image reader then reports."""
    with suppress(*MALFORMED):
        return path.suffix.lower() in TIFF_SUFFIXES and bool(rois_in_tiff(path))
    return False


def read_json(path: Path) -> Any:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    check_size(path, len(content))
    return json.loads(content)


def read_region(path: Path, shape: Shape) -> Array:
    """(h, w) True inside the region, from a mask image or from outlines in any format."""
    if path.suffix.lower() in IMAGE_SUFFIXES and not holds_rois(path):
        region = read_labels(path, shape) != 0
    else:
        drawn = read_objects(path, ImageFacts(shape))
        region = union(drawn.outlined, shape) if drawn.region is None else drawn.region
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
        named = np.array([name in options for options in spellings], bool)
        if named.sum() != 1:
            problems.append(
                f"{path}, row {row.number}: '{name}' names {named.sum()} objects, not 1"
            )
        uncertain |= named
    problems.raise_any()
    return uncertain
