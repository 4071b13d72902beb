"""The two-headed U-Net of figure 2, and the small network that redraws each mask."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.methods.isoo.plan import BOX_STEPS, IsooPlan
from unclump.methods.isoo.shear import cut_windows, layer_offsets, unshear, window_pixels
from unclump.nets.architecture import Architecture
from unclump.nets.unet import RARE, Decoder, Encoder, Pointwise, head

REFINER_FEATURES = 12


class Outputs(NamedTuple):
    """Logits and feature maps, all (batch, ..., h, w).

    Attributes:
        detection: background, then each class's reference points.
        volumes: (batch, 2, depth, h, w), the masks sheared in xz and in yz.
        semantic: foreground, then each patch class.
        detection_features, segmentation_features: the two decoders' last maps.
    """

    detection: Tensor
    volumes: Tensor
    semantic: Tensor
    detection_features: Tensor
    segmentation_features: Tensor


class Network(nn.Module):
    def __init__(self, plan: IsooPlan) -> None:
        super().__init__()
        self.encoder = Encoder(plan.normaliser.channels, plan.architecture)
        self.detection_decoder = Decoder(plan.detection_widths, plan.architecture)
        self.segmentation_decoder = Decoder(plan.segmentation_widths, plan.architecture)
        detecting, segmenting = plan.detection_widths[0], plan.segmentation_widths[0]
        self.detection = head(detecting, [0.0] + [RARE] * len(plan.classes))
        self.boxes = nn.Linear(detecting, 2 * (BOX_STEPS + 1))
        nn.init.constant_(self.boxes.bias, RARE)
        self.volumes = head(segmenting, [RARE] * 2 * plan.depth)
        self.semantic = head(segmenting, [0.0] + [RARE] * len(plan.patch_classes))
        self.refiner = Refiner(plan, plan.refiner) if plan.refiner else None

    def forward(self, image: Tensor) -> Outputs:
        maps = self.encoder(image)
        detecting, segmenting = self.detection_decoder(maps), self.segmentation_decoder(maps)
        volumes = self.volume_logits(segmenting)
        return Outputs(
            self.detection(detecting), volumes, self.semantic(segmenting), detecting, segmenting
        )

    def volume_logits(self, segmentation_features: Tensor) -> Tensor:
        return self.volumes(segmentation_features).unflatten(1, (2, -1))

    def box_logits(self, outputs: Outputs, image: Tensor, y: Tensor, x: Tensor) -> Tensor:
        """(n, 2, R + 1) for width and height: a 1×1 convolution, run only where it is read."""
        features = outputs.detection_features.permute(0, 2, 3, 1)[image, y, x]
        return self.boxes(features).unflatten(1, (2, -1))


class Refiner(nn.Module):
    """Redraws one object's mask from its two unsheared planes and the features around its point.

    The volumes must hold every object at once. This network attends to one, so it can follow a
    faint or curved edge through a clump.
    """

    def __init__(self, plan: IsooPlan, shape: Architecture) -> None:
        super().__init__()
        self.plan = plan
        self.squeeze = Pointwise(plan.segmentation_widths[0], REFINER_FEATURES)
        channels = REFINER_FEATURES + 4 + 2 * len(layer_offsets(plan))
        self.encoder = Encoder(channels, shape)
        self.decoder = Decoder(shape.widths[:-1], shape)
        self.coarse = Pointwise(shape.widths[0], 4)
        self.fine = Pointwise(channels, 1)

    def forward(self, outputs: Outputs, images: Tensor, points: Tensor, sizes: Tensor) -> Tensor:
        """(n, window, window) logits, for (n, 2) points and box sizes in the given `images`."""
        features = self.squeeze(outputs.segmentation_features)
        with torch.no_grad():
            planes = unshear(outputs.volumes, images, points, self.plan).flatten(1, 2)
            hints = torch.cat([planes, self._whereabouts(points, sizes)], dim=1)
        windows = cut_windows(features, images, points, self.plan.window)
        inputs = torch.cat([windows, hints.contiguous(memory_format=torch.channels_last)], dim=1)
        coarse = F.pixel_shuffle(self.coarse(self.decoder(self.encoder(inputs))), 2)
        return (coarse + self.fine(inputs))[:, 0]

    def _whereabouts(self, points: Tensor, sizes: Tensor) -> Tensor:
        """Four maps: x and y from the point, the point itself, and its predicted box."""
        x, y = window_pixels(points, self.plan.window)
        dx, dy = torch.broadcast_tensors(x - points[:, :1, None], y - points[:, 1:, None])
        in_box = torch.maximum(dx.abs() / sizes[:, :1, None], dy.abs() / sizes[:, 1:, None])
        spot = 2 * (1 - torch.hypot(dx, dy) / 4).clamp(min=0)
        half = self.plan.window / 2
        return torch.stack([dx / half, dy / half, spot, (1 - in_box).clamp(min=0)], dim=1)


def expected_sizes(box_logits: Tensor, plan: IsooPlan) -> Tensor:
    """(n, 2) widths and heights in working pixels, as the mean over the box steps."""
    steps = torch.arange(BOX_STEPS + 1, device=box_logits.device)
    return ((box_logits.softmax(dim=2) * steps).sum(dim=2) * plan.largest / BOX_STEPS).clamp(min=1)
