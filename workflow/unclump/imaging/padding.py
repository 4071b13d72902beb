"""Finding the padding of an image: borders, rotated corners, missing tiles, a well's mask.

Padding is flat, in every channel's darkest or brightest value. So is a background that was zeroed
or clipped, and a saturated cell. They differ at the edge: theirs follows the cells or the noise,
while that of padding is straight or gently curved, and the field starts there abruptly. Objects
far larger than a cell have such edges too, but they leave no solid field. An area in doubt is
not taken for padding.
"""

from functools import reduce
from operator import and_

import numpy as np
from pydantic import BaseModel
from scipy import ndimage
from scipy.spatial import KDTree

from unclump.core.arrays import Array


class PaddingRules(BaseModel, frozen=True):
    """A model's card holds these, so that it sees the same padding in any later version.

    Attributes:
        margin: how many pixels beside padding resizing or JPEG may have tinted.
        thinnest, least_area: the least width in pixels, and area in squared diameters, of padding
            that does not span the whole image.
        level_within, abruptness: right beside padding, the field must already have `abruptness`
            times the level that it has `level_within` pixels further in.
        reach, shortest_reach: how far an edge is followed, in diameters and at least in pixels.
        most_edge_points: at how many places it is followed.
        most_bend: how far it may stray from a line, in reaches.
        most_corners: the most corners per pixel of an upright edge. A circle has 0.6.
        least_field: the least share of the image that a field takes. A scale bar takes less.
        least_span: the least share of the height or width that a rotated or round field spans.
        most_stray: the share by which a shape may miss being whole or convex.
        coarse_side: shapes are judged at about so many pixels.
    """

    margin: int = 2
    thinnest: int = 5
    least_area: float = 5.0
    level_within: int = 8
    abruptness: float = 0.75
    reach: float = 0.7
    shortest_reach: float = 8.0
    most_edge_points: int = 200
    most_bend: float = 0.04
    most_corners: float = 0.15
    least_field: float = 0.05
    least_span: float = 0.8
    most_stray: float = 0.1
    coarse_side: int = 256


USUAL_RULES = PaddingRules()


def find_padding(image: Array, diameter: float, rules: PaddingRules = USUAL_RULES) -> Array | None:
    """True where (h, w) or (h, w, channels) shows no field, or None if all of it does."""
    planes = np.moveaxis(np.atleast_3d(image), 2, 0)
    padding = np.zeros(image.shape[:2], bool)
    # The first two pass over NaN, but are far slower.
    for extreme in (np.fmin, np.fmax) if image.dtype.kind == "f" else (np.minimum, np.maximum):
        each = map(np.ascontiguousarray, planes)  # a copy costs less than two strided passes
        flat = reduce(and_, (plane == extreme.reduce(plane, axis=None) for plane in each))
        count, least = np.count_nonzero(flat), rules.least_area * diameter**2
        if count < min(least, *flat.shape):
            continue
        spanning = flat.all(axis=1, keepdims=True) | flat.all(axis=0)
        if spanning.any() or count >= least:
            thick = dilated(ndimage.minimum_filter(flat, rules.thinnest), rules.thinnest // 2)
            padding |= _padding_among(spanning | thick, spanning, planes, diameter, rules)
    return padding if padding.any() else None


def _padding_among(
    areas: Array, spanning: Array, planes: Array, diameter: float, rules: PaddingRules
) -> Array:
    """Those flat areas that are borders and tiles, or that lie around a rotated or round field."""
    upright, around = np.zeros((2, *areas.shape), bool)
    reach = max(min(rules.reach * diameter, min(areas.shape) / 8), rules.shortest_reach)
    labels, _ = ndimage.label(areas)
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(
            slice(max(s.start - rules.level_within, 0), s.stop + rules.level_within) for s in tight
        )
        area = labels[box] == label
        if (
            (area.sum() >= rules.least_area * diameter**2 or spanning[box][area].any())
            and any(_ends_abruptly(plane[box], area, rules) for plane in planes)
            and _has_smooth_edge(area, reach, rules)
        ):
            if _is_upright(area, rules):
                upright[box] |= area
            elif _keeps_outside(area, rules):
                around[box] |= area
    both = upright | around
    # A corner of a zeroed background may look like padding, but most of that background will not.
    if around.any() and 2 * both.sum() > areas.sum() and _is_one_wide_field(~both, rules):
        return both
    return upright if upright.any() and _is_whole_fields(~upright, rules) else np.zeros_like(areas)


def dilated(mask: Array, pixels: int = USUAL_RULES.margin) -> Array:
    """A boolean (h, w) image, dilated by a square. Shifting is far faster than scipy's filter."""
    result = mask.copy()
    for lines in (result, result.T):
        for _ in range(pixels):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return result


def _ends_abruptly(raw: Array, area: Array, rules: PaddingRules) -> bool:
    """Whether the field is at its level right beside a flat area, as a glow around cells is not."""
    first = dilated(area, rules.margin) & ~dilated(area, rules.margin - 1)
    beyond = dilated(area, rules.level_within) & ~dilated(area, rules.level_within // 2)
    if not beyond.any():
        return False
    near, far = (abs(np.nanmedian(raw[ring]) - float(raw[area][0])) for ring in (first, beyond))
    return bool(near > rules.abruptness * far > 0)


def _has_smooth_edge(area: Array, reach: float, rules: PaddingRules) -> bool:
    """Whether most of the edge keeps to a line, for `reach` pixels on either side."""
    edge = np.argwhere(ndimage.binary_dilation(area) & ~area)
    points = edge[np.random.default_rng(0).permutation(len(edge))[: rules.most_edge_points]]
    stretches = (edge[near] for near in KDTree(edge).query_ball_point(points, reach))
    variances = np.array([np.linalg.eigvalsh(np.cov(s.T, bias=True)) for s in stretches])
    across, along = np.sqrt(variances.clip(0)).T
    # Whole pixels stray by up to half of one from the straightest line.
    return bool(np.mean((across < max(rules.most_bend * reach, 0.5)) & (along > reach / 4)) > 0.5)


def _is_upright(area: Array, rules: PaddingRules) -> bool:
    """Whether its edge runs along rows and columns, as those of borders and tiles do."""
    down, across = np.diff(area, axis=0), np.diff(area, axis=1)
    return bool(np.diff(down, axis=1).sum() < rules.most_corners * (down.sum() + across.sum()))


def _keeps_outside(area: Array, rules: PaddingRules) -> bool:
    """Whether the field beside it is convex. A speck, even on the border, bulges into the field."""
    from skimage.morphology import convex_hull_image  # slow to import, and seldom needed

    field = _largest(~(area := _coarse(area, rules)))
    if min(field.any(axis=0).sum(), field.any(axis=1).sum()) < 2:
        return False
    inside = area & convex_hull_image(field)
    return bool(inside.sum() <= rules.most_stray * min(area.sum(), field.sum()))


def _is_one_wide_field(rest: Array, rules: PaddingRules) -> bool:
    """A well or a rotated image nearly fills its frame, unlike a spheroid on a zero background."""
    field = _largest(rest := _coarse(rest, rules))
    span = max(field.any(axis=0).mean(), field.any(axis=1).mean())
    return bool(span >= rules.least_span and field.sum() >= (1 - rules.most_stray) * rest.sum())


def _is_whole_fields(rest: Array, rules: PaddingRules) -> bool:
    """One field, or a few with gutters between them, but not a few small things."""
    sizes = np.bincount(ndimage.label(rest := _coarse(rest, rules))[0].ravel())[1:]
    return bool(
        sizes[sizes >= rules.least_field * rest.size].sum() > (1 - rules.most_stray) * sizes.sum()
    )


def _largest(mask: Array) -> Array:
    labels, _ = ndimage.label(mask)
    return mask & (labels == np.bincount(labels[mask], minlength=1).argmax())


def _coarse(mask: Array, rules: PaddingRules) -> Array:
    rows, columns = (max(side // rules.coarse_side, 1) for side in mask.shape)
    return mask[::rows, ::columns]
