"""Where an outline's middle is, and how far the outline goes from there.

Lengths are in pixels. In a volume, the planes are `z_step` pixels apart.
"""

import math

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array, Shape, spacing
from unclump.core.outlines import Outline, depths


def inner_centre(outline: Outline, z_step: float | None = None) -> Array:
    """The centroid, moved onto the object's midline if a bend has left it near or past the edge."""
    depth = depths(outline, z_step)
    core, centroid = outline.pixels[depth >= 0.7 * depth.max()], outline.centroid
    gaps = np.linalg.norm(core - centroid, axis=1)
    return centroid if gaps.min() < 0.502 * math.sqrt(len(centroid)) else core[gaps.argmin()]


def thickness(outline: Outline, z_step: float | None = None) -> float:
    """The diameter of the largest disk or ball that fits in it."""
    return 2 * depths(outline, z_step).max()


def elongation(outline: Outline, z_step: float | None = None) -> float:
    """The pixels' standard deviation along the major axis, less that along the minor."""
    return np.ptp(spreads(outline, z_step))


def spreads(outline: Outline, z_step: float | None = None) -> Array:
    """The pixels' standard deviations along the outline's own axes, smallest first."""
    places = outline.pixels * spacing(outline.mask.ndim, z_step)
    return np.sqrt(np.linalg.eigvalsh(np.cov(places.T, bias=True)).clip(0))


def reach(outline: Outline, point: Array, z_step: float | None = None) -> float:
    """From a point to the outline's farthest pixel."""
    return np.linalg.norm((outline.pixels - point) * spacing(len(point), z_step), axis=1).max()


def diagonal(outline: Outline, z_step: float | None = None) -> float:
    """Of its box."""
    *planes, height, width = outline.mask.shape
    return math.hypot(sum(planes) * (z_step or 1), height, width)


def width_of(areas: Array, z_step: float | None = None) -> Array:
    """The diameters of disks with so many pixels or, given a step, of balls with so many voxels."""
    return np.cbrt(6 * z_step * areas / np.pi) if z_step else 2 * np.sqrt(areas / np.pi)


def grown(
    outline: Outline, pixels: float, shape: Shape, z_step: float | None = None
) -> Outline | None:
    """With all that lies so near to it, in an image of that shape."""
    pad, steps = math.ceil(pixels), spacing(len(shape), z_step)[::-1]
    near = ndimage.distance_transform_edt(~np.pad(outline.mask, pad), steps) <= pixels
    return Outline(tuple(start - pad for start in outline.origin), near).within(shape)
