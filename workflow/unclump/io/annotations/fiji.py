"""Fiji's ROIs: single, in a set, or saved inside a TIFF.

Outlines count from the image's corner, and dots from the first pixel's centre.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from roifile import ROI_TYPE, ImagejRoi

from unclump.core.errors import InputError
from unclump.core.objects import DEFAULT_CLASS, Array, Objects
from unclump.io.annotations.marks import Mark, check_size, objects_of
from unclump.io.annotations.polygons import ellipse, fill, rings_of
from unclump.io.files import TIFF_SUFFIXES, is_system_file
from unclump.io.images.facts import ImageFacts

MOST_ROIS = 2_000_000
AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)


def read_rois(path: Path, facts: ImageFacts) -> Objects:
    rois = enumerate(map(ImagejRoi.frombytes, _encoded_rois(path)), 1)
    marks = (mark for number, roi in rois for mark in _marks(roi, f"ROI {number}"))
    return objects_of(marks, path, facts.shape)


def rois_in_tiff(path: Path) -> list[bytes]:
    """The overlay, and the selection unless that is one of the overlay's own."""
    with tifffile.TiffFile(path) as tiff:
        metadata = tiff.imagej_metadata or {}
    overlay = metadata.get("Overlays", [])
    overlay = overlay if isinstance(overlay, list) else [overlay]
    if "ROI" not in metadata:
        return overlay
    *known, selected = (
        np.asarray(ImagejRoi.frombytes(r).coordinates()) for r in (*overlay, metadata["ROI"])
    )
    return (
        overlay if any(np.array_equal(selected, k) for k in known) else [*overlay, metadata["ROI"]]
    )


def write_rois(path: Path, objects: Objects) -> None:
    """A ROI set, in the order of objects.csv. An object with no outline is a point."""
    with zipfile.ZipFile(path, "w") as archive:
        for index, (outline, name) in enumerate(
            zip(objects.outlines, objects.classes, strict=True)
        ):
            roi = _area_roi(rings_of(outline)) if outline else _point_roi(objects.points[index])
            roi.name = f"{index + 1:04}" + ("" if name == DEFAULT_CLASS else f" class={name}")
            entry = zipfile.ZipInfo(re.sub(r"[^\w =-]", "_", roi.name) + ".roi")
            archive.writestr(entry, roi.tobytes())


def _encoded_rois(path: Path) -> list[bytes]:
    if path.suffix.lower() in TIFF_SUFFIXES:
        return rois_in_tiff(path)
    if path.suffix.lower() == ".roi":
        return [path.read_bytes()]
    with zipfile.ZipFile(path) as archive:
        files = [e for e in archive.infolist() if not is_system_file(Path(e.filename))]
        entries = [entry for entry in files if entry.filename.lower().endswith(".roi")]
        check_size(path, sum(entry.file_size for entry in entries))
        if len(entries) > MOST_ROIS:
            raise InputError(f"{path}: holds more than {MOST_ROIS:,} ROIs, which is the limit")
        if files and not entries:
            raise InputError(f"{path}: holds no .roi files, so it is not a ROI set")
        return [archive.read(entry) for entry in entries]


def _marks(roi: ImagejRoi, place: str) -> Iterator[Mark]:
    """A class is in the name, as "class=live", or else is the point's counter or the group."""
    named = re.search("class=(.+)", roi.name, re.DOTALL)
    own = named[1] if named else f"group {roi.group}" if roi.group else ""
    if roi.roitype == ROI_TYPE.POINT:
        points = np.asarray(roi.coordinates(), float).tolist()
        counters = [0] * len(points) if roi.counters is None else roi.counters.tolist()
        for (x, y), counter in zip(points, counters, strict=True):
            yield Mark(place, (x, y), f"counter {counter}" if counter and not named else own)
    elif roi.roitype in AREAS and roi.subtype.name not in ("TEXT", "IMAGE"):
        yield Mark(place, fill(_rings(roi)), own, roi.name)


def _rings(roi: ImagejRoi) -> list[Array]:
    if roi.composite or roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return list(roi.coordinates(multi=True))
    whole = roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top
    exact = roi.xd, roi.yd, roi.widthd, roi.heightd
    corner, size = np.reshape(exact if roi.subpixelrect else whole, (2, 2))
    if roi.roitype == ROI_TYPE.OVAL:
        return [ellipse(corner + size / 2, *np.diag(size / 2))]
    return [corner + size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])]


def _point_roi(point: Array) -> ImagejRoi:
    roi = ImagejRoi.frompoints([point], name="")
    roi.roitype = ROI_TYPE.POINT
    return roi


def _area_roi(rings: list[Array]) -> ImagejRoi:
    """A polygon or, with holes or several pieces, a composite of closed paths."""
    roi = ImagejRoi.frompoints(np.concatenate(rings).astype(int), name="")
    roi.roitype, roi.right, roi.bottom = ROI_TYPE.POLYGON, roi.right - 1, roi.bottom - 1
    if len(rings) == 1:
        return roi
    move, line, close = 0, 1, 4
    steps = [np.column_stack([[move] + [line] * (len(ring) - 1), ring]) for ring in rings]
    path = np.concatenate([np.append(ring, close) for ring in steps]).astype(np.float32)
    box = {side: getattr(roi, side) for side in ("left", "top", "right", "bottom")}
    return ImagejRoi(roitype=ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=len(path), **box)
