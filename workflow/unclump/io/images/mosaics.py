"""Counting each place once where the tiles of a mosaic overlap.

Tiles stay separate samples. A place that several tiles show is counted in the one whose centre is
nearest, so a cell at a seam is counted in a tile that shows all of it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, product
from pathlib import Path

import numpy as np

from unclump.core.arrays import Array, Shape, part_inside
from unclump.io.images.decoding import open_scenes
from unclump.io.images.scenes import WHOLE, Scene

# The eight ways that a camera can sit on a stage, as matrices from the stage's x, y to the image's.
ORIENTATIONS = [
    np.diag(signs)[order] for order in ([0, 1], [1, 0]) for signs in product((1, -1), repeat=2)
]
# As a share of a tile's side. Positions that are nearer than this are one field, imaged again.
MIN_STEP = 0.25
MAX_TILES_COMPARED = 25
THUMBNAIL_SIDE = 128
MIN_CORRELATION = 0.3


def overlaps_another(scenes: Sequence[Scene], tile: Scene) -> bool:
    """Whether a scene is a tile that overlaps another, by the stage positions alone."""
    return bool(_overlapping(_offsets(_scan_of(scenes, tile), tile), tile.shape).any())


def tile_region(path: Path, index: int) -> Array | None:
    """(h, w) True where a file's scene is to be counted. None unless it overlaps another."""
    with open_scenes(path) as scenes:
        tile = scenes[index]
        scan = _scan_of(scenes, tile)
        if len(scan) < 2:
            return None
        first = scenes.index(scan[0])
    offsets = _offsets(scan, tile) @ _orientation(path, path.stat().st_mtime_ns, first).T
    neighbours = offsets[_overlapping(offsets, tile.shape)]
    if not len(neighbours):
        return None
    height, width = tile.shape
    y, x = np.ogrid[(1 - height) / 2 : height / 2, (1 - width) / 2 : width / 2]
    region = np.ones(tile.shape, bool)
    for dx, dy in np.rint(neighbours):
        is_shown = (abs(x - dx) < width / 2) & (abs(y - dy) < height / 2)
        # The shift by a fraction of a pixel gives a tie to just one of the two tiles.
        is_nearer = (x + 0.01) * dx + (y + 0.0001) * dy > (dx**2 + dy**2) / 2
        region &= ~(is_shown & is_nearer)
    return region


def _scan_of(scenes: Sequence[Scene], tile: Scene) -> list[Scene]:
    """The tiles that were scanned with this one, and itself. Empty if it has no known position."""
    if not (tile.stage and tile.calibration.pixel_size_um) or tile.passed_over:
        return []
    return [
        other
        for other in scenes
        if other.stage and other.stage.scan == tile.stage.scan and not other.passed_over
        if (other.shape, other.calibration) == (tile.shape, tile.calibration)
    ]


def _offsets(scan: Sequence[Scene], origin: Scene) -> Array:
    """(n, 2) the stage's x, y of each tile from `origin`, in pixels."""
    positions = np.array([tile.stage[:2] for tile in (origin, *scan) if tile.stage]).reshape(-1, 2)
    return (positions[1:] - positions[:1]) / (origin.calibration.pixel_size_um or 1)


def _overlapping(offsets: Array, shape: Shape) -> Array:
    steps = (np.abs(np.rint(offsets)) / shape[::-1]).max(axis=-1)
    return (steps >= MIN_STEP) & (steps < 1)


@lru_cache
def _orientation(path: Path, _modified: int, index: int) -> Array:
    """The one in which the tiles' overlaps show the same things, since files seldom say it."""
    with open_scenes(path) as scenes:
        scan = _scan_of(scenes, scenes[index])
        offsets = _offsets(scan, scan[len(scan) // 2])
        nearest = np.argsort(np.hypot(*offsets.T))[:MAX_TILES_COMPARED]
        factor = math.ceil(max(scan[0].shape) / THUMBNAIL_SIDE)
        thumbnails = [_thumbnail(scan[k], factor) for k in nearest]
    scores = [_correlation(thumbnails, offsets[nearest] @ one.T / factor) for one in ORIENTATIONS]
    if max(scores) > MIN_CORRELATION:
        return ORIENTATIONS[np.argmax(scores)]
    # The overlaps are empty, or there are none. Tiles that are not square still tell x from y.
    return min(ORIENTATIONS, key=lambda one: _largest_overlap(offsets @ one.T, scan[0].shape))


def _largest_overlap(offsets: Array, shape: Shape) -> float:
    """As a share of a tile's area."""
    neighbours = offsets[_overlapping(offsets, shape)]
    return float(np.prod(1 - np.abs(neighbours) / shape[::-1], axis=1).max(initial=0))


def _thumbnail(tile: Scene, factor: int) -> Array:
    """Of the middle plane, without the shading that all tiles share."""
    from scipy.ndimage import uniform_filter  # slow to import, and few files are mosaics
    from skimage.measure import block_reduce

    pixels = tile.read({axis: length // 2 for axis, length in tile.axes.items()}, WHOLE)
    height, width = (side - side % factor for side in tile.shape)
    small = block_reduce(pixels[:height, :width].mean(axis=2), factor, np.mean)
    return uniform_filter(small, 3) - uniform_filter(small, max(small.shape) // 4)


def _correlation(tiles: list[Array], offsets: Array) -> float:
    """Between the two views of every overlap, pooled."""
    shape, sums = tiles[0].shape, np.zeros(3)
    for i, j in combinations(range(len(tiles)), 2):
        if _overlapping(offsets[j] - offsets[i], shape):
            shift = np.rint(offsets[j] - offsets[i]).astype(int)[::-1]
            one, other = tiles[i][part_inside(-shift, shape)], tiles[j][part_inside(shift, shape)]
            sums += np.sum(one * other), np.sum(one**2), np.sum(other**2)
    return float(sums[0] / (np.sqrt(sums[1] * sums[2]) or 1))
