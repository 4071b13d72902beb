"""Running a model over a batch of images, and reading back what it found."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from unclump.card import CARD
from unclump.errors import InputError
from unclump.io.archives import Record, pack_objects, read_records, unpack_objects, write_records
from unclump.io.pictures import Picture, detection_image
from unclump.objects import Array, Objects
from unclump.samples import Sample

log = logging.getLogger(__name__)

T = TypeVar("T")


class Result(NamedTuple):
    """A sample's objects and their measurements, or the reason that there are none."""

    sample: Sample
    found: Objects | None
    problem: str
    measured: dict[str, Array]


def model_folder(model_file: Path) -> Path:
    """The folder that a rule's input stands for. A loaded model's input only points to it."""
    if model_file.name == CARD:
        return model_file.parent
    return Path(json.loads(model_file.read_bytes())["folder"])


def write_batch(
    out: Path, samples: Iterable[Sample], process: Callable[[Sample], Mapping[str, Any]]
) -> None:
    """One record per sample. A bad image is recorded, since a failed job would lose the rest."""

    def record(sample: Sample) -> dict[str, Any]:
        try:
            return {"sample": sample.name, **process(sample)}
        except InputError as error:
            log.warning("%s", error)
            return {"sample": sample.name, "problem": "; ".join(error.problems)}

    write_records(out, map(record, samples))


def on_image(sample: Sample, picture: Picture, look: Callable[[Array], T]) -> T:
    """Apply a model to the sample's image, and name the file in any complaint about it."""
    image = detection_image(sample, picture)
    try:
        return look(image)
    except InputError as error:
        raise InputError(f"{sample.files['image']}: {error}") from error


def counted(sample: Sample, picture: Picture, found: Objects) -> Record:
    """The record of those objects that are centred in the sample's region, measured."""
    # Imported here because a job that only reads results need not wait for these.
    from unclump.io.annotations import read_region
    from unclump.measurements import measure

    path = sample.files.get("region")
    found = found.inside(read_region(path, found.shape) if path else None)
    record = pack_objects(found)
    for prefix, objects in (("", found), ("patch_", found.patches)):
        if objects is not None:
            columns = measure(objects, picture.pixels, picture.names, picture.pixel_size_um)
            record[f"{prefix}columns"] = np.array(list(columns))
            record[f"{prefix}values"] = np.array(list(columns.values()))
    return record


def read_results(
    samples: Iterable[Sample], batches: list[Path], prefix: str = ""
) -> Iterator[Result]:
    """The objects, or with the prefix "patch_" the patches, in the order of `samples`.

    Batches stay packed, and only a few are held at once.
    """
    homes = {str(r["sample"]): path for path in batches for r in read_records(path, ["sample"])}

    @lru_cache(maxsize=8)
    def records_of(path: Path) -> dict[str, Record]:
        return {str(record["sample"]): record for record in read_records(path)}

    for sample in samples:
        record = records_of(homes[sample.name])[sample.name]
        if "problem" in record:
            yield Result(sample, None, str(record["problem"]), {})
        else:
            names, values = record[f"{prefix}columns"].tolist(), record[f"{prefix}values"]
            yield Result(
                sample, unpack_objects(record, prefix), "", dict(zip(names, values, strict=True))
            )
