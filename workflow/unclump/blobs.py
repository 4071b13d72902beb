"""How large the dotted cells are, and in which channel they stand out, from the dots alone."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.spatial import KDTree

from unclump.objects import Array

DIAMETERS = np.geomspace(3, 300, 61)
MOST_DOTS_PER_IMAGE = 100
# A scale-normalised Laplacian of Gaussian, sampled on a grid whose unit is σ.
_GRID = np.stack(np.meshgrid(*[np.linspace(-3.5, 3.5, 15)] * 2), axis=-1).reshape(-1, 2)
_BELL = np.exp(-np.square(_GRID).sum(axis=1) / 2)
_KERNEL = (2 - np.square(_GRID).sum(axis=1)) * _BELL / _BELL.sum()
_KERNEL -= _KERNEL.mean()


class Blobs(BaseModel, frozen=True):
    """The cells' diameter in pixels, their polarity, and their channel (None for the mean)."""

    diameter: float
    bright: bool
    channel: int | None

    @classmethod
    def measure(
        cls, images: Sequence[Array], dots: Sequence[Array], diameter: float | None = None
    ) -> Self:
        """Find the blob filter that answers best at the dots of normalised (h, w, c) images.

        The channel is the one whose answer is most consistent from dot to dot.
        """
        sizes = np.array([diameter]) if diameter else DIAMETERS[_largest(dots) >= DIAMETERS]
        responses = np.concatenate(
            [_responses(image, xy, sizes) for image, xy in zip(images, dots, strict=True)], axis=1
        )
        mean = responses.mean(axis=1)
        size, channels = np.abs(mean).argmax(axis=0), np.arange(mean.shape[1])
        strength = mean[size, channels]
        best = int(np.argmax(np.abs(strength) / (responses.std(axis=1)[size, channels] + 1e-6)))
        return cls(
            diameter=sizes[size[best]],
            bright=strength[best] > 0,
            channel=best - 1 if best else None,
        )

    def plane(self, image: Array) -> Array:
        """(h, w, c) -> the (h, w) plane in which the cells are blobs."""
        if self.channel is None and image.shape[2] > 1:
            return image.mean(axis=2)
        return image[..., self.channel or 0]


def _largest(dots: Sequence[Array]) -> float:
    """Cells are little wider than their spacing. Beyond that, a filter answers to whole clumps."""
    gaps = [KDTree(xy).query(xy, k=2)[0][:, 1] for xy in dots if len(xy) > 1]
    return max(1.3 * np.median(np.concatenate(gaps)), DIAMETERS[0]) if gaps else DIAMETERS[-1]


def _responses(image: Array, dots: Array, diameters: Array) -> Array:
    """(diameters, dots, 1 + channels), with the channels' mean first."""
    dots = dots[:: len(dots) // MOST_DOTS_PER_IMAGE + 1]
    sigmas = diameters / (2 * np.sqrt(2))  # where a disk answers most
    places = np.rint(dots[:, None] + sigmas[:, None, None, None] * _GRID).astype(int)
    x, y = np.moveaxis(places.clip(0, np.subtract(image.shape[1::-1], 1)), -1, 0)
    responses = np.einsum("sdgc,g->sdc", image[y, x], _KERNEL)
    return np.concatenate([responses.mean(axis=2, keepdims=True), responses], axis=2)
