"""Choosing the CPU or a GPU, and moving networks and their weights there and back."""

import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
import torch.nn.functional as F
from filelock import FileLock
from torch import Tensor, nn

from unclump import TORCH_SPINS
from unclump.core.arrays import Array
from unclump.core.errors import InputError

log = logging.getLogger(__name__)

PARALLEL_SIZE = 2**20  # torch shares out work on a tensor this large


def best_device() -> torch.device:
    """CUDA if it works. The workflow sets UNCLUMP_DEVICE to insist on "cuda" or "cpu"."""
    wanted = os.environ.get("UNCLUMP_DEVICE", "auto")
    if wanted == "cpu":
        return torch.device("cpu")
    # With a driver that it cannot use, torch sees no card, and gives the cause in one warning.
    with warnings.catch_warnings(record=True, action="always") as caught:
        is_available = torch.cuda.is_available()
    if is_available:
        return _card_or_cpu(insist=wanted == "cuda")
    if caught:
        cause = str(caught[-1].message).removeprefix("CUDA initialization: ").partition(". ")[0]
        return _cpu_instead(
            f"cannot use the NVIDIA driver ({cause})",
            "update the driver, or install a torch that is built for it",
            insist=wanted == "cuda",
        )
    if wanted == "cuda":
        raise InputError(
            f"this job was promised a GPU, but torch {torch.__version__} sees none;"
            " check 'slurm: gpu_partition', or set 'gpu: false'"
        )
    return torch.device("cpu")


@cache
def _card_or_cpu(insist: bool) -> torch.device:
    """Where UNCLUMP_GPU_LOCK names a file, a process waits until no other is using the card."""
    lock = _lock(path) if (path := os.environ.get("UNCLUMP_GPU_LOCK")) else None
    if lock:
        lock.acquire()
    if not (fault := _fault_of_card()):
        return torch.device("cuda")
    if lock:
        lock.release()
    problem = f"cannot run on this GPU, which may be too old ({fault})"
    return _cpu_instead(problem, "install a torch that supports it", insist)


def _cpu_instead(problem: str, remedy: str, insist: bool) -> torch.device:
    if insist:
        raise InputError(f"torch {torch.__version__} {problem}; {remedy}, or set 'gpu: false'")
    log.warning("torch %s %s, so the CPU is used; %s", torch.__version__, problem, remedy)
    return torch.device("cpu")


@cache
def _lock(path: str) -> FileLock:
    """Cached, since a lock is released once nothing refers to it."""
    return FileLock(path)


def _fault_of_card() -> str:
    """Only running a kernel shows whether this build of torch has one for the card."""
    try:
        with explaining_gpu_memory():
            ones = torch.ones(1, 1, 3, 3, device="cuda")
            F.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:  # torch asserts that it was built for CUDA
        return str(error).partition("\n")[0] or type(error).__name__
    return ""


@contextmanager
def explaining_gpu_memory() -> Iterator[None]:
    """A full card is the fault of neither the model nor the image, so it is no InputError."""
    try:
        yield
    except RuntimeError as error:
        # Only torch's own allocator raises OutOfMemoryError. The driver's errors are plain ones.
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        raise MemoryError(
            "the GPU ran out of memory; close other programs that use it, or set 'gpu: false'"
        ) from error


@contextmanager
def predicting() -> Iterator[None]:
    """No gradients, and true float32, where cuDNN would round a convolution's inputs to TF32."""
    allowed = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = False
    try:
        with explaining_gpu_memory(), torch.inference_mode():
            yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


@explaining_gpu_memory()
def on_best_device(network: nn.Module) -> None:
    stop_spinning()
    network.to(best_device())
    for weight in network.parameters():
        weight.data = channels_last(weight.data)


def channels_last(maps: Tensor) -> Tensor:
    """The same (n, c, *shape) values, laid out as convolutions are fastest with."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return maps.to(memory_format=layouts[maps.ndim]) if maps.ndim in layouts else maps


def mixed_precision(module: nn.Module, inputs: Tensor) -> torch.autocast:
    """bfloat16 for training on a card that has it. Prediction is float32 everywhere."""
    enabled = module.training and _has_bfloat16(inputs.device)
    return torch.autocast("cuda" if inputs.is_cuda else "cpu", torch.bfloat16, enabled)


def _has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def weights_of(network: nn.Module) -> dict[str, Array]:
    return {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: dict[str, Array]) -> None:
    """Raises ValueError for weights that are not this network's, and never for a device's fault."""
    try:
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError as error:
        raise ValueError("the weights do not fit the network") from error
    on_best_device(network)
    network.eval().requires_grad_(False)


@cache
def stop_spinning() -> None:
    """Keep idle threads from busy-waiting, where torch was loaded before unclump could say so.

    GNU OpenMP has read its settings by now, but it hardly spins once it has more threads than
    there are cores. So a second team of threads is started, and left asleep.
    """
    if TORCH_SPINS and torch.get_num_threads() > 1:
        threading.Thread(target=_keep_a_team, daemon=True).start()


def _keep_a_team() -> None:
    torch.ones(PARALLEL_SIZE).sum()
    threading.Event().wait()
