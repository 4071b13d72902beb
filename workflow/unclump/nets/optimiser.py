"""Muon (Jordan et al. 2024), with which these small networks learn in far fewer steps, and Adam.

It is no `torch.optim.Optimizer`, since making one imports torch's compiler, which takes seconds.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from unclump.nets.architecture import Schedule

MOMENTUM = 0.9
# The root mean square of an update, in units of the learning rate. AdamW's is near 0.2.
UPDATE_SIZE = 0.3
ADAM: Any = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}


class Optimiser:
    """On the `cosine` schedule, Muon for the hidden convolutions and AdamW for the rest.

    On the `stepped` one, plain Adam. `state` holds each parameter's moments and step count.
    """

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self.weights = dict(network.named_parameters())
        self.uses_muon, self.decay = schedule.kind == "cosine", schedule.weight_decay
        self.state: dict[str, Tensor] = {}
        for name, weight in self.weights.items():
            self.state[f"mean/{name}"] = torch.zeros_like(weight)
            self.state[f"square/{name}"] = torch.zeros_like(weight)
            self.state[f"step/{name}"] = weight.new_zeros(())

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move each parameter that has a gradient, and clear that."""
        for name, weight in self.weights.items():
            if weight.grad is None:
                continue
            mean, square, step = (
                self.state[f"{kind}/{name}"] for kind in ("mean", "square", "step")
            )
            if self.uses_muon and _is_hidden(weight):
                weight.mul_(1 - rate * self.decay)
                weight.sub_(_muon_direction(weight.grad, mean), alpha=rate)
            else:
                # AdamW decays the weight itself, while Adam adds the decay to the gradient.
                weight.mul_(1 - rate * self.decay * self.uses_muon)
                moments = [mean], [square], list[Tensor](), [step]
                decay = 0.0 if self.uses_muon else self.decay
                options = ADAM | {"lr": rate, "weight_decay": decay, "fused": True}
                adam([weight], [weight.grad], *moments, **options)
            weight.grad = None


def _muon_direction(gradient: Tensor, momentum: Tensor) -> Tensor:
    """Nesterov's momentum, which is updated in place, orthogonalised."""
    ahead = gradient.lerp(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
    matrix = orthogonalised(ahead.flatten(1))
    return (matrix * (UPDATE_SIZE * max(matrix.shape) ** 0.5)).view(gradient.shape)


def _is_hidden(weight: Tensor) -> bool:
    """Neither a head, which is 1×1, nor the first layer, which has few inputs."""
    return weight.ndim >= 4 and weight.shape[2] > 1 and weight.shape[1] > 4


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by five Newton-Schulz iterations.

    Each iteration multiplies the matrix by a polynomial in its Gram matrix. The matrix is many
    times wider than that, so the polynomials are multiplied together, and applied to it once.
    """
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    product = polynomial = _polynomial(gram)
    for _ in range(4):
        gram = polynomial @ gram @ polynomial
        product = (polynomial := _polynomial(gram)) @ product
    return product @ matrix


def _polynomial(gram: Tensor) -> Tensor:
    result = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    result.diagonal().add_(3.4445)
    return result
