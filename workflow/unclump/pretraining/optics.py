"""How generated cells look under each kind of microscope.

Each look returns (h, w, channels) values, in which a cell differs from the background by about 1.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unclump.core.arrays import Array
from unclump.core.outlines import Outline
from unclump.imaging.degradations import log_uniform, smooth_noise


class Specimen(NamedTuple):
    """(h, w) maps, in which the cells that overlap add up.

    Attributes:
        inside: 1 on a cell.
        mass: each cell's own amount of matter or dye, from flat to domed.
        rim: 1 at a cell's edge, and falling inwards.
        core: 1 in a cell's nucleus, vacuole or nucleoli.
        rounded: 1 on the few cells that are thick and compact, as in mitosis.
    """

    diameter: float
    inside: Array
    mass: Array
    rim: Array
    core: Array
    rounded: Array

    @classmethod
    def of(cls, cells: Sequence[Outline], side: int, diameter: float, rng: Generator) -> Self:
        maps = np.zeros((5, side, side), np.float32)
        dome, spread = rng.random() ** 2, rng.uniform(0.03, 0.5)
        rim_width, core_depth = rng.uniform(0.03, 0.1) * diameter, rng.uniform(0.35, 0.7)
        for cell in cells:
            # An image's edge is not the cell's.
            frame = [(int(s.start > 0), int(s.stop < side)) for s in cell.slices]
            depth = ndimage.distance_transform_edt(padded := np.pad(cell.mask, frame))[padded]
            share = depth / depth.max()
            amount = np.exp(rng.normal(0, spread))
            is_giant = cell.area > 2.5 * diameter**2
            amount *= log_uniform(2, 10, rng) if rng.random() < (0.3 if is_giant else 0.015) else 1
            mass = amount * (1 - dome + 1.3 * dome * np.sqrt(share * (2 - share)) ** (1 + 2 * dome))
            maps[:, *cell.slices][:, cell.mask] += [
                np.ones_like(share),
                mass,
                np.exp(-np.square((depth - 0.5) / rim_width)),
                (8 * (share - core_depth)).clip(0, 1),
                np.full_like(share, rng.random() < 0.07),
            ]
        return cls(diameter, *maps)

    def blurred(self, plane: Array, width: float) -> Array:
        """By a Gaussian whose σ is `width` diameters."""
        return ndimage.gaussian_filter(plane, width * self.diameter)

    def texture(self, finest: float, coarsest: float, rng: Generator) -> Array:
        grain = log_uniform(finest, coarsest, rng) * self.diameter
        return smooth_noise(self.inside.shape, grain, rng)

    def spots(self, rng: Generator) -> Array:
        """Nucleoli, granules or debris, from 0 to 1."""
        return (2 * (self.texture(0.04, 0.11, rng) - rng.uniform(1, 2))).clip(0, 1)

    def debris(self, rng: Generator) -> Array:
        """Crumbs between the cells, which are far smaller than any of them."""
        crumbs = (3 * (self.texture(0.04, 0.09, rng) - rng.uniform(2.7, 4.5))).clip(0, 1)
        return crumbs * (self.inside == 0)

    def clouds(self, rng: Generator) -> Array:
        """Patches of grainy glow from what lies out of focus, which have no edge."""
        patches = (self.texture(0.3, 1.2, rng) + rng.uniform(-0.5, 1)).clip(0)
        return patches * np.exp(rng.uniform(0, 0.4) * self.texture(0.05, 0.25, rng))

    def matter(self, rng: Generator) -> Array:
        """The `mass` with its grain, and a dip where two cells meet."""
        grain = np.exp(0.4 * rng.random() ** 2 * self.texture(0.03, 0.15, rng))
        dip = 1 - rng.uniform(0.05, 0.7) * self.rim.clip(max=1) * (self.inside < 2)
        return self.mass * grain * dip


def nuclear_stain(cells: Specimen, rng: Generator) -> Array:
    """Bright objects with nucleoli or foci, in a haze or in faint cytoplasm."""
    image = cells.matter(rng) * (1 + _sometimes(0.5, -0.7, 1.2, rng) * cells.spots(rng))
    image += _sometimes(0.2, 0, 1, rng) * cells.rim + _sometimes(0.3, 0, 1, rng) * cells.debris(rng)
    haze = cells.blurred(cells.mass, rng.uniform(0.15, 0.7))
    cytoplasm = cells.blurred(1.0 * (haze * np.exp(0.4 * cells.texture(0.2, 0.5, rng)) > 0.1), 0.1)
    image += _sometimes(0.5, 0, 0.7, rng) * haze + _sometimes(0.35, 0, 0.25, rng) * cells.clouds(
        rng
    )
    image += _sometimes(0.25, 0, 0.3, rng) * cytoplasm * (1 + 0.3 * cells.texture(0.05, 0.3, rng))
    if rng.random() < 0.15:  # the nuclei are blue, among other stains
        others = [cytoplasm * np.exp(0.5 * cells.texture(0.04, 0.3, rng)) for _ in range(2)]
        return np.dstack([rng.random() * o * (1 - 0.7 * cells.inside) for o in others] + [image])
    return image[..., None]


def cytoplasmic_stain(cells: Specimen, rng: Generator) -> Array:
    """Whole cells, whose nuclei are darker or brighter than the rest."""
    core = cells.blurred(cells.core.clip(max=1), 0.03)
    image = cells.matter(rng) * (1 + rng.uniform(-0.8, 0.8) * core)
    return (image + _sometimes(0.3, 0, 1, rng) * cells.spots(rng) * cells.mass)[..., None]


def walls(cells: Specimen, rng: Generator) -> Array:
    """A membrane stain or, inverted, the walls of plant and fat cells."""
    between = (cells.inside == 0) * cells.blurred(cells.inside, 0.15).clip(max=1)
    lines = cells.rim + rng.uniform(0, 2) * between
    image = lines * np.exp(rng.uniform(0.1, 0.6) * cells.texture(0.1, 0.5, rng))
    image += _sometimes(0.6, 0, 0.35, rng) * cells.matter(rng)
    image += _sometimes(0.3, 0, 0.7, rng) * cells.spots(rng) * cells.inside
    return image[..., None] if rng.random() < 0.5 else _transmitted([image], rng)


def phase_contrast(cells: Specimen, rng: Generator) -> Array:
    """Dark cells in a bright halo. Their middles fade, and thick ones turn bright."""
    phase = cells.matter(rng).clip(max=1.6) * (1 + _sometimes(0.5, -0.5, 0.6, rng) * cells.core)
    phase += cells.debris(rng) + _sometimes(0.4, 0, 0.8, rng) * cells.spots(rng) * cells.inside
    halo = cells.blurred(phase, log_uniform(0.08, 0.5, rng))
    image = rng.uniform(0.6, 1.5) * halo - phase
    glow = cells.blurred(cells.rounded * (cells.rim + rng.uniform(0, 0.6)), 0.06)
    return (image + _sometimes(0.5, 0.5, 3, rng) * glow)[..., None] * rng.uniform(1, 2)


def packed_phase_contrast(cells: Specimen, rng: Generator) -> Array:
    """A dark colony with one halo around it all, and a faint line between each two cells."""
    phase = cells.blurred(cells.inside, 0.03) * (
        1 + 0.15 * rng.random() * cells.texture(0.05, 0.3, rng)
    )
    phase *= 1 - rng.uniform(0.15, 0.8) * cells.blurred(cells.rim.clip(max=1), 0.03)
    halo = cells.blurred(phase, log_uniform(0.15, 0.9, rng))
    return (rng.uniform(0.5, 1.6) * halo - phase)[..., None] * rng.uniform(1, 2)


def dic(cells: Specimen, rng: Generator) -> Array:
    """Differential interference contrast: the slope of the phase along one direction."""
    phase = cells.matter(rng).clip(max=2) + _sometimes(0.5, -0.4, 0.4, rng) * cells.core
    phase = cells.blurred(phase + cells.debris(rng) / 2, width := rng.uniform(0.03, 0.08))
    angle, slopes = rng.uniform(0, 2 * np.pi), np.gradient(phase)
    image = (np.cos(angle) * slopes[0] + np.sin(angle) * slopes[1]) * 3 * width * cells.diameter
    return (image - rng.uniform(0, 0.2) * phase)[..., None]


def bright_field(cells: Specimen, rng: Generator) -> Array:
    """A little out of focus, as yeast is imaged: a dark ring and a bright one, in either order."""
    phase = cells.matter(rng).clip(max=2) + _sometimes(0.4, -0.5, 0.3, rng) * cells.core
    phase += cells.debris(rng)
    width = rng.uniform(0.03, 0.09)
    rings = cells.blurred(phase, width) - cells.blurred(phase, 1.8 * width)
    absorbed = _sometimes(0.5, 0, 1, rng) * phase + _sometimes(0.6, 0, 1, rng) * cells.rim
    return (rng.choice([-1, 1]) * rng.uniform(2, 6) * rings - absorbed)[..., None]


def histology(cells: Specimen, rng: Generator) -> Array:
    """Nuclei that absorb light, some of them hollow, in fibrous tissue of another colour."""
    hollow = _sometimes(0.5, 0, 0.7, rng) * (1 - cells.rim.clip(max=1))
    nuclei = cells.mass.clip(0.0, 1.8) * (1 - hollow) * np.exp(0.25 * cells.texture(0.03, 0.1, rng))
    nuclei += 0.6 * cells.spots(rng) * cells.inside
    fibres = np.abs(cells.texture(0.15, 0.6, rng)).clip(max=1) + 0.2 * cells.texture(
        0.03, 0.15, rng
    )
    tissue = (cells.texture(0.5, 2, rng) + rng.uniform(0, 3)).clip(0, 1) * (0.4 + fibres)
    return _transmitted([nuclei, rng.uniform(0.1, 0.6) * tissue * (1 - 0.6 * cells.inside)], rng)


def _transmitted(stains: list[Array], rng: Generator) -> Array:
    """Beer and Lambert's law, for dyes of random colours."""
    density = np.dstack(stains) @ rng.uniform(0.3, 1.1, (len(stains), 3))
    return 2 * (np.exp(-density * rng.uniform(0.4, 1.3)) - 1)


def _sometimes(chance: float, low: float, high: float, rng: Generator) -> float:
    return rng.uniform(low, high) if rng.random() < chance else 0.0
