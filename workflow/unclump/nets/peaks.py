"""Points as Gaussian peaks in a map, and back."""

from functools import reduce

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from unclump.core.arrays import Array, values_at

LOWEST_PEAK = 0.03


def along_axes(values: Tensor) -> list[Tensor]:
    """(n, axes, size) -> a tensor for x, y(, z), shaped to broadcast to (n, size, size, ...)."""
    count, axes, size = values.shape
    shapes = ([size if k == axis else 1 for k in reversed(range(axes))] for axis in range(axes))
    return [values[:, axis].reshape(count, *shape) for axis, shape in enumerate(shapes)]


def distances(points: Tensor, size: int) -> Tensor:
    """(n, size, size): from each of the (n, 2) x, y points to every pixel."""
    offsets = (torch.arange(size, device=points.device) - points[:, :, None]).square()
    return (offsets[:, 0, None, :] + offsets[:, 1, :, None]).sqrt()


def gaussians(points: Tensor, sigmas: Tensor | float, size: int) -> Tensor:
    """(n, size, size, ...): a peak of height 1 at each point."""
    steps = torch.arange(size, device=points.device)
    scaled = (steps - points[:, :, None]) / torch.as_tensor(sigmas).reshape(-1, 1, 1)
    # The far tails are cut, because arithmetic on denormal floats is many times slower.
    return reduce(torch.mul, along_axes(torch.exp(-0.5 * scaled.square().clamp(max=40))))


def peak_targets(peaks: Tensor, labels: Tensor, classes: int) -> Tensor:
    """(n, *shape) peaks -> (1 + classes, *shape) probabilities, with the background first."""
    targets = peaks.new_zeros(1 + classes, *peaks.shape[1:])
    if len(peaks):
        height, highest = peaks.max(dim=0, keepdim=True)
        targets.scatter_(0, 1 + labels[highest], height)
    targets[0] = 1 - targets.sum(dim=0)
    return targets


def find_peaks(heat: Array, radius: int) -> tuple[Array, Array]:
    """The (n, axes) positions, to a fraction of a pixel, and heights of a map's local maxima."""
    highest = (heat == _local_maximum(heat, radius)) & (heat > LOWEST_PEAK)
    plateaus, _ = ndimage.label(highest, np.ones((3,) * heat.ndim))
    pixels = np.argwhere(highest)[np.unique(plateaus[highest], return_index=True)[1], ::-1]
    last = np.subtract(heat.shape[::-1], 1)

    def logs(step: Array) -> Array:
        mirrored = last - np.abs(last - np.abs(pixels + step))
        return np.log(values_at(heat, mirrored).clip(1e-6))

    shifts = [_vertex(logs(-step), logs(0 * step), logs(step)) for step in np.eye(heat.ndim)]
    return pixels + np.transpose(shifts), values_at(heat, pixels)


def _local_maximum(values: Array, radius: int) -> Array:
    """scipy's maximum filter over a square or cube, but several times as fast for a small one."""
    for axis in range(values.ndim):
        source, values = values.swapaxes(0, axis), values.copy()
        result = values.swapaxes(0, axis)
        for step in range(1, radius + 1):
            np.maximum(result[step:], source[:-step], out=result[step:])
            np.maximum(result[:-step], source[step:], out=result[:-step])
    return values


def classed_peaks(probabilities: Array, radius: int) -> tuple[Array, Array, Array]:
    """`find_peaks` for a (1 + classes, *shape) map, with each peak's class index too."""
    points, heights = find_peaks(1 - probabilities[0], radius)
    return points, heights, values_at(np.moveaxis(probabilities[1:], 0, -1), points).argmax(axis=1)


def _vertex(before: Array, centre: Array, after: Array) -> Array:
    """The top of the parabola through three values, kept within the middle one's pixel."""
    return ((after - before) / (2 * (2 * centre - before - after) + 1e-9)).clip(-0.499, 0.499)
