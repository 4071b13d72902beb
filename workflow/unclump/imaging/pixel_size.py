"""Bringing images from different objectives to one pixel size. `zoom` is the factor between two."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median_low

from unclump.core.arrays import Shape
from unclump.core.errors import InputError
from unclump.core.examples import Example
from unclump.core.outlines import Outline
from unclump.imaging.scaling import (
    nearest_pixels,
    outline_above,
    rescale_points,
    resize,
    scaled_shape,
)
from unclump.imaging.z_step import estimated_z_step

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


def usual_z_step_um(examples: Iterable[Example]) -> float | None:
    steps = [example.z_step_um for example in examples if example.z_step_um]
    return float(median_low(steps)) if steps else None


def at_one_size(examples: Sequence[Example], like: Sequence[Example] = ()) -> list[Example]:
    """At the usual voxel size of those to be `like`, or their own. Volumes get their `z_step`."""
    size, step_um = usual_pixel_size(like or examples), usual_z_step_um(like or examples)
    resized = [at_pixel_size(example, size, step_um) for example in examples]
    if not any(example.objects.is_volume for example in examples):
        return resized
    if like:
        z_step = like[0].objects.z_step
    else:
        z_step = step_um / size if size and step_um else estimated_z_step(resized)
    return [replace(e, objects=replace(e.objects, z_step=z_step)) for e in resized]


def at_pixel_size(
    example: Example, size_um: float | None, z_step_um: float | None = None
) -> Example:
    """The example as another objective would show it, as far as both sizes are known."""
    full = example.objects.shape
    zoom = zoom_between(example.pixel_size_um, size_um)
    depth = zoom_between(example.z_step_um, z_step_um) / zoom if len(full) == 3 else None
    shape = scaled_shape(full, zoom, depth)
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
        z_step_um=z_step_um,
    )


def _resized(outline: Outline, source: Shape, target: Shape) -> Outline | None:
    """An object that would shrink to nothing keeps its faint trace."""
    window = outline.mask, outline.origin, source, target
    return outline_above(0.5, *window) or outline_above(0, *window)
