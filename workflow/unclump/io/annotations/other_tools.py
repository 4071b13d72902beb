"""The formats that take little code: napari, labelme, Pascal VOC, Cell Counter and TrackMate."""

import base64
import io
import logging
from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image

from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.io.annotations.dots import axes_among, images_in_table, read_dots, without_summaries
from unclump.io.annotations.marks import Geometry, Mark, ParsedAnnotation, centres, convert_each
from unclump.io.annotations.planes import frame_and_z, leading_axes, plane_of_slice
from unclump.io.annotations.polygons import box, ellipse, outline_of_pixels, rasterize, rings_of
from unclump.io.images.calibration import MICRONS_PER_UNIT, unit_named
from unclump.io.images.file_names import choose_image
from unclump.io.images.scenes import FLAT, ImageInfo, Plane
from unclump.io.tables import (
    NUMBER,
    Line,
    TableRow,
    column_key,
    lines_from_header,
    parse_number,
    rows_of,
    write_values,
)

log = logging.getLogger(__name__)

KNOWN_FORMATS = (
    "unclump reads Cell Counter and Pascal VOC (.xml), Fiji ROIs (.roi, .zip), QuPath (.geojson),"
    " COCO and labelme (.json), tables of dots such as Fiji's, napari's and TrackMate's spots"
    " (.csv, .xlsx), and masks or label images"
)
NAPARI_AXES = tuple(f"axis_{number}" for number in range(10))
NAPARI_COLUMNS = ("index", "shape_type", "vertex_index", "class", "label")
NAPARI_AREAS = ("polygon", "rectangle", "ellipse")
NAPARI_LINES = ("line", "path")


def read_dot_table(path: Path, info: ImageInfo) -> ParsedAnnotation:
    lines = _table_lines(path, info)
    return (_read_napari if _is_napari(_keys(lines)) else read_dots)(lines, path, info)


def images_in_dot_table(path: Path) -> list[str]:
    lines = _table_lines(path, ImageInfo())
    return [] if _is_napari(_keys(lines)) else images_in_table(lines, path)


def _table_lines(path: Path, info: ImageInfo) -> list[Line]:
    kinds = _is_napari, _is_trackmate, axes_among
    if not (lines := lines_from_header(path, lambda keys: any(kind(keys) for kind in kinds))):
        raise InputError(
            f"{path}, row 1: needs a header that names the columns 'x' and 'y', with their unit if"
            " it is not pixels, as in 'x_um' and 'y_um'"
        )
    is_spots = _is_trackmate(_keys(lines)) and not axes_among(_keys(lines))
    return _trackmate_as_dots(lines, path, info) if is_spots else lines


def _keys(lines: list[Line]) -> list[str]:
    return list(map(column_key, lines[0][1]))


def _is_napari(keys: Collection[str]) -> bool:
    return all(axis in keys for axis in NAPARI_AXES[:2])


def _is_trackmate(keys: Collection[str]) -> bool:
    """Imaris has such positions too, but none of the other columns."""
    has_position = {"position_x", "position_y"} <= set(keys)
    return has_position and not {"frame", "track_id", "quality"}.isdisjoint(keys)


def _trackmate_as_dots(lines: list[Line], path: Path, info: ImageInfo) -> list[Line]:
    """TrackMate's spots as a plain table of dots. Its frames count from 0."""
    (number, _), *rows = lines
    keys = _keys(lines)
    # Since version 7, the header goes on with two rows of names and one of units.
    captions = list(takewhile(lambda line: not any(map(NUMBER.fullmatch, line[1])), rows))
    words = (dict(zip(keys, cells, strict=False)).get("position_x", "") for _, cells in captions)
    unit = next(filter(None, (unit_named(column_key(word)) for word in words)), None)
    z_unit = unit or (info.stated_um and info.stated_unit) or "px"
    suffix = f"_{unit}" if unit else ""
    names = {
        "position_x": f"x{suffix}",
        "position_y": f"y{suffix}",
        "position_z": "z_px" if z_unit == "px" else "z_um",
        "frame": "t",
        "label": "",  # a spot's name, which is not its image's
    }
    spots, hidden = [], 0
    for row, cells in rows[len(captions) :]:
        spot = dict(zip(keys, cells, strict=False))
        if spot.get("visibility") in ("0", "0.0"):
            hidden += 1
            continue
        if z_unit != "px" and NUMBER.fullmatch(z := spot.get("position_z", "")):
            cells = cells.copy()
            cells[keys.index("position_z")] = str(parse_number(z, "z") * MICRONS_PER_UNIT[z_unit])
        spots.append((row, cells))
    if hidden:
        log.warning(f"{path}: {hidden} spot(s) were filtered out in TrackMate, and are passed over")
    return [(number, [names.get(key, key) for key in keys]), *spots]


def _read_napari(lines: list[Line], path: Path, info: ImageInfo) -> ParsedAnnotation:
    """A points or shapes layer as CSV. The last two axes are y and x, at pixel centres."""
    axes = [axis for axis in NAPARI_AXES if axis in _keys(lines)]
    rows = without_summaries(rows_of(lines, path, (*axes, *NAPARI_COLUMNS)), axes, path)
    places = ((f"row {row.number}", row.cells) for row in rows)
    numbers = convert_each(places, lambda cells: [parse_number(cells[a], a) for a in axes], path)
    names = leading_axes([round(max(column)) for column in zip(*numbers, strict=True)][:-2], info)
    dots = []
    for row, (*leading, y, x) in zip(rows, numbers, strict=True):
        plane = {axis: round(i) for axis, i in zip(names, leading, strict=True) if axis != "C"}
        z = dict(zip(names, leading, strict=True)).get(info.depth_axis or "", 0)
        name = row.cells.get("class", row.cells.get("label", ""))
        dots.append(Mark(f"row {row.number}", (x, y), name, plane=plane, off_plane=z - round(z)))
    is_points = {"shape_type", "vertex_index"}.isdisjoint(_keys(lines))
    marks = dots if is_points else _napari_shapes(rows, dots, path)
    return ParsedAnnotation(marks, is_one_count=True)


def write_napari_points(path: Path, objects: Objects, plane: Plane = FLAT) -> None:
    """A volume's points are put on whole planes. `plane` is the objects' in a split stack."""
    frame, z = frame_and_z(plane)
    places = objects.points[:, ::-1].copy()
    if objects.is_volume:
        places[:, 0] = np.rint(places[:, 0])
    for index in (None if objects.is_volume else z, frame):
        places = places if index is None else np.insert(places, 0, index, axis=1)
    columns = ["index", *(f"axis-{k}" for k in range(places.shape[1])), "class", "score"]
    values = range(len(objects)), *places.T.tolist(), objects.classes, objects.scores
    write_values(path, columns, zip(*values, strict=True))


def write_napari_shapes(path: Path, objects: Objects, plane: Plane = FLAT) -> None:
    """A polygon for the outer edge of each flat outline."""
    leading = [index for index in frame_and_z(plane) if index is not None]
    axes = [f"axis-{k}" for k in range(len(leading) + 2)]
    edges = (max(rings_of(outline), key=len) - 0.5 for outline in objects.outlined)
    rows = (
        (index, "polygon", vertex, *leading, y, x)
        for index, edge in enumerate(edges)
        for vertex, (x, y) in enumerate(edge.tolist())
    )
    write_values(path, ["index", "shape-type", "vertex-index", *axes], rows)


def _napari_shapes(rows: list[TableRow], vertices: list[Mark], path: Path) -> list[Mark]:
    shapes: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    for row, vertex in zip(rows, vertices, strict=True):
        if (kind := row.cells.get("shape_type", "").lower()) not in (*NAPARI_AREAS, *NAPARI_LINES):
            raise InputError(
                f"{path}, row {row.number}: shape-type is '{kind}', not one of napari's"
            )
        shapes[row.cells["index"], kind].append(vertex)
    marks = []
    for (_, kind), corners in shapes.items():
        ring = centres(corners) + 0.5
        if kind == "ellipse":  # given as its box's four corners
            ring = ellipse(ring.mean(axis=0), (ring[1] - ring[0]) / 2, (ring[3] - ring[0]) / 2)
        if kind in NAPARI_AREAS:
            marks.append(corners[0]._replace(geometry=rasterize([ring])))
    return marks


LABELME_LINES = ("line", "linestrip")
IGNORED_LABEL = "__ignore__"


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read_labelme(content: dict[str, Any], path: Path, info: ImageInfo) -> ParsedAnnotation:
    """Outlines with one label and group are one object. Coordinates start at the corner."""
    if content.get("imagePath"):  # refuses a file of another image
        choose_image([content["imagePath"]], path, info.name)
    shape = (content["imageHeight"], content["imageWidth"]) if content.get("imageHeight") else None
    objects: dict[object, list[Mark]] = defaultdict(list)
    for number, drawn in enumerate(content["shapes"], 1):
        for part, geometry in enumerate(_labelme_geometries(drawn)):
            mark = Mark(f"shape {number}", geometry, drawn.get("label") or "")
            mark = mark._replace(role="crowd") if mark.class_name == IGNORED_LABEL else mark
            is_piece = mark.outline and drawn.get("group_id") is not None
            objects[(mark.class_name, drawn["group_id"]) if is_piece else (number, part)] += [mark]
    return ParsedAnnotation(list(map(_merge_pieces, objects.values())), shape)


def _labelme_geometries(drawn: dict[str, Any]) -> list[Geometry]:
    kind, points = drawn.get("shape_type") or "polygon", np.array(drawn["points"], float)
    if kind in LABELME_LINES:
        return []
    if kind in ("point", "points"):
        return [(x, y) for x, y in (points - 0.5).tolist()]
    if kind == "circle":  # its centre, and a point on it
        radius = np.linalg.norm(points[1] - points[0])
        return [rasterize([ellipse(points[0], *radius * np.eye(2))])]
    if kind == "rectangle" and len(points) == 2:
        return [rasterize([box(points[0], points[1] - points[0])])]
    if kind == "mask":  # a PNG of its box
        mask = np.array(Image.open(io.BytesIO(base64.b64decode(drawn["mask"]))).convert("L"))
        outline = Outline.around(mask > 0, (int(points[0, 1]), int(points[0, 0])))
        return [outline or rasterize([points])]
    if kind not in ("polygon", "rectangle", "oriented_rectangle"):
        raise InputError(f"holds a shape of the unknown type '{kind}'")
    return [rasterize([points])]


def _merge_pieces(pieces: list[Mark]) -> Mark:
    if len(pieces) == 1:
        return pieces[0]
    pixels = np.concatenate([piece.outline.pixels for piece in pieces if piece.outline])
    return pieces[0]._replace(geometry=outline_of_pixels(*pixels.T))


def read_xml(path: Path, info: ImageInfo) -> ParsedAnnotation:
    root = ElementTree.parse(path).getroot()
    if root.find("Marker_Data") is not None:
        return _read_cell_counter(root, info)
    if _is_voc(root):
        return _read_voc(root, path, info)
    if root.tag == "annotations" and {"image", "track", "meta"} & {child.tag for child in root}:
        raise InputError(f"{path}: is CVAT's own XML, which is not read; export it as COCO 1.0")
    name = root.tag.rpartition("}")[2]
    raise InputError(f"{path}: is an unknown kind of XML (<{name}>); {KNOWN_FORMATS}")


def images_in_xml(root: Element) -> list[str]:
    return [name] if _is_voc(root) and (name := root.findtext("filename", "").strip()) else []


def _is_voc(root: Element) -> bool:
    return root.tag == "annotation" and any(map(root.findall, ("size/width", "object/bndbox")))


def _read_voc(root: Element, path: Path, info: ImageInfo) -> ParsedAnnotation:
    """As labelImg, CVAT and Roboflow write it. Each box becomes a dot at its centre."""
    if listed := images_in_xml(root):
        choose_image(listed, path, info.name)
    height, width = (round(float(root.findtext(f"size/{s}") or 0)) for s in ("height", "width"))
    shape = (height, width) if height and width else None  # some tools write 0
    entries = {f"object {n}": entry for n, entry in enumerate(root.findall("object"), 1)}
    dots = zip(entries, convert_each(entries.items(), _voc_dot, path), strict=True)
    marks = [Mark(place, dot, entries[place].findtext("name", "")) for place, dot in dots]
    return ParsedAnnotation(marks, shape)


def _voc_dot(entry: Element) -> tuple[float, float]:
    """Counted from the image's corner. Tools that count from 1 differ by half a pixel."""
    if (box := entry.find("bndbox")) is None:
        raise InputError("has no box (bndbox); export other shapes as COCO")
    left, top, right, bottom = (
        parse_number(box.findtext(side, "").strip(), side)
        for side in ("xmin", "ymin", "xmax", "ymax")
    )
    return (left + right) / 2 - 0.5, (top + bottom) / 2 - 0.5


def _read_cell_counter(root: Element, info: ImageInfo) -> ParsedAnnotation:
    """Fiji's Cell Counter. Its markers are always in pixels, and each type is a class."""
    marks = []
    for kind in root.iter("Marker_Type"):
        unnamed = f"type {kind.findtext('Type', '').strip()}"
        name = kind.findtext("Name", "").strip()
        name = unnamed if name.lower() in ("", unnamed) else name
        for number, marker in enumerate(kind.iter("Marker"), 1):
            x, y = (float(marker.findtext(f"Marker{axis}", "")) for axis in "XY")
            z = marker.findtext("MarkerZ")
            plane = plane_of_slice(round(float(z)), info) if z else {}
            marks.append(Mark(f"{name}, marker {number}", (x, y), name, plane=plane))
    return ParsedAnnotation(marks, is_one_count=True)
