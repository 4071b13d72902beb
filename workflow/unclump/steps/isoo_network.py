"""Tiled prediction with an `isoo` network."""

from pathlib import Path
from typing import cast

from unclump.isoo.model import Model
from unclump.models import load
from unclump.samples import read_manifest
from unclump.steps.batches import model_folder, on_image, write_batch


def predict(model: Path, batch: Path, out: Path) -> None:
    evidence = cast(Model, load(model_folder(model))).evidence
    write_batch(out, read_manifest(batch), lambda sample: on_image(sample, evidence)._asdict())
