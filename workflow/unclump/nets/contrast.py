"""A network's first step, after which the gain of an image hardly matters."""

import torch
import torch.nn.functional as F
from torch import Tensor

from unclump.nets.architecture import CONTRAST_BLOCK, Architecture
from unclump.nets.devices import channels_last


def with_local_contrast(image: Tensor, colours: int, shape: Architecture) -> Tensor:
    """(n, c, h, w) -> (n, colours + 1, h, w).

    The last channel is the grey image less its local mean, over its local mean deviation. In it,
    a dim cell looks like a bright one. An image with another number of channels is made grey.
    """
    grey = image.mean(dim=1, keepdim=True).contiguous()
    detail = grey - _local_mean(grey, shape.contrast_blocks)
    deviation = _local_mean(detail.abs(), shape.contrast_blocks)
    local = torch.asinh(detail / (deviation + shape.least_contrast)) / 2
    if image.shape[1] != colours:
        image = grey.expand(-1, colours, -1, -1)
    return channels_last(torch.cat([image, local], dim=1))


def _local_mean(plane: Tensor, blocks: int) -> Tensor:
    coarse = F.avg_pool2d(F.avg_pool2d(plane, CONTRAST_BLOCK), blocks, 1, blocks // 2)
    return F.interpolate(coarse, plane.shape[2:], mode="bilinear")
