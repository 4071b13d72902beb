"""Where an outline's middle is, and how far the outline goes from there. Lengths are in pixels."""

import math

import numpy as np
from scipy import ndimage

from unclump.core.objects import Array, Outline, Shape


def inner_centre(outline: Outline) -> Array:
    """The centroid, moved onto the object's midline if a bend has left it near or past the edge."""
    depth = _depth(outline)[outline.mask]
    core, centroid = outline.pixels[depth >= 0.7 * depth.max()], outline.centroid
    gaps = np.linalg.norm(core - centroid, axis=1)
    return centroid if gaps.min() < 0.71 else core[gaps.argmin()]


def thickness(outline: Outline) -> float:
    """The diameter of the largest disk that fits in it."""
    return 2 * _depth(outline).max()


def elongation(outline: Outline) -> float:
    """The pixels' standard deviation along the major axis, less that along the minor."""
    minor, major = np.sqrt(np.linalg.eigvalsh(np.cov(outline.pixels.T, bias=True)).clip(0))
    return major - minor


def reach(outline: Outline, point: Array) -> float:
    """From an x, y point to the outline's farthest pixel."""
    return np.linalg.norm(outline.pixels - point, axis=1).max()


def grown(outline: Outline, pixels: float, shape: Shape) -> Outline | None:
    """With all that lies so near to it, in an image of that shape."""
    pad = math.ceil(pixels)
    near = ndimage.distance_transform_edt(~np.pad(outline.mask, pad)) <= pixels
    return Outline(outline.top - pad, outline.left - pad, near).within(0, 0, shape)


def _depth(outline: Outline) -> Array:
    return ndimage.distance_transform_edt(np.pad(outline.mask, 1))[1:-1, 1:-1]
