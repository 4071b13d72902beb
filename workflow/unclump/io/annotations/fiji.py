"""Fiji's ROIs: single, in a set, or saved inside a TIFF.

Outlines count from the image's corner, and dots from the first pixel's centre.
"""

import logging
import math
import re
import zipfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import tifffile
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.core.objects import DEFAULT_CLASS, Objects
from unclump.io.annotations.marks import Mark, ParsedAnnotation, centres, check_size
from unclump.io.annotations.planes import frame_and_z, plane_of_slice, plane_of_zt
from unclump.io.annotations.polygons import Area, box, ellipse, rasterize, rings_of
from unclump.io.files import TIFF_SUFFIXES, is_system_file
from unclump.io.images.scenes import FLAT, ImageInfo, Plane

log = logging.getLogger(__name__)

MAX_ROIS = 2_000_000
AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
# The names of the parts of ImageJ's scale bar and calibration bar.
BAR_NAMES = ("|SB|", "|CB|")
AUTOMATIC_NAME = re.compile(r"\d{4,6}(-\d+)+")
REGION_NAME = re.compile(r"region( \d+)?", re.IGNORECASE)
# The steps of a composite's path, which are those of Java's PathIterator.
MOVE, LINE, QUADRATIC, CUBIC, CLOSE = range(5)
POINTS_OF_STEP = {MOVE: 1, LINE: 1, QUADRATIC: 2, CUBIC: 3, CLOSE: 0}
EDGES_PER_CURVE = 32


def read_rois(path: Path, info: ImageInfo) -> ParsedAnnotation:
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return ParsedAnnotation(_marks_of(_encoded_rois(path), info))
    overlay, selection = (_marks_of(rois, info) for rois in rois_in_tiff(path))
    return ParsedAnnotation([*overlay, *_annotating_selection(selection, overlay, path)])


def rois_in_tiff(path: Path) -> tuple[list[bytes], list[bytes]]:
    """The overlay, and the selection if there is one."""
    with tifffile.TiffFile(path) as tiff:
        metadata = tiff.imagej_metadata or {}
    overlay = metadata.get("Overlays", [])
    selection = [metadata["ROI"]] if "ROI" in metadata else []
    return overlay if isinstance(overlay, list) else [overlay], selection


def fiji_areas(path: Path) -> list[Area]:
    """Every outline, even a TIFF's mere selection."""
    is_tiff = path.suffix.lower() in TIFF_SUFFIXES
    encoded = chain(*rois_in_tiff(path)) if is_tiff else _encoded_rois(path)
    areas = []
    for roi in map(ImagejRoi.frombytes, encoded):
        if roi.roitype in AREAS and not _is_legend(roi):
            name = "" if AUTOMATIC_NAME.fullmatch(roi.name) else class_in_name(roi) or roi.name
            areas.append(Area([name], _rings(roi)))
    return areas


def write_rois(path: Path, objects: Objects, plane: Plane = FLAT) -> None:
    """A ROI set, in the order of objects.csv. An object with no outline is a point.

    So is each object of a volume, on its nearest plane. `plane` is the objects' in a split stack.
    """
    frame, z = frame_and_z(plane)
    with zipfile.ZipFile(path, "w") as archive:
        for index, cell in enumerate(objects):
            if cell.outline and cell.z is None:
                roi = _area_roi(rings_of(cell.outline))
            else:
                roi = ImagejRoi.frompoints([objects.points[index, :2]], name="")
                roi.roitype = ROI_TYPE.POINT
            depth = z if cell.z is None else round(cell.z)
            roi.z_position, roi.t_position = (0 if k is None else k + 1 for k in (depth, frame))
            roi.name = roi_name(f"{index + 1:04}", cell.class_name)
            # In a movie with one channel, ImageJ 1.53 takes the frame only from such a file name.
            prefix = f"{frame + 1:04}-0000-" if frame is not None and depth is None else ""
            entry = zipfile.ZipInfo(prefix + re.sub(r"[^\w =-]", "_", roi.name) + ".roi")
            archive.writestr(entry, roi.tobytes())


def class_in_name(roi: ImagejRoi) -> str:
    return roi.name.partition("class=")[2]


def roi_name(start: str, class_name: str) -> str:
    return start if class_name == DEFAULT_CLASS else f"{start} class={class_name}"


def _encoded_rois(path: Path) -> list[bytes]:
    if path.suffix.lower() == ".roi":
        return [path.read_bytes()]
    with zipfile.ZipFile(path) as archive:
        files = [e for e in archive.infolist() if not is_system_file(Path(e.filename))]
        entries = [entry for entry in files if entry.filename.lower().endswith(".roi")]
        check_size(path, sum(entry.file_size for entry in entries))
        if len(entries) > MAX_ROIS:
            raise InputError(f"{path}: holds more than {MAX_ROIS:,} ROIs, which is the limit")
        if files and not entries:
            raise InputError(f"{path}: holds no .roi files, so it is not a ROI set")
        return [archive.read(entry) for entry in entries]


def _annotating_selection(selection: list[Mark], overlay: list[Mark], path: Path) -> list[Mark]:
    """ImageJ saves whatever was selected. Keep it only if it is dots, or surrounds the overlay."""
    known = set(map(tuple, centres(overlay).tolist()))
    new = [mark for mark in selection if tuple(centres([mark])[0].tolist()) not in known]
    if not new or (not new[0].outline and len(overlay) + len(new) > 1):
        return new
    if new[0].outline and len(overlay) > 1 and new[0].outline.holds(centres(overlay)).all():
        return [new[0]._replace(role="region")]
    if overlay:
        log.warning("%s: its selection is not in its overlay, and is passed over", path)
    return []


def _marks_of(encoded: list[bytes], info: ImageInfo) -> list[Mark]:
    rois = enumerate(map(ImagejRoi.frombytes, encoded), 1)
    return [mark for number, roi in rois for mark in _marks(roi, f"ROI {number}", info)]


def _marks(roi: ImagejRoi, place: str, info: ImageInfo) -> Iterator[Mark]:
    """A class is in the name, as "class=live", or else is the point's counter or the group."""
    named = class_in_name(roi)
    class_name = named or (f"group {roi.group}" if roi.group else "")
    plane = _plane(roi, info)
    if roi.roitype == ROI_TYPE.POINT:
        points = np.asarray(roi.coordinates(), float).tolist()
        counters, slices = (
            [0] * len(points) if values is None else values.tolist()
            for values in (roi.counters, roi.counter_positions)
        )
        for (x, y), counter, number in zip(points, counters, slices, strict=True):
            name = f"counter {counter}" if counter and not named else class_name
            yield Mark(place, (x, y), name, plane=plane_of_slice(number, info) if number else plane)
    elif roi.roitype in AREAS and not _is_legend(roi):
        mark = Mark(place, rasterize(_rings(roi)), class_name, roi.name, plane)
        yield mark._replace(role="region") if REGION_NAME.fullmatch(roi.name) else mark


def _plane(roi: ImagejRoi, info: ImageInfo) -> Plane:
    """Positions count from 1, and 0 is none. Older ROIs have theirs in the name, as slice-y-x."""
    if roi.z_position > 0 or roi.t_position > 0:
        z, t = (number - 1 if number > 0 else None for number in (roi.z_position, roi.t_position))
        return plane_of_zt(z, t, info)
    in_name = re.fullmatch(r"(\d{4,6})-\d{4,6}-\d{4,6}", roi.name)
    number = roi.position if roi.position > 0 else int(in_name[1]) if in_name else 0
    return plane_of_slice(number, info) if number else {}


def _is_legend(roi: ImagejRoi) -> bool:
    """Text, an inset or a bar. A scale bar with no name is a long, thin, filled rectangle."""
    if roi.name in BAR_NAMES or roi.subtype.name in ("TEXT", "IMAGE"):
        return True
    short, long = sorted((roi.right - roi.left, roi.bottom - roi.top))
    is_filled = any(roi.fill_color or b"")
    return roi.roitype == ROI_TYPE.RECT and not roi.composite and is_filled and long >= 4 * short


def _rings(roi: ImagejRoi) -> list[Array]:
    if roi.multi_coordinates is not None:
        return _rings_of_path(roi.multi_coordinates)
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        ring = np.asarray(roi.coordinates())
        return [_closed_spline(ring) if roi.options & ROI_OPTIONS.SPLINE_FIT else ring]
    whole = roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top
    exact = roi.xd, roi.yd, roi.widthd, roi.heightd
    corner, size = np.reshape(exact if roi.subpixelrect else whole, (2, 2))
    if roi.roitype == ROI_TYPE.OVAL:
        return [ellipse(corner + size / 2, *np.diag(size / 2))]
    if roi.rounded_rect_arc_size:
        return [_rounded_box(corner, size, roi.rounded_rect_arc_size)]
    return [box(corner, size)]


def _area_roi(rings: list[Array]) -> ImagejRoi:
    """A polygon or, with holes or several pieces, a composite of closed paths."""
    roi = ImagejRoi.frompoints(np.concatenate(rings).astype(int), name="")
    roi.roitype, roi.right, roi.bottom = ROI_TYPE.POLYGON, roi.right - 1, roi.bottom - 1
    if len(rings) == 1:
        return roi
    steps = [np.column_stack([[MOVE] + [LINE] * (len(ring) - 1), ring]) for ring in rings]
    path = np.concatenate([np.append(ring, CLOSE) for ring in steps]).astype(np.float32)
    sides = {side: getattr(roi, side) for side in ("left", "top", "right", "bottom")}
    return ImagejRoi(
        roitype=ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=len(path), **sides
    )


def _closed_spline(nodes: Array) -> Array:
    """ImageJ's Fit Spline: a periodic cubic, with centripetal spacing of its knots."""
    closed = np.vstack([nodes, nodes[:1]]).astype(float)
    steps = np.sqrt(np.hypot(*np.diff(closed, axis=0).T)).clip(min=0.001)  # nodes may coincide
    knots = np.concatenate([[0], np.cumsum(steps)])
    along = np.linspace(0, knots[-1], EDGES_PER_CURVE * len(nodes), endpoint=False)
    from scipy.interpolate import CubicSpline  # slow to import, and seldom needed

    return np.asarray(CubicSpline(knots, closed, bc_type="periodic")(along))


def _rounded_box(corner: Array, size: Array, diameter: float) -> Array:
    """A rectangle whose corners are quarters of a circle, or of an ellipse where it is narrow."""
    radii = np.minimum(diameter, size) / 2
    quarter = np.linspace(0, np.pi / 2, EDGES_PER_CURVE)
    arcs = []
    for turn, side in enumerate([(1, 1), (0, 1), (0, 0), (1, 0)]):
        angles = quarter + turn * np.pi / 2
        centre = corner + radii + np.multiply(side, size - 2 * radii)
        arcs.append(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)]))
    return np.concatenate(arcs)


def _rings_of_path(path: Array) -> list[Array]:
    """Of a composite ROI, whose `path` lists each step and then the x, y of its points."""
    rings: list[list[Array]] = []
    at = 0
    while at < len(path):
        step = int(path[at])
        end = at + 1 + 2 * POINTS_OF_STEP[step]
        points = path[at + 1 : end].astype(float).reshape(-1, 2)
        if step == MOVE:
            rings.append([points])
        elif step == LINE:
            rings[-1].append(points)
        elif step != CLOSE:
            rings[-1].append(_bezier(np.vstack([rings[-1][-1][-1], points])))
        at = end
    return [np.concatenate(ring) for ring in rings]


def _bezier(controls: Array) -> Array:
    degree = len(controls) - 1
    t = np.linspace(0, 1, EDGES_PER_CURVE + 1)[1:]
    weights = [math.comb(degree, k) * t**k * (1 - t) ** (degree - k) for k in range(degree + 1)]
    return np.column_stack(weights) @ controls
