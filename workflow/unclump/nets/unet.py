"""The parts of a U-Net: a contracting path, and expanding paths that read its feature maps."""

from typing import Literal

import torch
from pydantic import BaseModel
from torch import Tensor, nn


class Architecture(BaseModel, frozen=True):
    """The shape of a U-Net.

    Attributes:
        widths: the encoder's channels at each level, finest first.
        padded: True keeps sizes; False uses only the valid part of each convolution.
        oversample: the input has this many pixels per output pixel, along each axis. A strided
            first layer sees thin edges that the working scale would blur, at almost no cost.
        decoder_convolutions: how many follow each upsampling.
    """

    widths: tuple[int, ...]
    padded: bool = True
    activation: Literal["batch_norm_relu", "elu"] = "batch_norm_relu"
    oversample: int = 1
    decoder_convolutions: int = 1

    @property
    def stride(self) -> int:
        """Output pixels per pixel of the coarsest level."""
        return 2 ** (len(self.widths) - 1)

    @property
    def _convolution_reach(self) -> int:
        return 2 * (2 * self.stride - 1) + self.decoder_convolutions * (self.stride - 1)

    @property
    def trim(self) -> int:
        """Pixels that valid convolutions take from each side: 92 in the paper."""
        return 0 if self.padded else self._convolution_reach

    @property
    def reach(self) -> int:
        """How far from a tile's edge zero padding can change the output."""
        return self._convolution_reach + self.stride if self.padded else 0

    def output_size(self, at_least: int) -> int:
        """The smallest output side, from `at_least` up, for which every pooling is even."""
        first_convolutions = 0 if self.padded else 4 * (self.stride - 1)
        return at_least + (first_convolutions - 2 * self.trim - at_least) % self.stride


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
        for upsample, level, skip in zip(self.upsample, self.levels, maps[-2::-1], strict=True):
            features = upsample(features)
            if cut := (skip.shape[-1] - features.shape[-1]) // 2:
                skip = skip[..., cut:-cut, cut:-cut]
            features = level(torch.cat([skip, features], dim=1))
        return features
