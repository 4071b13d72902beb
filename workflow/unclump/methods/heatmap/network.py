"""The U-Net that draws peaks and density, and the head that draws a mask at each peak."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from unclump.methods.heatmap.plan import HeatmapPlan
from unclump.nets.masks import MaskHead, cut_windows, unshuffled, whereabouts
from unclump.nets.unet import RARE, Decoder, Encoder, head

HEAD_FEATURES = 12


class Outputs(NamedTuple):
    """All are (batch, ..., *shape).

    Attributes:
        logits: of the background, then of each class's peaks, then of any density.
        heat: the probability of a peak of any class.
        evidence: what the head reads: some features, the heat, and the input's own pixels.
    """

    logits: Tensor
    heat: Tensor
    evidence: Tensor


class Network(nn.Sequential):
    """A Sequential, because saved weights name its first three parts by their numbers."""

    def __init__(self, plan: HeatmapPlan) -> None:
        channels, features = plan.normaliser.channels, plan.decoder_widths[0]
        super().__init__(
            Encoder(channels, plan.architecture),
            Decoder(plan.decoder_widths, plan.architecture),
            head(features, [0.0] + [RARE] * (len(plan.classes) + plan.counts_crowds)),
        )
        self.plan = plan
        if plan.window:
            hints = 1 + channels * plan.architecture.oversample**plan.axes
            self.masks = MaskHead(features, HEAD_FEATURES, hints, plan.head)

    def forward(self, image: Tensor) -> Outputs:
        encoder, decoder, peaks, *_ = self
        features = decoder(encoder(image))
        logits = peaks(features)
        heat = 1 - logits[:, : 1 + len(self.plan.classes)].detach().softmax(dim=1)[:, :1]
        if not self.plan.window:
            return Outputs(logits, heat, features[:, :0])
        pixels = unshuffled(image, self.plan.architecture.oversample)
        parts = [self.masks.squeeze(features), heat, pixels]
        evidence = torch.cat([part.movedim(1, -1) for part in parts], dim=-1).movedim(-1, 1)
        return Outputs(logits, heat, evidence)

    def mask_logits(self, evidence: Tensor, images: Tensor, points: Tensor) -> Tensor:
        """(n, 2 window, ...), for (n, axes) points in the given `images`."""
        window = self.plan.window or 0
        return self.masks.draw(
            [cut_windows(evidence, images, points, window), whereabouts(points, window)]
        )
