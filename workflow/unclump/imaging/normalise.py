"""The one intensity normaliser: blind to gain and offset, and unwilling to stretch noise."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from unclump.core.errors import InputError
from unclump.core.examples import Example
from unclump.core.objects import Array

SPREAD_QUANTILE = 0.99
MOST_SAMPLES = 250_000
NOISE_BLOCK = 16
# The floor sits a little below the least contrast seen in training, so that it seldom acts.
FLOOR_SHARE = 0.75
LEAST_FLOOR = 4.0
LIMIT = 4.0


class Normaliser(BaseModel, frozen=True):
    """Maps each channel to (value - median) / spread, where spread >= floor * pixel noise."""

    floors: tuple[float, ...]

    @classmethod
    def fit(cls, examples: Sequence[Example]) -> Self:
        """Learn the number of channels, and each one's floor from the images that hold objects."""
        count = max(distinct_channels(example.image) for example in examples)
        images = [with_channels(e.image, count) for e in examples if len(e.objects)]
        return cls(floors=tuple(_floor([i[..., c] for i in images]) for c in range(count)))

    @property
    def channels(self) -> int:
        return len(self.floors)

    def __call__(self, image: Array) -> Array:
        """(h, w) or (h, w, channels) of any type -> (h, w, channels) float32 within ±LIMIT."""
        image = with_channels(image, self.channels)
        result = np.empty(image.shape, np.float32)
        for index, floor in enumerate(self.floors):
            plane, out = image[..., index], result[..., index]
            median, spread = _median_and_spread(plane)
            np.subtract(plane, np.float64(median), out=out, casting="unsafe")
            out /= max(spread, floor * pixel_noise(plane)) or 1.0
            if plane.dtype.kind == "f":
                _patch_holes(out)
        return np.clip(result, -LIMIT, LIMIT, out=result)


def distinct_channels(image: Array) -> int:
    """The number of channels of (h, w, channels), or 1 for grey that was saved as colour."""
    first, *others = np.moveaxis(image, -1, 0)
    return 1 if all(np.array_equal(first, o, equal_nan=True) for o in others) else image.shape[2]


def with_channels(image: Array, count: int) -> Array:
    """View a 2D or channels-last image as (h, w, count), or say why it is not one."""
    image = np.asarray(image)
    if image.ndim not in (2, 3) or not image.size:
        raise InputError(f"expected a 2D or channels-last image, but the shape is {image.shape}")
    image = np.atleast_3d(image)
    if image.shape[2] == 4 and count != 4 and np.ptp(image[..., 3]) == 0:
        image = image[..., :3]  # opaque alpha
    if image.shape[2] == count or (count == 1 and distinct_channels(image) == 1):
        return image[..., :count]
    raise InputError(
        f"the image has {image.shape[2]} channel(s), but the model learns from images with {count};"
        " choose them with 'channels'"
    )


def pixel_noise(plane: Array) -> float:
    """The standard deviation of pixel noise, from the quieter blocks of the image.

    The mixed difference cancels smooth shading, and doubles white noise. Flat blocks are
    padding or saturation, and say nothing of the camera.
    """
    rows, columns = (min(NOISE_BLOCK, side) for side in plane.shape)
    if min(rows, columns) < 2:
        return 0.0
    step = _sampling_step(plane)
    windows = np.lib.stride_tricks.sliding_window_view(plane, (rows, columns))
    blocks = windows[:: rows * step, :: columns * step].astype(np.float64)
    with np.errstate(invalid="ignore"):
        power = np.square(np.diff(np.diff(blocks, axis=2), axis=3)).mean(axis=(2, 3))
    power = power[np.isfinite(power) & (power > 0)]
    return float(np.sqrt(np.quantile(power, 0.25)) / 2) if len(power) else 0.0


def _patch_holes(plane: Array) -> None:
    """Give NaN and infinite pixels their neighbours' mean, so that they cannot split a cell."""
    y, x = np.nonzero(holes := ~np.isfinite(plane))
    plane[holes] = 0
    total, count = np.zeros(len(y)), np.zeros(len(y))
    for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        near = (y + down).clip(0, plane.shape[0] - 1), (x + right).clip(0, plane.shape[1] - 1)
        total, count = total + plane[near], count + ~holes[near]
    plane[holes] = total / count.clip(1)


def _sampling_step(plane: Array) -> int:
    return int(np.ceil(np.sqrt(plane.size / MOST_SAMPLES)))


def _median_and_spread(plane: Array) -> tuple[float, float]:
    step = _sampling_step(plane)
    values = plane[::step, ::step].astype(np.float64).ravel()
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 0.0
    median = np.median(values)
    return float(median), float(np.quantile(np.abs(values - median), SPREAD_QUANTILE))


def _floor(planes: Sequence[Array]) -> float:
    ratios = [_median_and_spread(p)[1] / noise for p in planes if (noise := pixel_noise(p))]
    return max(LEAST_FLOOR, FLOOR_SHARE * min(ratios, default=0.0))
