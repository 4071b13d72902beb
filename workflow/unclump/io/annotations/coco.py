"""COCO files, whose masks may overlap.

Run lengths are coded here from an object's box. pycocotools would need a full-size mask for each
object, and its 32-bit counts overflow on a slide.
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from unclump.core.arrays import Shape
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.io.annotations.marks import Geometry, Mark, ParsedAnnotation
from unclump.io.annotations.polygons import box, outline_of_pixels, rasterize
from unclump.io.files import atomic_path
from unclump.io.images import check_pixels
from unclump.io.images.file_names import choose_image
from unclump.io.images.scenes import ImageInfo, Plane

log = logging.getLogger(__name__)


# CVAT exports through Datumaro, which writes this, and sets iscrowd on every painted mask.
CVAT_LICENSES = [{"name": "", "id": 0, "url": ""}]


def read_coco(content: Any, path: Path, info: ImageInfo) -> ParsedAnnotation:
    """The objects of one image, from a dataset or from a bare list of results."""
    content = {"annotations": content} if isinstance(content, list) else content
    image, *_ = matching = _images_of(content, path, info.name)
    planes = {one["id"]: one.get("plane", {}) for one in matching}
    entries = [entry for entry in content["annotations"] if entry["image_id"] in planes]
    shape = (image["height"], image["width"]) if "height" in image else info.shape
    shape = shape or tuple(entries[0]["segmentation"]["size"])
    check_pixels(path, shape)
    names = {category["id"]: category["name"] for category in content.get("categories", [])}
    if content.get("licenses") == CVAT_LICENSES and any(e.get("iscrowd") for e in entries):
        log.warning("%s: is from CVAT, whose iscrowd means a painted mask; each is an object", path)
        entries = [entry | {"iscrowd": 0} for entry in entries]
    marks = [
        Mark(
            f"annotation {entry.get('id', number)}",
            _geometry(entry, shape),
            str(names.get(entry["category_id"], entry["category_id"])),
            plane=planes[entry["image_id"]],
            role="crowd" if entry.get("iscrowd") else "object",
        )
        for number, entry in enumerate(entries, 1)
    ]
    return ParsedAnnotation(marks, shape, drawn="images" in content)


def _images_of(content: dict[str, Any], path: Path, name: str | None) -> list[dict[str, Any]]:
    """One image or, as unclump lists a split stack, one for each of its planes."""
    if images := content.get("images"):
        files = list(dict.fromkeys(image["file_name"] for image in images))
        file = files[choose_image(files, path, name)]
        matching = [image for image in images if image["file_name"] == file]
        if len({str(image.get("plane")) for image in matching}) < len(matching):
            raise InputError(f"{path}: lists several images named {file}")
        return matching
    # A list of results names no files, so its images go by their numbers.
    numbers = list(dict.fromkeys(entry["image_id"] for entry in content["annotations"]))
    index = choose_image(list(map(str, numbers)), path, name) if len(numbers) > 1 else 0
    return [{"id": numbers[index]}]


def _geometry(entry: dict[str, Any], shape: Shape) -> Geometry:
    """The mask or, where there is only a box, a dot at its centre. A crowd is its whole box."""
    mask = entry.get("segmentation")
    if isinstance(mask, list):
        polygons = [numbers for numbers in mask if len(numbers) >= 6]  # fewer enclose nothing
        mask = polygons and coco_masks.merge(coco_masks.frPyObjects(polygons, *shape))
    if mask:
        counts = mask["counts"].encode() if isinstance(mask["counts"], str) else mask["counts"]
        runs = counts if isinstance(counts, list) else expand_runs(counts)
        if tuple(mask["size"]) != shape or sum(runs) != shape[0] * shape[1] or min(runs) < 0:
            raise ValueError("a mask is not the size of its image")
        if outline := outline_of_runs(runs, shape[0]):
            return outline
    x, y, width, height = entry["bbox"]
    if entry.get("iscrowd"):
        return rasterize([box(np.array([x, y]), np.array([width, height]))])
    return x + width / 2 - 0.5, y + height / 2 - 0.5


def write_coco(
    path: Path,
    images: Iterable[tuple[str, Objects] | tuple[str, Objects | Iterable[Objects], Plane]],
    classes: Sequence[str],
) -> None:
    """Each image is a file name, its objects or each of its tiles', and in a split stack its plane.

    They are written as they come, since a plate's masks would fill memory.
    """
    listed: list[dict[str, Any]] = []

    def annotations() -> Iterator[dict[str, Any]]:
        for image_id, (name, parts, *plane) in enumerate(images, 1):
            before = 0
            for objects in [parts] if isinstance(parts, Objects) else parts:
                if not objects.is_volume:  # which COCO has no form for
                    yield from _annotations(objects, image_id, classes.index, before)
                before += len(objects)
            if objects.is_volume:
                continue
            height, width = objects.shape
            listed.append({"id": image_id, "file_name": name, "height": height, "width": width})
            if any(plane):
                listed[-1]["plane"] = dict(plane[0])

    categories = [{"id": index, "name": name} for index, name in enumerate(classes, 1)]
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write('{"info": {"description": "Found by unclump, in 2D images"},\n"annotations": [')
        for n, entry in enumerate(annotations(), 1):
            file.write(f"{',' if n > 1 else ''}\n{json.dumps({'id': n, **entry})}")
        file.write(f'],\n"images": {json.dumps(listed)},\n')
        file.write(f'"categories": {json.dumps(categories)}}}\n')


def _annotations(
    objects: Objects, image_id: int, class_index: Callable[[str], int], before: int
) -> Iterator[dict[str, Any]]:
    for index, outline in enumerate(objects.outlines):
        if outline:
            counts = compress_runs(run_lengths(outline, objects.shape))
            yield {
                "image_id": image_id,
                "object": before + index + 1,
                "category_id": class_index(objects.classes[index]) + 1,
                "segmentation": {"size": objects.shape, "counts": counts},
                "area": outline.area,
                "bbox": [outline.left, outline.top, *outline.mask.shape[::-1]],
                "score": round(float(objects.scores[index]), 4),
                "iscrowd": 0,
            }


def run_lengths(outline: Outline, shape: Shape) -> list[int]:
    """Alternating runs of background and object down the image's columns, from the crop alone."""
    columns, rows = np.nonzero(outline.mask.T)
    flat = (columns + outline.left) * shape[0] + rows + outline.top
    breaks = np.flatnonzero(flat[1:] - flat[:-1] > 1)
    edges = np.zeros(2 * len(breaks) + 4, np.int64)
    edges[1], edges[-2], edges[-1] = flat[0], flat[-1] + 1, shape[0] * shape[1]
    edges[2:-2:2], edges[3:-2:2] = flat[breaks] + 1, flat[breaks + 1]
    runs = (edges[1:] - edges[:-1]).tolist()
    return runs if runs[-1] else runs[:-1]


def compress_runs(runs: list[int]) -> str:
    """COCO's text form: each run minus the one two before it, in 5 signed bits per character."""
    text = bytearray()
    for index, run in enumerate(runs):
        value = run - runs[index - 2] if index > 2 else run
        while not -16 <= value < 16:
            text.append(48 + 32 + (value & 31))
            value >>= 5
        text.append(48 + (value & 31))
    return text.decode()


def outline_of_runs(runs: list[int], height: int) -> Outline | None:
    """The inverse of `run_lengths`."""
    edges = np.cumsum(runs, dtype=np.int64)
    spans = zip(edges[::2], edges[1::2], strict=False)
    flat = np.concatenate([edges[:0], *(np.arange(start, stop) for start, stop in spans)])
    return outline_of_pixels(*np.divmod(flat, height)) if len(flat) else None


def expand_runs(text: bytes) -> list[int]:
    """The inverse of `compress_runs`."""
    runs: list[int] = []
    value = shift = 0
    for bits in (byte - 48 for byte in text):
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (bits & 16) << (shift - 4)
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs
