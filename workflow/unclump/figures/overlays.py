"""Outlines drawn over an image. Pillow does this many times faster than matplotlib."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw
from skimage.measure import find_contours

from unclump.core.objects import Array, Objects, Outline, Shape
from unclump.figures.channels import stretched
from unclump.figures.palette import CYCLE, MAGENTA, ORANGE, YELLOW

SMALLEST_SIDE, LARGEST_SIDE = 768, 4096
CELL_SIDE = 160


def draw_overlay(
    image: Array,
    objects: Objects,
    classes: Sequence[str],
    region: Array | None = None,
    display: Callable[[Array], Array] | None = None,
    colours: Sequence[str] = CYCLE,
) -> Image.Image:
    """Colours tell classes apart or, with one class, neighbours. Patches are yellow.

    What lies outside `region` is veiled in grey. `display` turns the image into 8 bits.
    """
    picture, magnification = _backdrop(image, region, display or for_display)
    pen = ImageDraw.Draw(picture)
    for index, outline in enumerate(objects.outlines):
        colour = object_colour(objects, index, classes, colours)
        centre = ((objects.points[index] + 0.5) * magnification).tolist()
        if outline:
            _trace(pen, outline, magnification, colour)
            pen.circle(centre, 2, colour)
        else:
            pen.circle(centre, 5, colour, outline="black")
    for outline in [] if objects.patches is None else objects.patches.outlined:
        _trace(pen, outline, magnification, YELLOW)
    if len(classes) > 1:
        _key(picture, classes, colours)
    return picture


def ring(picture: Image.Image, points: Array, shape: Shape) -> Image.Image:
    """Draw attention to (n, 2) x, y points of the image, of this shape, that an overlay shows."""
    pen = ImageDraw.Draw(picture)
    for centre in ((points + 0.5) * picture.width / shape[1]).tolist():
        pen.circle(centre, 12, outline=MAGENTA, width=4)
    return picture


def cross(picture: Image.Image, points: Array, shape: Shape) -> Image.Image:
    """Likewise, for another kind of point."""
    pen = ImageDraw.Draw(picture)
    for x, y in ((points + 0.5) * picture.width / shape[1]).tolist():
        for slope in (1, -1):
            pen.line((x - 8, y - 8 * slope, x + 8, y + 8 * slope), MAGENTA, width=4)
    return picture


def draw_cell(plane: Array, cell: Objects) -> Image.Image:
    """A small picture of one object, on a plane whose values run from 0 to 1."""
    magnification = CELL_SIDE / max(plane.shape)
    size = round(plane.shape[1] * magnification), round(plane.shape[0] * magnification)
    picture = Image.fromarray(np.uint8(plane * 255)).convert("RGB").resize(size)
    pen = ImageDraw.Draw(picture)
    if outline := cell.outlines[0]:
        _trace(pen, outline, magnification, ORANGE)
    else:
        pen.circle(((cell.points[0] + 0.5) * magnification).tolist(), 12, outline=ORANGE, width=2)
    return picture


def object_colour(
    objects: Objects, index: int, classes: Sequence[str], colours: Sequence[str] = CYCLE
) -> str:
    turn = classes.index(objects.classes[index]) if len(classes) > 1 else index
    return colours[turn % len(colours)]


def for_display(image: Array) -> Array:
    """8-bit grey or RGB, stretched between the image's extremes but for outliers."""
    image = np.atleast_3d(image)
    plane = image if image.shape[2] == 3 else image.mean(axis=2, dtype=np.float32)
    return (stretched(plane) * 255).astype(np.uint8)


def contours(outline: Outline) -> list[Array]:
    """Closed (m, 2) x, y lines around an outline and its holes."""
    corner = (outline.left - 1, outline.top - 1)
    return [line[:, ::-1] + corner for line in find_contours(np.pad(outline.mask, 1), 0.5)]


def _backdrop(
    image: Array, region: Array | None, display: Callable[[Array], Array]
) -> tuple[Image.Image, float]:
    """The image at a size that is good to look at, and the factor that brought it there."""
    step = -(-max(image.shape[:2]) // LARGEST_SIDE)
    picture = Image.fromarray(display(image[::step, ::step])).convert("RGB")
    if region is not None:
        picture.paste("grey", mask=Image.fromarray(~region[::step, ::step] * np.uint8(150)))
    enlarge = -(-SMALLEST_SIDE // max(picture.size))
    size = picture.width * enlarge, picture.height * enlarge
    return picture.resize(size, Image.Resampling.NEAREST), enlarge / step


def _trace(pen: ImageDraw.ImageDraw, outline: Outline, magnification: float, colour: str) -> None:
    for line in contours(outline):
        pen.line(((line + 0.5) * magnification).ravel().tolist(), colour, width=2)


def _key(picture: Image.Image, classes: Sequence[str], colours: Sequence[str]) -> None:
    """Large enough to read in a thumbnail."""
    pen, size = ImageDraw.Draw(picture), max(picture.size) // 36
    names = [name.replace("\n", " ") for name in classes]
    width = max(pen.textlength(name, font_size=size) for name in names)
    pen.rectangle((0, 0, width + 2 * size, (1.3 * len(names) + 0.3) * size), "white")
    for row, name in enumerate(names):
        top = (1.3 * row + 0.2) * size
        swatch = 0.4 * size, top + 0.2 * size, 1.2 * size, top + size
        pen.rectangle(swatch, colours[row % len(colours)], "black")
        pen.text((1.6 * size, top), name, "black", font_size=size)
