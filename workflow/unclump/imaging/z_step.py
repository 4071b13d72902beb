"""How many pixels apart a volume's planes are, where no file says. Cells are taken to be round."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array
from unclump.core.examples import Example
from unclump.core.outlines import Outline
from unclump.imaging.cell_size import measure_dotted

LEAST_STEP, MOST_STEP = 0.25, 20.0
MOST_DOTS = 200  # of each volume
FEWEST_OUTLINES = 5


def estimated_z_step(examples: Sequence[Example]) -> float:
    """The cells' width in pixels, over their depth in planes."""
    outlines = [outline for example in examples for outline in example.truth.outlined]
    if len(outlines) >= FEWEST_OUTLINES:
        step = np.median(list(map(_flatness, outlines)))
    else:
        step = _from_dots([example for example in examples if len(example.truth)])
    return round(float(np.clip(step, LEAST_STEP, MOST_STEP)), 2)


def _flatness(outline: Outline) -> float:
    x, y, z = outline.pixels.var(axis=0) + 1 / 12  # which a voxel has within itself
    return np.sqrt((x + y) / 2 / z)


def _from_dots(examples: Sequence[Example]) -> float:
    if not examples:
        return 1.0
    diameter, appearance = measure_dotted(examples, None)
    across, along = (
        np.arange(0, 1.5 * diameter, 0.5),
        np.arange(0, 1.5 * diameter / LEAST_STEP, 0.5),
    )
    in_plane, in_depth = [], []
    for example in examples:
        values = appearance.plane(example.image).astype(np.float32)
        values = np.nan_to_num(
            values if appearance.bright else -values, nan=float(np.nanmedian(values))
        )
        dots = example.truth.points[:: len(example.truth) // MOST_DOTS + 1]
        sideways = _profiles(values, dots, np.vstack([np.eye(3)[:2], -np.eye(3)[:2]]), across)
        upwards = _profiles(values, dots, np.array([[0, 0, 1], [0, 0, -1]]), along)
        ground = np.nanquantile(sideways, 0.25, axis=(1, 2), keepdims=True)
        height = np.median(sideways[..., 0] - ground[..., 0]) or 1.0
        in_plane.append((sideways - ground).reshape(-1, len(across)) / height)
        in_depth.append((upwards - ground).reshape(-1, len(along)) / height)
    width, depth = (_half_width(np.concatenate(rays)) for rays in (in_plane, in_depth))
    return width / depth


def _profiles(values: Array, dots: Array, directions: Array, steps: Array) -> Array:
    """(dots, directions, steps) the values on rays from each dot; NaN outside the volume."""
    places = dots[:, None, None] + directions[:, None] * steps[:, None]
    return ndimage.map_coordinates(values, np.moveaxis(places, -1, 0)[::-1], order=1, cval=np.nan)


def _half_width(rays: Array) -> float:
    """The step at which the median ray has fallen to half its height."""
    profile = np.nanmedian(rays[:, np.isfinite(rays).any(axis=0)], axis=0)
    top = int(profile[: len(profile) // 8 + 1].argmax())
    below = np.flatnonzero(profile[top:] < profile[top] / 2)
    if not len(below) or not below[0]:
        return len(profile)
    end = top + below[0]
    return end - (profile[top] / 2 - profile[end]) / (profile[end - 1] - profile[end])
