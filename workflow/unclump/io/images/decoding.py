"""Decoding TIFF, PNG, JPEG and PGM files."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageOps

from unclump.core.errors import InputError
from unclump.core.objects import Array
from unclump.io.files import IMAGE_SUFFIXES, TIFF_SUFFIXES, VENDOR_SUFFIXES
from unclump.io.images.calibration import pixel_size_of

MOST_PIXELS = 40_000**2
MOST_BYTES = 16 * 2**30

Image.MAX_IMAGE_PIXELS = None  # MOST_PIXELS replaces Pillow's limit, which a slide scan exceeds
logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # its errors come back as exceptions


@dataclass(frozen=True)
class DecodedImage:
    """A file's (..., h, w, channels) pixels, upright and without alpha.

    `axes` has a letter for each leading dimension: Z, T, or another where the file does not say.
    """

    pixels: Array
    is_colour: bool
    axes: str = ""
    pixel_size_um: float | None = None


def open_image(path: Path, as_shown: bool = True) -> DecodedImage:
    """`as_shown` applies palettes and white-is-zero. Labels are the stored numbers instead."""
    with _decoding(path):
        is_tiff = path.suffix.lower() in TIFF_SUFFIXES
        return (_read_tiff if is_tiff else _read_picture)(path, as_shown)


def stack_axes(path: Path) -> dict[str, int]:
    """The length of each of `DecodedImage.axes`, from the header alone."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return {}
    with _decoding(path), tifffile.TiffFile(path) as tiff:
        sizes = zip(tiff.series[0].axes, tiff.series[0].shape, strict=True)
        return {axis: size for axis, size in sizes if axis not in "YXCS" and size > 1}


def check_pixels(path: Path, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise InputError(f"{path}: has more than {MOST_PIXELS:,} pixels; cut it into parts")


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    if path.suffix.lower() in VENDOR_SUFFIXES:
        raise InputError(
            f"{path}: is in a microscope maker's own format. Open it in Fiji with Plugins >"
            " Bio-Formats > Importer, and save each image with File > Save As > Tiff"
        )
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is not a TIFF, PNG, JPEG or PGM file; export it as TIFF")
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each codec has its own exceptions for a damaged file
        raise InputError(f"{path}: cannot be read as an image ({error})") from error


def _read_picture(path: Path, as_shown: bool) -> DecodedImage:
    with Image.open(path) as picture:
        check_pixels(path, picture.size)
        if getattr(picture, "n_frames", 1) > 1 and picture.format != "MPO":
            raise InputError(f"{path}: holds several frames; save a stack as TIFF")
        if picture.format == "PNG" and picture.mode in ("RGB", "RGBA") and not picture.getexif():
            pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow cuts 16-bit colour to 8
            pixels = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., 0]
        else:
            upright = ImageOps.exif_transpose(picture)
            if upright.mode in ("RGBA", "CMYK", "YCbCr") or (upright.mode == "P" and as_shown):
                upright = upright.convert("RGBA").convert("RGB")
            pixels = np.array(upright.convert("L") if upright.mode in ("1", "LA") else upright)
    return DecodedImage(np.atleast_3d(pixels), is_colour=pixels.ndim == 3)


def _read_tiff(path: Path, as_shown: bool) -> DecodedImage:
    with tifffile.TiffFile(path) as tiff:
        series, page = tiff.series[0], tiff.series[0].keyframe
        check_pixels(path, (page.imagelength, page.imagewidth))
        if series.nbytes > MOST_BYTES:
            raise InputError(f"{path}: unpacks to more than 16 GiB; cut it into parts")
        pixels, axes = series.asarray(), series.axes
        if siblings := [other for other in tiff.series[1:] if other.shape == series.shape]:
            pixels, axes = np.stack([pixels, *(other.asarray() for other in siblings)]), f"R{axes}"
        pixels, axes = _channels_last(pixels, axes)
        is_colour = page.photometric.name in ("RGB", "YCBCR") and "C" not in series.axes
        if is_colour:
            pixels = pixels[..., :3]
        elif tifffile.EXTRASAMPLE.UNASSALPHA in page.extrasamples:
            pixels = pixels[..., :-1]
        if as_shown and page.photometric.name == "MINISWHITE":
            pixels = -pixels if pixels.dtype.kind == "f" else ~pixels
        # ImageJ saves a display colour table this way too, over the real intensities.
        if as_shown and page.photometric.name == "PALETTE" and not tiff.is_imagej:
            pixels, is_colour = page.colormap.T[pixels[..., 0]], True
        pixels = pixels.astype(np.uint8) if pixels.dtype == bool else pixels
        return DecodedImage(pixels, is_colour, axes, pixel_size_of(tiff))


def _channels_last(pixels: Array, axes: str) -> tuple[Array, str]:
    leading = [k for k, axis in enumerate(axes) if axis not in "YXCS" and pixels.shape[k] > 1]
    front = [*leading, axes.index("Y"), axes.index("X")]
    pixels = np.moveaxis(pixels, front, range(len(front)))
    return pixels.reshape(*pixels.shape[: len(front)], -1), "".join(axes[k] for k in leading)
