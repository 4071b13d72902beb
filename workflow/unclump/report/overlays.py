"""Outlines drawn over an image. Pillow does this many times faster than matplotlib.

A volume is shown as flat views: three projections, and a few planes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from skimage.measure import find_contours

from unclump.core.arrays import Array
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.imaging.scaling import nearest_pixels, rescale_points
from unclump.report.palette import CYCLE, MAGENTA, ORANGE, YELLOW, stretched

SMALLEST_SIDE, LARGEST_SIDE = 768, 4096
CELL_SIDE = 160
FOCI_COLOURS = ("white", "red", "cyan")
VIEW_SIDES, GUTTER = (450, 1024), 8  # a volume's views are enlarged or reduced to between these
PLANES, SAMPLED_SIDE = 4, 768  # of a volume: the planes shown, and the pixels read across


def draw_overlay(
    image: Array,
    objects: Objects,
    classes: Sequence[str],
    region: Array | None = None,
    display: Callable[[Array], Array] | None = None,
    colours: Sequence[str] = CYCLE,
    cells: Objects | None = None,
    foci: Mapping[str, Array] | None = None,
) -> Image.Image:
    """Colours tell classes apart or, with one class, neighbours. Patches are yellow.

    What lies outside `region` is veiled in grey. `display` turns the image into 8 bits. Whole
    `cells` take their objects' colours. In a flat image, each kind of `foci` gets small circles.
    """
    key = dict(zip(classes, cycle(colours))) if len(classes) > 1 else {}
    if objects.is_volume:
        picture = _draw_volume(image, objects, classes, region, display or for_display, colours)
        return _with_key(picture, key)
    picture, magnification = _backdrop(image, region, display or for_display)
    picture.info["magnification"] = magnification
    if cells is not None:
        tints = [object_colour(objects, k, classes, colours) for k in range(len(objects))]
        _trace(ImageDraw.Draw(picture), cells.outlines, tints, magnification, width=1)
    _draw_objects(picture, objects, magnification, classes, colours, marks_centres=not foci)
    pen = ImageDraw.Draw(picture)
    for (name, points), colour in zip((foci or {}).items(), cycle(FOCI_COLOURS)):
        key[f"{name} foci"] = colour
        for centre in ((points + 0.5) * magnification).tolist():
            pen.circle(centre, 6, outline="black", width=3)
            pen.circle(centre, 5, outline=colour)
    return _with_key(picture, key)


def _draw_volume(
    image: Array,
    objects: Objects,
    classes: Sequence[str],
    region: Array | None,
    display: Callable[[Array], Array],
    colours: Sequence[str],
) -> Image.Image:
    """The projection with its side views, and beside them four planes with their outlines."""
    side = max(objects.shape[1:])
    magnification = float(np.clip(side, *VIEW_SIDES)) / side
    panels = []
    for title, flat, shown, covered in _views_of(image, objects, region):
        size = [max(round(length * magnification), 1) for length in shown.shape[::-1]]
        panel = _backdrop(flat, covered, display)[0].resize(size, Image.Resampling.BOX)
        _draw_objects(panel, shown, magnification, classes, colours)
        pen, corner = ImageDraw.Draw(panel), (4, size[1] - 24)
        pen.text(corner, title, "white", font_size=18, stroke_width=2, stroke_fill="black")
        panels.append(panel)
    above, right, front, *_ = panels
    width, height = above.width + GUTTER, above.height + GUTTER
    left = width + right.width + 3 * GUTTER
    corners = [(0, 0), (width, 0), (0, height)]
    corners += [(left + column * width, row * height) for row in (0, 1) for column in (0, 1)]
    picture = Image.new(
        "RGB", (left + 2 * width - GUTTER, height + max(above.height, front.height)), "white"
    )
    for panel, corner in zip(panels, corners, strict=True):
        picture.paste(panel, corner)
    picture.info["magnification"] = magnification
    return picture


def _draw_objects(
    picture: Image.Image,
    objects: Objects,
    magnification: float,
    classes: Sequence[str],
    colours: Sequence[str],
    marks_centres: bool = True,
) -> None:
    pen = ImageDraw.Draw(picture)
    tints = [object_colour(objects, index, classes, colours) for index in range(len(objects))]
    _trace(pen, objects.outlines, tints, magnification)
    centres = ((objects.points + 0.5) * magnification).tolist()
    for outline, centre, colour in zip(objects.outlines, centres, tints, strict=True):
        if not outline:
            pen.circle(centre, 5, colour, outline="black")
        elif marks_centres:
            pen.circle(centre, 2, colour)
    if objects.patches is not None:
        _trace(pen, objects.patches.outlines, [YELLOW] * len(objects.patches), magnification)


def ring(picture: Image.Image, points: Array) -> Image.Image:
    """Draw attention to some points of the image that an overlay shows."""
    pen = ImageDraw.Draw(picture)
    for centre in ((points[:, :2] + 0.5) * picture.info["magnification"]).tolist():
        pen.circle(centre, 12, outline=MAGENTA, width=4)
    return picture


def cross(picture: Image.Image, points: Array) -> Image.Image:
    """Likewise, for another kind of point."""
    pen = ImageDraw.Draw(picture)
    for x, y in ((points[:, :2] + 0.5) * picture.info["magnification"]).tolist():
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
        _trace(pen, [outline], [ORANGE], magnification)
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


def _trace(
    pen: ImageDraw.ImageDraw,
    outlines: Sequence[Outline | None],
    colours: Sequence[str],
    magnification: float,
    width: int = 2,
) -> None:
    """Each line lies on a black one, so that it shows on a channel of its own colour too."""
    lines = [
        (((line + 0.5) * magnification).ravel().tolist(), colour)
        for outline, colour in zip(outlines, colours, strict=True)
        for line in (contours(outline) if outline else ())
    ]
    for line, _ in lines:
        pen.line(line, "black", width + 2)
    for line, colour in lines:
        pen.line(line, colour, width)


def _with_key(picture: Image.Image, key: Mapping[str, str]) -> Image.Image:
    """The key goes below the image, where it covers no cell. It can be read in a thumbnail."""
    if not key:
        return picture
    pen, size = ImageDraw.Draw(picture), max(picture.size) // 36
    names = [name.replace("\n", " ") for name in key]
    width = max(pen.textlength(name, font_size=size) for name in names) + 2.4 * size
    across = max(int(picture.width // width), 1)
    height = round((1.3 * -(-len(key) // across) + 0.3) * size)
    whole = Image.new("RGB", (picture.width, picture.height + height), "white")
    whole.paste(picture)
    whole.info, pen = picture.info, ImageDraw.Draw(whole)
    for index, (name, colour) in enumerate(zip(names, key.values(), strict=True)):
        left, top = index % across * width, picture.height + (1.3 * (index // across) + 0.2) * size
        swatch = left + 0.4 * size, top + 0.2 * size, left + 1.2 * size, top + size
        pen.rectangle(swatch, colour, "black")
        pen.text((left + 1.6 * size, top), name, "black", font_size=size)
    return whole


class View(NamedTuple):
    title: str
    image: Array
    objects: Objects
    region: Array | None


def _views_of(image: Array, objects: Objects, region: Array | None) -> list[View]:
    """From above, from the right and from the front, and then planes, all with square pixels."""
    depth, height, width = objects.shape
    step = -(-max(height, width) // SAMPLED_SIDE)
    small = np.stack([image[z][::step, ::step].copy() for z in range(depth)])
    low, middle, high = np.nanquantile(small[:, ::4, ::4], [0.002, 0.5, 0.998])
    project = np.fmax.reduce if high - middle >= middle - low else np.fmin.reduce
    tall = max(round(depth * (objects.z_step or 1)), 1)
    views = []
    for title, axis, shape in (
        ("All planes", 0, (height, width)),
        ("From the right", 2, (tall, height)),
        ("From the front", 1, (tall, width)),
    ):
        flat = project(small, axis=axis)
        covered = None if region is None else np.asarray(region.any(axis=axis))
        view = _stretched(View(title, flat, _projected(objects, axis), covered), shape)
        views.append(_transposed(view) if axis == 2 else view)
    depths = objects.points[:, 2] if len(objects) else np.arange(depth)
    for z in np.rint(np.quantile(depths, (np.arange(PLANES) + 0.5) / PLANES)).astype(int).tolist():
        view = View(
            f"z = {z}", small[z], in_section(objects, z), None if region is None else region[z]
        )
        views.append(_stretched(view, (height, width)))
    return views


def in_section(objects: Objects, z: int) -> Objects:
    """The objects that a plane cuts, and the dots that lie in it."""
    cuts = [
        Outline.around(o.mask[z - o.origin[0]], o.origin[1:])
        if o and o.origin[0] <= z < o.end[0]
        else None
        for o in objects.outlines
    ]
    is_seen = np.array(list(map(bool, cuts)), bool) | (np.rint(objects.points[:, 2]) == z)
    flat = replace(
        objects, shape=objects.shape[1:], points=objects.points[:, :2], outlines=tuple(cuts)
    )
    return flat[is_seen]


def _projected(objects: Objects, axis: int) -> Objects:
    """As dots, since the outlines of cells behind one another would be a tangle."""
    shape = tuple(np.delete(objects.shape, axis).tolist())
    return Objects.of(shape, np.delete(objects.points, 2 - axis, axis=1), classes=objects.classes)


def _stretched(view: View, shape: tuple[int, int]) -> View:
    objects = view.objects
    return view._replace(
        image=view.image[nearest_pixels(view.image.shape[:2], shape)],
        objects=replace(
            objects, shape=shape, points=rescale_points(objects.points, objects.shape, shape)
        ),
        region=None if view.region is None else view.region[nearest_pixels(objects.shape, shape)],
    )


def _transposed(view: View) -> View:
    objects = view.objects
    return view._replace(
        image=view.image.swapaxes(0, 1),
        objects=replace(objects, shape=objects.shape[::-1], points=objects.points[:, ::-1]),
        region=None if view.region is None else view.region.T,
    )
