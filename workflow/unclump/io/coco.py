"""COCO files with run-length masks, which may overlap."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from unclump.io.files import replacing
from unclump.objects import Objects, Outline, Shape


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
    """COCO's text form: each run less the one two before it, five signed bits to a character."""
    text = bytearray()
    for index, run in enumerate(runs):
        value = run - runs[index - 2] if index > 2 else run
        while not -16 <= value < 16:
            text.append(48 + 32 + (value & 31))
            value >>= 5
        text.append(48 + (value & 31))
    return text.decode()
