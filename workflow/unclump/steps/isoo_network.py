"""Tiled prediction with an `isoo` network."""

from pathlib import Path
from typing import Any, cast

from unclump.core.samples import Sample, read_manifest
from unclump.io.images.pictures import read_picture
from unclump.methods.isoo.detector import IsooDetector
from unclump.models import load
from unclump.project.kept_models import model_folder
from unclump.steps.batches import note_rescaling, on_image, write_batch


def predict(model: Path, batch: Path, out: Path) -> None:
    loaded = load(model_folder(model))

    def evidence(sample: Sample) -> dict[str, Any]:
        picture = read_picture(sample)
        note_rescaling(picture.pixel_size_um, loaded.provenance.pixel_size_um)
        look = cast(IsooDetector, loaded.at_pixel_size(picture.pixel_size_um).detector).evidence
        return on_image(sample, picture, look)._asdict()

    write_batch(out, read_manifest(batch), evidence)
