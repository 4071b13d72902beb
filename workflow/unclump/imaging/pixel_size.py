"""Bringing images from different objectives to one pixel size. `zoom` is the factor between two."""

import math
from collections.abc import Iterable
from dataclasses import replace
from statistics import median_low

from unclump.core.errors import InputError
from unclump.core.examples import Example
from unclump.core.objects import Outline, Shape
from unclump.imaging.scaling import (
    nearest_pixels,
    outline_above,
    rescale_points,
    resize,
    scaled_shape,
)

MOST_ZOOM = 8


def usual_pixel_size(examples: Iterable[Example]) -> float | None:
    sizes = [example.pixel_size_um for example in examples if example.pixel_size_um]
    return float(median_low(sizes)) if sizes else None


def zoom_between(pixel_size: float | None, wanted: float | None) -> float:
    """The factor that resizes pixels of one size to another; 1 if either is unknown or near."""
    zoom = pixel_size / wanted if pixel_size and wanted else 1.0
    if not 1 / MOST_ZOOM <= zoom <= MOST_ZOOM:
        raise InputError(
            f"its pixels are said to be {pixel_size:g} µm, and the training images' {wanted:g} µm,"
            f" which is over {MOST_ZOOM} times apart. Correct the dataset's 'pixel_size_um', or"
            " train a model on images like this one"
        )
    return 1.0 if abs(math.log(zoom)) < 0.03 else zoom


def at_pixel_size(example: Example, size_um: float | None) -> Example:
    """The example as another objective would show it, if both pixel sizes are known."""
    full = example.objects.shape
    shape = scaled_shape(full, zoom_between(example.pixel_size_um, size_um))
    if shape == full:
        return example
    objects, landmarks = example.objects, example.landmarks
    nearest = nearest_pixels(full, shape)
    outlines = tuple(outline and _resized(outline, full, shape) for outline in objects.outlines)
    points = rescale_points(objects.points, full, shape)
    return replace(
        example,
        image=resize(example.image, shape),
        objects=replace(objects, shape=shape, points=points, outlines=outlines),
        region=None if example.region is None else example.region[nearest],
        landmarks=None if landmarks is None else rescale_points(landmarks, full, shape),
        semantic=None if example.semantic is None else example.semantic[nearest],
        pixel_size_um=size_um,
    )


def _resized(outline: Outline, source: Shape, target: Shape) -> Outline | None:
    """An object that would shrink to nothing keeps its faint trace."""
    window = outline.mask, outline.top, outline.left, source, target
    return outline_above(0.5, *window) or outline_above(0, *window)
