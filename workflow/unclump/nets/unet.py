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


class Kernels(NamedTuple):
    """What a block convolves its maps with, and any coarser maps."""

    weight: Tensor
    bias: Tensor | None
    of_coarse: Tensor | None


class ConvBlock(nn.Sequential):
    """A convolution, any batch norm, and an activation."""

    fixed: Kernels | None = None  # worked out once, for weights that no longer learn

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
        """With `coarse` maps, as if `upsample(coarse)` followed the channels of `maps`.

        The first channel stands for any that are missing, as grey does for colours.
        """
        convolution: Any = self[0]
        weight, bias, of_coarse = kernels = self.fixed or self._kernels(upsample)
        if not convolution.weight.requires_grad:
            self.fixed = kernels
        if missing := weight.shape[1] - maps.shape[1]:
            shared, others = weight.tensor_split([1 + missing], dim=1)
            weight = torch.cat([shared.sum(dim=1, keepdim=True), others], dim=1)
        convolve = F.conv2d if weight.ndim == 4 else F.conv3d
        result = convolve(maps, weight, bias, convolution.stride, convolution.padding)
        if coarse is not None and of_coarse is not None:
            transposed = F.conv_transpose2d if weight.ndim == 4 else F.conv_transpose3d
            with_ones = F.pad(coarse.movedim(1, -1), (0, 1), value=1).movedim(-1, 1)
            result += transposed(with_ones, of_coarse, None, 2, 2 - convolution.padding[0])
        for layer in list(self)[2 if self._folds_norm else 1 :]:
            result = layer(result)
        return result

    @property
    def _folds_norm(self) -> bool:
        return len(self) == 3 and not self[1].training

    def _kernels(self, upsample: Any) -> Kernels:
        convolution: Any = self[0]
        weight, bias = convolution.weight, convolution.bias
        if self._folds_norm:
            weight, bias = _folded(weight, self[1])
        if upsample is None:
            return Kernels(weight, bias, None)
        weight, of_upsampled = weight.tensor_split([-upsample.out_channels], dim=1)
        return Kernels(weight, bias, _composed(upsample, of_upsampled))


def _composed(upsample: Any, weight: Tensor) -> Tensor:
    """One transposed 4×4 kernel that upsamples and then convolves 3×3, in half the arithmetic.

    It takes a last input of ones, for the upsampling's bias, which zero padding must cut off too.
    """
    axes, (outputs, between) = weight.ndim - 2, weight.shape[:2]
    first = upsample.weight.movedim(1, -1)  # (inputs, 2, 2, between)
    first = torch.cat([first, upsample.bias.expand_as(first[:1])])
    second = weight.movedim((0, 1), (-2, -1)).reshape(-1, between)  # (3 * 3 * outputs, between)
    products = F.linear(first, second).view(len(first), -1, outputs)
    return (_tap_sums(axes).to(products) @ products).unflatten(1, [4] * axes).movedim(-1, 1)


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
    """(n, c, *shape) -> (n, c + 1, *shape). An image without so many `colours` is made grey first.

    The last channel is the grey image less its local mean, over its local mean deviation. In it,
    a dim cell looks like a bright one.
    """
    grey = (image.mean(dim=1, keepdim=True) if image.shape[1] > 1 else image).contiguous()
    detail = grey - _local_mean(grey, shape.contrast_blocks)
    deviation = _local_mean(detail.abs(), shape.contrast_blocks).add_(shape.least_contrast)
    local = _asinh(detail.div_(deviation)).div_(2)
    planes = (image if image.shape[1] == colours else grey).unbind(dim=1)
    return torch.stack([*planes, local[:, 0]], dim=-1).movedim(-1, 1)


def _asinh(values: Tensor) -> Tensor:
    """torch's own is not vectorised, and takes several times as long."""
    return values.square().add_(1).sqrt_().add_(values.abs()).log_().copysign_(values)


def _local_mean(grey: Tensor, blocks: int) -> Tensor:
    pool, mode = (F.avg_pool2d, "bilinear") if grey.ndim == 4 else (F.avg_pool3d, "trilinear")
    coarse = F.pad(pool(grey, CONTRAST_BLOCK), [blocks // 2] * 2 * (grey.ndim - 2))
    for axis in range(2, grey.ndim):
        coarse = coarse.unfold(axis, blocks, 1).mean(dim=-1)
    return F.interpolate(coarse, grey.shape[2:], mode=mode)
