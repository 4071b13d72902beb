"""Where networks run, and how."""

import os

import torch
from torch import Tensor, nn

from unclump.errors import InputError


def best_device() -> torch.device:
    """CUDA if there is any. The workflow sets UNCLUMP_DEVICE to insist on "cuda" or "cpu"."""
    wanted = os.environ.get("UNCLUMP_DEVICE", "auto")
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError(
            f"this job was promised a GPU, but torch {torch.__version__} sees none;"
            " check 'slurm: gpu_partition', or set 'gpu: false'"
        )
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def on_best_device(network: nn.Module) -> None:
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def mixed_precision(module: nn.Module, inputs: Tensor) -> torch.autocast:
    """bfloat16 for training on a card that has it. Prediction is float32 everywhere."""
    enabled = module.training and _has_bfloat16(inputs.device)
    return torch.autocast("cuda" if inputs.is_cuda else "cpu", torch.bfloat16, enabled)


def _has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
