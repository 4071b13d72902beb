"""Keeping torch's idle threads from spinning, where it was loaded before unclump could say so."""

import threading
from functools import cache

import torch

from unclump import TORCH_SPINS

PARALLEL_SIZE = 2**20  # torch shares out work on a tensor this large


@cache
def stop_spinning() -> None:
    """GNU OpenMP has read its settings by now, but it hardly spins once it has more threads than
    there are cores. So a second team of threads is started, and left asleep."""
    if TORCH_SPINS and torch.get_num_threads() > 1:
        threading.Thread(target=_keep_a_team, daemon=True).start()


def _keep_a_team() -> None:
    torch.ones(PARALLEL_SIZE).sum()
    threading.Event().wait()
