"""COCO files with run-length masks, which may overlap."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from os.path import commonprefix
from pathlib import Path, PureWindowsPath
from typing import Any, TextIO

from pycocotools import mask as coco_masks

from unclump.core.errors import InputError
from unclump.core.objects import Objects, Outline, Shape
from unclump.io.annotations.marks import Mark, objects_of
from unclump.io.annotations.rle import compress_runs, expand_runs, outline_of_runs, run_lengths
from unclump.io.files import replacing
from unclump.io.images.decoding import check_pixels
from unclump.io.images.facts import ImageFacts


def read_coco(content: Any, path: Path, facts: ImageFacts) -> Objects:
    """The objects of one image, from a dataset or from a bare list of results."""
    content = {"annotations": content} if isinstance(content, list) else content
    image = _choose_image(images_in(content), path, facts.name)
    entries = [entry for entry in content["annotations"] if entry["image_id"] == image["id"]]
    shape = (image["height"], image["width"]) if "height" in image else facts.shape
    shape = shape or tuple(entries[0]["segmentation"]["size"])
    check_pixels(path, shape)
    if facts.shape not in (None, shape):
        raise InputError(f"{path}: describes a {shape[1]}×{shape[0]} image, which this is not")
    names = {category["id"]: category["name"] for category in content.get("categories", [])}
    marks = [
        Mark(
            f"annotation {entry.get('id', number)}",
            _geometry(entry, shape),
            str(names.get(entry["category_id"], entry["category_id"])),
        )
        for number, entry in enumerate(entries, 1)
    ]
    return objects_of(marks, path, shape, drawn="images" in content)


def images_in(content: dict[str, Any]) -> list[dict[str, Any]]:
    """A list of results names no files, so its images go by their numbers."""
    numbers = dict.fromkeys(entry["image_id"] for entry in content["annotations"])
    return content.get("images") or [{"id": n, "file_name": str(n)} for n in numbers]


def _choose_image(images: list[dict[str, Any]], path: Path, name: str | None) -> dict[str, Any]:
    """The image whose path shares the longest ending with `name`, apart from the suffix."""
    if len(images) == 1:
        return images[0]
    if name is None:
        raise InputError(f"{path}: describes {len(images)} images; say which with image=NAME")

    def backwards(text: str) -> list[str]:
        file = PureWindowsPath(text)  # which splits at either kind of slash
        return [file.stem.lstrip("0"), file.suffix, *reversed(file.parent.parts)]

    shared = [len(commonprefix([backwards(name), backwards(i["file_name"])])) for i in images]
    if not any(shared) or shared.count(max(shared)) > 1:
        raise InputError(
            f"{path}: lists {'several images' if any(shared) else 'no image'} named {name}"
        )
    return images[shared.index(max(shared))]


def _geometry(entry: dict[str, Any], shape: Shape) -> Outline | tuple[float, float]:
    """The mask or, where there is only a box, a dot at its centre."""
    mask = entry.get("segmentation")
    if mask and isinstance(mask, list):
        mask = coco_masks.merge(coco_masks.frPyObjects(mask, *shape))
    if mask:
        counts = mask["counts"].encode() if isinstance(mask["counts"], str) else mask["counts"]
        runs = counts if isinstance(counts, list) else expand_runs(counts)
        if tuple(mask["size"]) != shape or sum(runs) != shape[0] * shape[1] or min(runs) < 0:
            raise ValueError("a mask is not the size of its image")
        if outline := outline_of_runs(runs, shape[0]):
            return outline
    x, y, width, height = entry["bbox"]
    return x + width / 2 - 0.5, y + height / 2 - 0.5


def write_coco(path: Path, images: Iterable[tuple[str, Objects]], classes: Sequence[str]) -> None:
    """Write (file name, objects) pairs as they come, since a plate's masks would fill memory."""
    listed: list[dict[str, Any]] = []

    def annotations() -> Iterator[dict[str, Any]]:
        for image_id, (name, objects) in enumerate(images, 1):
            height, width = objects.shape
            listed.append({"id": image_id, "file_name": name, "height": height, "width": width})
            yield from _annotations(objects, image_id, classes.index)

    categories = [{"id": index, "name": name} for index, name in enumerate(classes, 1)]
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write('{"info": {"description": "Found by unclump"},\n"annotations": ')
        _write_list(file, ({"id": n, **entry} for n, entry in enumerate(annotations(), 1)))
        file.write(
            f',\n"images": {json.dumps(listed)},\n"categories": {json.dumps(categories)}}}\n'
        )


def _write_list(file: TextIO, entries: Iterable[dict[str, Any]]) -> None:
    file.write("[")
    file.writelines(f"{',' if n else ''}\n{json.dumps(entry)}" for n, entry in enumerate(entries))
    file.write("]")


def _annotations(
    objects: Objects, image_id: int, class_index: Callable[[str], int]
) -> Iterator[dict[str, Any]]:
    for index, outline in enumerate(objects.outlines):
        if outline:
            counts = compress_runs(run_lengths(outline, objects.shape))
            yield {
                "image_id": image_id,
                "object": index + 1,
                "category_id": class_index(objects.classes[index]) + 1,
                "segmentation": {"size": objects.shape, "counts": counts},
                "area": outline.area,
                "bbox": [outline.left, outline.top, *outline.mask.shape[::-1]],
                "score": round(float(objects.scores[index]), 4),
                "iscrowd": 0,
            }
