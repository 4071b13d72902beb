"""The memory, time and hardware that a job asks for."""

import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from unclump.project.manifests import MANIFESTS
from unclump.settings import Settings, TrainingSettings

# Per MB on disk. A compressed 8-bit image grows several times over before it is even a float.
MEMORY_PER_MB, MINUTES_PER_MB = 60, 0.03
DEFAULT_STEPS, PAPER_STEPS, SECONDS_PER_STEP = 2500, 250_000, 0.6


def demands(
    settings: Settings, mem_mb: int, minutes: int, gpu: bool = False, holds_all: bool = False
) -> dict[str, Any]:
    """A rule's resources: these amounts, more for large inputs, and twice as much on each retry.

    Memory follows the largest file, unless the job `holds_all` of them at once.
    """

    def memory(_wildcards: Any, input: Iterable[str], attempt: int) -> int:
        sizes = megabytes(input)
        held = sum(sizes) if holds_all else max(sizes, default=0)
        return round(mem_mb + MEMORY_PER_MB * held) * 2 ** (attempt - 1)

    def runtime(_wildcards: Any, input: Iterable[str], attempt: int) -> int:
        return _granted(minutes + MINUTES_PER_MB * sum(megabytes(input)), attempt, settings)

    gpu, slurm = gpu and settings.gpu is not False, settings.slurm
    partition = (gpu and slurm.gpu_partition) or slurm.partition
    place = {"gpu": int(gpu), "slurm_partition": partition, "slurm_account": slurm.account}
    return {"mem_mb": memory, "runtime": runtime} | {k: v for k, v in place.items() if v}


def promise_device(settings: Settings, has_gpus: bool) -> None:
    """Unless the settings say, a GPU is promised wherever the run has GPUs to share out.

    A cluster job parses the workflow without the run's resources, so it inherits the answer.
    """
    devices = {True: "cuda", False: "cpu", None: "cuda" if has_gpus else "auto"}
    os.environ["UNCLUMP_DEVICE"] = devices[settings.gpu]


def gpu_is_promised() -> bool:
    return os.environ.get("UNCLUMP_DEVICE") == "cuda"


def training_minutes(training: TrainingSettings, attempt: int, settings: Settings) -> int:
    steps = training.steps or (PAPER_STEPS if training.preset == "paper" else DEFAULT_STEPS)
    return _granted(15 + steps * SECONDS_PER_STEP / 60, attempt, settings)


def _granted(minutes: float, attempt: int, settings: Settings) -> int:
    return min(round(minutes) * 2 ** (attempt - 1), settings.slurm.max_minutes)


def megabytes(inputs: Iterable[str]) -> list[float]:
    """The sizes of a job's input files, where a manifest stands for its images."""
    paths = [Path(str(name)) for name in inputs]
    own = [path.stat().st_size / 1e6 for path in paths if path.is_file()]
    return own + [size for path in paths if path.parent == MANIFESTS for size in _listed(path)]


@cache
def _listed(manifest: Path) -> list[float]:
    content = json.loads(manifest.read_bytes())
    rows = [row.get("files", {}).values() for row in content if isinstance(content, list)]
    return [sum(p.stat().st_size for p in map(Path, row) if p.is_file()) / 1e6 for row in rows]
