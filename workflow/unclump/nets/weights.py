"""A network's weights as plain arrays, which any device can load."""

import torch
from torch import nn

from unclump.nets.devices import on_best_device
from unclump.objects import Array


def weights_of(network: nn.Module) -> dict[str, Array]:
    return {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: dict[str, Array]) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    on_best_device(network)
    network.eval()
