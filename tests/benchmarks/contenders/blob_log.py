"""scikit-image's Laplacian of Gaussian."""

from itertools import product

import numpy as np
from skimage.feature import blob_log

from contenders.classical import save_best, with_saved
from unclump.core.objects import Objects
from unclump.evaluation.points import point_scores
from unclump.imaging.scaling import rescale_points, resize, scaled_shape

SIGMAS = (1.4, 2.0, 2.8, 4.0, 5.6)  # the least, in working pixels; the most is twice that
THRESHOLDS = np.geomspace(0.02, 0.32, 9)


def train(contest, folder, _seconds):
    grid = [{"sigma": s, "threshold": t} for s, t in product(SIGMAS, THRESHOLDS)]
    save_best(_find, grid, lambda pairs: point_scores(pairs, contest.radius)["F1"], contest, folder)


def load(folder):
    return with_saved(_find, folder)


def _find(plane, scale, sigma, threshold):
    shape = scaled_shape(plane.shape, scale)
    blobs = blob_log(resize(plane, shape), sigma, 2 * sigma, num_sigma=4, threshold=threshold)
    return Objects.of(plane.shape, rescale_points(blobs[:, 1::-1], shape, plane.shape))
