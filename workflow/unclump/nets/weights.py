"""A network's weights as plain arrays, which any device can load."""

import torch
from torch import nn

from unclump.core.arrays import Array
from unclump.nets.devices import on_best_device


def weights_of(network: nn.Module) -> dict[str, Array]:
    return {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: dict[str, Array]) -> None:
    """Raises ValueError for weights that are not this network's, and never for a device's fault."""
    try:
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError as error:
        raise ValueError("the weights do not fit the network") from error
    on_best_device(network)
    network.eval()
