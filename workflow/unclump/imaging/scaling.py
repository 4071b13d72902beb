"""Moving images, points and windows between an image's own size and a method's working size."""

import math

import numpy as np
from PIL import Image

from unclump.core.objects import Array, Outline, Shape

BILINEAR = Image.Resampling.BILINEAR  # Pillow widens the kernel when shrinking, so nothing aliases


def scaled_shape(shape: tuple[int, ...], scale: float) -> Shape:
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def resize(image: Array, shape: Shape) -> Array:
    """(h, w) or (h, w, channels) -> float32 of the given height and width."""
    if image.shape[:2] == shape:
        return image.astype(np.float32, copy=False)
    if image.ndim == 3:
        return np.stack([resize(image[..., c], shape) for c in range(image.shape[2])], axis=-1)
    picture = Image.fromarray(image.astype(np.float32, copy=False))
    return np.array(picture.resize(shape[::-1], BILINEAR))


def resize_part(image: Array, shape: Shape, rows: slice, columns: slice) -> Array:
    """`resize(image, shape)[rows, columns]` for (h, w, c), without resizing the rest."""
    if image.shape[:2] == shape:
        return image[rows, columns]
    factor = np.divide(shape, image.shape[:2])
    start, stop = np.transpose([rows.indices(shape[0])[:2], columns.indices(shape[1])[:2]])
    top, left = corner = np.floor(start / factor - 2 / factor - 2).astype(int).clip(0)
    bottom, right = np.ceil(stop / factor + 2 / factor + 2).astype(int)
    part = image[top:bottom, left:right]
    (y0, x0), (y1, x1) = start / factor - corner, np.minimum(stop / factor - corner, part.shape[:2])
    height, width = (stop - start).tolist()
    planes = (Image.fromarray(part[..., c]) for c in range(image.shape[2]))
    return np.stack(
        [np.asarray(p.resize((width, height), BILINEAR, (x0, y0, x1, y1))) for p in planes], axis=-1
    )


def nearest_pixels(source: Shape, target: Shape) -> tuple[Array, ...]:
    """An index that resizes an image of labels, which must not be blended."""
    sides = zip(source, target, strict=True)
    return np.ix_(*(((np.arange(new) + 0.5) * old / new).astype(int) for old, new in sides))


def rescale_points(points: Array, source: Shape, target: Shape) -> Array:
    """Where x, y points in an image of shape `source` lie once it is resized to `target`."""
    return (points + 0.5) * np.divide(target, source)[::-1] - 0.5


def resize_window(
    values: Array, top: int, left: int, source: Shape, target: Shape
) -> tuple[Array, int, int]:
    """Resize an image that is zero outside one window, without building that image.

    Returns the new window, clipped to `target`, with its top and left.
    """
    factor = np.divide(target, source)
    pad = math.ceil(3 / min(*factor, 1))
    corner = np.array([top, left])
    start = np.floor((corner - 0.5) * factor).astype(int).clip(0, target)
    stop = np.ceil((corner + values.shape + 0.5) * factor).astype(int).clip(0, target)
    if (stop <= start).any():
        return np.zeros((0, 0), np.float32), 0, 0
    (y0, x0), (y1, x1) = start / factor - corner + pad, stop / factor - corner + pad
    picture = Image.fromarray(np.pad(values.astype(np.float32), pad))
    height, width = (stop - start).tolist()
    resized = picture.resize((width, height), BILINEAR, box=(x0, y0, x1, y1))
    return np.array(resized), int(start[0]), int(start[1])


def outline_above(
    level: float, values: Array, top: int, left: int, source: Shape, target: Shape
) -> Outline | None:
    """The pixels of `target` where a window of `source` exceeds `level`, once resized."""
    if source != target:
        values, top, left = resize_window(values, top, left, source, target)
    outline = Outline.around(values > level, top, left)
    return outline.within(0, 0, target) if outline and source == target else outline
