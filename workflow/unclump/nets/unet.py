"""The parts of a U-Net: a contracting path, and expanding paths that read its feature maps."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.nets.architecture import Architecture
from unclump.nets.devices import mixed_precision

RARE = -4.0  # a bias with which a head for rare events starts out saying "no"


class Pointwise(nn.Conv2d):
    """A 1×1 convolution as a matrix product, which leaves channels-last maps as they lie."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return F.linear(maps.movedim(1, -1), self.weight.flatten(1), self.bias).movedim(-1, 1)


class Joining:
    """A convolution of two maps as if they were concatenated, which would be slow."""

    weight: Tensor
    bias: Tensor | None
    padding: Any

    def forward(self, maps: Any) -> Tensor:
        convolve = F.conv2d if self.weight.ndim == 4 else F.conv3d
        first, second = self.weight.split([part.shape[1] for part in maps], dim=1)
        result = convolve(maps[0], first, self.bias, padding=self.padding)
        return result.add_(convolve(maps[1], second, padding=self.padding))


class Joining2d(Joining, nn.Conv2d): ...


class Joining3d(Joining, nn.Conv3d): ...


class Layers(NamedTuple):
    convolution: type
    joining: type
    upsampling: type
    pooling: type
    norm: type


LAYERS = {
    2: Layers(nn.Conv2d, Joining2d, nn.ConvTranspose2d, nn.MaxPool2d, nn.BatchNorm2d),
    3: Layers(nn.Conv3d, Joining3d, nn.ConvTranspose3d, nn.MaxPool3d, nn.BatchNorm3d),
}


def _layer(
    inputs: int, outputs: int, shape: Architecture, stride: int = 1, joins: bool = False
) -> nn.Sequential:
    layers = LAYERS[shape.axes]
    kind = layers.joining if joins else layers.convolution
    normed = shape.activation == "batch_norm_relu"
    convolution = kind(inputs, outputs, stride + 2, stride, int(shape.padded), bias=not normed)
    if normed:
        return nn.Sequential(convolution, layers.norm(outputs), nn.ReLU(inplace=True))
    nn.init.kaiming_normal_(convolution.weight)  # as the U-Net paper asks, lacking batch norm
    return nn.Sequential(convolution, nn.ELU(inplace=True))


class Encoder(nn.Module):
    """(batch, channels, *shape) -> a feature map per level, finest first."""

    def __init__(self, channels: int, shape: Architecture) -> None:
        super().__init__()
        self.levels = nn.ModuleList()
        for level, width in enumerate(shape.widths):
            self.levels.append(
                nn.Sequential(
                    LAYERS[shape.axes].pooling(2) if level else nn.Identity(),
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
            self.upsample.append(LAYERS[shape.axes].upsampling(channels, width, 2, 2))
            further = (_layer(width, width, shape) for _ in range(shape.decoder_convolutions - 1))
            first = _layer(skip + width, width, shape, joins=True)
            self.levels.append(nn.Sequential(first, *further))
            channels = width

    def forward(self, maps: list[Tensor]) -> Tensor:
        features = maps[-1]
        with mixed_precision(self, features):
            for upsample, level, skip in zip(self.upsample, self.levels, maps[-2::-1], strict=True):
                features = upsample(features)
                if cut := (skip.shape[-1] - features.shape[-1]) // 2:
                    skip = skip[..., cut:-cut, cut:-cut]
                features = level((skip, features))
        # The heads and the losses work in full precision.
        return features.float() if features.dtype == torch.bfloat16 else features


def head(inputs: int, biases: list[float]) -> Pointwise:
    """A 1×1 convolution whose outputs start out at `biases`."""
    convolution = Pointwise(inputs, len(biases))
    convolution.bias = nn.Parameter(torch.tensor(biases))
    return convolution
