"""Reading images whose pixels are names of things, and not intensities."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError
from unclump.io.images.decoding import open_image

# A colour is one number, with this many bits for each of red, green and blue.
BITS = 16


class LabelPages(NamedTuple):
    """A mask, a label image or a stack of either.

    Attributes:
        pages: (n, h, w) whole numbers.
        axes: the length of each axis that the pages run through, slowest first.
        is_colour: whether the numbers stand for colours.
        is_lossy: whether they are a JPEG's, of which only dark and bright can be trusted.
    """

    pages: Array
    axes: dict[str, int]
    is_colour: bool = False
    is_lossy: bool = False


def read_label_pages(path: Path, shape: Shape | None = None) -> LabelPages:
    stored = open_image(path, as_shown=False)
    (height, width), (rows, columns) = stored.pixels.shape[-3:-1], shape or (0, 0)
    if shape and (height, width) != (rows, columns):
        raise InputError(f"{path}: is {width}×{height} pixels, but its image is {columns}×{rows}")
    axes = dict(zip(stored.axes, stored.pixels.shape, strict=False))
    values = stored.pixels.reshape(-1, *stored.pixels.shape[-3:])
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return LabelPages(values.max(axis=3), axes, is_lossy=True)
    values = whole_numbers(values, path)
    if not stored.is_colour:
        return LabelPages(np.moveaxis(values, 3, 1).reshape(-1, height, width), axes)
    if (values != values[..., :1]).any():
        return LabelPages(values.astype(np.int64) @ 2 ** (BITS * np.arange(3)), axes, True)
    return LabelPages(values[..., 0], axes)


def read_labels(path: Path, shape: Shape | None = None) -> Array:
    """One mask or label image, as (h, w) whole numbers."""
    pages, _, _, is_lossy = read_label_pages(path, shape)
    if len(pages) > 1:
        raise InputError(f"{path}: has {len(pages)} planes, where one is expected")
    return (pages[0] > 127).astype(np.uint8) if is_lossy else pages[0]


def whole_numbers(values: Array, path: Path) -> Array:
    if values.dtype.kind in "ui":
        return values
    if not np.array_equal(values, np.rint(values, dtype=float)):
        raise InputError(f"{path}: a mask or label image must hold whole numbers")
    return values.astype(np.int32)


def brightness(colours: Array) -> Array:
    """The strongest of each colour's red, green and blue."""
    return np.maximum.reduce([colours >> (BITS * k) & (2**BITS - 1) for k in range(3)])


def colour_name(colour: int) -> str:
    return "#" + "".join(f"{colour >> (BITS * k) & (2**BITS - 1):02x}" for k in range(3))
