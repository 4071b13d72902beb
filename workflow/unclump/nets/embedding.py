"""Drawing an object's mask by comparing each pixel's embedding with that of the object's seed.

The network's features are read once. A mask then costs only a few products per pixel, so its
window can be of any size. Each seed is asked on its own, so masks may overlap.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.nets.masks import cut_at, shuffled
from unclump.nets.unet import Pointwise

UNIT = 4.0  # in pixels: about a typical object's radius, so that the weights stay near 1
SUBPIXELS = 4  # a mask is twice as fine as the features


class EmbeddingHead(nn.Module):
    """A pixel's logit is the sum of three terms.

    One falls with the distance between where the pixel and the seed each place their object's
    middle. One is a small network's, from both embeddings and the way between them. The last is
    the pixel's own, for each of its subpixels, and follows the edge of the foreground.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.sizes = [width, 2, SUBPIXELS, 2]
        self.embed = Pointwise(features, sum(self.sizes))
        self.from_seed = nn.Linear(sum(self.sizes), width)
        self.from_offset = nn.Linear(2, width, bias=False)
        self.compare = nn.Sequential(
            nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, SUBPIXELS)
        )
        with torch.no_grad():  # it starts out drawing a disk, and from differences of embeddings
            self.embed.weight[width:] *= 0.1
            self.from_seed.weight.copy_(-torch.eye(width, sum(self.sizes)))

    def draw(self, embeddings: Tensor, images: Tensor, seeds: Tensor, steps: Tensor) -> Tensor:
        """(n, 2 side, 2 side) logits, for (n, 2) x, y seeds and their (n, 2, side) window steps."""
        side = steps.shape[-1]
        pixels = cut_at(embeddings, images, steps).movedim(1, -1)
        seed = pixels[:, side // 2, side // 2, None, None]
        embedding, to_middle, foreground, _ = pixels.split(self.sizes, dim=-1)
        _, seed_to_middle, _, spread = seed.split(self.sizes, dim=-1)
        x, y = ((steps - seeds[:, :, None]) / UNIT).unbind(dim=1)
        offsets = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), dim=-1)

        apart = (offsets + to_middle - seed_to_middle).square().sum(dim=-1, keepdim=True)
        level, slope = (UNIT * F.softplus(spread + 0.5)).split(1, dim=-1)
        nearness = level - slope * (apart + 1e-2).sqrt()
        likeness = self.compare(embedding + self.from_seed(seed) + self.from_offset(offsets))
        return shuffled((nearness + UNIT * (likeness + foreground)).movedim(-1, 1), 2)
