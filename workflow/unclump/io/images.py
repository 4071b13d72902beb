"""Reading TIFF, PNG, JPEG and PGM files."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageOps

from unclump.errors import InputError
from unclump.io.files import IMAGE_SUFFIXES, TIFF_SUFFIXES
from unclump.objects import Array

MOST_PIXELS = 40_000**2

Image.MAX_IMAGE_PIXELS = None  # MOST_PIXELS replaces Pillow's limit, which a slide scan exceeds
logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # its errors come back as exceptions


def read_image(path: str | Path) -> Array:
    """Intensities as (h, w) or (h, w, channels), upright and without alpha."""
    return _read(Path(path), as_shown=True)


def read_labels(path: str | Path, shape: tuple[int, int] | None = None) -> Array:
    """A mask or label image as (h, w) whole numbers, where each colour is one number."""
    path = Path(path)
    values = _read(path, as_shown=False)
    if shape and values.shape[:2] != tuple(shape):
        (height, width), (rows, columns) = values.shape[:2], shape
        raise InputError(f"{path}: is {width}×{height} pixels, but its image is {columns}×{rows}")
    if path.suffix.lower() in (".jpg", ".jpeg"):  # lossy, so only black and white can be trusted
        return (np.atleast_3d(values).max(axis=2) > 127).astype(np.uint8)
    if values.dtype.kind == "f" and not np.array_equal(values, np.rint(values)):
        raise InputError(f"{path}: a mask or label image must hold whole numbers")
    if values.ndim == 3 and (values != values[..., :1]).any():
        return values.astype(np.int64) @ 256 ** np.arange(values.shape[2])
    values = np.atleast_3d(values)[..., 0]
    return values if values.dtype.kind in "iu" else values.astype(np.int32)


def _read(path: Path, as_shown: bool) -> Array:
    """`as_shown` applies palettes and white-is-zero; labels are the stored numbers instead."""
    suffix = path.suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is not a TIFF, PNG, JPEG or PGM file; export it as TIFF")
    with _decoding(path):
        return (_read_tiff if suffix in TIFF_SUFFIXES else _read_picture)(path, as_shown)


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each codec has its own exceptions for a damaged file
        raise InputError(f"{path}: cannot be read as an image ({error})") from error


def _check_size(path: Path, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise InputError(f"{path}: has more than {MOST_PIXELS:,} pixels; cut it into parts")


def _read_picture(path: Path, as_shown: bool) -> Array:
    with Image.open(path) as picture:
        _check_size(path, picture.size)
        if getattr(picture, "n_frames", 1) > 1 and picture.format != "MPO":
            raise InputError(f"{path}: holds several frames; save one plane per file")
        if picture.format == "PNG" and picture.mode in ("RGB", "RGBA") and not picture.getexif():
            pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow cuts 16-bit colour to 8
            return pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., 0]
        upright = ImageOps.exif_transpose(picture)
        if upright.mode in ("RGBA", "CMYK", "YCbCr") or (upright.mode == "P" and as_shown):
            upright = upright.convert("RGBA").convert("RGB")
        return np.array(upright.convert("L") if upright.mode in ("1", "LA") else upright)


def _read_tiff(path: Path, as_shown: bool) -> Array:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        page = series.keyframe
        sizes = dict(zip(series.axes, series.shape, strict=True))
        _check_size(path, (sizes.get("Y", 1), sizes.get("X", 1)))
        others = {axis: size for axis, size in sizes.items() if axis not in "YX" and size > 1}
        if sum(other.shape == series.shape for other in tiff.series) > 1:
            others["series"] = len(tiff.series)
        if len(others) > 1 or set(others) - set("CS"):
            axes = ", ".join(f"{axis} = {size}" for axis, size in others.items())
            raise InputError(f"{path}: is a stack ({axes}); save one plane or projection per file")
        pixels = np.moveaxis(series.asarray(), [series.axes.index(a) for a in "YX"], [0, 1])
        pixels = pixels.reshape(sizes["Y"], sizes["X"], -1)
        if page.photometric == tifffile.PHOTOMETRIC.RGB:
            return pixels[..., :3]
        if tifffile.EXTRASAMPLE.UNASSALPHA in page.extrasamples:
            pixels = pixels[..., :-1]
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
        pixels = pixels.astype(np.uint8) if pixels.dtype == bool else pixels
        if as_shown and page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            return -pixels if pixels.dtype.kind == "f" else ~pixels
        # ImageJ saves a display colour table this way too, over the real intensities.
        if as_shown and page.photometric == tifffile.PHOTOMETRIC.PALETTE and not tiff.is_imagej:
            return page.colormap.T[pixels]
        return pixels
