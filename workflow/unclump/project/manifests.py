"""Manifests: small files, named by their content, that stand in for users' files as rule inputs.

Snakemake would expand braces in a user's path, and any edit to a sheet would rerun every job
that read it. A manifest holds only what its job needs, so its name changes only when that does.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from unclump.io.files import content_digest, text_digest, write_text
from unclump.samples import FILE_COLUMNS, SAMPLES, Sample

WORK = Path("results/work")
MANIFESTS = WORK / "manifests"


def store(content: str) -> Path:
    path = MANIFESTS / f"{text_digest(content)[:16]}.json"
    if not path.exists():
        write_text(path, content)
    return path


def store_samples(samples: Sequence[Sample]) -> Path:
    return store(SAMPLES.dump_json(list(samples), exclude_defaults=True).decode())


def stamp(path: Path) -> str:
    """A fingerprint that does not read the file, for plates too large to hash at every start."""
    if path.is_dir():
        return digest(path)
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def digest(path: Path) -> str:
    """A fingerprint of the contents. The job that reads an unreadable file says what is wrong."""
    try:
        return content_digest(path)
    except OSError:
        return "unreadable"


def with_fingerprints(
    sample: Sample, fingerprint: Callable[[Path], str], columns: Sequence[str] = FILE_COLUMNS
) -> Sample:
    """The sample's name and the given files, without all that could change for other reasons."""
    unwanted = set(FILE_COLUMNS) - set(columns)
    files = {column: path for column, path in sample.files.items() if column not in unwanted}
    return Sample(
        name=sample.name,
        files=files,
        reading=sample.reading,
        complete=sample.complete and "annotation" in files,
        split=sample.split if "annotation" in files else "",
        fingerprints={column: fingerprint(path) for column, path in files.items()},
    )


def lasting_batches(names: Sequence[str], size: int, ledger: Path) -> list[list[str]]:
    """Group names into batches. Those in the ledger keep their batch, and new ones start others."""
    earlier = json.loads(ledger.read_bytes()) if ledger.exists() else []
    present = set(names)
    kept = [[name for name in batch if name in present] for batch in earlier]
    kept = [batch for batch in kept if 0 < len(batch) <= size]
    placed = {name for batch in kept for name in batch}
    new = [name for name in names if name not in placed]
    batches = kept + [new[start : start + size] for start in range(0, len(new), size)]
    if batches != earlier:
        write_text(ledger, json.dumps(batches))
    return batches
