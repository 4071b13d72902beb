"""The compact files that pass between rules: a zip of records, each a set of named arrays.

A record is one entry, since opening an entry takes longer than reading a typical array. It holds a
line of JSON with each array's type and shape, and then the arrays' bytes, smallest first.
"""

import json
import math
import zipfile
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from unclump.core.arrays import Array
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.io.files import atomic_path

Record = dict[str, Array]


def write_records(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    """Write one record at a time, so that a batch is never all in memory. None is left out."""
    with (
        atomic_path(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for index, record in enumerate(records):
            arrays = {name: np.asarray(v) for name, v in record.items() if v is not None}
            layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
            with archive.open(str(index), "w", force_zip64=True) as file:
                file.write(json.dumps(layout).encode() + b"\n")
                for array in sorted(arrays.values(), key=lambda array: array.nbytes):
                    file.write(array.ravel().view(np.uint8).data)


def read_records(path: Path, only: Container[str] | None = None) -> Iterator[Record]:
    """Each record in turn, with all its arrays or `only` the named ones."""
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as file:
                yield _read_record(file, only)


def _read_record(file: IO[bytes], only: Container[str] | None) -> Record:
    """It is unpacked no further than the largest array that is wanted."""
    layout = json.loads(file.readline())
    sizes = {n: np.dtype(kind).itemsize * math.prod(shape) for n, (kind, shape) in layout.items()}
    wanted, record = [name for name in layout if only is None or name in only], {}
    largest = max(map(sizes.__getitem__, wanted), default=-1)
    for name, size in sorted(sizes.items(), key=lambda item: item[1]):
        if size <= largest:
            kind, shape = layout[name]
            record[name] = np.frombuffer(bytearray(file.read(size)), kind).reshape(shape)
    return {name: record[name] for name in wanted}


def pack_objects(objects: Objects, prefix: str = "") -> Record:
    sides = 2 * len(objects.shape)
    boxes = [(*o.origin, *o.mask.shape) if o else (0,) * sides for o in objects.outlines]
    pixels = np.concatenate([np.zeros(0, bool), *(o.mask.ravel() for o in objects.outlined)])
    record = {
        "shape": np.array(objects.shape),
        "points": objects.points,
        "scores": objects.scores,
        "classes": objects.classes,
        "boxes": np.array(boxes, int).reshape(-1, sides),
        "z_step": np.array(objects.z_step or 0),
        "pixels": np.packbits(pixels),
    }
    patches = {} if objects.patches is None else pack_objects(objects.patches, "patch_")
    return {prefix + name: value for name, value in record.items()} | patches


def unpack_objects(record: Record, prefix: str = "") -> Objects:
    names = ("shape", "points", "scores", "classes", "boxes", "pixels")
    shape, points, scores, classes, boxes, pixels = (record[prefix + name] for name in names)
    origins, sizes = np.split(boxes, 2, axis=1)
    masks = np.split(np.unpackbits(pixels).view(bool), np.cumsum(sizes.prod(axis=1)))
    outlines = [
        Outline(tuple(origin), mask.reshape(size)) if len(mask) else None
        for origin, size, mask in zip(origins.tolist(), sizes.tolist(), masks, strict=False)
    ]
    objects = Objects.of(shape.tolist(), points, outlines, scores, classes)
    objects = replace(objects, z_step=float(record.get(prefix + "z_step", 0)) or None)
    if not prefix and "patch_shape" in record:
        return replace(objects, patches=unpack_objects(record, "patch_"))
    return objects


_EXAMPLE_ARRAYS = [
    field.name for field in fields(Example) if field.name not in ("objects", "cut_from")
]


def pack_example(example: Example) -> Record:
    return pack_objects(example.objects) | {n: getattr(example, n) for n in _EXAMPLE_ARRAYS}


def unpack_example(record: Record) -> Example:
    arrays: dict[str, Any] = {name: record[name][()] for name in _EXAMPLE_ARRAYS if name in record}
    return Example(objects=unpack_objects(record), **arrays)
