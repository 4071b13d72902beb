"""Muon (Jordan et al. 2024), with which these small networks learn in far fewer steps."""

import torch
from torch import Tensor

MOMENTUM = 0.9
# The root mean square of an update, in units of the learning rate. AdamW's is near 0.2.
UPDATE_SIZE = 0.3


class Muon(torch.optim.AdamW):
    """Moves each hidden convolution along its momentum, orthogonalised. The rest get AdamW."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None and _is_hidden(weight):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(self._direction(weight, weight.grad), alpha=group["lr"])
                weight.grad = None
        super().step()

    def _direction(self, weight: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        matrix = orthogonalised(ahead.flatten(1))
        return (matrix * (UPDATE_SIZE * max(matrix.shape) ** 0.5)).view(weight.shape)


def _is_hidden(weight: Tensor) -> bool:
    """Neither a head, which is 1×1, nor the first layer, which has few inputs."""
    return weight.ndim >= 4 and weight.shape[2] > 1 and weight.shape[1] > 4


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by five Newton-Schulz iterations."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
