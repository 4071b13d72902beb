"""QuPath's GeoJSON. All its coordinates count from the image's corner."""

import json
import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from shapely import to_geojson

from unclump.core.arrays import Array
from unclump.core.objects import DEFAULT_CLASS, Object, Objects
from unclump.io.annotations.marks import Mark, ParsedAnnotation, centres
from unclump.io.annotations.planes import frame_and_z, plane_of_zt
from unclump.io.annotations.polygons import Area, rasterize, to_polygon
from unclump.io.images.scenes import FLAT, ImageInfo, Plane

log = logging.getLogger(__name__)

CELL_TYPES = ("cell", "detection", "PathCellObject", "PathDetectionObject")


def is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return first == [] or (isinstance(first, dict) and str(first.get("type")).startswith("Feature"))


def read_qupath(content: Any, path: Path, info: ImageInfo) -> ParsedAnnotation:
    """Where there are detections, the annotations are further cells or mark the region."""
    detections: list[Mark] = []
    annotations: list[Mark] = []
    for number, (geometry, properties, is_detection) in enumerate(_features(content), 1):
        position = geometry.get("plane", {})  # QuPath leaves out the first plane
        plane = plane_of_zt(position.get("z", 0), position.get("t", 0), info)
        marks = _marks(geometry, properties, f"feature {number}")
        (detections if is_detection else annotations).extend(m._replace(plane=plane) for m in marks)
    if not detections:
        return ParsedAnnotation(annotations)
    cells = [mark._replace(name=f"cell {n}") for n, mark in enumerate(detections, 1)]
    drawn = _without_landmarks(annotations, cells, path)
    return ParsedAnnotation(cells + _with_roles(drawn, cells))


def qupath_areas(content: Any) -> list[Area]:
    """Each outline that is no detection, with its name and its classification."""
    return [
        Area([str(properties.get("name", "")), _class_name(properties)], rings)
        for geometry, properties, is_detection in _features(content)
        if not is_detection
        for part in [geometry, *geometry.get("geometries", [])]
        if (rings := _rings(part))
    ]


def write_qupath(path: Path, objects: Objects, plane: Plane = FLAT) -> None:
    """As annotations, since QuPath does not let detections be reshaped. In 3D they are points."""
    _write_features(path, objects, "annotation", plane)


def write_detections(path: Path, parts: Iterable[Objects], plane: Plane = FLAT) -> None:
    """A slide's objects, which come a tile at a time. QuPath is slow with so many annotations."""
    _write_features(path, chain.from_iterable(parts), "detection", plane)


def _write_features(path: Path, cells: Iterable[Object], kind: str, plane: Plane) -> None:
    frame, z = frame_and_z(plane)
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, cell in enumerate(cells, 1):
            outline = cell.outline if cell.z is None else None
            dot = {"type": "Point", "coordinates": [round(at + 0.5, 3) for at in (cell.x, cell.y)]}
            properties: dict[str, Any] = {"objectType": kind, "name": str(number)}
            if cell.class_name != DEFAULT_CLASS:
                properties["classification"] = {"name": cell.class_name}
            geometry: Any = json.loads(to_geojson(to_polygon(outline))) if outline else dot
            depth = z if cell.z is None else round(cell.z)
            if (depth, frame) != (None, None):
                geometry["plane"] = {"c": -1, "z": depth or 0, "t": frame or 0}
            feature = {"type": "Feature", "geometry": geometry, "properties": properties}
            file.write(f"{',' if number > 1 else ''}\n{json.dumps(feature)}")
        file.write("]}\n")


def _features(content: Any) -> Iterator[tuple[dict[str, Any], dict[str, Any], bool]]:
    """Each one's geometry and properties, and whether it is a detection."""
    for feature in content if isinstance(content, list) else content.get("features", [content]):
        properties = feature.get("properties") or {}
        kind = properties.get("objectType", properties.get("object_type", feature.get("id")))
        yield feature["geometry"], properties, kind in CELL_TYPES


def _without_landmarks(annotations: list[Mark], cells: list[Mark], path: Path) -> list[Mark]:
    """Among classified cells, a point with a name and no class is a landmark, as for alignment."""
    if not all(cell.class_name for cell in cells):
        return annotations
    kept = [mark for mark in annotations if mark.outline or mark.class_name or not mark.name]
    if count := len(annotations) - len(kept):
        log.warning("%s: %d point(s) have a name but no class, and are passed over", path, count)
    return kept


def _with_roles(annotations: list[Mark], cells: list[Mark]) -> list[Mark]:
    """A drawn outline is a cell if it is like the detections in size and class, and holds none."""
    points, classes = centres(cells), {cell.class_name for cell in cells}
    largest = 2 * max((cell.outline.area for cell in cells if cell.outline), default=0)

    def is_cell(mark: Mark) -> bool:
        if not (outline := mark.outline):
            return True
        is_alike = outline.area <= largest and mark.class_name in classes
        return is_alike and not outline.holds(points).any()

    return [mark if is_cell(mark) else mark._replace(role="area") for mark in annotations]


def _marks(geometry: dict[str, Any], properties: dict[str, Any], place: str) -> Iterator[Mark]:
    name, title = _class_name(properties), str(properties.get("name", ""))
    for point in _parts(geometry, "Point"):
        yield Mark(place, (point[0] - 0.5, point[1] - 0.5), name, title)
    if rings := _rings(geometry):
        yield Mark(place, rasterize(rings), name, title)
    for member in geometry.get("geometries", []):
        yield from _marks(member, properties, place)


def _class_name(properties: dict[str, Any]) -> str:
    classification = properties.get("classification") or {}
    return classification.get("name") or ": ".join(classification.get("names", []))


def _rings(geometry: dict[str, Any]) -> list[Array]:
    return [np.array(ring, float)[:, :2] for rings in _parts(geometry, "Polygon") for ring in rings]


def _parts(geometry: dict[str, Any], kind: str) -> list[Any]:
    """The coordinates of each point or polygon, whether the geometry is one of them or several."""
    coordinates = geometry.get("coordinates", [])
    return {kind: [coordinates], f"Multi{kind}": coordinates}.get(geometry["type"], [])
