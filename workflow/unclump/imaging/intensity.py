"""The background, noise and contrast of one (h, w) plane. A `diameter` is a cell's, in pixels."""

from statistics import NormalDist

import numpy as np
from numba import njit
from pydantic import BaseModel
from scipy import ndimage

from unclump.core.arrays import Array, Box, Shape, quantile
from unclump.imaging.scaling import gaussian_blur

OUTLIER_BLOCKS = 7  # the side of the square that a block is compared with


class Sampling(BaseModel, frozen=True):
    """How a plane is sampled. A model's card holds these, with the rest of its normaliser.

    Attributes:
        noise_block: the side of the squares that pixel noise is read in.
        most_samples: a larger plane is read at about this many pixels.
        blob_widths: σ in diameters, from that of the gaps between cells up to whole cells.
        sheet_quantile: the share of a block that is background even among confluent cells.
    """

    noise_block: int = 16
    most_samples: int = 250_000
    blob_widths: tuple[float, ...] = (0.06, 0.12, 0.24)
    sheet_quantile: float = 0.02

    def step(self, plane: Array) -> int:
        return int(np.ceil(np.sqrt(plane.size / self.most_samples)))


USUAL_SAMPLING = Sampling()


def minus_offset(raw: Array, offset: float) -> Array:
    """A float32 copy, with NaN for infinities. The cast comes last, to keep the precision."""
    plane = np.empty(raw.shape, np.float32)
    np.subtract(raw, np.float64(offset), out=plane, casting="unsafe")
    if raw.dtype.kind == "f":
        plane[np.isinf(plane)] = np.nan
    return plane


def pixel_noise(plane: Array, sampling: Sampling = USUAL_SAMPLING) -> float:
    """The standard deviation of pixel noise, from the quieter blocks of the image.

    The mixed difference cancels smooth shading, and doubles white noise. Flat blocks are
    padding or saturation, and say nothing of the camera.
    """
    rows, columns = (min(sampling.noise_block, side) for side in plane.shape)
    if min(rows, columns) < 2:
        return 0.0
    power = _mixed_power(plane, rows, columns, sampling.step(plane))
    power = power[np.isfinite(power) & (power > 0)]
    return float(np.sqrt(np.quantile(power, 0.25)) / 2) if len(power) else 0.0


@njit(cache=True)
def _mixed_power(plane: Array, rows: int, columns: int, step: int) -> Array:
    """The mean squared mixed difference in every `step`-th block of this many rows and columns."""
    tops = range(0, plane.shape[0] - rows + 1, rows * step)
    lefts = range(0, plane.shape[1] - columns + 1, columns * step)
    power = np.empty((len(tops), len(lefts)))
    for i, top in enumerate(tops):
        for j, left in enumerate(lefts):
            block, total = plane[top:, left:], 0.0
            for y in range(rows - 1):
                for x in range(columns - 1):
                    down = np.float64(block[y + 1, x + 1]) - block[y, x + 1]
                    total += (down - block[y + 1, x] + block[y, x]) ** 2
            power[i, j] = total / ((rows - 1) * (columns - 1))
    return power


def coarse_noise(plane: Array, diameter: float, sampling: Sampling = USUAL_SAMPLING) -> float:
    """The standard deviation of noise half a cell wide, such as smoothing or enlarging leaves.

    It is read from the smallest third of the mixed differences, which cells hardly affect.
    """
    lag = max(round(diameter / 2), 1)
    step = 2 * sampling.step(plane)
    near, far = slice(None, -lag, step), slice(lag, None, step)
    mixed = np.abs(plane[near, near] - plane[near, far] - plane[far, near] + plane[far, far])
    mixed = mixed[np.isfinite(mixed)]
    # A third of a normal distribution lies within 0.43 σ, and the difference doubles σ.
    return float(quantile(mixed, 1 / 3) / 0.43 / 2) if len(mixed) else 0.0


def sample_values(plane: Array, sampling: Sampling = USUAL_SAMPLING) -> Array:
    """A sample of the finite pixels."""
    step = 2 * sampling.step(plane) - 1
    values = plane[::step, ::step].ravel()
    return values[np.isfinite(values)] if plane.dtype.kind == "f" else values


def median(values: Array) -> float:
    """0 for no values. Small integers are selected faster as floats, with the same result."""
    if not len(values):
        return 0.0
    is_small = values.dtype.kind in "ui" and values.itemsize <= 2
    return float(quantile(values.astype(np.float32), 0.5) if is_small else np.median(values))


def skew(values: Array, tail: float) -> float:
    """Quantile skewness, from -1 to 1, between the quantiles `tail` and 1 - `tail`."""
    if not values.size:
        return 0.0
    low, middle, high = quantile(values, [tail, 0.5, 1 - tail])
    return float((high + low - 2 * middle) / (high - low)) if high > low else 0.0


def blob_skew(
    deviations: Array, diameter: float, noise: float, sampling: Sampling = USUAL_SAMPLING
) -> float:
    """From 0 for noise of any grain, to over 0.15 for a field of cells at any cover.

    Noise has pits just like its bumps, however it was smoothed, enlarged or compressed. Cells
    are round and the gaps between them are not, which skews a difference of Gaussians.
    """
    plane = np.nan_to_num(deviations).clip(-4 * noise, 4 * noise)  # hot pixels then count little
    step = sampling.step(plane)
    known = np.isfinite(deviations[::step, ::step])
    bands = (
        gaussian_blur(plane, width * diameter, step)
        - gaussian_blur(plane, 1.6 * width * diameter, step)
        for width in sampling.blob_widths
    )
    return max(abs(skew(band[known], 0.05)) for band in bands)


def block_levels(plane: Array, block: float, ground: float) -> Array:
    """A coarse grid that spans the plane, with the quantile `ground` of each block.

    `block` is a side in pixels. NaN pixels are ignored, and a block of them takes a neighbour's.
    """
    levels = _block_quantiles(plane, block, ground)
    if (unknown := np.isnan(levels)).all():
        return np.zeros(levels.shape, np.float32)
    if unknown.any():
        levels = levels[tuple(ndimage.distance_transform_edt(unknown, None, False, True))]
    return levels


def background(levels: Array, outlier: float = np.inf) -> Array:
    """The shading, from `block_levels`. Their median follows a slope or a step, but not a clump.

    A block that is more than `outlier` from those further around it is left out. Debris can be
    hundreds of times as bright as a cell, and would cast a shadow that hides the cells beside it.
    """
    if np.ptp(levels) > outlier:
        around = ndimage.median_filter(levels, OUTLIER_BLOCKS, mode="nearest")
        levels = np.where(np.abs(levels - around) > outlier, around, levels)
    steady = ndimage.median_filter(_extended(levels), 3)[1:-1, 1:-1]
    return ndimage.uniform_filter(_extended(steady), 3)[1:-1, 1:-1]


def confluence_correction(
    deviations: Array,
    block: float,
    polarity: int,
    noise: float,
    gaps: Array,
    outlier: float,
    sampling: Sampling,
) -> Array:
    """What to add to the `background` grid where it has followed a confluent sheet of cells.

    `polarity` is 1 for bright cells and -1 for dark. In a sheet, the bare glass between cells
    differs from the median by more than `noise` explains. The correction grows from none to all
    as that excess runs through the range `gaps`, so that haze is left alone.
    """
    ground = 0.5 - polarity * (0.5 - sampling.sheet_quantile)
    glass = background(block_levels(deviations, block, ground), outlier)
    gap = -polarity * glass + NormalDist().inv_cdf(sampling.sheet_quantile) * noise
    return (glass * np.interp(gap, gaps, (0, 1))).astype(np.float32)


def subtract_grid(plane: Array, grid: Array, part: tuple[Shape, Box] | None = None) -> None:
    """Subtract in place, interpolating between the blocks' centres and extrapolating beyond them.

    If the plane is a crop of what the grid spans, `part` is the whole's shape and the crop's box.
    """
    shape, box = part or (plane.shape, (slice(None), slice(None)))
    wide = _extended(grid)
    (above, down), (left, right) = map(_between_centres, shape, grid.shape, box)
    rows = wide[:, left] * (1 - right) + wide[:, left + 1] * right
    _subtract_rows(plane, np.ascontiguousarray(rows), above, 1 - down, down)


@njit(cache=True)
def _subtract_rows(plane: Array, rows: Array, above: Array, upper: Array, lower: Array) -> None:
    for y in range(len(plane)):
        row, upper_share, lower_share = above[y], upper[y], lower[y]
        for x in range(plane.shape[1]):
            plane[y, x] -= rows[row, x] * upper_share + rows[row + 1, x] * lower_share


def peak_contrasts(deviations: Array, diameter: float, least: float, rank: float) -> list[float]:
    """A faint cell's contrast and a typical one's: the quantiles 1 - `rank` and `rank` of peaks.

    Each local peak above `least` has one vote, and with none both are 0. So it does not matter how
    many cells there are, and neither a large speck nor a few bright cells can outvote the rest.
    """
    contrasts = np.nan_to_num(_block_quantiles(deviations, diameter, 0.9, absolute=True))
    is_peak = contrasts == ndimage.maximum_filter(contrasts, 3)
    # A saturated speck is flat, so that all its blocks are peaks, which must count as one.
    is_peak[1:] &= contrasts[1:] != contrasts[:-1]
    is_peak[:, 1:] &= contrasts[:, 1:] != contrasts[:, :-1]
    peaks = contrasts[is_peak & (contrasts > least)]
    return np.quantile(peaks if len(peaks) else 0.0, [1 - rank, rank], method="lower").tolist()


def _block_quantiles(plane: Array, side: float, share: float, absolute: bool = False) -> Array:
    """A quantile of up to 8 × 8 pixels from each block. NaN for a block that is mostly NaN."""
    counts = [max(round(length / side), 1) for length in plane.shape]
    each = int(np.clip(side, 1, 6 if absolute else 8))
    rows, columns = (
        ((np.arange(count * each) + 0.5) * length / (count * each)).astype(int)
        for count, length in zip(counts, plane.shape, strict=True)
    )
    sample = plane[rows].take(columns, axis=1)
    blocks = sample.reshape(counts[0], each, counts[1], each).swapaxes(1, 2).reshape(*counts, -1)
    blocks = np.sort(np.abs(blocks) if absolute else blocks)  # which puts NaN last
    known = np.count_nonzero(blocks == blocks, axis=2)
    chosen = np.take_along_axis(
        blocks, (share * known).astype(int)[..., None].clip(max=each**2 - 1), 2
    )
    return np.where(2 * known >= each**2, chosen[..., 0], np.nan)


def _extended(grid: Array) -> Array:
    """The grid with a linearly extrapolated border. `np.pad` takes three times as long."""
    for _ in range(2):
        inner = min(len(grid) - 1, 1)
        first, last = 2 * grid[:1] - grid[inner], 2 * grid[-1:] - grid[-1 - inner]
        grid = np.concatenate([first, grid, last]).T
    return grid


def _between_centres(length: int, blocks: int, span: slice) -> tuple[Array, Array]:
    """For each pixel, the extended grid's block before it, and its share of the next."""
    places = ((np.arange(length)[span] + 0.5) * blocks / length + 0.5).astype(np.float32)
    return places.astype(int), places % 1


def contrasts_by_depth(
    measured: Array, planes_per_cell: float, fastest_fade: float, deepest_fade: float, most: float
) -> Array:
    """The contrast that a typical cell would have in each plane, whether one lies there or not.

    It may fall to `fastest_fade` of itself over a cell's diameter of depth, and to `deepest_fade`
    in all. The haze beyond a cell falls faster. Each `measured` contrast is clipped to `most`
    times their 80th percentile, so that a bright speck does not dim the cells near it.
    """
    if not measured.any():
        return measured
    measured = measured.clip(max=most * np.quantile(measured[measured > 0], 0.8))
    depths = np.arange(len(measured)) / planes_per_cell
    envelope = np.array([np.max(measured * fastest_fade ** np.abs(depths - z)) for z in depths])
    logs = np.log(envelope.clip(deepest_fade * measured.max()))
    return np.exp(ndimage.gaussian_filter1d(logs, planes_per_cell / 2, mode="nearest"))
