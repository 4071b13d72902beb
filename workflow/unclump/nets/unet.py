"""The parts of a U-Net: an optional contrast layer, an encoder, decoders and heads."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.nets.architecture import CONTRAST_BLOCK, Architecture
from unclump.nets.devices import channels_last, mixed_precision

RARE = -4.0  # the initial bias of a head for rare events, as in focal loss's prior


class Pointwise(nn.Conv2d):
    """A 1×1 convolution as a matrix product, which leaves channels-last maps as they lie."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return F.linear(maps.movedim(1, -1), self.weight.flatten(1), self.bias).movedim(-1, 1)


class Layers(NamedTuple):
    convolution: type
    upsampling: type
    pooling: type
    norm: type


LAYERS = {
    2: Layers(nn.Conv2d, nn.ConvTranspose2d, nn.MaxPool2d, nn.BatchNorm2d),
    3: Layers(nn.Conv3d, nn.ConvTranspose3d, nn.MaxPool3d, nn.BatchNorm3d),
}


class ConvBlock(nn.Sequential):
    """A convolution, any batch norm, and an activation.

    It takes a map, or several as if they were concatenated, which would be slow.
    """

    def __init__(self, inputs: int, outputs: int, shape: Architecture, stride: int = 1) -> None:
        layers, normed = LAYERS[shape.axes], shape.activation == "batch_norm_relu"
        padding = int(shape.padded)
        convolution = layers.convolution(
            inputs, outputs, stride + 2, stride, padding, bias=not normed
        )
        if normed:
            super().__init__(convolution, layers.norm(outputs), nn.ReLU(inplace=True))
        else:
            nn.init.kaiming_normal_(convolution.weight)  # as the U-Net paper asks
            super().__init__(convolution, nn.ELU(inplace=True))

    def forward(self, maps: Tensor | tuple[Tensor, ...]) -> Tensor:
        convolution: Any = self[0]
        weight, bias, later = convolution.weight, convolution.bias, list(self)[1:]
        if len(later) == 2 and not later[0].training:
            weight, bias = _folded(weight, later.pop(0))
        convolve = F.conv2d if weight.ndim == 4 else F.conv3d
        first, *others = parts = maps if isinstance(maps, tuple) else (maps,)
        weights = weight.split([part.shape[1] for part in parts], dim=1)
        result = convolve(first, weights[0], bias, convolution.stride, convolution.padding)
        for part, part_weight in zip(others, weights[1:], strict=True):
            result += convolve(part, part_weight, None, convolution.stride, convolution.padding)
        for layer in later:
            result = layer(result)
        return result


def _folded(weight: Tensor, norm: Any) -> tuple[Tensor, Tensor]:
    """The weight and bias that include a batch norm with fixed statistics, which saves a pass."""
    gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    return weight * gain.view(-1, *[1] * (weight.ndim - 1)), norm.bias - gain * norm.running_mean


class Encoder(nn.Module):
    """(batch, channels, *shape) -> a feature map per level, finest first."""

    def __init__(self, channels: int, shape: Architecture) -> None:
        super().__init__()
        self.levels = nn.ModuleList()
        for level, width in enumerate(shape.widths):
            self.levels.append(
                nn.Sequential(
                    LAYERS[shape.axes].pooling(2) if level else nn.Identity(),
                    ConvBlock(channels, width, shape, stride=1 if level else shape.oversample),
                    ConvBlock(width, width, shape),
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
            further = (
                ConvBlock(width, width, shape) for _ in range(shape.decoder_convolutions - 1)
            )
            first = ConvBlock(skip + width, width, shape)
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


def with_local_contrast(image: Tensor, colours: int, shape: Architecture) -> Tensor:
    """(n, c, *shape) -> (n, colours + 1, *shape).

    The last channel is the grey image less its local mean, over its local mean deviation. In it,
    a dim cell looks like a bright one. An image with another number of channels is made grey.
    """
    grey = image.mean(dim=1, keepdim=True).contiguous()
    detail = grey - _local_mean(grey, shape.contrast_blocks)
    deviation = _local_mean(detail.abs(), shape.contrast_blocks)
    local = _asinh(detail / (deviation + shape.least_contrast)) / 2
    if image.shape[1] != colours:
        image = grey.expand(-1, colours, *grey.shape[2:])
    return channels_last(torch.cat([image, local], dim=1))


def _asinh(values: Tensor) -> Tensor:
    """torch's own is not vectorised, and takes several times as long."""
    return (values.square().add_(1).sqrt_() + values.abs()).log_().copysign_(values)


def _local_mean(grey: Tensor, blocks: int) -> Tensor:
    pool, mode = (F.avg_pool2d, "bilinear") if grey.ndim == 4 else (F.avg_pool3d, "trilinear")
    coarse = F.pad(pool(grey, CONTRAST_BLOCK), [blocks // 2] * 2 * (grey.ndim - 2))
    return F.interpolate(pool(coarse, blocks, 1), grey.shape[2:], mode=mode)
