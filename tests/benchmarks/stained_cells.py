"""Generated cells with a known outline, and a stain of their cytoplasm or their membrane."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.stats import qmc
from skimage.segmentation import find_boundaries

from unclump.core.objects import Objects
from unclump.core.outlines import outlines_of_labels

DIAMETER = 16
STAINS = ("flat", "domed", "membrane", "hazy membrane")


def stained_cells(stain, share, seed=0, brightness=200, side=256):
    """The nuclei, their cells and the image, with this `share` of a confluent sheet's cells.

    Cells differ fivefold in brightness, nuclei lie off their centres, and the light is uneven.
    """
    rng = np.random.default_rng(seed)
    centres = qmc.PoissonDisk(2, radius=2.2 * DIAMETER / side, rng=rng).fill_space() * (side - 1)
    pixels = np.moveaxis(np.indices((side, side)), 0, -1)
    warp = ndimage.gaussian_filter(rng.normal(0, 100, pixels.shape), (10, 10, 0))
    nearest = KDTree(centres).query(pixels + warp)[1]
    kept = np.unique(nearest)
    kept = kept[rng.random(len(kept)) < share]
    cells = np.where(np.isin(nearest, kept), np.searchsorted(kept, nearest) + 1, 0)
    depth = ndimage.distance_transform_edt(~find_boundaries(cells))
    nuclei = np.zeros_like(cells)
    for label in range(1, len(kept) + 1):
        inside = cells == label
        room = min(0.6 * DIAMETER, depth[inside].max())
        centre = rng.choice(np.argwhere(inside & (depth >= room)))
        nuclei[inside & (np.linalg.norm(pixels - centre, axis=-1) <= DIAMETER / 2)] = label
    profile = {
        "flat": np.where(nuclei, 0.5, 1),
        "domed": 0.3 + depth / DIAMETER,
        "membrane": depth < 1,
        "hazy membrane": np.where(depth < 1, 1, 0.25),
    }[stain]
    levels = np.r_[0, brightness * rng.lognormal(0, 0.5, len(kept))]
    image = 100 + ndimage.gaussian_filter(levels[cells] * profile, 1)
    image = rng.poisson(image * np.linspace(0.85, 1.15, side))
    as_objects = (Objects.of(cells.shape, outlines=outlines_of_labels(k)) for k in (nuclei, cells))
    return *as_objects, image.astype(np.uint16)


def area_over_true(found, truth):
    """The summed area of the cells that have an outline, over that of their true outlines."""
    pairs = zip(found.outlines, truth.outlines, strict=True)
    ours, true = np.sum([(cell.area, whole.area) for cell, whole in pairs if cell], axis=0)
    return ours / true
