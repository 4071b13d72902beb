"""PNG, JPEG, BMP and PGM, through Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from unclump.core.errors import InputError
from unclump.io.images.calibration import Calibration
from unclump.io.images.limits import check_pixels
from unclump.io.images.scenes import Scene, scenes_of

Image.MAX_IMAGE_PIXELS = None  # MOST_PIXELS replaces Pillow's limit, which a slide scan exceeds


@contextmanager
def open_scenes(path: Path, as_shown: bool) -> Iterator[list[Scene]]:
    """These formats cannot be read in parts."""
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
    axes = "YXS"[: pixels.ndim]
    yield scenes_of(axes, pixels.shape, pixels.__getitem__, Calibration(), is_colour=True)
