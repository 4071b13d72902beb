"""The small files in results/work that Snakemake sees in place of users' files, models and results.

docs/reruns.md explains why each is needed.
"""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel

from unclump.core.samples import SAMPLES, Sample
from unclump.core.text import text_digest
from unclump.io.files import content_digest, write_text
from unclump.io.model_folders import CARD
from unclump.project.paths import IN_USE, MANIFESTS, WORK

WITHDRAWN = ".withdrawn"  # the suffix of a pointer to a model that is to be replaced


# A manifest is a rule input that lists only what its job needs, and is named by its content.


def manifest_path(name: str) -> Path:
    """Each gets a folder, since Snakemake lists a folder once, and would miss later files."""
    return MANIFESTS / name / f"{name}.json"


def store(content: BaseModel) -> Path:
    return store_text(content.model_dump_json(exclude_defaults=True))


def store_text(text: str) -> Path:
    return manifest_path(_stored(text))


def store_batch(samples: Sequence[Sample]) -> str:
    """Returns the manifest's name, which the rules take as the wildcard `batch`."""
    return _stored(SAMPLES.dump_json(list(samples), exclude_defaults=True).decode())


def store_samples(samples: Sequence[Sample]) -> Path:
    return manifest_path(store_batch(samples))


def _stored(text: str) -> str:
    name = text_digest(text)[:16]
    if not manifest_path(name).exists():
        write_text(manifest_path(name), text)
    return name


def stable_batches(
    names: Sequence[str], size: int, ledger: Path, jobs_for: Callable[[list[str]], int]
) -> list[list[str]]:
    """Group names into batches. Those in the ledger keep their batch, and new ones start others.

    The new ones are shared evenly, among a multiple of the jobs that can run side by side.
    """
    earlier = json.loads(ledger.read_bytes()) if ledger.exists() else []
    present = set(names)
    kept = [[name for name in batch if name in present] for batch in earlier]
    kept = [batch for batch in kept if 0 < len(batch) <= size]
    placed = {name for batch in kept for name in batch}
    new = [name for name in names if name not in placed]
    jobs = jobs_for(new)
    count = jobs * math.ceil(len(new) / size / jobs)
    shares = (new[k * len(new) // count : (k + 1) * len(new) // count] for k in range(count))
    batches = kept + list(filter(None, shares))
    if batches != earlier:
        write_text(ledger, json.dumps(batches))
    return batches


# A pointer is a rule input that names a model's folder, and changes when the model does.


def pointer_path(model: str) -> Path:
    return WORK / "models" / model / "pointer.json"


def pointer_to(folder: Path) -> str:
    return json.dumps({"folder": str(folder), "digest": content_digest(folder / CARD)})


def model_folder(pointer: Path) -> Path:
    return Path(json.loads(pointer.read_bytes())["folder"])


# A receipt is a rule output that lists files that users may edit, and Snakemake must not delete.


def write_receipt(receipt: Path, files: Iterable[Path], spared: Iterable[Path] = ()) -> None:
    """`spared` are the files that were left as they were, because a sheet names them."""
    content = {"files": sorted(map(str, files)), "spared": sorted(map(str, spared))}
    write_text(receipt, json.dumps(content))


def is_valid_receipt(receipt: Path, in_use: Callable[[], set[Path]]) -> bool:
    """Whether all its files exist, and a sheet still names those that were spared."""
    try:
        content = json.loads(receipt.read_bytes())
    except ValueError:
        return False
    are_there = all(Path(name).exists() for name in content["files"])
    return are_there and all(Path(name).resolve() in in_use() for name in content["spared"])


def files_in_use() -> list[Path]:
    """The files among the results that a sheet named when this run started."""
    return list(map(Path, json.loads(IN_USE.read_bytes()))) if IN_USE.exists() else []
