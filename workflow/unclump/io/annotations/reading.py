"""Reading an annotation in any format, and a sample's semantic and uncertain files."""

import gzip
import json
import logging
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np
import tifffile

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError, Problems
from unclump.core.objects import Objects
from unclump.io.annotations.coco import read_coco
from unclump.io.annotations.fiji import fiji_areas, read_rois, rois_in_tiff
from unclump.io.annotations.marks import (
    MAX_BYTES,
    ParsedAnnotation,
    check_size,
    objects_of,
    with_regions,
)
from unclump.io.annotations.masks import (
    marked_pages,
    read_label_image,
    read_labels,
    read_mask_folder,
)
from unclump.io.annotations.other_tools import (
    KNOWN_FORMATS,
    images_in_dot_table,
    images_in_xml,
    is_labelme,
    read_dot_table,
    read_labelme,
    read_xml,
)
from unclump.io.annotations.planes import (
    check_planes,
    marks_in_plane,
    merged_planes,
    objects_in_volume,
    planes_of,
    stack_axes,
)
from unclump.io.annotations.polygons import Area
from unclump.io.annotations.qupath import is_geojson, qupath_areas, read_qupath
from unclump.io.files import IMAGE_SUFFIXES, TIFF_SUFFIXES
from unclump.io.images.calibration import checked_z_step
from unclump.io.images.loading import read_file_info
from unclump.io.images.scenes import ImageInfo
from unclump.io.tables import read_table

log = logging.getLogger(__name__)


TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")  # Fiji once saved text tables as .xls
JSON_SUFFIXES = (".json", ".geojson", ".gz")
ANNOTATION_SUFFIXES = (*TABLE_SUFFIXES, *JSON_SUFFIXES, ".roi", ".zip", ".xml", ".npy")

# What the parsers raise for a file that is cut short, or is not what its name says.
MALFORMED = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError),
    *(struct.error, zlib.error, zipfile.BadZipFile, ElementTree.ParseError, OverflowError),
    tifffile.TiffFileError,  # which is no ValueError in older releases
)


def read_annotation(
    path: str | Path,
    shape: tuple[int, ...] | None = None,
    image: str | Path | None = None,
    pixel_size_um: float | None = None,
    plane: Mapping[str, int] | None = None,
    stack: Literal["max", "volume"] | None = None,
    z_step_um: float | None = None,
) -> Objects:
    """Read dots or outlines in any known format.

    Args:
        shape: the image's. Without it or the image, the objects' own extent stands in.
        image: its name, for a file that describes several. If that file exists, its size, axes,
            calibration and pixels are used too.
        plane: the plane of a stack to read, counted from 0, as in {"T": 2}.
        stack: "max" takes the marks of all other planes together, as on a projection. "volume"
            reads them in 3D, and `shape` then starts with the planes.
    """
    path = Path(path)
    if stack not in (None, "max", "volume"):
        raise InputError(
            f"stack is {stack!r}, not 'max' or 'volume'; choose one plane with plane={{'T': 0}}"
        )
    depth = {"Z": int(shape[0])} if shape and stack == "volume" else {}
    info = _image_info(shape[1:] if shape and depth else shape, image, pixel_size_um, plane or {})
    if stack == "volume":
        axes = info.axes or ({} if plane else depth)
        step = checked_z_step(z_step_um or info.z_step_um, info.pixel_size_um, str(image or path))
        info = replace(info, is_volume=True, axes=axes, z_step_um=step)
    with naming_the_file(path):
        parsed = _in_plane(path, info)
        if not stack and (planes := merged_planes(parsed.marks)):
            text = f"{path}: has marks in {planes}; choose one as in plane={{'T': 0}}, or take all"
            if info.axes or not parsed.is_one_count:
                raise InputError(f"{text} with stack='max'")
            log.warning("%s, as is done here, with stack='max'", text)
        return _objects(parsed, path, info)


def read_objects(path: Path, info: ImageInfo) -> Objects:
    """The objects in `info.plane`. Along any other axis, all planes' marks are kept."""
    with naming_the_file(path):
        parsed = _in_plane(path, info)
        if not stack_axes(info) and (planes := merged_planes(parsed.marks)):
            log.warning("%s: has marks in %s, which all count in this flat image", path, planes)
        return _objects(parsed, path, info)


def annotated_planes(path: Path, info: ImageInfo, split: Sequence[str]) -> list[dict[str, int]]:
    """In order, the planes along the `split` axes that hold a mark. No pixels are looked at."""
    info = replace(info, plane={})
    with naming_the_file(path):
        is_image = is_label_image(path)
        marks = marked_pages(path, info) if is_image else parse_annotation(path, info).marks
        return planes_of(check_planes(marks, path, info, split), split)


def holds_rois(path: Path) -> bool:
    """Whether a TIFF holds ROIs of cells. False if damaged, which the image reader reports."""
    with suppress(*MALFORMED):
        if path.suffix.lower() in TIFF_SUFFIXES:
            marks = read_rois(path, ImageInfo()).marks
            return any(mark.role == "object" for mark in with_regions(marks))
    return False


def images_named_in(path: Path) -> list[str]:
    """The images that a file says it describes. Empty if it does not say, or is damaged."""
    with suppress(*MALFORMED):
        check_size(path, path.stat().st_size)
        if path.suffix.lower() in TABLE_SUFFIXES:
            return images_in_dot_table(path)
        if path.suffix.lower() == ".xml":
            return images_in_xml(ElementTree.parse(path).getroot())
        if path.suffix.lower() in JSON_SUFFIXES:
            content = _read_json(path)
            if is_labelme(content):
                return [content["imagePath"]] if content["imagePath"] else []
            return [image["file_name"] for image in content["images"]]
    return []


def _read_json(path: Path) -> Any:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    check_size(path, len(content))
    return json.loads(content)


@contextmanager
def naming_the_file(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with the file into problems that name it."""
    if not path.exists():
        raise InputError(f"{path}: does not exist")
    try:
        yield
    except InputError as error:
        named = (text if str(path) in text else f"{path}: {text}" for text in error.problems)
        raise InputError(*named) from error
    except MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: is damaged, or is not an annotation ({cause})") from error


def _image_info(
    shape: tuple[int, ...] | None,
    image: str | Path | None,
    pixel_size_um: float | None,
    plane: Mapping[str, int],
) -> ImageInfo:
    size = None if shape is None else (int(shape[0]), int(shape[1]))
    name = None if image is None else str(image)
    info = ImageInfo(size, name, pixel_size_um, stated_um=pixel_size_um, stated_unit="um")
    if image is not None and Path(image).is_file():
        info = read_file_info(Path(image), pixel_size_um)
        if size not in (None, info.shape):
            raise InputError(f"{image}: has the shape {info.shape}, not {size}")
    for axis, index in plane.items():
        lengths = info.axes or dict.fromkeys(("Z", "T", "page"), index + 1)
        if axis == "C" or not 0 <= index < lengths.get(axis, 0):
            raise InputError(f"there is no plane {axis}={index}; the axes are {', '.join(lengths)}")
    # The file's projection would mislead about one plane's dots.
    return replace(info, plane=plane, pixels=None) if plane else info


def _in_plane(path: Path, info: ImageInfo) -> ParsedAnnotation:
    parsed = parse_annotation(path, info)
    if not info.plane or len(parsed.shape or ()) == 3:
        return parsed
    return parsed._replace(marks=marks_in_plane(parsed.marks, path, info))


def _objects(parsed: ParsedAnnotation, path: Path, info: ImageInfo) -> Objects:
    if info.is_volume:
        return objects_in_volume(parsed, path, info)
    marks = parsed.in_pixels(parsed.marks)
    return objects_of(marks, path, parsed.shape or info.shape, parsed.drawn)


def parse_annotation(path: Path, info: ImageInfo) -> ParsedAnnotation:
    parsed = _parse_by_format(path, info)
    if parsed.shape and info.shape not in (None, parsed.shape[-2:]):
        height, width = parsed.shape[-2:]
        raise InputError(f"{path}: describes a {width}×{height} image, which this is not")
    return parsed


def _parse_by_format(path: Path, info: ImageInfo) -> ParsedAnnotation:
    suffix = path.suffix.lower()
    if path.is_dir():
        return read_mask_folder(path, info)
    if is_label_image(path):
        _refuse_image_without_rois(path, info)
        return read_label_image(path, info)
    if suffix not in TIFF_SUFFIXES:
        check_size(path, path.stat().st_size)
    if suffix in (*TIFF_SUFFIXES, ".roi", ".zip"):
        return read_rois(path, info)
    if suffix == ".xml":
        return read_xml(path, info)
    if suffix in JSON_SUFFIXES:
        content = _read_json(path)
        if is_labelme(content):
            return read_labelme(content, path, info)
        return (read_qupath if is_geojson(content) else read_coco)(content, path, info)
    if suffix in TABLE_SUFFIXES:
        return read_dot_table(path, info)
    if suffix == ".npy":
        raise InputError(
            f"{path}: is not read, since Cellpose's _seg.npy is a pickle, which can run code; in"
            " Cellpose, export the masks as PNG or TIFF, or the outlines as ImageJ ROIs"
        )
    raise InputError(f"{path}: is not a known kind of annotation; {KNOWN_FORMATS}")


def is_label_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and path.is_file() and not holds_rois(path)


def _refuse_image_without_rois(path: Path, info: ImageInfo) -> None:
    is_the_image = info.name is not None and Path(info.name).resolve() == path.resolve()
    if is_the_image and path.suffix.lower() in TIFF_SUFFIXES and any(rois_in_tiff(path)):
        raise InputError(
            f"{path}: has no ROIs of cells saved in it, only a scale bar, text or a selection;"
            " add each cell to the overlay, or leave this image's annotation empty"
        )


def read_areas(path: Path) -> list[Area]:
    """The outlines in a file of QuPath's or Fiji's, as they were drawn. Other files give none."""
    suffix, areas = path.suffix.lower(), []
    with naming_the_file(path):
        if suffix in JSON_SUFFIXES and is_geojson(content := _read_json(path)):
            areas = qupath_areas(content)
        elif suffix in (*TIFF_SUFFIXES, ".roi", ".zip"):
            areas = fiji_areas(path)
        if not all(np.isfinite(ring).all() for area in areas for ring in area.rings):
            raise ValueError("a vertex is no number")
    return [Area([name.strip() for name in names if name.strip()], rings) for names, rings in areas]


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
