"""A small network that draws one object's mask, in a window around its point."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.nets.architecture import Architecture
from unclump.nets.unet import Decoder, Encoder, Pointwise

WHEREABOUTS = 3


class MaskHead(nn.Module):
    """It attends to one object, so it can follow a faint edge through a clump. Masks may overlap.

    `squeeze` turns another network's `features` into the few that are `kept`. Its inputs are
    windows of those, then as many `hints`, then the `whereabouts`.
    """

    def __init__(self, features: int, kept: int, hints: int, shape: Architecture) -> None:
        super().__init__()
        channels = kept + hints + WHEREABOUTS
        self.detail = 2 // shape.oversample  # output pixels per input pixel
        self.squeeze = Pointwise(features, kept)
        self.encoder = Encoder(channels, shape)
        self.decoder = Decoder(shape.widths[:-1], shape)
        self.coarse = Pointwise(shape.widths[0], 4)
        self.fine = Pointwise(channels, self.detail**2)

    def draw(self, parts: list[Tensor]) -> Tensor:
        """(n, c, side, side) inputs -> (n, detail * side, detail * side) logits."""
        inputs = torch.cat([p.contiguous(memory_format=torch.channels_last) for p in parts], dim=1)
        coarse = F.pixel_shuffle(self.coarse(self.decoder(self.encoder(inputs))), 2)
        return (coarse + F.pixel_shuffle(self.fine(inputs), self.detail))[:, 0]


def window_pixels(points: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """The columns (n, 1, window) and rows (n, window, 1) of the window around each x, y point."""
    steps = torch.arange(window, device=points.device) - window // 2
    centres = torch.floor(points + 0.5).long()
    return (centres[:, :1] + steps)[:, None, :], (centres[:, 1:] + steps)[:, :, None]


def cut_windows(maps: Tensor, images: Tensor, points: Tensor, window: int) -> Tensor:
    """(n, c, window, window) from (batch, c, h, w), around points in the given `images`."""
    _, channels, height, width = maps.shape
    x, y = window_pixels(points, window)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    flat = (images[:, None, None] * height + y.clamp(0, height - 1)) * width + x.clamp(0, width - 1)
    # Unlike plain indexing, index_select sums its gradient in a repeatable order on a CPU.
    cut = maps.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, flat.flatten())
    return (cut.view(*flat.shape, channels) * inside[..., None]).permute(0, 3, 1, 2)


def whereabouts(points: Tensor, window: int) -> Tensor:
    """(n, 3, window, window): x and y from each point, in half windows, and the point itself."""
    x, y = window_pixels(points, window)
    dx, dy = torch.broadcast_tensors(x - points[:, :1, None], y - points[:, 1:, None])
    spot = 2 * (1 - torch.hypot(dx, dy) / 4).clamp(min=0)
    return torch.stack([2 * dx / window, 2 * dy / window, spot], dim=-1).permute(0, 3, 1, 2)


def mask_loss(logits: Tensor, masks: Tensor, known: Tensor) -> Tensor:
    """Cross entropy plus soft Dice. All three are (n, h, w)."""
    found, masks = logits.sigmoid() * known, masks * known
    shared, total = (found * masks).sum((1, 2)), (found.square() + masks.square()).sum((1, 2))
    errors = F.binary_cross_entropy_with_logits(logits, masks, known)
    return 4 * errors + (1 - 2 * shared / (total + 1)).mean()


def likely_points(heat: Tensor, odds: Tensor, rng: np.random.Generator) -> Tensor:
    """(n, 2) x, y: where the detector might put each object, so the head learns from real errors.

    `heat` is the detector's map for each, and `odds` how near a pixel is to being its own point.
    """
    weights = (heat.double() ** 3 * odds).flatten(1).cpu().numpy() + 1e-30
    totals = weights.cumsum(axis=1)
    drawn = (totals < rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)
    y, x = np.divmod(drawn, heat.shape[-1])
    return torch.tensor(np.column_stack([x, y]) + rng.uniform(-0.49, 0.49, (len(x), 2))).to(heat)
