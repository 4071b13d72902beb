"""Reading images whose pixels are names of things, and not intensities."""

from pathlib import Path

import numpy as np

from unclump.core.errors import InputError
from unclump.core.objects import Array, Shape
from unclump.io.images.decoding import open_image


def read_label_planes(path: Path, shape: Shape | None = None) -> Array:
    """A mask, a label image or a stack of either, as (planes, h, w) whole numbers."""
    stored = open_image(path, as_shown=False)
    (height, width), (rows, columns) = stored.pixels.shape[-3:-1], shape or (0, 0)
    if shape and (height, width) != (rows, columns):
        raise InputError(f"{path}: is {width}×{height} pixels, but its image is {columns}×{rows}")
    values = stored.pixels.reshape(-1, *stored.pixels.shape[-3:])
    if path.suffix.lower() in (".jpg", ".jpeg"):  # lossy, so only black and white can be trusted
        return (values.max(axis=3) > 127).astype(np.uint8)
    values = whole_numbers(values, path)
    if not stored.is_colour:
        return np.moveaxis(values, 3, 1).reshape(-1, height, width)
    if (values != values[..., :1]).any():  # each colour is one number
        return values.astype(np.int64) @ 65536 ** np.arange(3)
    return values[..., 0]


def read_labels(path: Path, shape: Shape | None = None) -> Array:
    """One mask or label image, as (h, w) whole numbers."""
    planes = read_label_planes(path, shape)
    if len(planes) > 1:
        raise InputError(f"{path}: has {len(planes)} planes, where one is expected")
    return planes[0]


def whole_numbers(values: Array, path: Path) -> Array:
    if values.dtype.kind in "ui":
        return values
    if not np.array_equal(values, np.rint(values, dtype=float)):
        raise InputError(f"{path}: a mask or label image must hold whole numbers")
    return values.astype(np.int32)
