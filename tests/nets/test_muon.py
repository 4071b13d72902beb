import pytest
import torch
from torch import nn

from unclump.nets.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 72), (24, 24), (40, 12)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(-5, -3.5, min(shape)) @ right
    values = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)
    assert values.diag().min() > 0.6 and values.diag().max() < 1.25


def test_muon_moves_hidden_layers_as_torch_does_and_the_rest_as_adamw():
    torch.manual_seed(0)
    ours = [nn.Parameter(torch.randn(shape)) for shape in [(8, 6, 3, 3), (2, 8, 1, 1)]]
    start, theirs = ours[0].flatten(1).clone(), [nn.Parameter(w.flatten(1).clone()) for w in ours]
    optimisers = [
        Muon(ours, lr=0.02, weight_decay=0),
        torch.optim.Muon(theirs[:1], 0.03, 0, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[1:], lr=0.02, weight_decay=0),
    ]
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.flatten(1).clone()
        for optimiser in optimisers:
            optimiser.step()
    # torch orthogonalises in bfloat16.
    assert (ours[0].flatten(1) - theirs[0]).norm() < 0.05 * (theirs[0] - start).norm()
    torch.testing.assert_close(ours[1].flatten(1), theirs[1])
