"""What a person draws in the window, kept as vertices, and saved as a Fiji ROI set."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import shapely
from roifile import ROI_TYPE, ImagejRoi

from unclump.core.arrays import Array
from unclump.core.objects import DEFAULT_CLASS, Objects
from unclump.core.outlines import Outline, connected_outlines
from unclump.io.annotations.fiji import REGION_NAME, class_in_name, roi_name
from unclump.io.annotations.polygons import to_polygon
from unclump.io.files import atomic_path
from unclump.io.images.scenes import Plane

# The zip file's comment. Fiji drops it on saving, and the window then won't overwrite the file.
SIGNATURE = b"Drawn in unclump's napari window"


@dataclass(frozen=True, eq=False)
class EditableAnnotation:
    """Dots are (n, axes), and each outline or region is (vertices, axes), all as x, y(, z)."""

    dots: Array
    classes: list[str] = field(default_factory=list)
    outlines: list[Array] = field(default_factory=list)
    outline_classes: list[str] = field(default_factory=list)
    regions: list[Array] = field(default_factory=list)

    @classmethod
    def empty(cls, axes: int) -> Self:
        return cls(np.zeros((0, axes)))

    @classmethod
    def of(cls, objects: Objects, region: Array | None) -> Self:
        """From any annotation. An outline becomes its outer edge or, in a volume, its dot alone."""
        is_dot = np.array([objects.is_volume or not one for one in objects.outlines], bool)
        outlines = [_edge(outline) for outline in objects[~is_dot].outlined]
        regions = [] if region is None else list(_edges_of_region(region))
        dots, outlined = objects[is_dot], objects[~is_dot]
        return cls(dots.points, dots.classes.tolist(), outlines, outlined.classes.tolist(), regions)

    @property
    def is_empty(self) -> bool:
        return not (len(self.dots) or self.outlines or self.regions)


def inside_polygon(ring: Array, points: Array) -> Array:
    """Which of the points lie within a ring, in x and y."""
    return shapely.contains_xy(shapely.Polygon(ring[:, :2]), *points[:, :2].T)


def is_editable(path: Path) -> bool:
    """Whether the window wrote this file, and so can change it without loss."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == SIGNATURE


def write_editable(path: Path, planes: Iterable[tuple[Plane, EditableAnnotation]]) -> None:
    """Each annotation is of one plane of a split stack. For any other image, the plane is {}."""
    with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.comment = SIGNATURE
        rois = (roi for plane, drawn in planes for roi in _rois(drawn, plane))
        for number, roi in enumerate(rois, 1):
            archive.writestr(zipfile.ZipInfo(f"{number:05}.roi"), roi.tobytes())


def read_editable(path: Path, plane: Plane, axes: int) -> EditableAnnotation:
    with zipfile.ZipFile(path) as archive:
        rois = [ImagejRoi.frombytes(archive.read(name)) for name in archive.namelist()]
    z, t = _position(plane)
    dots: list[Array] = [np.zeros((0, axes))]
    classes, outlines, outline_classes, regions = [], [], [], []
    for roi in (roi for roi in rois if roi.t_position == t and (axes == 3 or roi.z_position == z)):
        xy = np.asarray(roi.coordinates(), float) - _offset(roi.roitype)
        points = np.column_stack([xy, np.full(len(xy), roi.z_position - 1)])[:, :axes]
        name = class_in_name(roi) or DEFAULT_CLASS
        if roi.roitype == ROI_TYPE.POINT:
            dots.append(points)
            classes += [name] * len(points)
        elif REGION_NAME.fullmatch(roi.name):
            regions.append(points)
        else:
            outlines.append(points)
            outline_classes.append(name)
    return EditableAnnotation(np.concatenate(dots), classes, outlines, outline_classes, regions)


def _rois(drawn: EditableAnnotation, plane: Plane) -> Iterator[ImagejRoi]:
    """The dots of one class and depth share a ROI. An outline has the class of a dot inside it."""
    classes = np.array(drawn.classes, str)
    depths = np.rint(drawn.dots[:, 2:].sum(axis=1))
    for name, depth in sorted(set(zip(drawn.classes, depths.tolist(), strict=True))):
        dots = drawn.dots[(classes == name) & (depths == depth)]
        yield _roi(dots, ROI_TYPE.POINT, roi_name("dots", name), plane)
    for ring, name in zip(drawn.outlines, drawn.outline_classes, strict=True):
        held = classes[inside_polygon(ring, drawn.dots)].tolist()
        class_name = name if not held or name in held else held[0]
        yield _roi(ring, ROI_TYPE.POLYGON, roi_name("outline", class_name), plane)
    for number, ring in enumerate(drawn.regions, 1):
        yield _roi(ring, ROI_TYPE.POLYGON, f"region {number}", plane)


def _roi(points: Array, kind: ROI_TYPE, title: str, plane: Plane) -> ImagejRoi:
    roi = ImagejRoi.frompoints((points[:, :2] + _offset(kind)).astype(np.float32), name=title)
    roi.roitype = kind
    roi.z_position, roi.t_position = _position(plane)
    if points.shape[1] == 3:
        roi.z_position = max(round(float(points[0, 2])), 0) + 1
    return roi


def _position(plane: Plane) -> tuple[int, int]:
    """Fiji's slice and frame, from 1, with 0 for none."""
    return plane.get("Z", plane.get("page", -1)) + 1, plane.get("T", -1) + 1


def _offset(kind: ROI_TYPE) -> float:
    """Fiji counts outlines from the image's corner, and dots from the first pixel's centre."""
    return 0.0 if kind == ROI_TYPE.POINT else 0.5


def _edge(outline: Outline) -> Array:
    largest = max(shapely.get_parts(to_polygon(outline)), key=shapely.area)
    return np.array(largest.exterior.coords[:-1]) - 0.5


def _edges_of_region(region: Array) -> Iterator[Array]:
    """In a volume, those of its first and its last plane."""
    if region.ndim == 2:
        yield from map(_edge, connected_outlines(region))
        return
    for z in np.unique(np.flatnonzero(region.any(axis=(1, 2)))[[0, -1]]):
        yield from (np.insert(ring, 2, z, axis=1) for ring in _edges_of_region(region[z]))
