"""The parts of a U-Net: a contracting path, and expanding paths that read its feature maps."""

import torch
from torch import Tensor, nn

from unclump.nets.devices import mixed_precision
from unclump.nets.plan import Architecture

RARE = -4.0  # a bias with which a head for rare events starts out saying "no"


def _layer(inputs: int, outputs: int, shape: Architecture, stride: int = 1) -> nn.Sequential:
    normed = shape.activation == "batch_norm_relu"
    convolution = nn.Conv2d(
        inputs, outputs, stride + 2, stride, padding=int(shape.padded), bias=not normed
    )
    if normed:
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
    nn.init.kaiming_normal_(convolution.weight)  # as the U-Net paper asks, lacking batch norm
    return nn.Sequential(convolution, nn.ELU(inplace=True))


class Encoder(nn.Module):
    """(batch, channels, h, w) -> a feature map per level, finest first."""

    def __init__(self, channels: int, shape: Architecture) -> None:
        super().__init__()
        self.levels = nn.ModuleList()
        for level, width in enumerate(shape.widths):
            self.levels.append(
                nn.Sequential(
                    nn.MaxPool2d(2) if level else nn.Identity(),
                    _layer(channels, width, shape, stride=1 if level else shape.oversample),
                    _layer(width, width, shape),
                )
            )
            channels = width

    def forward(self, image: Tensor) -> list[Tensor]:
        maps = [image]
        with mixed_precision(self, image):
            for level in self.levels:
                maps.append(level(maps[-1]))
        return maps[1:]


class Decoder(nn.Module):
    """The encoder's maps -> one map at the finest level, with `widths[0]` channels."""

    def __init__(self, widths: tuple[int, ...], shape: Architecture) -> None:
        super().__init__()
        self.upsample, self.levels = nn.ModuleList(), nn.ModuleList()
        channels = shape.widths[-1]
        for skip, width in reversed(list(zip(shape.widths[:-1], widths, strict=True))):
            self.upsample.append(nn.ConvTranspose2d(channels, width, 2, 2))
            further = (_layer(width, width, shape) for _ in range(shape.decoder_convolutions - 1))
            self.levels.append(nn.Sequential(_layer(skip + width, width, shape), *further))
            channels = width

    def forward(self, maps: list[Tensor]) -> Tensor:
        features = maps[-1]
        with mixed_precision(self, features):
            for upsample, level, skip in zip(self.upsample, self.levels, maps[-2::-1], strict=True):
                features = upsample(features)
                if cut := (skip.shape[-1] - features.shape[-1]) // 2:
                    skip = skip[..., cut:-cut, cut:-cut]
                features = level(torch.cat([skip, features], dim=1))
        # The heads and the losses work in full precision.
        return features.float() if features.dtype == torch.bfloat16 else features


def head(inputs: int, biases: list[float]) -> nn.Conv2d:
    """A 1×1 convolution whose outputs start out at `biases`."""
    convolution = nn.Conv2d(inputs, len(biases), 1)
    convolution.bias = nn.Parameter(torch.tensor(biases))
    return convolution
