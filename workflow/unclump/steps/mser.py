"""Inference with an `mser` model."""

from pathlib import Path
from typing import cast

from unclump.models import load
from unclump.mser.model import Model
from unclump.samples import read_manifest
from unclump.steps.batches import counted, model_folder, on_image, write_batch


def infer(model: Path, batch: Path, out: Path) -> None:
    predict = cast(Model, load(model_folder(model))).predict
    write_batch(
        out, read_manifest(batch), lambda sample: counted(sample, on_image(sample, predict))
    )
