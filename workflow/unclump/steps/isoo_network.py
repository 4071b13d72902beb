"""Tiled prediction with an `isoo` network."""

from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from unclump.io.pictures import read_picture
from unclump.isoo.model import Model
from unclump.models import load
from unclump.samples import Sample, read_manifest
from unclump.steps.batches import model_folder, on_image, write_batch


def predict(model: Path, batch: Path, out: Path) -> None:
    model_for = cache(partial(load, model_folder(model)))
    model_for(None)  # a damaged model is the job's fault, and not each image's

    def evidence(sample: Sample) -> dict[str, Any]:
        picture = read_picture(sample)
        look = cast(Model, model_for(picture.pixel_size_um)).evidence
        return on_image(sample, picture, look)._asdict()

    write_batch(out, read_manifest(batch), evidence)
