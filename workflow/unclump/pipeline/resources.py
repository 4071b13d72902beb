"""The memory, time and hardware that a job asks for."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from unclump.core.samples import SAMPLES, Sample
from unclump.core.settings import Settings, TrainingSettings, is_volume
from unclump.methods import method_of
from unclump.pipeline.events import tries_short_of
from unclump.project.paths import MANIFESTS, SLIDES

# Per MB on disk. A compressed 8-bit image grows several times over before it is even a float.
MEMORY_PER_MB, MINUTES_PER_MB = 60, 0.03
LEAST_JOB_MEMORY = 1500  # in MB, with torch and its share of what the machine needs besides
LEAST_MB_PER_JOB = 1.5  # on disk. Less is predicted in about the time that a job takes to start
SECONDS_PER_STEP = 0.6
MOST_MB_AT_ONCE = 60  # a larger volume or slide is counted a part at a time


@dataclass(frozen=True)
class JobResources:
    """`log_of` gives the log of a rule's job, from the rule's name and the job's wildcards."""

    settings: Settings
    log_of: Callable[[str, Any], Path]

    def __call__(
        self,
        mem_mb: int,
        minutes: float | Callable[[Any], float],
        gpu: bool = False,
        holds_all: bool = False,
    ) -> dict[str, Any]:
        """A rule's resources: these, more for large inputs, and twice what a failed try ran out of.

        Memory follows the largest file, unless the job `holds_all` of them at once.
        """

        def memory(wildcards: Any, input: Iterable[str], attempt: int, rulename: str) -> int:
            sizes = megabytes(input, in_parts=True)
            held = sum(sizes) if holds_all else max(sizes, default=0)
            doublings = tries_short_of("memory", self.log_of(rulename, wildcards), attempt)
            return round(mem_mb + MEMORY_PER_MB * held) * 2**doublings

        def runtime(wildcards: Any, input: Iterable[str], attempt: int, rulename: str) -> int:
            least = minutes(wildcards) if callable(minutes) else minutes
            wanted = round(least + MINUTES_PER_MB * sum(megabytes(input)))
            doublings = tries_short_of("time", self.log_of(rulename, wildcards), attempt)
            return min(wanted * 2**doublings, self.settings.slurm.max_minutes)

        return {"mem_mb": memory, "runtime": runtime} | self._placement(gpu)

    def _placement(self, gpu: bool) -> dict[str, Any]:
        slurm = self.settings.slurm
        place: dict[str, Any] = {"slurm_partition": slurm.partition, "slurm_account": slurm.account}
        if gpu and self.settings.gpu is not False:
            place["slurm_partition"] = slurm.gpu_partition or slurm.partition
            place |= {"gres": slurm.gres} if slurm.gres else {"gpu": 1}
        return {name: value for name, value in place.items() if value}


def training_minutes(settings: TrainingSettings) -> float:
    return 15 + method_of(settings).steps_for(settings) * SECONDS_PER_STEP / 60


def megabytes(inputs: Iterable[str], in_parts: bool = False) -> list[float]:
    """The sizes of a job's input files, where a manifest stands for its images.

    `in_parts` gives, for a volume or a slide, the part that is in memory at once.
    """
    paths = [Path(str(name)) for name in inputs]
    direct = {path: path.stat().st_size / 1e6 for path in paths if path.is_file()}
    for path in direct:
        if in_parts and SLIDES in path.parents:
            direct[path] = min(direct[path], MOST_MB_AT_ONCE)
    return list(direct.values()) + [
        size
        for path in paths
        if MANIFESTS in path.parents
        for size in _manifest_megabytes(path, in_parts)
    ]


def jobs_at_once(samples: Sequence[Sample], cores: int) -> int:
    """How many jobs these images are worth, of those that this machine can run side by side."""
    if cores == 1 or not samples:
        return 1
    sizes = [_sample_megabytes(sample, in_parts=True) for sample in samples]
    memory = psutil.virtual_memory().total / 1e6
    fitting = memory / (LEAST_JOB_MEMORY + MEMORY_PER_MB * max(sizes))
    return max(int(min(cores, fitting, sum(sizes) / LEAST_MB_PER_JOB)), 1)


@cache
def _manifest_megabytes(manifest: Path, in_parts: bool) -> list[float]:
    content = json.loads(manifest.read_bytes())
    rows = SAMPLES.validate_python(
        content if isinstance(content, list) else content.get("rows", [])
    )
    return [_sample_megabytes(sample, in_parts) for sample in rows]


def _sample_megabytes(sample: Sample, in_parts: bool) -> float:
    size = sum(path.stat().st_size for path in sample.files.values() if path.is_file()) / 1e6
    is_tiled = is_volume(sample.reading.stack) and "annotation" not in sample.files
    if window := sample.reading.window:
        size = min(size, window[2] * window[3] / 1e6)
    return min(size, MOST_MB_AT_ONCE) if in_parts and (is_tiled or sample.slide) else size
