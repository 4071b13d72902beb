"""Looking inside a network, for figures."""

from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unclump.core.arrays import Array
from unclump.methods.isoo.detector import IsooDetector
from unclump.nets.devices import device_of, predicting
from unclump.nets.tiling import input_tiles, outputs_of


@predicting()
def volumes_in(detector: IsooDetector, image: Array, view: tuple[int, int, int]) -> Array:
    """(2, depth, n, n) bytes: both sheared volumes over a (left, top, side) square of the image."""
    plan = detector.plan
    shape = plan.working(image.shape)
    left, top, side = (max(int(value * plan.scale), 0) for value in view)
    volumes = np.zeros((2, plan.depth, *shape), np.uint8)
    for tile, part in input_tiles(plan.normalise(image), shape, plan.architecture, plan.tile, 0):
        logits = outputs_of(detector.network, part, plan.architecture).volumes[0]
        volumes[..., *tile.core] = (255 * logits[..., *tile.core_in_view].sigmoid()).byte().cpu()
    return volumes[..., top : top + side, left : left + side]


@predicting()
def layer_shapes(detector: IsooDetector) -> dict[str, list[tuple[int, int]]]:
    """The (channels, side) of each part's maps, from one training crop's forward pass."""
    network, net = detector.network, detector.plan.architecture
    shapes: dict[str, list[tuple[int, int]]] = {}

    def note(name: str, maps: Tensor) -> None:
        shapes.setdefault(name, []).append((maps.shape[1], maps.shape[-1]))

    def hook(name: str, _module: nn.Module, _inputs: Any, output: Tensor) -> None:
        note(name, output)

    parts = {
        "encoder": network.encoder.levels,
        "detection": network.detection_decoder.levels,
        "segmentation": network.segmentation_decoder.levels,
    }
    hooks = [
        last.register_forward_hook(partial(hook, name))
        for name, levels in parts.items()
        for *_, last in map(nn.Module.children, levels)
    ]
    side = (detector.plan.crop + 2 * net.trim) * net.oversample
    image = torch.zeros(1, detector.plan.normaliser.channels, side, side, device=device_of(network))
    outputs = network(image)
    note("image", image)
    note("points", outputs.detection)
    note("boxes", F.conv2d(outputs.detection_features, network.boxes.weight[..., None, None]))
    note("volumes", outputs.volumes.flatten(1, 2))
    note("semantic", outputs.semantic)
    if refiner := network.refiner:
        hooks.append(refiner.encoder.register_forward_pre_hook(lambda _, x: note("refiner", x[0])))
        one = image.new_ones(1, 2)
        note("refiner", refiner.for_outputs(outputs)(one[:, 0].long() - 1, one, one)[:, None])
    for handle in hooks:
        handle.remove()
    return shapes
