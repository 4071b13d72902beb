"""The training loop. It counts steps, so that a faster machine learns the same model."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.core.runs import TrainingRun
from unclump.io.files import atomic_path
from unclump.nets.architecture import Schedule
from unclump.nets.devices import device_of, explaining_gpu_memory, on_best_device
from unclump.nets.optimiser import Optimiser

log = logging.getLogger(__name__)

Batch = TypeVar("Batch")

SECONDS_BETWEEN_REPORTS = 20
SECONDS_BETWEEN_CHECKPOINTS = 10  # or more, so that saving takes at most a fiftieth of the time


@explaining_gpu_memory()
def fit(
    network: nn.Module,
    draw: Callable[[int, np.random.Generator], Batch],
    loss_of: Callable[[Batch, np.random.Generator], Tensor],
    schedule: Schedule,
    run: TrainingRun,
) -> None:
    """Train in place. Each step has a random stream of its own, so a run can resume anywhere."""
    _start_from(network, run.start)
    on_best_device(network)
    network.train()
    optimiser = Optimiser(network, schedule)
    state = network.state_dict() | optimiser.state
    path = run.checkpoint
    device = device_of(network)
    first = load_checkpoint(path, state) if path and path.exists() else 0
    log.info("Training on %s, from step %d of %d", device, first, schedule.steps)
    losses = _LossLog(first, schedule.steps)
    due = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
    # On a CPU, one worker keeps up. It fills the gaps that the network's small layers leave.
    spare = torch.get_num_threads() - 1
    workers = spare if device.type == "cuda" else min(spare, 1)
    for step, batch, rng in prefetched(draw, range(first, schedule.steps), run.seed, workers):
        if step >= (1 - schedule.frozen_share) * schedule.steps:
            _freeze_norms(network)
        (loss := loss_of(batch, rng)).backward()
        optimiser.step(schedule.rate(step))
        losses.note(step + 1, loss.item())
        run.report("Training", step + 1, schedule.steps)
        if path and (now := time.monotonic()) > due:
            save_checkpoint(path, state, step + 1)
            due = now + max(SECONDS_BETWEEN_CHECKPOINTS, 50 * (time.monotonic() - now))
    network.eval()


def prefetched(
    draw: Callable[[int, np.random.Generator], Batch], steps: range, seed: int, workers: int
) -> Iterator[tuple[int, Batch, np.random.Generator]]:
    """Each step's batch, in order. `workers` threads draw ahead, so that training need not wait."""

    def one(step: int) -> tuple[int, Batch, np.random.Generator]:
        rng = np.random.default_rng([seed, step])
        return step, draw(step, rng), rng

    if not workers:
        yield from map(one, steps)
        return
    with ExitStack() as stack:
        # A worker's limit would also hold for every thread that starts later.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        pool = stack.enter_context(ThreadPoolExecutor(workers, "draw", torch.set_num_threads, (1,)))
        waiting: deque[Future] = deque()
        for step in steps:
            waiting.append(pool.submit(one, step))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def save_checkpoint(path: Path, state: Mapping[str, Tensor], step: int) -> None:
    """The schedule and the random state follow from `step`, so they need no saving."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in state.items()}
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors | {"steps_done": torch.tensor(step)}))


def load_checkpoint(path: Path, state: Mapping[str, Tensor]) -> int:
    """Restore the tensors in place, and return the number of steps done."""
    saved = load_file(path)
    for name, tensor in state.items():
        tensor.copy_(saved[name])
    return int(saved["steps_done"])


def _freeze_norms(network: nn.Module) -> None:
    """A batch of a few crops has statistics of its own, which prediction will not have."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
            module.eval()


def _start_from(network: nn.Module, weights: Mapping[str, Array]) -> None:
    """The first and last layers may not fit, if the channels or the classes have changed."""
    shapes = {name: value.shape for name, value in network.state_dict().items()}
    fitting = {name: torch.tensor(w) for name, w in weights.items() if shapes.get(name) == w.shape}
    network.load_state_dict(fitting, strict=False)
    if weights:
        log.info("%d of %d tensors start from the earlier model", len(fitting), len(shapes))


class _LossLog:
    def __init__(self, first: int, steps: int) -> None:
        self.first, self.steps = first, steps
        self.started = self.reported = time.monotonic()
        self.losses: deque[float] = deque(maxlen=50)

    def note(self, done: int, loss: float) -> None:
        if not math.isfinite(loss):
            raise InputError(f"training diverged at step {done}; try another 'seed'")
        self.losses.append(loss)
        now = time.monotonic()
        if now - self.reported > SECONDS_BETWEEN_REPORTS or done in (self.first + 10, self.steps):
            self.reported = now
            rate = (done - self.first) / (now - self.started)
            remaining = divmod(round((self.steps - done) / rate), 60)
            text = "step %d of %d, loss %.3f, %.1f steps/s, %d min %02d s remaining"
            log.debug(text, done, self.steps, np.mean(self.losses), rate, *remaining)
