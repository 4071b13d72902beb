"""Trying to end a training early."""

import torch
from torch import nn

from unclump.core.runs import Run
from unclump.nets.architecture import Schedule
from unclump.nets.loop import TRIAL, fit


def trained(is_enough):
    torch.manual_seed(0)
    network, steps = nn.Sequential(nn.Conv2d(5, 5, 3), nn.BatchNorm2d(5)), []

    def draw(step, rng):
        steps.append(step)
        return torch.tensor(rng.normal(size=(2, 5, 6, 6))).float()

    def loss_of(batch, _rng):
        return (network(batch) - batch[..., 1:-1, 1:-1]).square().mean()

    schedule = Schedule(steps=320, learning_rate=0.01, weight_decay=0.05)
    fit(network, draw, loss_of, schedule, Run(), is_enough)
    assert not network.training
    return network.state_dict(), max(steps) + 1


def test_an_ending_that_is_not_enough_leaves_no_trace():
    torch.testing.assert_close(trained(lambda: False), trained(None), rtol=0, atol=0)


def test_an_ending_that_is_enough_is_kept():
    assert trained(lambda: True)[1] == TRIAL.stop
