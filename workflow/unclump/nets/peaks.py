"""Points as Gaussian peaks in a map, and back."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from unclump.core.objects import Array

LOWEST_PEAK = 0.03


def distances(points: Tensor, size: int) -> Tensor:
    """(n, size, size): from each of the (n, 2) x, y points to every pixel."""
    offsets = (torch.arange(size, device=points.device) - points[:, :, None]).square()
    return (offsets[:, 0, None, :] + offsets[:, 1, :, None]).sqrt()


def gaussians(points: Tensor, sigmas: Tensor | float, size: int) -> Tensor:
    """(n, size, size): a peak of height 1 at each point."""
    steps = torch.arange(size, device=points.device)
    scaled = (steps - points[:, :, None]) / torch.as_tensor(sigmas).reshape(-1, 1, 1)
    # The far tails are cut, because arithmetic on denormal floats is many times slower.
    x, y = torch.exp(-0.5 * scaled.square().clamp(max=40)).unbind(dim=1)
    return y[:, :, None] * x[:, None, :]


def peak_targets(peaks: Tensor, labels: Tensor, classes: int) -> Tensor:
    """(n, h, w) peaks -> (1 + classes, h, w) probabilities, with the background first."""
    targets = peaks.new_zeros(1 + classes, *peaks.shape[1:])
    if len(peaks):
        height, highest = peaks.max(dim=0, keepdim=True)
        targets.scatter_(0, 1 + labels[highest], height)
    targets[0] = 1 - targets.sum(dim=0)
    return targets


def find_peaks(heat: Array, radius: int) -> tuple[Array, Array]:
    """The (n, 2) x, y positions, to a fraction of a pixel, and heights of a map's local maxima."""
    highest = (heat == ndimage.maximum_filter(heat, 2 * radius + 1)) & (heat > LOWEST_PEAK)
    plateaus, _ = ndimage.label(highest, np.ones((3, 3)))
    y, x = np.nonzero(highest)
    first = np.unique(plateaus[y, x], return_index=True)[1]
    y, x = y[first], x[first]
    logs = np.log(np.pad(heat, 1, mode="reflect").clip(1e-6))
    centre = logs[y + 1, x + 1]
    dx = _vertex(logs[y + 1, x], centre, logs[y + 1, x + 2])
    dy = _vertex(logs[y, x + 1], centre, logs[y + 2, x + 1])
    return np.stack([x + dx, y + dy], axis=1), heat[y, x]


def classed_peaks(probabilities: Array, radius: int) -> tuple[Array, Array, Array]:
    """`find_peaks` for a (1 + classes, h, w) map, with each peak's class index too."""
    points, heights = find_peaks(1 - probabilities[0], radius)
    x, y = np.floor(points + 0.5).astype(int).T
    return points, heights, probabilities[1:, y, x].argmax(axis=0)


def _vertex(before: Array, centre: Array, after: Array) -> Array:
    """The top of the parabola through three values, kept within the middle one's pixel."""
    return ((after - before) / (2 * (2 * centre - before - after) + 1e-9)).clip(-0.499, 0.499)
