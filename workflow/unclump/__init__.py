"""Finds, counts and outlines cells that touch or overlap.

Names load on first use, so that Snakemake can parse the workflow without numpy or torch.
"""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

# Holds workflow/, envs/, resources/ and config/, in a checkout and in a wheel alike.
ROOT = Path(__file__).resolve().parents[2]
# The pretrained models that ship, by their number of axes.
BASE_FOLDERS = {2: ROOT / "resources/base", 3: ROOT / "resources/base_3d"}

# By default an idle OpenMP thread spins. On a busy machine it then holds the core that the other
# threads are waiting for, and training slows many times over. torch reads this when it loads.
TORCH_SPINS = "torch" in sys.modules and "OMP_WAIT_POLICY" not in os.environ
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    # Some microseconds, which bridge the gap between two layers for less than a sleep costs.
    os.environ.setdefault("GOMP_SPINCOUNT", "600")

# Page faults on fresh arrays would take a quarter of the time of a small image. Once glibc has
# seen one large block freed, it keeps smaller ones for reuse. The block is never touched.
bytes(30_000_000)
# A large tile's maps are never reused like that. In huge pages, they fault far less often.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

_HOMES = {
    "Cancelled": "unclump.core.runs",
    "InputError": "unclump.core.errors",
    "Model": "unclump.models",
    "Objects": "unclump.core.objects",
    "condition_means": "unclump.experiments.groups",
    "dose_response": "unclump.experiments.curves",
    "effects": "unclump.experiments.effects",
    "filter_objects": "unclump.measuring.gates",
    "gate": "unclump.measuring.gates",
    "load": "unclump.models",
    "measure": "unclump.measuring.image",
    "pool_replicates": "unclump.experiments.groups",
    "pretrained": "unclump.training.pretrained",
    "read_annotation": "unclump.io.annotations.reading",
    "read_image": "unclump.io.images.loading",
    "train": "unclump.training.api",
    "z_prime": "unclump.experiments.effects",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unclump' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
