"""Feeding an image to a network tile by tile, with the same result as in one piece."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.core.arrays import Array, Shape
from unclump.imaging.scaling import resize, resize_part
from unclump.imaging.tiles import Tile, round_up, tiles
from unclump.nets.architecture import Architecture
from unclump.nets.devices import channels_last, device_of

TILES_AT_ONCE = 4


def network_input(normalised: Array, shape: Shape, net: Architecture) -> Tensor:
    """(..., c) -> the (c, ...) input whose output has the working `shape`."""
    return torch.from_numpy(resize(normalised, _finer(shape, net))).movedim(-1, 0)


def input_tiles(
    normalised: Array, shape: Shape, net: Architecture, size: int, margin: int
) -> Iterator[tuple[Tile, Tensor]]:
    """Each tile of the working `shape`, with a (1, c, ...) input.

    The output starts at the tile's view, and is exact for `margin` pixels around the core.
    It may run past the view's end.
    """
    for tile in tiles(shape, size, margin + net.reach, net.stride):
        yield tile, _input_of(tile, normalised, shape, net)


def input_around(
    normalised: Array, shape: Shape, net: Architecture, point: Array, window: int
) -> tuple[Tile, Tensor]:
    """Likewise for one tile, which holds the window around a point with a little to spare."""
    half = round_up(window / 2 + net.reach / 2, net.stride)
    box = tuple(
        slice(max(round(middle) - half, 0), min(round(middle) + half, length))
        for middle, length in zip(point[::-1].tolist(), shape, strict=True)
    )
    tile = Tile(box, box)
    return tile, _input_of(tile, normalised, shape, net)


def outputs_of(network: nn.Module, inputs: Tensor, net: Architecture) -> Any:
    """The network's named tuple of maps, for a batch of inputs.

    In training, an image ends in background, and cells go on past a crop's edge. Without a
    border of background, the network would take the image's edge for a crop's.
    """
    inputs = inputs.to(device_of(network))
    if not net.border_padding:
        return network(inputs)
    outputs = network(F.pad(inputs, [net.border_padding * net.oversample] * 2 * net.axes))
    within = [slice(net.border_padding, -net.border_padding)] * net.axes
    return outputs._make(maps[..., *within] for maps in outputs)


def outputs_by_tile(
    network: nn.Module,
    inputs: Iterable[tuple[Tile, Tensor]],
    net: Architecture,
    at_once: int | None = None,
) -> Iterator[tuple[Tile, Any]]:
    """Each tile with the network's output for it, as a batch of one.

    On a GPU, neighbouring tiles of one size go through together. On a CPU that gains nothing.
    """
    at_once = at_once or (TILES_AT_ONCE if device_of(network).type == "cuda" else 1)
    for _, alike in groupby(inputs, lambda pair: pair[1].shape):
        while group := list(islice(alike, at_once)):
            outputs = outputs_of(network, torch.cat([part for _, part in group]), net)
            yield from ((tile, _one_of(outputs, k)) for k, (tile, _) in enumerate(group))
            del outputs  # a volume's take a gigabyte, which the next tile needs


def _input_of(tile: Tile, normalised: Array, shape: Shape, net: Architecture) -> Tensor:
    spans = [_input_span(span, net) for span in tile.view]
    return channels_last(_padded_part(normalised, _finer(shape, net), spans))


def _finer(shape: Shape, net: Architecture) -> Shape:
    return tuple(side * net.oversample for side in shape)


def _input_span(view: slice, net: Architecture) -> range:
    """The input pixels that the network needs for a view. They may lie outside the image."""
    stop = view.start + net.output_size(view.stop - view.start)
    return range((view.start - net.trim) * net.oversample, (stop + net.trim) * net.oversample)


def _padded_part(image: Array, shape: Shape, spans: list[range]) -> Tensor:
    """(1, c, ...) of the image resized to `shape`, with zeros beyond its edges."""
    inside = tuple(slice(max(span.start, 0), span.stop) for span in spans)
    part = torch.tensor(resize_part(image, shape, inside)).movedim(-1, 0)[None]
    beyond = [(-span.start, span.stop - side) for span, side in zip(spans, shape, strict=True)]
    return F.pad(part, [max(pixels, 0) for ends in beyond[::-1] for pixels in ends])


def _one_of(outputs: Any, index: int) -> Any:
    """One image's part of a tensor, or of a named tuple of them."""
    if isinstance(outputs, Tensor):
        return outputs[index : index + 1]
    return outputs._make(_one_of(maps, index) for maps in outputs)
