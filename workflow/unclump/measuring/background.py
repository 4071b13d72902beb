"""The background under an image's objects: the level of the bare glass, as a smooth surface.

A median around an object would be its neighbours' cytoplasm in a crowded well. So the surface rests
on the darkest places between the objects, as a ground filter does under a forest. It starts stiff,
and then bends to take in each block of the image whose darkest place lies near it.

A sheet of bright cells shows no glass at all, and borrows the level of the dataset's other fields.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, ndimage, sparse

from unclump.core.arrays import Array, Shape, spacing
from unclump.core.design import SharedBackground
from unclump.core.objects import Objects
from unclump.core.outlines import Outline

PATCH = 3  # a sample is the mean of a square of pixels this wide
BLOCK = 2.5  # in diameters
FEWEST_BLOCKS, MOST_BLOCKS = 4, {2: 64, 3: 10}  # along an axis; by the number of axes
MOST_SAMPLES, MOST_PLANES = 12, 2  # along a block's side, and along its depth
FLOOR_QUANTILE = 0.2  # the stiff surface has this share of the blocks below it
STIFFNESS = 0.2  # of the final surface, against the weight of one block
ROUNDS = 6
BEND = 0.15  # how far the light may leave the stiff surface, as a share of that surface's range
OPEN_GAP, LEAST_OPEN = 1.5, 0.02  # bare glass this many diameters from objects; share of the field
EVEN_SHARE = 0.6
PROFILE_SIDE = 6
CEILING_QUANTILE = 0.95
LEAST_EXCESS = 0.15  # of a background over other fields', as a share of the signal above it


class Background(NamedTuple):
    """Of one channel.

    Attributes:
        levels: (n,) at each object.
        noise: the standard deviation of the background's pixels.
        profile: (PROFILE_SIDE, PROFILE_SIDE) levels from corner to corner of the field.
        doubt: 0 if the field plainly shows its background. Otherwise the surface may rest on the
            dimmest cells, and this is how much brighter than it the others are.
    """

    levels: Array
    noise: float
    profile: Array
    doubt: float


def backgrounds(
    objects: Objects,
    bodies: Sequence[Outline],
    pixels: Array,
    diameter: float,
    padding: Array | None = None,
) -> list[Background]:
    """For each channel of the (..., c) `pixels`. Neither `bodies` nor `padding` have a say.

    In bright field the background is at the top. That is taken to hold where the objects are darker
    than the rest in three colours or, in any other image, on an even ground.
    """
    shape, steps = objects.shape, spacing(len(objects.shape), objects.z_step)[::-1]
    blocks, places = _sample_places(shape, BLOCK * diameter / steps)
    means, centres, taken = _samples(pixels, places, bodies)
    is_field: Array = np.asarray(np.isfinite(means).all(axis=-1))
    if min(is_field.shape[-2:]) > 2 * FEWEST_BLOCKS:  # a camera's outermost rows are often dark
        is_field[..., [0, -1], :] = is_field[..., [0, -1]] = False
    if padding is not None:
        is_field &= ~ndimage.binary_dilation(padding[np.ix_(*places)], np.ones((3, 3)))
    strides = np.divide(shape, taken.shape) * steps
    free, inside = is_field & ~taken, is_field & taken
    is_open = ~ndimage.maximum_filter(taken, 2 * (OPEN_GAP * diameter / strides).astype(int) + 1)
    if not free.any():
        unknown = np.full((PROFILE_SIDE,) * 2, np.nan)
        return [Background(np.full(len(objects), np.nan), np.nan, unknown, 0)] * pixels.shape[-1]
    least_noise = 0.15 if pixels.dtype.kind in "ui" else 0
    at_objects = ((objects.points[:, ::-1] + 0.5) / shape).T

    def fitted(channel: int, sign: int) -> tuple[Background, bool]:
        """With whether most of the field lies on it."""
        values = np.where(free, sign * means[..., channel], np.nan)
        grid, tolerance = _floor(values, blocks, least_noise)
        heights = values - (surface := _resampled(grid, values.shape))
        bare = np.abs(heights) <= tolerance
        is_even = _is_even(heights, tolerance)
        is_plain = is_even or sign < 0 or np.mean(bare & is_open) > LEAST_OPEN
        doubt = 0 if is_plain else np.quantile(heights[free], 0.75)
        if is_even and 0 < np.nanmax(means[..., channel]) == np.median(values[free]):
            doubt = tolerance  # a sheet of saturated cells is even, but is no bare ground
        errors = (sign * centres[..., channel] - surface)[bare if bare.any() else free]
        profile = _resampled(grid, (PROFILE_SIDE,) * grid.ndim, corners=True)
        return Background(
            levels=sign * _at_points(grid, at_objects),
            noise=float(errors.std()),
            profile=sign * profile.reshape(-1, PROFILE_SIDE, PROFILE_SIDE).mean(axis=0),
            doubt=float(doubt),
        ), is_even

    channels = range(pixels.shape[-1])
    if inside.any() and (np.median(means[inside], 0) < np.median(means[free], 0)).all():
        tops, are_even = zip(*(fitted(channel, -1) for channel in channels), strict=True)
        margins = np.median(means[free], 0) - np.median(means[inside], 0)
        if (len(tops) == 3 or all(are_even)) and all(margins > [top.noise for top in tops]):
            return list(tops)
    return [fitted(channel, 1)[0] for channel in channels]


def shared_backgrounds(fields: Iterable[Mapping[str, Array]]) -> dict[str, SharedBackground]:
    """From each field's `profiles`, for every channel in which some field plainly shows it."""
    plain = defaultdict(list)
    for profiles in fields:
        for channel, values in profiles.items():
            if not values[-1] and np.isfinite(values).all():
                plain[channel].append(values[:-1].reshape(PROFILE_SIDE, -1))
    return {
        channel: SharedBackground(
            median=np.median(grids, axis=0).tolist(),
            ceiling=np.quantile(grids, CEILING_QUANTILE, axis=0, method="higher").tolist(),
            highest=np.quantile(np.mean(grids, axis=(1, 2)), CEILING_QUANTILE, method="higher"),
        )
        for channel, grids in plain.items()
    }


def borrowed_levels(
    objects: Objects, levels: Array, noise: Array, profile: Array, others: SharedBackground
) -> Array:
    """(n,) one channel's `levels`, mended wherever only the dimmest cells passed for background.

    Such a field is in doubt, and lies above the `others` by more than they differ and by a fair
    part of its signal. Where it does so locally, it takes their median. Where it does so only as a
    whole, it keeps its shape and is lowered to their level.
    """
    mean, doubt = np.mean(profile[:-1]), profile[-1]
    if not doubt:
        return levels
    places = (objects.points[:, 1::-1] + 0.5) / objects.shape[-2:]
    median, ceiling = (
        ndimage.map_coordinates(grid, places.T * (PROFILE_SIDE - 1), order=1, mode="nearest")
        for grid in (others.median, others.ceiling)
    )
    least = np.maximum(noise, LEAST_EXCESS * doubt)
    lowered = levels - mean + np.mean(others.median)
    as_a_whole = np.where(mean - others.highest > least / 2, lowered, levels)
    return np.where(levels - ceiling > np.maximum(least, ceiling - median), median, as_a_whole)


def _sample_places(shape: Shape, block: Array) -> tuple[Shape, list[Array]]:
    """The number of blocks along each axis, and as many sample positions in each block."""
    counts, places = [], []
    for axis, (side, length) in enumerate(zip(shape, block.tolist(), strict=True)):
        room, most = (
            (side, MOST_PLANES) if len(shape) - axis == 3 else (side // PATCH, MOST_SAMPLES)
        )
        wanted = np.clip(round(side / length), FEWEST_BLOCKS, MOST_BLOCKS[len(shape)])
        counts.append(count := max(min(int(wanted), room // 2), 1))
        places.append((_centres(count * max(min(room // count, most), 1)) * side).astype(int))
    return tuple(counts), places


def _samples(
    pixels: Array, places: list[Array], bodies: Sequence[Outline]
) -> tuple[Array, Array, Array]:
    """(..., c) means of the patches, their central pixels, and whether each touches a body."""
    *depths, rows, columns = places
    height, width = pixels.shape[-3:-1]
    shifts = range(-(PATCH // 2), PATCH // 2 + 1)
    shifted_rows = [(rows + shift).clip(0, height - 1) for shift in shifts]
    shifted_columns = [(columns + shift).clip(0, width - 1) for shift in shifts]
    planes = []
    for z in depths[0].tolist() if depths else [None]:
        plane, mask = pixels if z is None else pixels[z], np.zeros((height, width), bool)
        for body in bodies:
            if z is None or body.origin[0] <= z < body.end[0]:
                mask[body.slices[-2:]] |= body.mask if z is None else body.mask[z - body.origin[0]]
        strips = np.array([plane[some] for some in shifted_rows], np.float32).mean(axis=0)
        means = np.mean([strips[:, some] for some in shifted_columns], axis=0)
        taken = np.any([mask[r][:, c] for r, c in product(shifted_rows, shifted_columns)], axis=0)
        planes.append((means, plane[rows][:, columns].astype(np.float32), taken))
    means, centres, taken = (np.stack(p) if depths else p[0] for p in zip(*planes, strict=True))
    return means, centres, taken


def _floor(values: Array, blocks: Shape, least_noise: float) -> tuple[Array, float]:
    """The level at each block's centre, and how far a sample of the background may stray from it.

    `values` are NaN where they have no say.
    """
    noise = max(_sample_noise(values), least_noise, 1e-5 * np.nanmax(np.abs(values)), 1e-30)

    def heights(grid: Array) -> Array:
        return _by_block(values - _resampled(grid, values.shape), blocks)

    grid = np.zeros(blocks)
    for _ in range(2):  # the second time, no slope within a block hides its darkest place
        grid = _quantile_surface(grid + np.fmin.reduce(heights(grid), axis=-1))
    reach, tolerance = 3 * noise + BEND * np.ptp(grid), 3 * noise + 0.02 * np.ptp(grid)
    lows = grid + np.fmin.reduce(heights(grid), axis=-1)
    for _ in range(ROUNDS):
        grid = _smoothed(grid, lows, (lows < grid + reach) & (lows > grid - 2 * reach))
    # A hole in a sheet of cells is darker than the sheet, but so is a shadow on an even ground.
    hole = np.nanquantile(lows - grid, 0.02)
    if hole < -2 * reach and not _is_even(heights(grid), 3 * tolerance):
        grid = grid + hole
    # The darkest samples lie in the noise's tail, so climb to the middle of those near them.
    for _ in range(3):
        near = np.abs(above := heights(grid)) <= tolerance
        counts = near.sum(axis=-1)
        means = np.where(near, above, 0).sum(axis=-1) / np.maximum(counts, 1)
        weights = (counts + 1) / MOST_SAMPLES**2
        grid = _smoothed(_quadratic(grid + means, weights), grid + means, weights)
    return grid, tolerance


def _is_even(heights: Array, tolerance: float) -> bool:
    """Whether most samples differ from the surface by little more than noise."""
    return bool(np.nanquantile(np.abs(heights), EVEN_SHARE) <= tolerance / 2)


def _sample_noise(values: Array) -> float:
    """σ from the mixed differences, which double it, without those that cross a cell's edge."""
    mixed = np.abs(np.diff(np.diff(values, axis=-1), axis=-2))
    mixed = np.sort(mixed[np.isfinite(mixed)]) / 2
    count, noise = len(mixed), 0.0
    for _ in range(8 if count else 0):
        noise = float(mixed[count // 2] / 0.639)  # the median of a normal |x| that is cut at 2 σ
        count = int(np.searchsorted(mixed, 2 * noise, "right"))
    return noise


def _by_block(values: Array, blocks: Shape) -> Array:
    """(*blocks, the samples of each)."""
    sides = zip(blocks, values.shape, strict=True)
    split = values.reshape([part for count, side in sides for part in (count, side // count)])
    axes = len(blocks)
    return split.transpose(*range(0, 2 * axes, 2), *range(1, 2 * axes, 2)).reshape(*blocks, -1)


def _quantile_surface(lows: Array) -> Array:
    """The quadratic with FLOOR_QUANTILE of the finite `lows` below it, by reweighting."""
    is_known = np.isfinite(lows)
    least_error = 1e-3 * np.ptp(lows[is_known]) or 1
    lows, weights = np.where(is_known, lows, 0), is_known * 1.0
    for _ in range(25):
        errors = lows - (surface := _quadratic(lows, weights))
        sides = np.abs(FLOOR_QUANTILE - (errors < 0))
        weights = is_known * sides / np.maximum(np.abs(errors), least_error)
    return surface


def _quadratic(targets: Array, weights: Array) -> Array:
    """By weighted least squares; or a constant, where too few blocks have a say."""
    basis = _quadratic_terms(targets.shape)
    basis = basis if np.count_nonzero(weights) > 2 * basis.shape[1] else basis[:, :1]
    weighted = basis.T * weights.ravel()
    coefficients = np.linalg.lstsq(weighted @ basis, weighted @ targets.ravel(), rcond=1e-12)[0]
    return np.reshape(basis @ coefficients, targets.shape)


@lru_cache(maxsize=4)
def _quadratic_terms(shape: Shape) -> Array:
    """(blocks, terms), starting with the constant."""
    linear = [np.ones(shape), *np.meshgrid(*map(_centres, shape), indexing="ij")]
    return np.column_stack([(a * b).ravel() for a, b in combinations_with_replacement(linear, 2)])


def _smoothed(grid: Array, targets: Array, weights: Array) -> Array:
    """`grid`, bent towards the `targets` as a thin plate. It keeps its shape where none weighs."""
    bands = _bending_energy(grid.shape).copy()
    bands[0] += weights.ravel() + 1e-6
    pulls = np.where(weights > 0, weights * (targets - grid), 0).ravel()
    return grid + linalg.solveh_banded(bands, pulls, lower=True).reshape(grid.shape)


@lru_cache(maxsize=4)
def _bending_energy(shape: Shape) -> Array:
    """The lower bands of the matrix that sums a grid's squared second and first differences."""

    def along(axis: int, order: int) -> sparse.sparray:
        steps = np.diff(np.eye(shape[axis]), order, axis=0)
        factors = [steps.T @ steps if k == axis else np.eye(n) for k, n in enumerate(shape)]
        return reduce(sparse.kron, map(sparse.csr_array, factors))

    # The first differences keep a slope from running on, far from any block that has a say.
    energy: Any = STIFFNESS * sum(along(k, 2) + 0.3 * along(k, 1) for k in range(len(shape)))
    size = math.prod(shape)
    offsets = range(min(2 * size // shape[0] + 1, size))
    return np.array([np.pad(energy.diagonal(-k), (0, k)) for k in offsets])


def _centres(count: int) -> Array:
    """Of so many equal parts of 0 to 1."""
    return (np.arange(count) + 0.5) / count


def _interpolation(count: int, places: Array) -> Array:
    """(places, count) linear weights of the blocks' centres, for places from 0 to 1."""
    if count == 1:
        return np.ones((len(places), 1))
    position = places * count - 0.5
    left = np.floor(position).clip(0, count - 2).astype(int)
    weights = np.zeros((len(places), count))
    weights[np.arange(len(places)), left] = 1 - (position - left)
    weights[np.arange(len(places)), left + 1] = position - left
    return weights


def _resampled(grid: Array, shape: Shape, corners: bool = False) -> Array:
    for count, side in zip(grid.shape, shape, strict=True):
        places = np.linspace(0, 1, side) if corners else _centres(side)
        grid = np.tensordot(grid, _interpolation(count, places), (0, 1))
    return grid


def _at_points(grid: Array, places: Array) -> Array:
    """`places` are (axes, n), from 0 to 1 along the array's axes."""
    extended = np.pad(grid, 1, "reflect", reflect_type="odd")
    return ndimage.map_coordinates(extended, (places.T * grid.shape + 0.5).T, order=1)
