"""Each object's brightness in each channel: in it, in a ring around it, and of its background."""

import math

import numpy as np
from numba import njit

from unclump.core.objects import Array, Objects, Outline

KINDS = ("mean", "background", "total", "ring", "noise")
# In diameters. An object with no outline is taken to be a disk, and is measured in its middle.
DISK_RADIUS, BODY_RADIUS = 0.25, 0.5
RING_WIDTH, LEAST_RING_WIDTH, MOST_RING_WIDTH = 0.25, 2.0, 100.0  # the last two in pixels
RING_GAP = 1.0  # pixels between an object and its ring, which the object's own light still reaches
BACKGROUND_REACH = 2.5
FAR_ENOUGH = 32  # pixels from every object, or one diameter if that is less
BACKGROUND_SAMPLES = 40  # along each side


def intensities(
    objects: Objects, pixels: Array, channels: list[str], diameter: float, padding: Array | None
) -> dict[str, Array]:
    """A column of n values for each of KINDS and each channel of the (h, w, c) raw `pixels`.

    A ring has those pixels near its object that lie in no object, and nearer to no other. The
    background is the median of the pixels around that lie farthest from all objects, and the noise
    is their spread. Neither takes in any `padding`.
    """
    ring = RING_GAP + float(np.clip(RING_WIDTH * diameter, LEAST_RING_WIDTH, MOST_RING_WIDTH))
    far = math.ceil(max(ring + 1, min(diameter, FAR_ENOUGH)))
    bodies = [c.outline or _disk(c.x, c.y, BODY_RADIUS * diameter, objects) for c in objects]
    gaps = np.full(objects.shape, far**2, np.uint16)
    for body in bodies:
        _lower_gaps(gaps, np.array(body.mask, order="C"), body.top, body.left, far)
    if padding is not None:
        gaps[padding] = 0
    table = np.full((len(objects), len(KINDS), len(channels)), np.nan)
    for row, cell, body in zip(table, objects, bodies, strict=True):
        inner = cell.outline or _disk(cell.x, cell.y, DISK_RADIUS * diameter, objects)
        own = pixels[inner.slices][inner.mask].astype(float)
        row[0] = _means(own)
        row[1], row[4] = _level_and_noise(_background_pixels(pixels, gaps, body, diameter))
        row[2] = (row[0] - row[1]) * inner.area
        row[3] = _means(_ring_pixels(pixels, gaps, body, ring))
    return {
        f"{kind}_{name}": table[:, k, c]
        for k, kind in enumerate(KINDS)
        for c, name in enumerate(channels)
    }


def _disk(x: float, y: float, radius: float, objects: Objects) -> Outline:
    radius = max(radius, 1.5)
    steps = np.arange(-math.ceil(radius) - 1, math.ceil(radius) + 2)
    rows, columns = round(y) + steps, round(x) + steps
    mask = np.hypot(rows[:, None] - y, columns - x) <= radius
    whole = Outline(int(rows[0]), int(columns[0]), mask)
    return whole.within(0, 0, objects.shape) or whole


def _around(body: Outline, margin: int, step: int = 1) -> tuple[slice, slice]:
    top, left = max(body.top - margin, 0), max(body.left - margin, 0)
    return slice(top, body.bottom + margin, step), slice(left, body.right + margin, step)


def _ring_pixels(pixels: Array, gaps: Array, body: Outline, outer: float) -> Array:
    box = _around(body, reach := math.ceil(outer))
    own = np.full(gaps[box].shape, (reach + 1) ** 2, np.uint16)
    top, left = body.top - box[0].start, body.left - box[1].start
    _lower_gaps(own, np.array(body.mask, order="C"), top, left, reach)
    in_ring = (own > RING_GAP**2) & (own <= outer**2) & (own == gaps[box])
    return pixels[box][in_ring].astype(float)


def _background_pixels(pixels: Array, gaps: Array, body: Outline, diameter: float) -> Array:
    margin = math.ceil(BACKGROUND_REACH * diameter)
    box = _around(body, margin, (2 * margin + max(body.mask.shape)) // BACKGROUND_SAMPLES + 1)
    near = gaps[box]
    return pixels[box][near >= _middle_gap(near.ravel())].astype(float)


@njit(cache=True)
def _middle_gap(gaps: Array) -> float:
    free = gaps[gaps > 0]
    return np.median(free) if len(free) else np.inf


@njit(cache=True)
def _lower_gaps(gaps: Array, mask: Array, top: int, left: int, reach: int) -> None:
    """Lower each pixel within `reach` of a mask to its squared distance from it, in place."""
    height, width = mask.shape
    for y, x in np.argwhere(mask):
        is_inner = 0 < y < height - 1 and 0 < x < width - 1
        is_inner = is_inner and mask[y - 1, x] & mask[y + 1, x] & mask[y, x - 1] & mask[y, x + 1]
        own = 0 if is_inner else reach
        for row in range(max(top + y - own, 0), min(top + y + own + 1, gaps.shape[0])):
            for column in range(max(left + x - own, 0), min(left + x + own + 1, gaps.shape[1])):
                squared = (row - top - y) ** 2 + (column - left - x) ** 2
                gaps[row, column] = min(gaps[row, column], squared)


@njit(cache=True)
def _means(values: Array) -> Array:
    """(m, c) -> (c,), without NaN."""
    result = np.full(values.shape[1], np.nan)
    for channel, own in enumerate(values.T):
        known = own[np.isfinite(own)]
        if len(known):
            result[channel] = known.mean()
    return result


@njit(cache=True)
def _level_and_noise(values: Array) -> Array:
    """(m, c) -> (2, c): the median, and the σ that the median deviation from it implies."""
    result = np.full((2, values.shape[1]), np.nan)
    for channel, own in enumerate(values.T):
        known = own[np.isfinite(own)]
        if len(known):
            result[0, channel] = np.median(known)
            result[1, channel] = 1.4826 * np.median(np.abs(known - result[0, channel]))
    return result
