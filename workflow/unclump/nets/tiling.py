"""Feeding an image to a network tile by tile, with the same result as in one piece."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.nets.devices import device_of
from unclump.nets.plan import Architecture
from unclump.objects import Array, Shape
from unclump.scaling import resize, resize_part
from unclump.tiles import Tile, tiles

TILES_AT_ONCE = 4


def network_input(normalised: Array, shape: Shape, net: Architecture) -> Tensor:
    """(h, w, c) -> the (c, rows, columns) input whose output has the working `shape`."""
    fine = (shape[0] * net.oversample, shape[1] * net.oversample)
    return torch.from_numpy(resize(normalised, fine)).permute(2, 0, 1)


def input_tiles(
    normalised: Array, shape: Shape, net: Architecture, size: int, margin: int
) -> Iterator[tuple[Tile, Tensor]]:
    """Each tile of the working `shape`, with a (1, c, rows, columns) input.

    The output starts at the tile's view, and is exact for `margin` pixels around the core.
    It may run past the view's end.
    """
    k, (height, width) = net.oversample, shape
    for tile in tiles(shape, size, margin + net.reach, net.stride):
        (top, bottom), (left, right) = (
            (span.start - net.trim, span.start + net.output_size(span.stop - span.start) + net.trim)
            for span in tile.view
        )
        spans = slice(k * max(top, 0), k * bottom), slice(k * max(left, 0), k * right)
        part = torch.tensor(resize_part(normalised, (k * height, k * width), *spans)).permute(
            2, 0, 1
        )[None]
        missing = (-left, right - width, -top, bottom - height)
        padded = F.pad(part, [k * max(side, 0) for side in missing])
        yield tile, padded.contiguous(memory_format=torch.channels_last)


def outputs_by_tile(
    network: nn.Module, inputs: Iterable[tuple[Tile, Tensor]], at_once: int | None = None
) -> Iterator[tuple[Tile, Any]]:
    """Each tile with the network's output for it, as a batch of one.

    On a GPU, neighbouring tiles of one size go through together. On a CPU that gains nothing.
    """
    device = device_of(network)
    at_once = at_once or (TILES_AT_ONCE if device.type == "cuda" else 1)
    for _, alike in groupby(inputs, lambda pair: pair[1].shape):
        while group := list(islice(alike, at_once)):
            outputs = network(torch.cat([part for _, part in group]).to(device))
            for k, (tile, _) in enumerate(group):
                one = slice(k, k + 1)
                yield (
                    tile,
                    outputs[one]
                    if isinstance(outputs, Tensor)
                    else outputs._make(m[one] for m in outputs),
                )
