"""The two-headed U-Net of figure 2, and the small network that redraws each mask."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from unclump.methods.isoo.plan import BOX_STEPS, IsooPlan
from unclump.methods.isoo.shear import layer_offsets, unshear
from unclump.nets.architecture import Architecture
from unclump.nets.masks import MaskHead, cut_windows, offset_channels
from unclump.nets.unet import RARE, Decoder, Encoder, head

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


class Refiner(MaskHead):
    """Redraws one object's mask from its two unsheared planes, its box, and the features there."""

    def __init__(self, plan: IsooPlan, shape: Architecture) -> None:
        hints = 2 * len(layer_offsets(plan)) + 1
        super().__init__(plan.segmentation_widths[0], REFINER_FEATURES, hints, shape)
        self.plan = plan

    def for_outputs(self, outputs: Outputs) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
        """`forward` for any objects in these outputs, whose features are squeezed only once."""
        return partial(self, self.squeeze(outputs.segmentation_features), outputs.volumes)

    def forward(
        self, squeezed: Tensor, volumes: Tensor, images: Tensor, points: Tensor, sizes: Tensor
    ) -> Tensor:
        """(n, window, window) logits, for (n, 2) points and box sizes in the given `images`."""
        window = self.plan.window
        features = cut_windows(squeezed, images, points, window)
        with torch.no_grad():
            planes = unshear(volumes, images, points, self.plan).flatten(1, 2)
            where = offset_channels(points, window)
            in_box = (where[:, :2].abs() * window / 2 / sizes[..., None, None]).amax(1, True)
        return self.draw([features, planes, where, (1 - in_box).clamp(min=0)])


def expected_sizes(box_logits: Tensor, plan: IsooPlan) -> Tensor:
    """(n, 2) widths and heights in working pixels, as the mean over the box steps."""
    steps = torch.arange(BOX_STEPS + 1, device=box_logits.device)
    return ((box_logits.softmax(dim=2) * steps).sum(dim=2) * plan.largest / BOX_STEPS).clamp(min=1)
