"""Finding the pixels of an (h, w) plane that do not show the specimen.

Padding and burnt-in marks are drawn in the darkest or brightest value, with a sharp edge.
Clipped cells and backgrounds have those values too, but they fade into their surroundings.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit
from scipy import ndimage

from unclump.core.arrays import Array
from unclump.imaging.levels import pixel_noise

MARGIN = 2  # pixels around a drawn shape that resizing or JPEG may have tinted
SHORTEST_BAR, BAR_ASPECT = 12, 3.5
# What is left beside padding is a field, so most of it lies in squares this many cells wide.
SOLID_SIDE = 3
# A speck holds a flat square this many diameters wide, with this many times a cell's contrast.
SPECK_SIDE, SPECK_CONTRAST = 1.7, 6.0
MOST_SPECKS = 0.1  # of the field
LEAST_PADDING = 10  # in cells' areas


def blank_drawn_pixels(plane: Array, diameter: float, noise: float) -> None:
    """Set padding, borders, and scale bars with their text to NaN, in a float plane."""
    for value in {np.fmin.reduce(plane, axis=None), np.fmax.reduce(plane, axis=None)}:
        drawn = plane == value
        if np.count_nonzero(drawn) < 2 * SHORTEST_BAR:
            continue
        if (padding := _padding(plane, drawn, value, diameter, noise)) is not None:
            plane[padding] = np.nan
        else:
            for box in list(_scale_bars(plane, drawn, value, noise)):
                _blank_bar_and_text(plane, box, value)


def padding_of(raw: Array, diameter: float) -> Array | None:
    """True where a plane is padded or has a border, and shows no field. None if it has neither."""
    for value in {np.fmin.reduce(raw, axis=None), np.fmax.reduce(raw, axis=None)}:
        if np.count_nonzero(drawn := raw == value) >= 2 * SHORTEST_BAR:
            padding = _padding(raw, drawn, float(value), diameter, pixel_noise(raw))
            if padding is not None:  # less the margin, which is a part of the field
                return padding & drawn
    return None


def _padding(
    plane: Array, drawn: Array, value: float, diameter: float, noise: float
) -> Array | None:
    """Whole rows and columns, and flat areas that reach the edge or are a missing tile."""
    padding = np.logical_or(drawn.all(axis=1, keepdims=True), drawn.all(axis=0))
    least = LEAST_PADDING * diameter**2
    if np.count_nonzero(drawn) >= least:
        labels, _ = ndimage.label(_opened(drawn, 5))
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            own = labels[box] == label
            at_edge = any(
                s.start == 0 or s.stop == n for s, n in zip(box, plane.shape, strict=True)
            )
            if own.sum() >= least and (at_edge or own.mean() > 0.95):
                padding[box] |= own
    if not padding.any():
        return None
    widened = _grown(padding, MARGIN)
    field = ~widened
    side = min(round(SOLID_SIDE * diameter), min(plane.shape) // 4) | 1
    if np.count_nonzero(_opened(field, side)) <= 0.8 * np.count_nonzero(field):
        return None  # it is a blank background, with cells on it
    # Padding is far from the field beside it. A clipped area has its own fringe around it.
    inner = np.median(plane[_grown(padding, 1) & ~padding])
    outer = np.median(plane[_grown(widened, 2) & field])
    is_a_step = abs(outer - value) > 3 * noise and abs(inner - value) > 0.5 * abs(outer - value)
    could_be_cells = value > outer and not _is_straight(padding, diameter)
    return widened if is_a_step and not could_be_cells else None


def _is_straight(mask: Array, diameter: float) -> bool:
    """Whether smoothing leaves its edge in place, as it does not that of a clump of cells."""
    side = 2 * round(diameter) + 1
    smoothed = ndimage.uniform_filter(mask * np.uint8(255), side) > 127
    return bool(np.sum(smoothed != mask) < 0.6 * np.sum(_grown(mask, 1) & ~mask))


def _scale_bars(
    plane: Array, drawn: Array, value: float, noise: float
) -> Iterator[tuple[slice, slice]]:
    """The boxes of long, level or upright bars. Ticks at their ends do not matter."""
    for shape in ((2, SHORTEST_BAR), (SHORTEST_BAR, 2)):
        if not _has_run(drawn if shape[0] == 2 else drawn.T, SHORTEST_BAR):
            continue
        solid = ndimage.maximum_filter(
            ndimage.minimum_filter(drawn, shape, mode="constant"), shape, origin=-1
        )
        labels, _ = ndimage.label(solid)
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            own = labels[box] == label
            if max(own.shape) >= BAR_ASPECT * min(own.shape) and own.mean() > 0.97:
                frame = plane[_wider(box, 1)]
                steps = np.abs(frame[frame != value] - value)
                is_clear = len(steps) > 0.7 * (frame.size - own.size)
                far = np.abs(np.nanmedian(plane[_wider(box, 12)]) - value)
                if is_clear and far > 10 * noise and np.nanmedian(steps) > 0.5 * far:
                    yield box


def _blank_bar_and_text(plane: Array, bar: tuple[slice, slice], value: float) -> None:
    """The text is whatever is thin, and nearly of the bar's own value, within reach of it."""
    length = max(side.stop - side.start for side in bar)
    near = plane[_wider(bar, max(length // 2, 30))]
    with np.errstate(invalid="ignore"):
        gap = np.abs(near - value) / np.abs(np.nanmedian(near) - value)
        ink = ndimage.binary_propagation(gap < 0.05, mask=gap < 0.6)
    thickest = max(min(side.stop - side.start for side in bar), 4) + 2
    cells = ndimage.binary_propagation(_opened(ink, thickest | 1), mask=ink)
    near[_grown(ink & ~cells, MARGIN)] = np.nan
    plane[_wider(bar, MARGIN)] = np.nan


def blank_specks(deviations: Array, diameter: float, contrast: float) -> None:
    """Set to NaN what is far brighter and wider than any cell, and shows no cells within it."""
    top = np.fmax.reduce(deviations, axis=None)
    if not top > SPECK_CONTRAST * contrast > 0:
        return
    bright = deviations > top / 2
    if np.count_nonzero(bright) > MOST_SPECKS * np.count_nonzero(np.isfinite(deviations)):
        return  # it is the lit part of the field, such as a well
    labels, _ = ndimage.label(bright)
    side = round(SPECK_SIDE * diameter) | 1
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if min(span.stop - span.start for span in box) >= side:
            around = _wider(box, round(diameter))
            near, own = deviations[around], labels[around] == label
            flat = own & (near > 0.9 * top)
            if flat.sum() > 0.6 * own.sum() and _opened(flat, side).any():
                frame = np.nan_to_num(np.concatenate([near[0], near[-1], near[:, 0], near[:, -1]]))
                glow = near > np.quantile(frame, 0.85) + contrast
                near[_grown(ndimage.binary_propagation(own, mask=glow), MARGIN)] = np.nan


@njit(cache=True)
def _has_run(drawn: Array, length: int) -> bool:
    for row in drawn:
        run = 0
        for is_drawn in row:
            run = run + 1 if is_drawn else 0
            if run == length:
                return True
    return False


@njit(cache=True)
def mend_hot_pixels(plane: Array, noise: float) -> None:
    """In place. No lens makes a spot so sharp that its neighbours are left at their own level."""
    height, width = plane.shape
    last = width - 1
    for y in range(height):
        for x in range(width):
            # Two of its neighbours are enough to clear nearly every pixel.
            left = plane[y, x - 1 if x else min(1, last)]
            right = plane[y, x + 1 if x < last else max(x - 1, 0)]
            step = abs(plane[y, x] - left)
            if (not step > 8 * noise) | (step <= 2 * abs(left - right)):
                continue
            low, high = np.inf, -np.inf
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    if row != y or column != x:
                        low, high = min(low, plane[row, column]), max(high, plane[row, column])
            beyond = max(plane[y, x] - high, low - plane[y, x])
            if beyond > 8 * noise and beyond > 2 * (high - low):
                plane[y, x] = (low + high) / 2


def _opened(mask: Array, side: int) -> Array:
    return ndimage.maximum_filter(ndimage.minimum_filter(mask, side), side)


def _grown(mask: Array, pixels: int) -> Array:
    return ndimage.maximum_filter(mask, 2 * pixels + 1)


def _wider(box: tuple[slice, slice], pixels: int) -> tuple[slice, slice]:
    rows, columns = (slice(max(side.start - pixels, 0), side.stop + pixels) for side in box)
    return rows, columns
