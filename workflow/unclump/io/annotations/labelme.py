"""labelme's JSON. Its coordinates count from the image's corner."""

import base64
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from unclump.core.errors import InputError
from unclump.core.outlines import Outline
from unclump.io.annotations.marks import Drawing, Geometry, Mark, check_shape
from unclump.io.annotations.naming import choose_image
from unclump.io.annotations.polygons import box, ellipse, fill
from unclump.io.images.facts import ImageFacts

LINES = ("line", "linestrip")
IGNORED_LABEL = "__ignore__"


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read_labelme(content: dict[str, Any], path: Path, facts: ImageFacts) -> Drawing:
    """Outlines with the same label and group are the pieces of one object."""
    if content.get("imagePath"):
        choose_image([content["imagePath"]], path, facts.name)
    shape = facts.shape
    if content.get("imageHeight"):
        shape = content["imageHeight"], content["imageWidth"]
        check_shape(path, shape, facts.shape)
    objects: dict[object, list[Mark]] = defaultdict(list)
    for number, drawn in enumerate(content["shapes"], 1):
        for part, geometry in enumerate(_geometries(drawn)):
            mark = Mark(f"shape {number}", geometry, drawn.get("label") or "")
            is_piece = mark.outline and drawn.get("group_id") is not None
            objects[(mark.class_name, drawn["group_id"]) if is_piece else (number, part)] += [mark]
    marks = [_joined(pieces) for pieces in objects.values()]
    return Drawing(
        [m._replace(role="crowd") if m.class_name == IGNORED_LABEL else m for m in marks], shape
    )


def _geometries(drawn: dict[str, Any]) -> list[Geometry]:
    kind, points = drawn.get("shape_type") or "polygon", np.array(drawn["points"], float)
    if kind in LINES:
        return []
    if kind in ("point", "points"):
        return [(x, y) for x, y in (points - 0.5).tolist()]
    if kind == "circle":  # its centre, and a point on it
        radius = np.linalg.norm(points[1] - points[0])
        return [fill([ellipse(points[0], *radius * np.eye(2))])]
    if kind == "rectangle" and len(points) == 2:
        return [fill([box(points[0], points[1] - points[0])])]
    if kind == "mask":  # a PNG of its box
        mask = np.array(Image.open(io.BytesIO(base64.b64decode(drawn["mask"]))).convert("L"))
        outline = Outline.around(mask > 0, (int(points[0, 1]), int(points[0, 0])))
        return [outline or fill([points])]
    if kind not in ("polygon", "rectangle", "oriented_rectangle"):
        raise InputError(f"holds a shape of the unknown type '{kind}'")
    return [fill([points])]


def _joined(pieces: list[Mark]) -> Mark:
    if len(pieces) == 1:
        return pieces[0]
    pixels = np.concatenate([piece.outline.pixels for piece in pieces if piece.outline])
    left, top = pixels.min(axis=0).tolist()
    mask = np.zeros(np.ptp(pixels, axis=0)[::-1] + 1, bool)
    mask[pixels[:, 1] - top, pixels[:, 0] - left] = True
    return pieces[0]._replace(geometry=Outline((top, left), mask))
