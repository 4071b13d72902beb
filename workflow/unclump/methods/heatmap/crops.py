"""Training images at the working scale, and augmented crops of them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from unclump.core.arrays import Array, Shape, values_at
from unclump.core.examples import Example
from unclump.core.outlines import Outline
from unclump.imaging.scaling import rescale_points, resize, resize_window
from unclump.imaging.shapes import elongation, width_of
from unclump.methods.heatmap.plan import MOST_STRETCH, HeatmapPlan
from unclump.nets.augment import Warp, change_gain, change_intensity, finer, random_centre, sample
from unclump.nets.peaks import gaussians, peak_targets
from unclump.nets.tiling import network_input

NARROWEST_PEAK, WIDEST_PEAK = 0.8, 2.0  # as multiples of a typical cell's
POINT_DRIFT, DRIFT_PER_ELONGATION = 1.0, 0.7  # in peak widths
LEAST_MAGNIFICATION, MOST_MAGNIFICATION = 1.5, 7.0


class Crop(NamedTuple):
    """One input, whose output has the side s, with n of its cells' outlines. Or likewise cubes.

    Attributes:
        image: (channels, 2 s, 2 s).
        peaks: (1 + classes, s, s) probabilities.
        density: (s, s) the sum of an equal Gaussian at each dot.
        known: (s, s) 1 where the dots are complete.
        masks: (n, 2 s, 2 s) the share of each pixel that each cell covers.
        nearness: (n, s, s) how well each pixel would serve as each cell's point.
    """

    image: Tensor
    peaks: Tensor
    density: Tensor
    known: Tensor
    masks: Tensor
    nearness: Tensor


class Mask(NamedTuple):
    """One cell's outline at the input's scale. `origin` and `span` are in working pixels."""

    cell: int
    values: Tensor
    origin: Tensor
    span: tuple[float, ...]
    drift: float

    @classmethod
    def of(cls, cell: int, outline: Outline, full: Shape, plan: HeatmapPlan, sigma: float) -> Self:
        fine = tuple(2 * side for side in plan.working(full))
        values, origin = resize_window(outline.mask, outline.origin, full, fine)
        length = elongation(outline, plan.z_step) * plan.scale
        return cls(
            cell=cell,
            values=torch.tensor(values)[None, None],
            origin=torch.tensor(origin[::-1]) / 2,
            span=tuple(side / 2 for side in values.shape),
            drift=POINT_DRIFT * sigma + DRIFT_PER_ELONGATION * length,
        )


@dataclass(frozen=True)
class DottedImage:
    """`learned` are the points inside its region, and `masks` those cells' outlines, if any."""

    shape: Shape
    image: Tensor
    known: Tensor
    points: Tensor
    sigmas: Tensor
    labels: Tensor
    learned: Array
    masks: list[Mask]

    @classmethod
    def of(cls, example: Example, areas: Array, plan: HeatmapPlan) -> Self:
        objects = example.objects
        full = objects.shape
        shape = plan.working(full)
        region = np.ones(full, bool) if example.region is None else example.region
        points = rescale_points(objects.points, full, shape)
        learned = values_at(region, objects.points)
        sigmas = peak_widths(areas, plan)
        masks = [
            Mask.of(k, outline, full, plan, sigmas[k])
            for k, outline in enumerate(objects.outlines)
            if outline and learned[k]
        ]
        normalised = plan.normalise(example.image)
        return cls(
            shape=shape,
            image=network_input(normalised, shape, plan.architecture).contiguous(),
            known=torch.from_numpy(resize(region, shape))[None, None],
            points=torch.tensor(points).float(),
            sigmas=torch.tensor(sigmas).float(),
            labels=torch.tensor(objects.labels(plan.classes)),
            learned=points[learned],
            masks=masks,
        )

    def random_crop(self, plan: HeatmapPlan, most_masks: int, rng: np.random.Generator) -> Crop:
        centre = random_centre(self.learned, self.shape, plan.crop, rng)
        return self._crop(Warp.random(plan.crop, centre, plan.stretch, rng), plan, most_masks, rng)

    def outlined_crop(self, plan: HeatmapPlan, most_masks: int, rng: np.random.Generator) -> Crop:
        """One that shows an outlined cell, stretched well, since there are few shapes to learn."""
        point = self.points[self.masks[rng.integers(len(self.masks))].cell].numpy()
        centre = point + rng.uniform(-plan.crop / 4, plan.crop / 4, plan.axes)
        return self._crop(Warp.random(plan.crop, centre, MOST_STRETCH, rng), plan, most_masks, rng)

    def magnified_crop(self, plan: HeatmapPlan, rng: np.random.Generator) -> Crop:
        """A giant cell. It teaches the head to go on to a cell's edge, and the peaks nothing.

        Otherwise the head would draw a cell of the usual size in the middle of a larger one.
        """
        mask = self.masks[rng.integers(len(self.masks))]
        zoom = math.exp(rng.uniform(*np.log([LEAST_MAGNIFICATION, MOST_MAGNIFICATION])))
        centre = (
            self.points[mask.cell].numpy() + rng.uniform(-1, 1, plan.axes) * plan.crop / 3 / zoom
        )
        warp = Warp.random(plan.crop, centre, plan.stretch, rng)
        warp = replace(warp, matrix=warp.matrix / zoom)
        crop = self._crop(warp, plan, 0, rng)
        masks = self._sampled([mask], warp.grid())
        anywhere_on_it = (_coarse(masks) > 0.9).float()
        return crop._replace(known=0 * crop.known, masks=masks, nearness=anywhere_on_it)

    def _crop(
        self, warp: Warp, plan: HeatmapPlan, most_masks: int, rng: np.random.Generator
    ) -> Crop:
        grid = warp.grid()
        near = (self.points - warp.centre).norm(dim=1) < plan.crop * math.sqrt(plan.axes / 2)
        points = warp.to_crop(self.points[near])
        peaks = gaussians(points, self.sigmas[near], plan.crop)
        image = sample(self.image[None], finer(grid, plan.architecture.oversample), self.shape)[0]
        placed = torch.full_like(self.points, -1).index_put((near,), points)
        chosen = self._masks_in(placed, plan.crop, most_masks, rng)
        masks = self._sampled(chosen, grid)
        drifts = torch.tensor([mask.drift for mask in chosen], dtype=torch.float32)
        nearness = gaussians(placed[[mask.cell for mask in chosen]], drifts, plan.crop)
        return Crop(
            image=change_intensity(change_gain(image, rng), rng),
            peaks=peak_targets(peaks, self.labels[near], len(plan.classes)),
            density=gaussians(points, plan.sigma, plan.crop).sum(dim=0),
            known=sample(self.known, grid[None], self.shape)[0, 0],
            masks=masks,
            nearness=nearness * (_coarse(masks) + 0.01),
        )

    def _masks_in(
        self, placed: Tensor, side: int, most: int, rng: np.random.Generator
    ) -> list[Mask]:
        """A random few of those whose cells have been `placed` in the crop."""
        inside = ((placed > 0) & (placed < side - 1)).all(dim=1).tolist()
        options = [mask for mask in self.masks if inside[mask.cell]]
        return [options[k] for k in rng.permutation(len(options))[:most]]

    def _sampled(self, masks: list[Mask], grid: Tensor) -> Tensor:
        if not masks:
            return torch.zeros(0, *(2 * side for side in grid.shape[:-1]))
        fine = finer(grid, 2)
        return torch.cat([sample(m.values, fine - m.origin, m.span)[0] for m in masks])


def _coarse(masks: Tensor) -> Tensor:
    return masks[:, *[slice(None, None, 2)] * (masks.ndim - 1)]


def peak_widths(areas: Array, plan: HeatmapPlan) -> Array:
    """Each dot's σ in working pixels, which is wider for a cell with a larger area.

    The middle of a large cell is less certain. Asked for it exactly, a network answers with a
    low peak, or with two.
    """
    sizes = width_of(areas, plan.z_step) / plan.diameter
    return plan.sigma * np.nan_to_num(sizes, nan=1.0).clip(NARROWEST_PEAK, WIDEST_PEAK)
