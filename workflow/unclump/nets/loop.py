"""The training loop. It counts steps, so that a faster machine learns the same model."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from unclump.errors import InputError
from unclump.nets.plan import Schedule
from unclump.objects import Array

log = logging.getLogger(__name__)

SECONDS_BETWEEN_REPORTS = 20


@dataclass(frozen=True)
class Run:
    """What sets one training run apart from another with the same plan.

    Attributes:
        start: an earlier model's weights. Those that fit the network replace its random ones.
    """

    seed: int = 0
    start: Mapping[str, Array] = field(default_factory=dict)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def on_best_device(network: nn.Module) -> None:
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def fit(
    network: nn.Module,
    loss_at: Callable[[int, np.random.Generator], Tensor],
    schedule: Schedule,
    run: Run,
) -> None:
    """Train in place. A step's randomness is its own."""
    _start_from(network, run.start)
    on_best_device(network)
    network.train()
    kind = torch.optim.Adam if schedule.kind == "stepped" else torch.optim.AdamW
    optimiser = kind(network.parameters(), weight_decay=schedule.weight_decay, fused=True)
    log.info("Training for %d steps on %s", schedule.steps, device_of(network))
    losses: list[float] = []
    started = reported = time.monotonic()
    for step in range(schedule.steps):
        optimiser.param_groups[0]["lr"] = schedule.rate(step)
        loss = loss_at(step, np.random.default_rng([run.seed, step]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise InputError(f"training diverged at step {step + 1}; try another 'seed'")
        now = time.monotonic()
        if now - reported > SECONDS_BETWEEN_REPORTS or step + 1 in (10, schedule.steps):
            _report(losses, schedule.steps, now - started)
            reported = now
    network.eval()


def _start_from(network: nn.Module, weights: Mapping[str, Array]) -> None:
    """The first and last layers may not fit, if the channels or the classes have changed."""
    shapes = {name: value.shape for name, value in network.state_dict().items()}
    fitting = {name: torch.tensor(w) for name, w in weights.items() if shapes.get(name) == w.shape}
    network.load_state_dict(fitting, strict=False)
    if weights:
        log.info("%d of %d tensors start from the earlier model", len(fitting), len(shapes))


def _report(losses: list[float], steps: int, seconds: float) -> None:
    done = len(losses)
    minutes, rest = divmod(round(seconds / done * (steps - done)), 60)
    recent = np.mean(losses[-50:])
    log.info(
        "step %d of %d, loss %.3f, %d min %02d s remaining", done, steps, recent, minutes, rest
    )
