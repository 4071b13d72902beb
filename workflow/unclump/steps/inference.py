"""Predicting a batch in one go, for the methods whose prediction has a single stage."""

from pathlib import Path

from unclump.models import load
from unclump.samples import read_manifest
from unclump.steps.batches import counted, model_folder, on_image, write_batch


def predict(model: Path, batch: Path, out: Path) -> None:
    find = load(model_folder(model)).predict
    write_batch(out, read_manifest(batch), lambda sample: counted(sample, on_image(sample, find)))
