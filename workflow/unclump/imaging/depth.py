"""The background and contrast of each plane of a volume, whose signal may fade with depth."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array, Box, Shape
from unclump.imaging.artefacts import blank_drawn_pixels, mend_hot_pixels
from unclump.imaging.levels import background, grain, pixel_noise, subtract_grid, typical_contrast

# The contrast may halve over each cell's diameter of depth. The haze beyond a cell falls faster.
FASTEST_FADE, DEEPEST_FADE = 0.5, 1 / 16
BRIGHTEST_PLANE = 2.0  # against the brighter planes, so that a speck dims no cells


class PlaneLevels(NamedTuple):
    """Of one channel. `spoilt` has a bit for each hot or padded pixel, if there are any."""

    shape: Shape
    shading: Array
    spoilt: Array | None
    contrast: float
    noise: float

    @classmethod
    def of(cls, raw: Array, diameter: float, rank: float) -> Self:
        plane = raw.astype(np.float32)
        plane[np.isinf(plane)] = np.nan
        noise = pixel_noise(plane)
        mend_hot_pixels(plane, noise)
        blank_drawn_pixels(plane, diameter, noise)
        changed = plane != raw.astype(np.float32)
        spoilt = np.packbits(changed, axis=1) if changed.any() else None
        subtract_grid(plane, shading := background(plane, diameter))
        noise = max(noise, grain(plane, diameter))
        return cls(
            raw.shape, shading, spoilt, typical_contrast(plane, diameter, noise, rank), noise
        )

    def deviations(self, raw: Array, box: Box) -> Array:
        """The `raw` pixels in a box of the plane, less their background. Spoilt ones are NaN."""
        plane = raw.astype(np.float32, order="C")
        if self.spoilt is not None:
            bits = np.unpackbits(self.spoilt[box[0]], axis=1, count=self.shape[1])
            plane[bits[:, box[1]].view(bool)] = np.nan
        subtract_grid(plane, self.shading, (self.shape, box))
        return plane


def contrasts_by_depth(planes: Sequence[PlaneLevels], planes_per_cell: float) -> Array:
    """The contrast that a typical cell would have in each plane, whether one lies there or not."""
    own = np.array([plane.contrast for plane in planes])
    if not own.any():
        return own
    own = own.clip(max=BRIGHTEST_PLANE * np.quantile(own[own > 0], 0.8))
    depths = np.arange(len(own)) / planes_per_cell
    envelope = np.array([np.max(own * FASTEST_FADE ** np.abs(depths - z)) for z in depths])
    logs = np.log(envelope.clip(DEEPEST_FADE * own.max()))
    return np.exp(ndimage.gaussian_filter1d(logs, planes_per_cell / 2, mode="nearest"))
