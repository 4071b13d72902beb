"""The one intensity normaliser. A cell comes out the same whatever else is in the field."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from pydantic import BaseModel

from unclump.core.examples import Example
from unclump.core.objects import Array, class_names
from unclump.imaging.artefacts import blank_drawn_pixels, blank_specks, mend_hot_pixels
from unclump.imaging.channels import distinct_channels, with_channels
from unclump.imaging.levels import (
    TYPICAL_PEAK,
    background,
    grain,
    is_smooth,
    looks_like_noise,
    pixel_noise,
    some_values,
    subtract_grid,
    typical_contrast,
)

LIMIT = 4.0
USUAL_DIAMETER = 16.0
SMALLEST_DIAMETER_FOR_HOT_PIXELS = 5
# A floor sits a little below the least contrast seen in training, so that it seldom acts. Above
# the most, it would fade the cells of a noisier image, and an empty one is quiet enough already.
FLOOR_SHARE, LEAST_FLOOR, MOST_FLOOR = 0.75, 3.0, 16.0
# JPEG flattens faint noise, and leaves blocks that are a few grey levels high.
FEWEST_LEVELS = 20
# Classes may differ in brightness alone, so a field of mostly dim cells must not be stretched.
PEAK_AMONG_CLASSES = 0.9
SPREAD_QUANTILE = 0.99
DEBRIS_CONTRAST, MOST_DEBRIS = 3.0, 0.1  # against a typical cell's; as a share of the field


class Levels(NamedTuple):
    contrast: float
    noise: float


class Normaliser(BaseModel, frozen=True):
    """Maps each channel to (value - background) / contrast, where contrast >= floor * noise.

    Attributes:
        floors: one for each channel. They keep an empty field from being stretched into cells.
        by_cells: the background is local, and the contrast a typical cell's. That needs the cells'
            size. Without it, and in format 1, they are the whole field's median and spread.
        rank: the quantile of the field's peaks that is taken for a typical cell's.
    """

    floors: tuple[float, ...]
    by_cells: bool = False
    rank: float = TYPICAL_PEAK

    @classmethod
    def fit(cls, examples: Sequence[Example], diameter: float | None = None) -> Self:
        """Learn the number of channels, and each one's floor from the images that hold objects."""
        count = max(distinct_channels(example.image) for example in examples)
        if diameter is None:
            return cls(floors=(LEAST_FLOOR,) * count)
        images = [with_channels(e.image, count) for e in examples if len(e.objects)]
        floors = tuple(_floor([image[..., c] for image in images], diameter) for c in range(count))
        has_classes = len(class_names(example.truth for example in examples)) > 1
        return cls(
            floors=floors, by_cells=True, rank=PEAK_AMONG_CLASSES if has_classes else TYPICAL_PEAK
        )

    @property
    def channels(self) -> int:
        return len(self.floors)

    def __call__(self, image: Array, diameter: float = USUAL_DIAMETER) -> Array:
        """(h, w) or (h, w, channels) of any type -> (h, w, channels) float32 within ±LIMIT.

        Padding, scale bars and NaN become background. `diameter` is a cell's, in pixels.
        """
        image = with_channels(image, self.channels)
        result = np.empty((self.channels, *image.shape[:2]), np.float32)
        for index, (plane, floor) in enumerate(zip(result, self.floors, strict=True)):
            noise = _clean(image[..., index], diameter, out=plane)
            if self.by_cells:
                contrast, noise = _level_by_cells(plane, diameter, noise, self.rank)
                fewest = FEWEST_LEVELS
            else:
                contrast, noise = _level_as_a_whole(plane, diameter, noise)
                fewest = round(floor / 3)  # as if the noise were only that of rounding
            least = max(floor * noise, fewest if image.dtype.kind in "ui" else 0)
            _finish(plane, max(contrast, least) or 1.0, self.by_cells)
        return np.moveaxis(result, 0, 2)


def _clean(raw: Array, diameter: float, out: Array) -> float:
    """Copy the specimen's pixels less their median, with NaN for others, and return the noise."""
    values = some_values(raw)
    # Before the cast, which would lose the detail on top of a large offset.
    np.subtract(raw, np.float64(values[0] if len(values) else 0), out=out, casting="unsafe")
    if raw.dtype.kind == "f":
        out[np.isinf(out)] = np.nan
    noise = pixel_noise(out)
    if diameter >= SMALLEST_DIAMETER_FOR_HOT_PIXELS:
        mend_hot_pixels(out, noise)
    blank_drawn_pixels(out, diameter, noise)
    if len(values := some_values(out)):
        out -= np.median(values)
        blank_specks(out, diameter, typical_contrast(out, diameter, noise))
    return noise


def _level_by_cells(plane: Array, diameter: float, noise: float, rank: float) -> Levels:
    """Subtracts the background in place."""
    subtract_grid(plane, background(plane, diameter))
    noise = max(noise, grain(plane, diameter))
    return Levels(typical_contrast(plane, diameter, noise, rank), noise)


def _level_as_a_whole(plane: Array, diameter: float, noise: float) -> Levels:
    """Subtracts the median in place. Shading, debris and grain count only where they are plain."""
    flat = plane.copy()
    subtract_grid(flat, shading := background(plane, diameter))
    coarse = max(noise, grain(flat, diameter))
    contrast = typical_contrast(flat, diameter, coarse)
    if np.ptp(shading) > max(contrast / 2, coarse) and is_smooth(shading):
        plane[:] = flat
    if not len(values := some_values(plane)):
        return Levels(0.0, noise)
    plane -= (median := np.median(values))
    deviations = np.abs(values - median)
    is_debris = deviations > DEBRIS_CONTRAST * contrast
    if contrast and is_debris.mean() < MOST_DEBRIS:
        deviations = deviations[~is_debris]
    is_empty = looks_like_noise(values, coarse)
    return Levels(float(np.quantile(deviations, SPREAD_QUANTILE)), coarse if is_empty else noise)


def _floor(planes: Sequence[Array], diameter: float) -> float:
    ratios = []
    for raw in planes:
        plane = np.empty(raw.shape, np.float32)
        noise = _clean(raw, diameter, out=plane)
        contrast, noise = _level_by_cells(plane, diameter, noise, TYPICAL_PEAK)
        if noise:
            ratios.append(contrast / noise)
    return float(np.clip(FLOOR_SHARE * min(ratios, default=math.inf), LEAST_FLOOR, MOST_FLOOR))


@njit(cache=True)
def _finish(plane: Array, contrast: float, gently: bool) -> None:
    """Divide in place. Beyond 1, `gently` takes the logarithm, so bright cells keep a shape."""
    height, width = plane.shape
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if math.isnan(plane[y, x]):  # a lone hole must not split a cell
                plane[y, x] = (
                    plane[y - 1, x] + plane[y + 1, x] + plane[y, x - 1] + plane[y, x + 1]
                ) / 4
    for y in range(height):
        for x in range(width):
            size = abs(plane[y, x]) / contrast
            size = 1 + math.log(size) if gently and size > 1 else size
            plane[y, x] = 0 if math.isnan(size) else math.copysign(min(size, LIMIT), plane[y, x])
