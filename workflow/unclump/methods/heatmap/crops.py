"""Training images at the working scale, and augmented crops of them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from unclump.core.arrays import Array, Shape, values_at
from unclump.core.examples import Example
from unclump.imaging.degradations import compressed, decompressed, degraded, log_uniform
from unclump.imaging.scaling import rescale_points, resize
from unclump.methods.heatmap.plan import MOST_STRETCH, HeatmapPlan
from unclump.methods.heatmap.targets import SEEDS, MaskAtlas, peak_axes, peaks_at
from unclump.nets.augment import Warp, random_centre, sample, upsample_grid
from unclump.nets.masks import cut_at, window_steps
from unclump.nets.peaks import gaussians, peak_targets
from unclump.nets.tiling import network_input

GIANT_SIZES, UNET_GIANT_SIZES = (1.8, 3.5), (1.5, 7.0)  # as multiples of a typical cell's
HIDDEN = 0.6  # of a typical cell's area. Behind less than that, a cell can still be seen

# Changes a crop's (channels, *shape) linear values, before they are degraded.
Recolouring = Callable[[Array, Generator], Array]


class Crop(NamedTuple):
    """One input, whose output has the side s, with n of its cells' outlines. Or likewise cubes.

    Attributes:
        image: (channels, 2 s, 2 s).
        peaks: (1 + classes, s, s) probabilities.
        density: (s, s) the sum of an equal Gaussian at each dot.
        known: (s, s) each pixel's weight in the loss: 0 where dots may be missing.
        seeds, strides: (n, 2) x, y and (n,), which place a window of the side w on each cell.
        masks: (n, 2, 2 w, 2 w) the share of each pixel that the cell covers, and where it is seen.
    """

    image: Tensor
    peaks: Tensor
    density: Tensor
    known: Tensor
    seeds: Tensor
    strides: Tensor
    masks: Tensor


class TrainingImage(NamedTuple):
    """In working pixels. `learned` are the points inside its region, and only those have masks.

    `sigmas` are the (n, axes, axes) `peak_axes` of its cells.
    """

    image: Tensor
    known: Tensor
    points: Tensor
    sigmas: Tensor
    labels: Tensor
    learned: Tensor
    masks: MaskAtlas

    @classmethod
    def of(cls, example: Example, plan: HeatmapPlan) -> Self:
        objects = example.objects
        full = objects.shape
        shape = plan.working(full)
        region = np.ones(full, bool) if example.region is None else example.region
        points = rescale_points(objects.points, full, shape)
        learned = values_at(region, objects.points)
        sigmas = peak_axes(objects.outlines, plan)
        outlines = [
            o if counts else None for o, counts in zip(objects.outlines, learned, strict=True)
        ]
        normalised = plan.normalise(example.image)
        return cls(
            image=network_input(normalised, shape, plan.architecture).contiguous(),
            known=torch.from_numpy(resize(region, shape))[None, None],
            points=torch.tensor(points).float(),
            sigmas=torch.tensor(sigmas).float(),
            labels=torch.tensor(objects.labels(plan.classes)),
            learned=torch.tensor(points[learned]),
            masks=MaskAtlas.of(outlines, points, sigmas, full, shape),
        )

    @property
    def shape(self) -> Shape:
        return tuple(self.known.shape[2:])

    def random_crop(
        self,
        plan: HeatmapPlan,
        most_masks: int,
        rng: Generator,
        recolour: Recolouring | None = None,
    ) -> Crop:
        centre = random_centre(self.learned.numpy(), self.shape, plan.crop, rng)
        # What lies beyond the image teaches nothing, so a crop shows only a little of that.
        sides = np.array(self.shape[::-1])
        inset = np.minimum(plan.crop / 3, sides / 2)
        warp = Warp.random(plan.crop, centre.clip(inset, sides - inset), plan.stretch, rng)
        return self._crop(warp, plan, most_masks, rng, recolour)

    def noise_crop(self, plan: HeatmapPlan, rng: Generator) -> Crop:
        """Of an empty field. Noise seldom looks like a cell, so it weighs as much as a batch."""
        crop = self.random_crop(plan.model_copy(update={"degradation": 0}), 0, rng)
        return crop._replace(known=plan.batch * crop.known)

    def outlined_crop(self, plan: HeatmapPlan, most_masks: int, rng: Generator) -> Crop:
        """One that shows an outlined cell, stretched well, since there are few shapes to learn."""
        centre = self._an_outlined_point(rng) + rng.uniform(-1, 1, plan.axes) * plan.crop / 4
        return self._crop(Warp.random(plan.crop, centre, MOST_STRETCH, rng), plan, most_masks, rng)

    def magnified_crop(self, plan: HeatmapPlan, rng: Generator) -> Crop:
        """A giant cell, which a treatment may make though no training image holds one.

        A U-Net head meets giants in a shrunken image, so it learns only to go on to their edge.
        """
        zoom = log_uniform(*(GIANT_SIZES if plan.embedding else UNET_GIANT_SIZES), rng)
        centre = self._an_outlined_point(rng) + rng.uniform(-1, 1, plan.axes) * plan.crop / 3 / zoom
        warp = Warp.random(plan.crop, centre, plan.stretch, rng)
        crop = self._crop(replace(warp, matrix=warp.matrix / zoom), plan, 1, rng)
        return crop if plan.embedding else crop._replace(known=0 * crop.known)

    def _an_outlined_point(self, rng: Generator) -> Array:
        return self.points[rng.choice(self.masks.cells)].numpy()

    def _crop(
        self,
        warp: Warp,
        plan: HeatmapPlan,
        most_masks: int,
        rng: Generator,
        recolour: Recolouring | None = None,
    ) -> Crop:
        grid = warp.grid()
        fine = upsample_grid(grid, 2)
        image, hidden, doubtful = self._pixels(fine, plan, rng, recolour)
        corners = grid.flatten(0, -2).aminmax(dim=0)
        spare = 3 * self.sigmas.norm(dim=1)
        near = ((self.points > corners.min - spare) & (self.points < corners.max + spare)).all(
            dim=1
        )
        points = warp.to_crop(self.points[near])
        seen = ~torch.from_numpy(values_at(hidden, 2 * points.numpy() + 0.5))
        points, near = points[seen], near.nonzero()[:, 0][seen]
        peaks = peaks_at(grid, self.points[near], self.sigmas[near])
        known = sample(self.known, grid[None], self.shape)[0, 0]
        inside = near[((points > 0) & (points < plan.crop - 1)).all(dim=1)]
        return Crop(
            image,
            peak_targets(peaks, self.labels[near], len(plan.classes)),
            gaussians(points, plan.sigma, plan.crop).sum(dim=0),
            known * torch.from_numpy(~doubtful[*[slice(None, None, 2)] * plan.axes]),
            *self._windows(
                self._some_masks(inside, most_masks, rng), warp, fine, hidden, plan, rng
            ),
        )

    def _pixels(
        self, fine: Tensor, plan: HeatmapPlan, rng: Generator, recolour: Recolouring | None
    ) -> tuple[Tensor, Array, Array]:
        """The degraded input at the `fine` points, where it hides cells, and what is doubtful."""
        values = decompressed(sample(self.image[None], fine, self.shape)[0].numpy())
        diameter = 2 * plan.scale * plan.diameter
        image, hidden, doubtful = degraded(
            recolour(values, rng) if recolour else values, diameter, rng, plan.degradation
        )
        if hidden.any():
            hidden = hidden & (
                ndimage.uniform_filter(np.float32(hidden), int(diameter / 2)) > HIDDEN
            )
        within = ((fine > -0.5) & (fine < torch.tensor(self.shape[::-1]) - 0.5)).all(dim=-1)
        return torch.from_numpy(compressed(image, plan.normaliser.limit)) * within, hidden, doubtful

    def _some_masks(self, cells: Tensor, most: int, rng: Generator) -> Tensor:
        options = np.flatnonzero(np.isin(self.masks.cells.numpy(), cells.numpy()))
        return torch.from_numpy(rng.permutation(options)[:most])

    def _windows(
        self,
        which: Tensor,
        warp: Warp,
        fine: Tensor,
        hidden: Array,
        plan: HeatmapPlan,
        rng: Generator,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The seeds, strides and masks of a `Crop`."""
        side = plan.window or 0
        if not len(which):
            return torch.zeros(0, plan.axes), which, torch.zeros(0, 2, *[2 * side] * plan.axes)
        chosen = which, torch.from_numpy(rng.integers(SEEDS, size=len(which)))
        seeds = warp.to_crop(self.masks.seeds[chosen]).clamp(0, plan.crop - 1)
        strides = torch.ones_like(which)
        if plan.embedding:  # its pixels are independent, so a large cell's may be sampled
            spans = 2 * self.masks.reaches[chosen] * warp.magnification + 2
            strides = (spans / side).ceil().long().clamp(max=math.ceil(2 * plan.crop / side))
        steps = (2 * window_steps(seeds, side, strides)[..., None] + torch.arange(2)).flatten(2)
        shown = torch.from_numpy(~hidden)[None, ..., None]
        maps = torch.cat([fine, shown, torch.ones_like(shown)], dim=-1).movedim(-1, 1)
        cut = cut_at(maps, torch.zeros_like(which), steps).movedim(1, -1)
        masks = self.masks.read(which, cut[..., :-2]) * cut[..., -2]
        return seeds, strides, torch.stack([masks, cut[..., -1]], dim=1)
