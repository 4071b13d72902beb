"""Each object's brightness in each channel: in it, in a ring around it, and in its whole cell."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from unclump.core.arrays import Array, Box, spacing
from unclump.core.objects import Objects
from unclump.core.outlines import Outline

# In diameters. An object with no outline is taken to be a disk, and is measured in its middle.
DISK_RADIUS, BODY_RADIUS = 0.25, 0.5
RING_WIDTH, LEAST_RING_WIDTH, MOST_RING_WIDTH = 0.25, 2.0, 100.0  # the last two in pixels
RING_GAP = 1.0  # pixels between an object and its ring, which the object's own light still reaches
CYTOPLASM_QUANTILE = 0.8  # of a ring, of which most may lie on bare glass
LEAST_EDGE = 3.0  # in the background's σ. A fainter cell has no edge that can be told from noise


def bodies_of(objects: Objects, diameter: float) -> list[Outline]:
    """Each object's outline, or a disk of the usual size."""
    return [one.outline or _disk(one.point, BODY_RADIUS * diameter, objects) for one in objects]


def ring_reach(diameter: float) -> float:
    """How far a ring ends from its object, in pixels."""
    return RING_GAP + float(np.clip(RING_WIDTH * diameter, LEAST_RING_WIDTH, MOST_RING_WIDTH))


def intensities(
    objects: Objects,
    pixels: Array,
    diameter: float,
    background: Array,
    noise: Array,
    padding: Array | None = None,
    cells: Objects | None = None,
) -> Array:
    """(3, n, c) the mean, the total and the ring's mean of (..., c) raw `pixels`.

    A ring has those pixels near its object that lie in no object, nearer to no other, in no
    `padding`, and in the object's cell if that is known. `background` is (n, c), and `noise` (c,).
    """
    outer, steps = ring_reach(diameter), spacing(len(objects.shape), objects.z_step)[::-1]
    bodies, far = bodies_of(objects, diameter), math.ceil(outer + 1)
    gaps = np.full(objects.shape, far**2, np.uint16)
    for body in bodies:
        _lower_gaps(gaps, body, far, steps)
    if padding is not None:
        gaps[padding] = 0
    mean, total, ring = result = np.full((3, len(objects), pixels.shape[-1]), np.nan)
    for k, (one, body) in enumerate(zip(objects, bodies, strict=True)):
        inner = one.outline or _disk(one.point, DISK_RADIUS * diameter, objects)
        mean[k] = _means(pixels[inner.slices][inner.mask].astype(float))
        total[k] = (mean[k] - background[k]) * inner.area
        box, in_ring = _ring(gaps, body, outer, steps)
        if cells is not None and (cell := cells.outlines[k]):
            in_cell = in_ring & _mask_in(cell, box)
            in_ring = in_cell if in_cell.any() else in_ring
        around = pixels[box][in_ring].astype(float)
        ring[k] = _cytoplasm_means(around, mean[k], background[k], noise)
    return result


def cell_intensities(cells: Objects, nuclei: Sequence[Outline], pixels: Array) -> dict[str, Array]:
    """The (n, c) `cell_mean`, and `cytoplasm_mean` beyond the nucleus. NaN with no cell."""
    whole, cytoplasm = np.full((2, len(cells), pixels.shape[-1]), np.nan)
    for k, (cell, nucleus) in enumerate(zip(cells.outlines, nuclei, strict=True)):
        if cell:
            values = pixels[cell.slices].astype(float)
            whole[k] = _means(values[cell.mask])
            cytoplasm[k] = _means(values[cell.mask & ~_mask_in(nucleus, cell.slices)])
    return {"cell_mean": whole, "cytoplasm_mean": cytoplasm}


def _mask_in(outline: Outline, box: Box) -> Array:
    """The outline as a mask of a box of the image."""
    mask = np.zeros([span.stop - span.start for span in box], bool)
    if part := outline.within(mask.shape, [span.start for span in box]):
        mask[part.slices] = part.mask
    return mask


def _disk(point: tuple[float, ...], radius: float, objects: Objects) -> Outline:
    """Or a ball, which is never thinner than a plane."""
    radii = np.maximum(max(radius, 1.5) / spacing(len(point), objects.z_step), 0.75)[::-1]
    centre, pads = np.array(point[::-1]), np.ceil(radii).astype(int) + 1
    origin = np.rint(centre).astype(int) - pads
    places = np.moveaxis(np.indices(2 * pads + 1), 0, -1) + origin
    whole = Outline(tuple(origin.tolist()), np.linalg.norm((places - centre) / radii, axis=-1) <= 1)
    return whole.within(objects.shape) or whole


def _ring(gaps: Array, body: Outline, outer: float, steps: Array) -> tuple[Box, Array]:
    """A box, and the ring's mask in it. `steps` are the pixels' sides along the array's axes."""
    reach = math.ceil(outer)
    margins = (math.ceil(reach / step) for step in steps.tolist())
    box = tuple(
        slice(max(span.start - margin, 0), min(span.stop + margin, side))
        for span, margin, side in zip(body.slices, margins, gaps.shape, strict=True)
    )
    squared = np.full(gaps[box].shape, (reach + 1) ** 2, np.uint16)
    _lower_gaps(squared, body.moved([-span.start for span in box]), reach, steps)
    return box, (squared > RING_GAP**2) & (squared <= outer**2) & (squared == gaps[box])


def _lower_gaps(gaps: Array, body: Outline, reach: int, steps: Array) -> None:
    """Lower each pixel within `reach` of a body to its squared distance from it, in place."""
    planes, mask = gaps.reshape(-1, *gaps.shape[-2:]), np.array(body.mask, order="C", ndmin=3)
    _lower_in_planes(planes, mask, (0, *body.origin)[-3:], reach, steps[0])


@njit(cache=True)
def _lower_in_planes(
    gaps: Array, mask: Array, origin: tuple[int, ...], reach: int, z_step: float
) -> None:
    for z, y, x in np.argwhere(mask):
        planes = _nearest_to(z, mask[:, y, x], int(reach / z_step), origin[0], gaps.shape[0])
        rows = _nearest_to(y, mask[z, :, x], reach, origin[1], gaps.shape[1])
        columns = _nearest_to(x, mask[z, y], reach, origin[2], gaps.shape[2])
        z, y, x = z + origin[0], y + origin[1], x + origin[2]
        for plane in range(*planes):
            depth = round(((plane - z) * z_step) ** 2)
            for row in range(*rows):
                for column in range(*columns):
                    squared = depth + (row - y) ** 2 + (column - x) ** 2
                    gaps[plane, row, column] = min(gaps[plane, row, column], squared)


@njit(cache=True, inline="always")
def _nearest_to(k: int, line: Array, reach: int, origin: int, length: int) -> tuple[int, int]:
    """The span of an axis that pixel `k` of a `line` through a mask may be the nearest one to.

    Where the mask goes on to one side, the next pixel is nearer to everything on that side.
    """
    before = 0 if k > 0 and line[k - 1] else reach
    after = 0 if k + 1 < len(line) and line[k + 1] else reach
    return max(origin + k - before, 0), min(origin + k + after + 1, length)


@njit(cache=True)
def _means(values: Array) -> Array:
    """(m, c) -> (c,), without NaN."""
    result = np.full(values.shape[1], np.nan)
    for channel, column in enumerate(values.T):
        known = column[np.isfinite(column)]
        if len(known):
            result[channel] = known.mean()
    return result


@njit(cache=True)
def _cytoplasm_means(ring: Array, nucleus: Array, background: Array, noise: Array) -> Array:
    """(m, c) -> (c,), without the pixels that lie beyond the cell's edge.

    The edge is halfway from the background to the cytoplasm, or to the nucleus if that is darker.
    So a cell with no signal keeps its whole ring, and is not measured by a bright neighbour.
    """
    result = _means(ring)
    for channel, column in enumerate(ring.T):
        known = np.sort(column[np.isfinite(column)])
        if len(known):
            bright = min(known[int(CYTOPLASM_QUANTILE * len(known))], nucleus[channel])
            edge = (bright - background[channel]) / 2
            if edge > LEAST_EDGE * noise[channel]:
                result[channel] = known[known >= bright - edge].mean()
    return result
