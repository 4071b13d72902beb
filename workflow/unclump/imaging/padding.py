"""Finding the padding of an image: borders, turned corners, missing tiles, a well's mask.

Padding is flat, in every channel's darkest or brightest value. So is a background that was zeroed
or clipped, and a saturated cell. They differ at the edge: theirs follows the cells or the noise,
while that of padding is straight or gently curved, and the field starts there abruptly. Objects
far larger than a cell have such edges too, but they leave no solid field. In doubt, it is none.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from unclump.core.arrays import Array

MARGIN = 2  # pixels beside padding that resizing or JPEG may have tinted
LEVEL_WITHIN = 8  # pixels of the edge
LEAST_AREA = 5  # in squared diameters, unless it spans the whole image
SHORTEST_REACH, MOST_EDGE_POINTS = 8, 200
# An edge may stray so far from a line, as a share of the reach: a circle four times as wide does.
MOST_BEND = 0.04
MOST_CORNERS = 0.15  # for each pixel of an upright edge. A circle has 0.6
LEAST_FIELD = 0.05  # of the image, which is more than a scale bar takes
LEAST_SPAN = 0.8  # of the image's height or width, for a field that is turned or round
MOST_STRAY = 0.1  # the share by which a shape may miss being whole or convex
COARSE_SIDE = 256  # shapes are judged at about so many pixels


def padding_of(image: Array, diameter: float) -> Array | None:
    """True where (h, w) or (h, w, channels) shows no field, or None if all of it does."""
    planes = np.moveaxis(np.atleast_3d(image), 2, 0)
    padding = np.zeros(image.shape[:2], bool)
    for extreme in (np.fmin, np.fmax):
        flat = np.all([plane == extreme.reduce(plane, axis=None) for plane in planes], axis=0)
        spanning = flat.all(axis=1, keepdims=True) | flat.all(axis=0)
        if spanning.any() or np.count_nonzero(flat) >= LEAST_AREA * diameter**2:
            areas = spanning | grown(ndimage.minimum_filter(flat, 5), 2)
            padding |= _padding_among(areas, spanning, planes, diameter)
    return padding if padding.any() else None


def _padding_among(areas: Array, spanning: Array, planes: Array, diameter: float) -> Array:
    """Those flat areas that are borders and tiles, or that lie around a turned or round field."""
    upright, around = np.zeros((2, *areas.shape), bool)
    reach = max(min(0.7 * diameter, min(areas.shape) / 8), SHORTEST_REACH)
    labels, _ = ndimage.label(areas)
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(s.start - LEVEL_WITHIN, 0), s.stop + LEVEL_WITHIN) for s in tight)
        area = labels[box] == label
        if (
            (area.sum() >= LEAST_AREA * diameter**2 or spanning[box][area].any())
            and any(_ends_abruptly(plane[box], area) for plane in planes)
            and _has_smooth_edge(area, reach)
        ):
            if _is_upright(area):
                upright[box] |= area
            elif _keeps_outside(area):
                around[box] |= area
    both = upright | around
    # Of a zeroed ground between large objects, a pocket in a corner may pass, but not most of it.
    if around.any() and 2 * both.sum() > areas.sum() and _is_one_wide_field(~both):
        return both
    return upright if upright.any() and _is_whole_fields(~upright) else np.zeros_like(areas)


def grown(mask: Array, pixels: int = MARGIN) -> Array:
    return ndimage.maximum_filter(mask, 2 * pixels + 1)


def _ends_abruptly(raw: Array, area: Array) -> bool:
    """Whether the field is at its level right beside a flat area, as a glow around cells is not."""
    first = grown(area) & ~grown(area, MARGIN - 1)
    beyond = grown(area, LEVEL_WITHIN) & ~grown(area, LEVEL_WITHIN // 2)
    if not beyond.any():
        return False
    near, far = (abs(np.nanmedian(raw[ring]) - float(raw[area][0])) for ring in (first, beyond))
    return bool(near > 0.75 * far > 0)


def _has_smooth_edge(area: Array, reach: float) -> bool:
    """Whether most of the edge keeps to a line, for `reach` pixels on either side."""
    edge = np.argwhere(ndimage.binary_dilation(area) & ~area)
    points = edge[np.random.default_rng(0).permutation(len(edge))[:MOST_EDGE_POINTS]]
    stretches = (edge[near] for near in KDTree(edge).query_ball_point(points, reach))
    variances = np.array([np.linalg.eigvalsh(np.cov(s.T, bias=True)) for s in stretches])
    across, along = np.sqrt(variances.clip(0)).T
    # Whole pixels stray by up to half of one from the straightest line.
    return bool(np.mean((across < max(MOST_BEND * reach, 0.5)) & (along > reach / 4)) > 0.5)


def _is_upright(area: Array) -> bool:
    """Whether its edge runs along rows and columns, as those of borders and tiles do."""
    down, across = np.diff(area, axis=0), np.diff(area, axis=1)
    return bool(np.diff(down, axis=1).sum() < MOST_CORNERS * (down.sum() + across.sum()))


def _keeps_outside(area: Array) -> bool:
    """Whether the field beside it is convex. A speck, even on the border, bulges into the field."""
    from skimage.morphology import convex_hull_image  # slow to import, and seldom needed

    field = _largest(~(area := _coarse(area)))
    if min(field.any(axis=0).sum(), field.any(axis=1).sum()) < 2:
        return False
    inside = area & convex_hull_image(field)
    return bool(inside.sum() <= MOST_STRAY * min(area.sum(), field.sum()))


def _is_one_wide_field(rest: Array) -> bool:
    """A well or a turned image nearly fills its frame, unlike a spheroid on a zeroed ground."""
    field = _largest(rest := _coarse(rest))
    span = max(field.any(axis=0).mean(), field.any(axis=1).mean())
    return bool(span >= LEAST_SPAN and field.sum() >= (1 - MOST_STRAY) * rest.sum())


def _is_whole_fields(rest: Array) -> bool:
    """One field, or a few with gutters between them, but not a few small things."""
    sizes = np.bincount(ndimage.label(rest := _coarse(rest))[0].ravel())[1:]
    return bool(sizes[sizes >= LEAST_FIELD * rest.size].sum() > (1 - MOST_STRAY) * sizes.sum())


def _largest(mask: Array) -> Array:
    labels, _ = ndimage.label(mask)
    return mask & (labels == np.bincount(labels[mask], minlength=1).argmax())


def _coarse(mask: Array) -> Array:
    rows, columns = (max(side // COARSE_SIDE, 1) for side in mask.shape)
    return mask[::rows, ::columns]
