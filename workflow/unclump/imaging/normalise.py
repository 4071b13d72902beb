"""Intensity normalisation: subtract the background, and divide by a typical cell's contrast.

Percentiles of the whole field would depend on how many cells it holds, and would stretch an empty
field's noise into cells. So the background is estimated locally, and the contrast from the peaks.
"""

import math
from collections.abc import Sequence
from functools import partial
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from pydantic import BaseModel

from unclump.core.arrays import Array, Box, Shape, volume_of
from unclump.core.card import polarity_of
from unclump.core.examples import Example, annotated_planes
from unclump.imaging import intensity
from unclump.imaging.channels import distinct_channels, with_channels, without_alpha
from unclump.imaging.old_formats import fill_padding, whole_field_levels
from unclump.imaging.padding import PaddingRules, dilated, find_padding

# A floor sits a little below the least contrast seen in training, so that it seldom acts.
FLOOR_SHARE, MOST_FLOOR = 0.75, 16.0
ONE_SIDED = 0.9  # objects count as bright, or dark, if this share of their pixels is


class PlaneLevels(NamedTuple):
    """What was measured in one channel of one plane.

    Its background is `offset` plus the coarse grid `shading`. `floor` is the least contrast, in
    units of `noise`. `filled` has a bit for each padded pixel, in the `old_formats` only.
    """

    shape: Shape
    offset: float
    shading: Array
    contrast: float
    noise: float
    floor: float
    filled: Array | None

    def deviations(self, raw: Array, box: Box = (slice(None), slice(None))) -> Array:
        """The `raw` pixels in a box of the plane, less their background, as float32."""
        plane = intensity.minus_offset(raw, self.offset)
        intensity.subtract_grid(plane, self.shading, (self.shape, box))
        if self.filled is not None:
            fill_padding(plane, self.filled, self.shape, box)
        return plane


class Normaliser(BaseModel, frozen=True):
    """Maps each channel to (value - background) / contrast, and beyond 1 to 1 + its logarithm.

    Attributes:
        floors: for each channel, the least contrast of a field that could be mere noise, in units
            of that noise. They keep an empty field from being stretched into cells.
        least_floor: the floor of a field with cells. If it is dense, they look like noise.
        cell_skew: the range of `intensity.blob_skew` over which `least_floor` takes over.
        fewest_levels: the least contrast of an integer image, above the blocks that JPEG leaves.
        most_floor_in_depth, fewest_levels_in_depth: lower for volumes, whose deep planes are faint.
        fastest_fade, deepest_fade, brightest_plane: see `intensity.contrasts_by_depth`.
        block: the side of the squares that the background is estimated in, in diameters.
        outlier: a block that is so many faint cells' contrasts from those around it is debris.
        grounds: for each channel, the quantile of a block that is background; empty for medians.
        sides: each channel's polarity: 1 or -1 if its cells are brighter or darker than a plain
            background, and otherwise 0. A confluent sheet of them is not taken for shading.
        sheet_gap: the `gaps` of `intensity.confluence_correction`, in units of the contrast.
        stands_out: a peak counts towards the contrast from this many times the noise.
        rank: the quantile of the field's peaks that is taken for a typical cell's.
        limit: the result lies within ± this.
        sampling, padding: how a plane is sampled, and what is left out of it.
        any_channels: it takes images with any number of channels, as the pretrained base does.
        by_cells, fills_padding: False and True only for the `old_formats`.
    """

    floors: tuple[float, ...]
    least_floor: float = 3.0
    cell_skew: tuple[float, float] = (0.07, 0.14)
    fewest_levels: float = 20.0
    most_floor_in_depth: float = 8.0
    fewest_levels_in_depth: float = 4.0
    fastest_fade: float = 0.5
    deepest_fade: float = 1 / 16
    brightest_plane: float = 2.0
    block: float = 2.0
    outlier: float = 8.0
    grounds: tuple[float, ...] = ()
    sides: tuple[int, ...] = ()
    sheet_gap: tuple[float, float] = (0.15, 0.3)
    stands_out: float = 4.0
    rank: float = 0.7
    limit: float = 4.0
    sampling: intensity.Sampling = intensity.Sampling()
    padding: PaddingRules = PaddingRules()
    any_channels: bool = False
    by_cells: bool = True
    fills_padding: bool = False

    @classmethod
    def fit(cls, examples: Sequence[Example], diameter: float) -> Self:
        """Learn each channel's floor and polarity, from the images that hold objects."""
        count = max(distinct_channels(example.image) for example in examples)
        images = [
            with_channels(e.image, count) for e in annotated_planes(examples) if len(e.objects)
        ]
        plain = cls(floors=(cls.model_fields["least_floor"].default,) * count)
        measured = [(image, plain.levels_of(image, diameter)) for image in images]
        by_channel = ([(raw[..., c], levels[c]) for raw, levels in measured] for c in range(count))
        fitted = [plain._floor_and_polarity(planes, diameter) for planes in by_channel]
        floors, polarities = zip(*fitted, strict=True)
        return cls(floors=floors, sides=polarities)

    def _floor_and_polarity(
        self, planes: Sequence[tuple[Array, PlaneLevels]], diameter: float
    ) -> tuple[float, int]:
        """The highest floor that would dim none of these planes, and their cells' polarity."""
        room, skews, is_noise = [], [], []
        for raw, levels in planes:
            deviations = levels.deviations(raw)
            ratio = levels.contrast / levels.noise if levels.noise else math.inf
            room.append(max(FLOOR_SHARE * ratio - self.least_floor, 0))
            skews.append(intensity.skew(intensity.sample_values(deviations, self.sampling), 0.02))
            is_noise.append(self._is_noise(deviations, diameter, levels.noise))
        # Tissue may look like noise in the next image, so only a plain background is trusted.
        if polarity := polarity_of(skews):
            room = [spare / share for spare, share in zip(room, is_noise, strict=True) if share]
        return min(self.least_floor + min(room, default=math.inf), MOST_FLOOR), polarity

    def _is_noise(self, deviations: Array, diameter: float, noise: float) -> float:
        """From 0 for a plane that plainly holds cells, to 1 for one that could be mere noise."""
        skew = intensity.blob_skew(deviations, diameter, noise, self.sampling)
        return float(np.interp(skew, self.cell_skew, (1, 0)))

    def with_outlined_background(self, examples: Sequence[Example]) -> Self:
        """If all outlined objects are dark, or all bright, take the background from the other tail.

        A clump of large, flat cells fills most of a block, and would otherwise pass for shading.
        """
        shares = [_brighter(e, self.channels) for e in examples if e.objects.outlined]
        brighter = np.concatenate(shares).mean(axis=0)
        grounds = np.select([brighter > ONE_SIDED, brighter < 1 - ONE_SIDED], [0.1, 0.9], 0.5)
        return self.model_copy(update={"grounds": tuple(grounds.tolist())})

    @property
    def channels(self) -> int:
        return len(self.floors)

    def for_image(self, image: Array, axes: int = 2) -> Self:
        """If it takes `any_channels`, a copy with a floor for each of this image's."""
        if not self.any_channels:
            return self
        image = image if np.ndim(image) > axes else np.asarray(image)[..., None]
        count = distinct_channels(without_alpha(image))
        return self.model_copy(update={"floors": self.floors[:1] * count, "any_channels": False})

    def __call__(self, image: Array, diameter: float, z_step: float | None = None) -> Array:
        """(h, w) or (h, w, channels) of any type -> (h, w, channels) float32 within ±`limit`.

        NaN becomes background. `diameter` is a cell's, in pixels. With a `z_step`, the image is a
        volume, and each plane has the contrast of cells at its depth.
        """
        if self.any_channels:
            return self.for_image(image, 3 if z_step else 2)(image, diameter, z_step)
        if z_step:
            return self._in_depth(with_channels(image, self.channels, axes=3), diameter, z_step)
        image = with_channels(image, self.channels)
        planes = []
        for channel, levels in enumerate(self.levels_of(image, diameter)):
            raw = image[..., channel]
            planes.append(levels.deviations(raw))
            contrast = max(levels.contrast, levels.floor * levels.noise, self._fewest(raw))
            _scale(planes[-1], contrast or 1.0, self.by_cells, self.limit)
        return planes[0][..., None] if len(planes) == 1 else np.moveaxis(np.stack(planes), 0, 2)

    def levels_of(self, image: Array, diameter: float) -> list[PlaneLevels]:
        """Measure each channel of (h, w, channels), leaving out the padding that they share."""
        if (padding := find_padding(image, diameter, self.padding)) is not None:
            padding = dilated(padding, self.padding.margin)
        return [self._levels(image[..., c], padding, diameter, c) for c in range(image.shape[2])]

    def _levels(
        self, raw: Array, padding: Array | None, diameter: float, channel: int
    ) -> PlaneLevels:
        offset = intensity.median(intensity.sample_values(raw, self.sampling))
        field = intensity.minus_offset(raw, offset)
        if padding is not None:
            field[padding] = np.nan
        filled = np.packbits(padding, 1) if self.fills_padding and padding is not None else None
        measured = self._measured(field, diameter, channel, self._fewest(raw))
        return PlaneLevels(raw.shape, offset, *measured, filled)

    def _measured(
        self, field: Array, diameter: float, channel: int, fewest: float
    ) -> tuple[Array, float, float, float]:
        """The shading, contrast, noise and floor of a float plane, which is flattened in place."""
        ground = self.grounds[channel] if self.grounds else 0.5
        fine = intensity.pixel_noise(field, self.sampling)
        levels = intensity.block_levels(field, self.block * diameter, ground)
        shading = intensity.background(levels)
        intensity.subtract_grid(field, shading)
        noise = max(fine, intensity.coarse_noise(field, diameter, self.sampling))
        bias = np.float32(NormalDist().inv_cdf(ground) * noise)  # of a quantile, from the mean
        if bias:
            field += bias
        floor, polarity = self.floors[channel], self.sides[channel] if self.sides else 0
        contrasts = partial(
            intensity.peak_contrasts, field, diameter, self.stands_out * noise, self.rank
        )
        faint, contrast = contrasts()
        outlier = self.outlier * max(faint, floor * noise, fewest)  # as shadows make peaks too
        if np.ptp(shading) > outlier:
            without_debris = intensity.background(levels, outlier)
            intensity.subtract_grid(field, without_debris - shading)
            shading, (_, contrast) = without_debris, contrasts()
        shading -= bias
        is_noise = 0.0  # only worked out where it matters
        if floor * noise > contrast and (floor > self.least_floor or polarity):
            is_noise = self._is_noise(field, diameter, noise)
            floor = self.least_floor + is_noise * (floor - self.least_floor)
        if not self.by_cells:
            return *whole_field_levels(field, shading, contrast, noise, self.sampling), noise, floor
        if polarity and ground == 0.5 and (contrast or is_noise < 1):
            gaps = np.multiply(self.sheet_gap, max(contrast, floor * noise, fewest))
            sheets = intensity.confluence_correction(
                field, self.block * diameter, polarity, fine, gaps, outlier, self.sampling
            )
            if sheets.any():
                intensity.subtract_grid(field, sheets)
                shading += sheets
                _, contrast = contrasts()
        return shading, contrast, noise, floor

    def _fewest(self, raw: Array) -> float:
        return self.fewest_levels if raw.dtype.kind in "ui" else 0

    def _in_depth(self, image: Array, diameter: float, z_step: float) -> Array:
        """One pass measures the planes. A large volume's parts are then normalised when read."""
        planes = [self.levels_of(image[z], diameter) for z in range(len(image))]
        fewest = self.fewest_levels_in_depth if image.dtype.kind in "ui" else 0
        fading = self.fastest_fade, self.deepest_fade, self.brightest_plane
        contrasts = []
        for channel, floor in zip(zip(*planes, strict=True), self.floors, strict=True):
            measured, noise = np.transpose([(plane.contrast, plane.noise) for plane in channel])
            least = (min(floor, self.most_floor_in_depth) * noise).clip(fewest)
            by_depth = intensity.contrasts_by_depth(measured, diameter / z_step, *fading)
            contrasts.append(by_depth.clip(least))

        def read(z: int, box: Box) -> Array:
            raw = image[z, *box]
            parts = [plane.deviations(raw[..., c], box) for c, plane in enumerate(planes[z])]
            for part, contrast in zip(parts, contrasts, strict=True):
                _scale(part, contrast[z] or 1.0, True, self.limit)
            return np.stack(parts, axis=-1)

        return volume_of(image.shape, np.dtype(np.float32), read)


def _brighter(example: Example, channels: int) -> Array:
    """(outlines, channels): the share of each one's pixels that is brighter than the background."""
    image = with_channels(example.image, channels)
    is_ground = np.ones(image.shape[:2], bool)
    for outline in example.objects.outlined:
        is_ground[outline.slices] &= ~outline.mask
    level = np.nanmedian(image[is_ground] if is_ground.any() else image.reshape(-1, channels), 0)
    return np.array([(image[o.slices][o.mask] > level).mean(0) for o in example.objects.outlined])


@njit(cache=True)
def _scale(plane: Array, contrast: float, logarithmic: bool, limit: float) -> None:
    """Divide in place. Beyond 1 it is `logarithmic`, so that bright cells keep a shape."""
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
                size = 1 + math.log(size) if logarithmic else size
                plane[y, x] = math.copysign(min(size, limit), plane[y, x])
