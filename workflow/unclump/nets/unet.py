"""The parts of a U-Net: an optional contrast layer, an encoder, decoders and heads."""

from functools import reduce
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.nets.architecture import CONTRAST_BLOCK, Architecture
from unclump.nets.devices import mixed_precision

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
    """A convolution, any batch norm, and an activation."""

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

    def forward(self, maps: Tensor, coarse: Tensor | None = None, upsample: Any = None) -> Tensor:
        """With `coarse` maps, as if `upsample(coarse)` followed the channels of `maps`."""
        convolution: Any = self[0]
        weight, bias, later = convolution.weight, convolution.bias, list(self)[1:]
        if len(later) == 2 and not later[0].training:
            weight, bias = _folded(weight, later.pop(0))
        convolve, own = F.conv2d if weight.ndim == 4 else F.conv3d, maps.shape[1]
        result = convolve(maps, weight[:, :own], bias, convolution.stride, convolution.padding)
        if coarse is not None:
            result += _convolve_upsampled(coarse, upsample, weight[:, own:], convolution.padding[0])
        for layer in later:
            result = layer(result)
        return result


def _convolve_upsampled(coarse: Tensor, upsample: Any, weight: Tensor, padding: int) -> Tensor:
    """The 3×3 convolution of `upsample(coarse)`, in about half the arithmetic.

    Both are linear, so together they are one transposed convolution of 4×4. The upsampling's bias
    becomes the weight of a channel of ones, which the zero padding cuts off as it would the bias.
    """
    axes, (outputs, between) = coarse.ndim - 2, weight.shape[:2]
    first = upsample.weight.movedim(1, -1)  # (inputs, 2, 2, between)
    first = torch.cat([first, upsample.bias.expand_as(first[:1])])
    second = weight.movedim((0, 1), (-2, -1)).reshape(-1, between)  # (3 * 3 * outputs, between)
    products = F.linear(first, second).view(len(first), -1, outputs)
    kernel = (_tap_sums(axes).to(products) @ products).unflatten(1, [4] * axes).movedim(-1, 1)
    with_ones = F.pad(coarse.movedim(1, -1), (0, 1), value=1).movedim(-1, 1)
    transposed = F.conv_transpose2d if axes == 2 else F.conv_transpose3d
    return transposed(with_ones, kernel, stride=2, padding=2 - padding)


def _tap_sums(axes: int) -> Tensor:
    """(4 ** axes, 2 ** axes * 3 ** axes): 1 where the product of two kernels' taps belongs."""
    along_one = torch.eye(4)[:, torch.arange(2)[:, None] + 2 - torch.arange(3)]
    return reduce(torch.kron, [along_one] * axes).flatten(1)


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
                if cut := skip.shape[-1] // 2 - features.shape[-1]:
                    skip = skip[..., cut:-cut, cut:-cut]
                first, *further = level.children()
                features = first(skip, features, upsample)
                for block in further:
                    features = block(features)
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
    return torch.stack([*image.unbind(dim=1), local[:, 0]], dim=-1).movedim(-1, 1)


def _asinh(values: Tensor) -> Tensor:
    """torch's own is not vectorised, and takes several times as long."""
    return (values.square().add_(1).sqrt_() + values.abs()).log_().copysign_(values)


def _local_mean(grey: Tensor, blocks: int) -> Tensor:
    pool, mode = (F.avg_pool2d, "bilinear") if grey.ndim == 4 else (F.avg_pool3d, "trilinear")
    coarse = F.pad(pool(grey, CONTRAST_BLOCK), [blocks // 2] * 2 * (grey.ndim - 2))
    for axis in range(2, grey.ndim):
        coarse = coarse.unfold(axis, blocks, 1).mean(dim=-1)
    return F.interpolate(coarse, grey.shape[2:], mode=mode)
