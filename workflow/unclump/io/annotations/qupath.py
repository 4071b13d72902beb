"""QuPath's GeoJSON. All its coordinates count from the image's corner."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from shapely.geometry import mapping

from unclump.core.objects import DEFAULT_CLASS, Objects, Outline
from unclump.io.annotations.marks import Mark, objects_of
from unclump.io.annotations.polygons import fill, trace
from unclump.io.images.facts import ImageFacts

CELL_TYPES = ("cell", "detection", "PathCellObject", "PathDetectionObject")


def is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return first == [] or (isinstance(first, dict) and str(first.get("type")).startswith("Feature"))


def read_qupath(content: Any, path: Path, facts: ImageFacts) -> Objects:
    """Where there are cells they are the objects, and annotations can only mark the region."""
    features = content if isinstance(content, list) else content.get("features", [content])
    marks: dict[bool, list[Mark]] = {True: [], False: []}
    for number, feature in enumerate(features, 1):
        properties = feature.get("properties") or {}
        kind = properties.get("objectType", properties.get("object_type", feature.get("id")))
        marks[kind in CELL_TYPES] += _marks(feature["geometry"], properties, f"feature {number}")
    if not marks[True]:
        return objects_of(marks[False], path, facts.shape)
    # Areas stay in long enough to be judged as regions. Those that are not are then dropped.
    areas = [mark for mark in marks[False] if isinstance(mark.geometry, Outline)]
    cells = [mark._replace(name=f"cell {n}") for n, mark in enumerate(marks[True], 1)]
    both = objects_of(cells + [mark._replace(name="area") for mark in areas], path, facts.shape)
    return both[both.names != "area"]


def write_qupath(path: Path, objects: Objects) -> None:
    """As annotations, since QuPath does not let detections be reshaped."""
    features = []
    for index, (outline, name) in enumerate(zip(objects.outlines, objects.classes, strict=True)):
        dot = {"type": "Point", "coordinates": (objects.points[index] + 0.5).round(3).tolist()}
        properties: dict[str, Any] = {"objectType": "annotation", "name": str(index + 1)}
        if name != DEFAULT_CLASS:
            properties["classification"] = {"name": name}
        geometry = mapping(trace(outline)) if outline else dot
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "utf-8")


def _marks(geometry: dict[str, Any], properties: dict[str, Any], place: str) -> Iterator[Mark]:
    classification = properties.get("classification") or {}
    name = classification.get("name") or ": ".join(classification.get("names", []))
    kind, parts = geometry["type"], geometry.get("coordinates", [])
    parts = parts if kind.startswith("Multi") else [parts]
    if kind.endswith("Point"):
        yield from (Mark(place, (point[0] - 0.5, point[1] - 0.5), name) for point in parts)
    elif kind.endswith("Polygon"):
        rings = [np.array(ring, float)[:, :2] for polygon in parts for ring in polygon]
        yield Mark(place, fill(rings), name, str(properties.get("name", "")))
    for member in geometry.get("geometries", []):
        yield from _marks(member, properties, place)
