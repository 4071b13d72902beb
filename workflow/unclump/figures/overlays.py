"""Outlines drawn over an image. Pillow does this many times faster than matplotlib."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from skimage.measure import find_contours

from unclump.core.objects import Array, Objects, Outline, Shape
from unclump.figures.palette import CYCLE, VERMILION, YELLOW

SMALLEST_SIDE, LARGEST_SIDE = 768, 4096


def draw_overlay(
    image: Array, objects: Objects, classes: Sequence[str], region: Array | None = None
) -> Image.Image:
    """Colours tell classes apart or, with one class, neighbours. Patches are yellow.

    What lies outside `region` is veiled in grey.
    """
    picture, magnification = _backdrop(image, region)
    pen = ImageDraw.Draw(picture)
    for index, outline in enumerate(objects.outlines):
        colour = object_colour(objects, index, classes)
        centre = ((objects.points[index] + 0.5) * magnification).tolist()
        if outline:
            _trace(pen, outline, magnification, colour)
            pen.circle(centre, 2, colour)
        else:
            pen.circle(centre, 5, colour, outline="black")
    for outline in [] if objects.patches is None else objects.patches.outlined:
        _trace(pen, outline, magnification, YELLOW)
    if len(classes) > 1:
        _key(pen, classes)
    return picture


def ring(picture: Image.Image, points: Array, shape: Shape) -> Image.Image:
    """Draw attention to (n, 2) x, y points of the image, of this shape, that an overlay shows."""
    pen = ImageDraw.Draw(picture)
    for centre in ((points + 0.5) * picture.width / shape[1]).tolist():
        pen.circle(centre, 9, outline=VERMILION, width=2)
    return picture


def object_colour(objects: Objects, index: int, classes: Sequence[str]) -> str:
    turn = classes.index(objects.classes[index]) if len(classes) > 1 else index
    return CYCLE[turn % len(CYCLE)]


def for_display(image: Array) -> Array:
    """8-bit grey or RGB, stretched between the image's extremes but for outliers."""
    image = np.atleast_3d(image).astype(np.float32)
    image = image if image.shape[2] == 3 else image.mean(axis=2)
    finite = image[np.isfinite(image)]
    low, high = (
        np.percentile(finite[:: finite.size // 10**5 + 1], (0.1, 99.9)) if finite.size else (0, 1)
    )
    return (np.nan_to_num((image - low) / (high - low or 1)).clip(0, 1) * 255).astype(np.uint8)


def contours(outline: Outline) -> list[Array]:
    """Closed (m, 2) x, y lines around an outline and its holes."""
    corner = (outline.left - 1, outline.top - 1)
    return [line[:, ::-1] + corner for line in find_contours(np.pad(outline.mask, 1), 0.5)]


def _backdrop(image: Array, region: Array | None) -> tuple[Image.Image, float]:
    """The image at a size that is good to look at, and the factor that brought it there."""
    step = -(-max(image.shape[:2]) // LARGEST_SIDE)
    picture = Image.fromarray(for_display(image[::step, ::step])).convert("RGB")
    if region is not None:
        picture.paste("grey", mask=Image.fromarray(~region[::step, ::step] * np.uint8(150)))
    enlarge = -(-SMALLEST_SIDE // max(picture.size))
    size = picture.width * enlarge, picture.height * enlarge
    return picture.resize(size, Image.Resampling.NEAREST), enlarge / step


def _trace(pen: ImageDraw.ImageDraw, outline: Outline, magnification: float, colour: str) -> None:
    for line in contours(outline):
        pen.line(((line + 0.5) * magnification).ravel().tolist(), colour, width=2)


def _key(pen: ImageDraw.ImageDraw, classes: Sequence[str]) -> None:
    width = max(pen.textlength(name.replace("\n", " "), font_size=14) for name in classes)
    pen.rectangle((0, 0, width + 30, 18 * len(classes) + 6), "white")
    for row, name in enumerate(classes):
        pen.rectangle((6, 18 * row + 7, 16, 18 * row + 17), CYCLE[row % len(CYCLE)])
        pen.text((22, 18 * row + 3), name.replace("\n", " "), "black", font_size=14)
