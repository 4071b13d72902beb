"""The one intensity normaliser. A cell comes out the same whatever else is in the field."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from pydantic import BaseModel

from unclump.core.arrays import Array, Box, quantile
from unclump.core.examples import Example, sections
from unclump.core.objects import class_names
from unclump.core.volumes import volume_of
from unclump.imaging.channels import distinct_channels, with_channels, without_alpha
from unclump.imaging.depth import PlaneLevels, contrasts_by_depth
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
# A floor sits a little below the least contrast seen in training, so that it seldom acts. Above
# the most, it would fade the cells of a noisier image, and an empty one is quiet enough already.
FLOOR_SHARE, LEAST_FLOOR, MOST_FLOOR = 0.75, 3.0, 16.0
# JPEG flattens faint noise, and leaves blocks that are a few grey levels high.
FEWEST_LEVELS = 20
# Deep planes are faint, and a cell's many voxels average their noise away.
MOST_FLOOR_IN_DEPTH, FEWEST_LEVELS_IN_DEPTH = 8.0, 4
# Classes may differ in brightness alone, so a field of mostly dim cells must not be stretched.
PEAK_AMONG_CLASSES = 0.9
SPREAD_QUANTILE = 0.99
ONE_SIDED = 0.9  # of the objects' pixels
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
        grounds: the quantile of a block that is each channel's background, if not the median.
        any_channels: it takes images with any number of channels, as the pretrained base does.
    """

    floors: tuple[float, ...]
    by_cells: bool = False
    rank: float = TYPICAL_PEAK
    grounds: tuple[float, ...] = ()
    any_channels: bool = False
    limit: float = LIMIT

    @classmethod
    def fit(cls, examples: Sequence[Example], diameter: float | None = None) -> Self:
        """Learn the number of channels, and each one's floor from the images that hold objects."""
        count = max(distinct_channels(example.image) for example in examples)
        if diameter is None:
            return cls(floors=(LEAST_FLOOR,) * count)
        images = [with_channels(e.image, count) for e in sections(examples) if len(e.objects)]
        floors = tuple(_floor([image[..., c] for image in images], diameter) for c in range(count))
        has_classes = len(class_names(example.truth for example in examples)) > 1
        return cls(
            floors=floors, by_cells=True, rank=PEAK_AMONG_CLASSES if has_classes else TYPICAL_PEAK
        )

    def beneath_outlines(self, examples: Sequence[Example]) -> Self:
        """Where all objects are darker than the background, or brighter, read it past them.

        A clump of large, flat cells fills most of a block, and would otherwise pass for shading.
        """
        sides = np.concatenate([_sides(e, self.channels) for e in examples if e.objects.outlined])
        brighter = sides.mean(axis=0)
        grounds = np.select([brighter > ONE_SIDED, brighter < 1 - ONE_SIDED], [0.1, 0.9], 0.5)
        return self.model_copy(update={"grounds": tuple(grounds.tolist())})

    @property
    def channels(self) -> int:
        return len(self.floors)

    def for_image(self, image: Array) -> Self:
        """One that takes `any_channels` gets a floor for each of this image's."""
        if not self.any_channels:
            return self
        count = distinct_channels(without_alpha(np.atleast_3d(image)))
        return self.model_copy(update={"floors": self.floors[:1] * count, "any_channels": False})

    def __call__(
        self, image: Array, diameter: float = USUAL_DIAMETER, z_step: float | None = None
    ) -> Array:
        """(h, w) or (h, w, channels) of any type -> (h, w, channels) float32 within ±LIMIT.

        Padding, scale bars and NaN become background. `diameter` is a cell's, in pixels. With a
        `z_step`, the image is a volume, and each plane has the contrast of cells at its depth.
        """
        if z_step:
            return self._in_depth(with_channels(image, self.channels, axes=3), diameter, z_step)
        if self.any_channels:
            return self.for_image(image)(image, diameter)
        image = with_channels(image, self.channels)
        result = np.empty((self.channels, *image.shape[:2]), np.float32)
        for index, (plane, floor) in enumerate(zip(result, self.floors, strict=True)):
            noise = _clean(image[..., index], diameter, out=plane)
            if self.by_cells:
                ground = self.grounds[index] if self.grounds else 0.5
                contrast, noise = _level_by_cells(plane, diameter, noise, self.rank, ground)
                fewest = FEWEST_LEVELS
            else:
                contrast, noise = _level_as_a_whole(plane, diameter, noise)
                fewest = round(floor / 3)  # as if the noise were only that of rounding
            least = max(floor * noise, fewest if image.dtype.kind in "ui" else 0)
            _finish(plane, max(contrast, least) or 1.0, self.by_cells)
        return np.moveaxis(result, 0, 2)

    def _in_depth(self, image: Array, diameter: float, z_step: float) -> Array:
        """One pass measures the planes. A large volume's parts are then normalised when read."""
        levels = [
            [PlaneLevels.of(raw, diameter, self.rank) for raw in np.moveaxis(image[z], 2, 0)]
            for z in range(len(image))
        ]
        fewest = FEWEST_LEVELS_IN_DEPTH if image.dtype.kind in "ui" else 0
        contrasts = []
        for own, floor in zip(zip(*levels, strict=True), self.floors, strict=True):
            least = min(floor, MOST_FLOOR_IN_DEPTH) * np.array([plane.noise for plane in own])
            contrasts.append(contrasts_by_depth(own, diameter / z_step).clip(least).clip(fewest))

        def read(z: int, box: Box) -> Array:
            raw = image[z, *box]
            planes = [own.deviations(raw[..., c], box) for c, own in enumerate(levels[z])]
            for plane, own in zip(planes, contrasts, strict=True):
                _finish(plane, own[z] or 1.0, True)
            return np.stack(planes, axis=-1)

        return volume_of(image.shape, np.dtype(np.float32), read)


def _sides(example: Example, channels: int) -> Array:
    """(outlines, channels): the share of each one's pixels that are brighter than the ground's."""
    image = with_channels(example.image, channels)
    is_ground = np.ones(image.shape[:2], bool)
    for outline in example.objects.outlined:
        is_ground[outline.slices] &= ~outline.mask
    level = np.nanmedian(image[is_ground] if is_ground.any() else image.reshape(-1, channels), 0)
    return np.array([(image[o.slices][o.mask] > level).mean(0) for o in example.objects.outlined])


def _clean(raw: Array, diameter: float, out: Array) -> float:
    """Copy the specimen's pixels less their median, with NaN for others, and return the noise."""
    values = some_values(raw)
    # Before the cast, which would lose the detail on top of a large offset.
    np.subtract(raw, np.float64(values[0] if len(values) else 0), out=out, casting="unsafe")
    if raw.dtype.kind == "f":
        out[np.isinf(out)] = np.nan
    noise = pixel_noise(out)
    if len(values := some_values(out)):
        out -= np.float32(quantile(values, 0.5))
    return noise


def _level_by_cells(
    plane: Array, diameter: float, noise: float, rank: float, ground: float = 0.5
) -> Levels:
    """Subtracts the background in place."""
    subtract_grid(plane, background(plane, diameter, ground))
    noise = max(noise, grain(plane, diameter))
    if ground != 0.5:  # such a quantile lies off the background's middle by its own noise
        plane += NormalDist().inv_cdf(ground) * noise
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
    gain = 1 / contrast
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if math.isnan(plane[y, x]):  # a lone hole must not split a cell
                plane[y, x] = (
                    plane[y - 1, x] + plane[y + 1, x] + plane[y, x - 1] + plane[y, x + 1]
                ) / 4
    for y in range(height):
        for x in range(width):
            value = plane[y, x] * gain
            plane[y, x] = 0 if math.isnan(value) else value
        for x in range(width):  # apart, so that the loop above is vectorised
            size = abs(plane[y, x])
            if size > 1:
                size = 1 + math.log(size) if gently else size
                plane[y, x] = math.copysign(min(size, LIMIT), plane[y, x])
