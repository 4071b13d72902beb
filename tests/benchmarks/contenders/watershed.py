"""Otsu's threshold, and a watershed from the peaks of the distance to the background."""

from itertools import product

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from contenders.classical import save_best, with_saved
from unclump.core.objects import Objects
from unclump.core.outlines import outlines_of_labels
from unclump.evaluation.masks import mask_scores

GRID = {"blur": (0, 1, 2), "factor": (0.55, 0.7, 0.85, 1), "gap": (2, 3, 5), "least": (5, 20, 35)}


def train(contest, folder, _seconds):
    """It is tuned on the validation images' outlines, which `heatmap` never sees."""
    grid = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]
    save_best(_find, grid, lambda pairs: mask_scores(pairs)["object_F1"], contest, folder)


def load(folder):
    return with_saved(_find, folder)


def _find(plane, scale, blur, factor, gap, least):
    smooth = ndimage.gaussian_filter(plane, blur)
    cells = ndimage.binary_fill_holes(smooth > factor * threshold_otsu(smooth))
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(cells), 1)
    peaks = peak_local_max(depth, gap, exclude_border=False, labels=ndimage.label(cells)[0])
    seeds = np.zeros(plane.shape, int)
    seeds[tuple(peaks.T)] = 1 + np.arange(len(peaks))
    outlines = outlines_of_labels(watershed(-depth, seeds, mask=cells))
    return Objects.of(plane.shape, outlines=[o for o in outlines if o.area >= least])
