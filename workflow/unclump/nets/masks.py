"""Two heads that draw one object's mask in a window around its point, so masks may overlap."""

from functools import reduce

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.nets.architecture import Architecture
from unclump.nets.devices import channels_last
from unclump.nets.peaks import along_axes
from unclump.nets.unet import Decoder, Encoder, Pointwise

UNIT = 4.0  # in pixels: about a typical object's radius, so that the weights stay near 1


class EmbeddingHead(nn.Module):
    """Draws a mask by comparing each pixel's embedding with that of the object's seed.

    A mask costs only a few products per pixel, so its window can be of any size. A pixel's logit
    is the sum of three terms. One falls with the distance between the centres that the pixel and
    the seed each predict for their object. One is a small network's, from both embeddings and the
    offset between them. The last is a foreground logit for each of the pixel's subpixels.
    """

    def __init__(self, features: int, width: int, axes: int) -> None:
        super().__init__()
        subpixels = 2**axes  # a mask is twice as fine as the features
        self.sizes = [width, axes, subpixels, 2]
        self.embed = Pointwise(features, sum(self.sizes))
        self.from_seed = nn.Linear(sum(self.sizes), width)
        self.from_offset = nn.Linear(axes, width, bias=False)
        self.compare = nn.Sequential(
            nn.ReLU(inplace=True),
            nn.Linear(width, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, subpixels),
        )
        with torch.no_grad():  # it starts out drawing a disk, and from differences of embeddings
            self.embed.weight[width:] *= 0.1
            self.from_seed.weight.copy_(-torch.eye(width, sum(self.sizes)))

    def draw(self, embeddings: Tensor, images: Tensor, seeds: Tensor, steps: Tensor) -> Tensor:
        """(n, 2 side, ...) logits, for (n, axes) seeds and their (n, axes, side) window steps."""
        _, axes, side = steps.shape
        pixels = cut_at(embeddings, images, steps).movedim(1, -1)
        seed = pixels[:, *[slice(side // 2, side // 2 + 1)] * axes]
        embedding, to_centre, foreground, _ = pixels.split(self.sizes, dim=-1)
        _, seed_to_centre, _, spread = seed.split(self.sizes, dim=-1)
        offsets = along_axes((steps - seeds[:, :, None]) / UNIT)

        # Each offset varies along one axis, so it joins the seed's terms while those are small.
        apart, hidden = seeds.new_zeros(()), self.from_seed(seed)
        for axis, offset in enumerate(offsets):
            apart = apart + (to_centre[..., axis] + (offset - seed_to_centre[..., axis])).square()
            hidden = hidden + offset[..., None] * self.from_offset.weight[:, axis]
        level, slope = (UNIT * F.softplus(spread + 0.5)).unbind(dim=-1)
        nearness = level - slope * (apart + 1e-2).sqrt()
        likeness = self.compare(hidden.add_(embedding)).add_(foreground)
        return pixel_shuffle(nearness[:, None].add(likeness.movedim(-1, 1), alpha=UNIT), 2)


class MaskHead(nn.Module):
    """A small U-Net for each object, which can follow a faint edge through a clump.

    `squeeze` turns another network's `features` into the few that are `kept`. Its inputs are
    windows of those, then as many `hints`, then the `offset_channels`.
    """

    def __init__(self, features: int, kept: int, hints: int, shape: Architecture) -> None:
        super().__init__()
        channels = kept + hints + shape.axes + 1
        self.detail = 2 // shape.oversample  # output pixels per input pixel
        self.squeeze = Pointwise(features, kept)
        self.encoder = Encoder(channels, shape)
        self.decoder = Decoder(shape.widths[:-1], shape)
        self.coarse = Pointwise(shape.widths[0], 2**shape.axes)
        self.fine = Pointwise(channels, self.detail**shape.axes)

    def draw(self, parts: list[Tensor]) -> Tensor:
        """(n, c, side, ...) inputs -> (n, detail * side, ...) logits."""
        inputs = channels_last(
            torch.cat([part.movedim(1, -1) for part in parts], -1).movedim(-1, 1)
        )
        coarse = pixel_shuffle(self.coarse(self.decoder(self.encoder(inputs))), 2)
        return coarse + pixel_shuffle(self.fine(inputs), self.detail)


def pixel_shuffle(maps: Tensor, factor: int) -> Tensor:
    """(n, factor ** axes, *shape) -> (n, *finer): each pixel's channels become a block."""
    count, _, *shape = maps.shape
    axes = len(shape)
    blocks = maps.reshape(count, *[factor] * axes, *shape)
    order = [k for axis in range(1, axes + 1) for k in (axes + axis, axis)]
    return blocks.permute(0, *order).reshape(count, *(factor * side for side in shape))


def pixel_unshuffle(maps: Tensor, factor: int) -> Tensor:
    """(n, c, *finer) -> (n, c * factor ** axes, *shape), which undoes `pixel_shuffle`."""
    shape = [side // factor for side in maps.shape[2:]]
    blocks = maps.reshape(*maps.shape[:2], *(k for side in shape for k in (side, factor)))
    order = [*range(3, blocks.ndim, 2), *range(2, blocks.ndim, 2)]
    return blocks.permute(0, 1, *order).reshape(len(maps), -1, *shape)


def window_steps(points: Tensor, window: int, strides: Tensor | None = None) -> Tensor:
    """(n, axes, window): the x, y(, z) of the window around each point.

    With (n,) `strides`, a window takes only every so many pixels, and so spans more.
    """
    steps = torch.arange(window, device=points.device) - window // 2
    if strides is not None:
        steps = steps * strides[:, None, None]
    return torch.floor(points + 0.5).long()[:, :, None] + steps


def window_pixels(points: Tensor, window: int) -> list[Tensor]:
    """The x, y(, z) of the window around each point, each running along its own axis."""
    return along_axes(window_steps(points, window))


def cut_windows(maps: Tensor, images: Tensor, points: Tensor, window: int) -> Tensor:
    """(n, c, window, ...) from (batch, c, *shape), around points in the given `images`."""
    return cut_at(maps, images, window_steps(points, window))


def cut_at(maps: Tensor, images: Tensor, steps: Tensor) -> Tensor:
    """Likewise at the given `window_steps`. Beyond a map's edge, a window holds zeros."""
    _, channels, *shape = maps.shape
    flat = images.view(-1, *[1] * len(shape))
    inside = torch.ones_like(flat, dtype=torch.bool)
    for pixels, side in zip(along_axes(steps)[::-1], shape, strict=True):
        flat = flat * side + pixels.clamp(0, side - 1)
        inside = inside & (pixels >= 0) & (pixels < side)
    # Unlike plain indexing, index_select sums its gradient in a repeatable order on a CPU.
    cut = maps.movedim(1, -1).reshape(-1, channels).index_select(0, flat.flatten())
    cut.index_fill_(0, (~inside).flatten().nonzero()[:, 0], 0)
    return cut.view(*flat.shape, channels).movedim(-1, 1)


def offset_channels(points: Tensor, window: int) -> Tensor:
    """(n, axes + 1, window, ...): the offsets from each point, in half windows, and a spot."""
    steps = torch.arange(window, device=points.device) - window // 2
    offsets = along_axes((torch.floor(points + 0.5) - points)[:, :, None] + steps)
    spot = 2 * (1 - reduce(torch.hypot, offsets) / 4).clamp(min=0)
    ways = [(2 * offset / window).expand_as(spot) for offset in offsets]
    return torch.stack([*ways, spot], dim=-1).movedim(-1, 1)


def mask_loss(logits: Tensor, masks: Tensor, known: Tensor) -> Tensor:
    """Cross entropy plus soft Dice. All three are (n, *shape)."""
    found, masks = logits.sigmoid() * known, masks * known
    shared = (found * masks).flatten(1).sum(dim=1)
    total = (found.square() + masks.square()).flatten(1).sum(dim=1)
    errors = F.binary_cross_entropy_with_logits(logits, masks, known)
    return 4 * errors + (1 - 2 * shared / (total + 1)).mean()


def sample_seeds(heat: Tensor, odds: Tensor, rng: np.random.Generator) -> Tensor:
    """(n, axes): where the detector might put each object, so the head learns from real errors.

    `heat` is the detector's map for each, and `odds` how near a pixel is to being its own point.
    """
    weights = (heat.double() ** 3 * odds).flatten(1).cpu().numpy() + 1e-30
    totals = weights.cumsum(axis=1)
    drawn = (totals < rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)
    pixels = np.column_stack(np.unravel_index(drawn, heat.shape[1:])[::-1])
    return torch.tensor(pixels + rng.uniform(-0.49, 0.49, pixels.shape)).to(heat)
