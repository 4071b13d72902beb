"""Predicting a batch in one go, for the methods whose prediction has a single stage."""

from functools import cache, partial
from pathlib import Path

from unclump.io.archives import Record
from unclump.io.pictures import read_picture
from unclump.models import load
from unclump.samples import Sample, read_manifest
from unclump.steps.batches import counted, model_folder, on_image, write_batch


def predict(model: Path, batch: Path, out: Path) -> None:
    model_for = cache(partial(load, model_folder(model)))
    model_for(None)  # a damaged model is the job's fault, and not each image's

    def objects(sample: Sample) -> Record:
        picture = read_picture(sample)
        found = on_image(sample, picture, model_for(picture.pixel_size_um).predict)
        return counted(sample, picture, found)

    write_batch(out, read_manifest(batch), objects)
