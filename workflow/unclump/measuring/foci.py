"""Spots in each object, such as DNA damage foci, FISH signals or vesicles.

Each object is fitted as diffuse light plus round Gaussian spots, which parts spots that touch. A
spot's strength is its height over what the object's noise and texture could make by chance.
Candidates are found image by image, and one threshold on their strength then serves a dataset.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array, spacing, values_at
from unclump.core.design import Gate
from unclump.core.objects import Objects
from unclump.core.settings import FociSettings
from unclump.imaging.tiles import tiles
from unclump.measuring.cells import with_finite_values
from unclump.measuring.gates import FEWEST_CONTROLS
from unclump.measuring.intensities import bodies_of
from unclump.measuring.spot_fit import elongations, fit, parts, render

# A typical spot's σ is this share of its object's diameter, unless the optics blur it to more.
TYPICAL_SIGMA, OPTICAL_SIGMA = 0.02, 1.5  # the latter in pixels
LARGEST_TYPICAL_SIGMA = 0.09  # in diameters, so that a small nucleus is not taken for a spot
# In typical σ:
WIDEST = 2.3  # anything wider is a nucleolus or a patch
DEEPEST = 7.0  # along z, where the optics blur most
DIFFUSE_RADIUS = 3.5
TILE, TILE_MARGIN = 48, 12  # the time that a fit takes grows with the cube of its spots

TEXTURE = 0.14  # the σ of chromatin's bumps, as a share of the object's diffuse brightness
LEAST_STRENGTH = 2.5  # of a candidate
LEAST_GAP = 1.7  # in their σ: spots that are nearer are one
LEAST_ELONGATION = 0.15  # of a spot that may be two, as a share of its height
SPLITS = 2  # how many times a spot may be halved

THRESHOLDS = np.geomspace(4.5, 9, 15)  # to choose from, where there are no controls
BANDWIDTH = 0.15  # of the density of log strengths
FALSE_FOCI = 0.05  # for each object of the negative controls
KEPT_EXCESS = 0.95  # the least share to keep of the foci that other objects have beyond controls


class Foci(NamedTuple):
    """A row for each of m spots.

    Attributes:
        points: (m, axes) x, y(, z).
        owners: the index of its object.
        strengths: its height, in σ of its object's noise and texture.
        heights: in grey levels above the diffuse light.
    """

    points: Array
    owners: Array
    strengths: Array
    heights: Array

    def select(self, chosen: Array) -> "Foci":
        return Foci(*(part[chosen] for part in self))


def candidate_foci(
    objects: Objects, pixels: Array, channel: int, diameter: float
) -> tuple[Foci, Array]:
    """All that may be a spot in one channel of the (..., c) raw `pixels`, and the objects' noise.

    That noise is (n,) the height at which a typical spot has a strength of 1. A spot where objects
    overlap is counted once, for the nearest.
    """
    sigma = min(max(TYPICAL_SIGMA * diameter, OPTICAL_SIGMA), LARGEST_TYPICAL_SIGMA * diameter)
    steps = spacing(len(objects.shape), objects.z_step)[::-1]
    margins = np.ceil(4 * sigma / steps).astype(int)
    rows, noise = [np.zeros((0, len(steps) + 3))], np.full(len(objects), np.nan)
    for index, body in enumerate(bodies_of(objects, diameter)):
        if outline := body.within(objects.shape):
            corner = np.maximum(outline.origin - margins, 0)
            box = tuple(map(slice, corner.tolist(), (outline.end + margins).tolist()))
            image = with_finite_values(pixels[box][..., channel].astype(float))
            inside = np.zeros(image.shape, bool)
            inside[outline.moved(-corner).slices] = outline.mask
            found, noise[index] = _candidates(image, inside, max(sigma, 1), steps)
            points = (found[:, :-2] + corner)[:, ::-1]
            rows.append(np.column_stack([points, np.full(len(found), index), found[:, -2:]]))
    table = np.concatenate(rows)
    table = table[owners_of(table[:, :-3], objects, diameter) == table[:, -3]]
    return Foci(table[:, :-3], table[:, -3].astype(int), table[:, -2], table[:, -1]), noise


def foci_gate(
    foci: FociSettings,
    strengths: Array,
    negative: Array | None = None,
    negative_objects: int = 0,
    objects: int = 0,
) -> Gate:
    """From the strengths of all a dataset's candidates, and of those in its controls."""
    if foci.above is not None:
        return Gate(above=foci.above, source="as set")
    if foci.model:
        return Gate(above=None, source=f"found by the model {foci.model}")
    above, source = foci_threshold(strengths, negative, negative_objects, objects)
    return Gate(above=above, source=source)


def foci_threshold(
    strengths: Array, negative: Array | None = None, negative_objects: int = 0, objects: int = 0
) -> tuple[float, str]:
    """The strength that a focus exceeds, and a phrase to follow "a threshold" that says why.

    `strengths` are those of the candidates in all a dataset's `objects`, and `negative` those in
    the `negative_objects` of them that are negative controls. Chance bumps get rarer with strength,
    so with no controls the threshold is where candidates stop getting rarer.
    """
    gaps = (np.log(strengths / threshold) / BANDWIDTH for threshold in THRESHOLDS)
    density = [np.exp(-np.square(gap) / 2).sum() for gap in gaps]
    from_noise = float(THRESHOLDS[np.argmax(np.diff(density, append=np.inf) >= 0)])
    if negative is None:
        return from_noise, "from the noise"
    if negative_objects < FEWEST_CONTROLS:
        return from_noise, f"from the noise, as its controls hold under {FEWEST_CONTROLS} objects"
    tried = np.geomspace(LEAST_STRENGTH, strengths.max(initial=from_noise), 200)
    in_all, in_controls = (
        len(some) - np.searchsorted(np.sort(some), tried, "right") for some in (strengths, negative)
    )
    clears_controls = tried[np.argmax(in_controls <= FALSE_FOCI * negative_objects)]
    # Untreated cells have a few real foci. Clearing those would clear most in treated cells too.
    excess = np.where(tried >= from_noise, in_all - in_controls * objects / negative_objects, 0)
    keeps_excess = tried[excess >= KEPT_EXCESS * excess.max()].max() if excess.max() > 0 else 0
    return float(min(clears_controls, max(keeps_excess, from_noise))), "from the negative controls"


def foci_among(spots: Objects, objects: Objects, diameter: float) -> Foci:
    """Those of a model's spots that lie in an object. Their strength is their score."""
    owners = owners_of(spots.points, objects, diameter)
    return Foci(spots.points, owners, spots.scores, np.full(len(spots), np.nan)).select(owners >= 0)


def owners_of(points: Array, objects: Objects, diameter: float) -> Array:
    """(m,) the index of the object that holds each point, or -1. Of several, the nearest."""
    owners, least = np.full(len(points), -1), np.full(len(points), np.inf)
    steps = spacing(len(objects.shape), objects.z_step)
    by_row = np.argsort(points[:, 1])
    rows = points[by_row, 1]
    for index, body in enumerate(bodies_of(objects, diameter)):
        near = by_row[slice(*np.searchsorted(rows, [body.top - 1, body.bottom]))]
        held = near[body.holds(points[near])]
        gaps = np.linalg.norm((points[held] - objects.points[index]) * steps, axis=1)
        nearer = gaps < least[held]
        owners[held[nearer]], least[held[nearer]] = index, gaps[nearer]
    return owners


class _Noise(NamedTuple):
    """The σ of one object's `pixels`, and of the heights of the bumps in its `texture`."""

    pixels: float
    texture: float

    def heights(self, sigmas: Array) -> Array:
        """The σ of the fitted heights of spots with these (..., axes) σ, where there is no spot."""
        averaged = np.prod(math.sqrt(math.pi) * sigmas, axis=-1) / 2
        return np.hypot(self.pixels / np.sqrt(averaged), self.texture)

    def strengths(self, spots: Array) -> Array:
        heights, _, sigmas = parts(spots)
        return heights / self.heights(sigmas)


def _candidates(image: Array, inside: Array, sigma: float, steps: Array) -> tuple[Array, float]:
    """(m, axes + 2) the indices, strength and height of each spot in or beside the mask `inside`.

    Then the σ of a typical spot's height. `sigma` is that spot's width, and `steps` are the pixels'
    sides along the array's axes.
    """
    smooth = ndimage.gaussian_filter(image, 1 / steps)
    noise, is_near = _noise_in(image, smooth, inside), ndimage.maximum_filter(inside, 5)
    found = []
    for tile in tiles(image.shape, round(TILE * sigma), round(TILE_MARGIN * sigma)):
        box = tile.view
        spots = _fitted(image[box], smooth[box], is_near[box], sigma, noise, steps)
        heights, centres, _ = parts(spots)
        rows = np.column_stack([centres + tile.origin[::-1], noise.strengths(spots), heights])
        found.append(rows[tile.owns(centres[:, ::-1])])
    typical = float(noise.heights(np.maximum(sigma / steps, 1)))
    return _one_per_plateau(np.concatenate(found), image, sigma / steps), typical


def _one_per_plateau(rows: Array, image: Array, sigmas: Array) -> Array:
    """A saturated spot is flat on top, so it is fitted as a ring of spots. The strongest is kept.

    Plateaus that have run together are told apart by their middles.
    """
    is_flat = ndimage.grey_opening(image == image.max(), 2, axes=(-2, -1))
    if not (len(rows) and is_flat.any()):
        return rows
    depth = ndimage.gaussian_filter(is_flat * 1.0, sigmas)
    middles, _ = ndimage.label(is_flat & (depth == ndimage.maximum_filter(depth * is_flat, 3)))
    _, nearest = ndimage.distance_transform_edt(middles == 0, 1 / sigmas, return_indices=True)
    rows = rows[np.argsort(-rows[:, -2])]
    points = rows[:, -3::-1]
    is_on = values_at(ndimage.distance_transform_edt(~is_flat, 1 / sigmas) <= LEAST_GAP, points)
    pixels = rows[is_on, :-2].round().astype(int).T
    _, strongest = np.unique(middles[*nearest[:, *pixels]], return_index=True)
    return np.concatenate([rows[~is_on], rows[is_on][strongest]])


def _fitted(
    image: Array, smooth: Array, where: Array, sigma: float, noise: _Noise, steps: Array
) -> Array:
    """The spots that start out in the mask `where`, as `spot_fit` has them."""
    width = 2 * round(DIFFUSE_RADIUS * sigma) + 1
    widest = np.maximum(sigma * np.array([DEEPEST, WIDEST, WIDEST])[-image.ndim :] / steps, 1)
    # An opening holds no spot, however dense they are. A median is truer once they are taken out.
    diffuse = ndimage.grey_opening(smooth, width, axes=(-2, -1))
    spots = _first_guess(image - diffuse, sigma, noise, steps)
    spots = spots[values_at(where, parts(spots)[1][:, ::-1])]
    for splits_left in range(SPLITS, -1, -1):
        spots = fit(spots, image - diffuse, widest)
        spots = _without_duplicates(spots[np.argsort(-spots[:, 0], kind="stable")])
        spots = spots[noise.strengths(spots) > LEAST_STRENGTH]
        if splits_left and len(spots):
            rest = image - render(spots, image.shape)
            diffuse = ndimage.median_filter(rest, width, axes=[-2])  # far faster than a square
            diffuse = ndimage.median_filter(diffuse, width, axes=[-1])
            spots = _with_pairs_split(spots, rest - diffuse, noise)
    return spots[spots[:, -1] < widest[-1]]


def _noise_in(image: Array, smooth: Array, inside: Array) -> _Noise:
    """That of the pixels is from second differences along y and x, to which spots add little."""
    differences = image
    for axis in (-2, -1):
        differences = ndimage.correlate1d(differences, [1, -2, 1], axis)
    pixels = 1.4826 * np.median(np.abs(differences[inside])) / 6
    # Where most pixels are black, that median is 0, and every stray photon would be a spot.
    is_black = image == image.min()
    is_stray = ~is_black & (ndimage.uniform_filter(is_black * 1.0, 3, axes=(-2, -1)) > 0.7)
    if is_stray.any():
        pixels = max(pixels, np.median(image[is_stray]) - image.min())
    diffuse = max(np.quantile(smooth[inside], 0.45) - np.quantile(smooth, 0.05), 0)
    return _Noise(max(pixels, 1e-4 * np.abs(image).max(), 1e-30), TEXTURE * diffuse)


def _first_guess(image: Array, sigma: float, noise: _Noise, steps: Array) -> Array:
    """The peaks of the Laplacian of Gaussian, at a scale below `sigma` and at one above."""
    guesses = []
    for scale in (2 * sigma / 3, 4 * sigma / 3):
        sigmas = np.maximum(scale / steps, 0.7)
        smooth = ndimage.gaussian_filter(image, sigmas)
        heights = -2 * scale**2 * ndimage.laplace(smooth, axes=(-2, -1))
        is_peak = heights == ndimage.maximum_filter(heights, 3)
        peaks = np.argwhere(is_peak & (heights > LEAST_STRENGTH * noise.heights(sigmas)))
        guesses.append(np.c_[heights[*peaks.T], peaks, np.tile(sigmas, (len(peaks), 1))])
    return _without_duplicates(np.concatenate(guesses))


def _without_duplicates(spots: Array) -> Array:
    """Of spots that are nearer than LEAST_GAP, only the first."""
    _, centres, sigmas = parts(spots)
    gaps = np.linalg.norm((centres[:, None] - centres) / ((sigmas[:, None] + sigmas) / 2), axis=-1)
    return spots[~np.tril(gaps < LEAST_GAP, -1).any(axis=1)]


def _with_pairs_split(spots: Array, residual: Array, noise: _Noise) -> Array:
    """With two narrower spots in place of each that is elongated."""
    heights, _, sigmas = parts(spots)
    elongation = elongations(spots, residual)
    is_pair = np.abs(elongation) > np.maximum(noise.heights(sigmas), LEAST_ELONGATION * heights)
    halves, angles = spots[is_pair], np.angle(elongation[is_pair]) / 2
    halves[:, -2:] *= 0.75
    apart = np.zeros_like(halves)
    parts(apart)[1][:, -2:] = halves[:, -1:] * np.column_stack([np.sin(angles), np.cos(angles)])
    return np.concatenate([spots[~is_pair], halves - apart, halves + apart])
