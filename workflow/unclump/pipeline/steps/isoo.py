"""`isoo`'s two stages: the network, and the shear back-transform, which needs no torch or GPU."""

from pathlib import Path
from typing import Any

from unclump.core.samples import Sample, read_manifest
from unclump.imaging.channels import with_channels
from unclump.imaging.pixel_size import zoom_between
from unclump.io.archives import Record, read_records
from unclump.io.images.loading import detection_image, load_image
from unclump.io.model_folders import read_card
from unclump.methods.brightness import reclassified
from unclump.methods.isoo.decode import RawPredictions, Thresholds, back_transform
from unclump.methods.isoo.plan import IsooPlan
from unclump.models import load
from unclump.pipeline.reruns.records import model_folder
from unclump.pipeline.steps.batches import naming, prediction_record, without_problem, write_batch
from unclump.quality.warnings import with_warnings


def predict(model: Path, batch: Path, out: Path) -> None:
    loaded = load(model_folder(model))

    def evidence(sample: Sample) -> dict[str, Any]:
        image = load_image(sample)
        detector: Any = loaded.at_pixel_size(image.pixel_size_um).detector
        pixels = detection_image(sample, image)
        with naming(sample):
            return detector.raw_predictions(pixels)._asdict()

    write_batch(out, read_manifest(batch), evidence)


def decode(model: Path, batch: Path, evidence: Path, out: Path) -> None:
    card = read_card(model_folder(model))
    plan = IsooPlan(**card.model["plan"])
    thresholds = Thresholds(**card.model["thresholds"])
    records = read_records(evidence)

    def masks(sample: Sample) -> Record:
        record = without_problem(next(records))
        seen = RawPredictions(*(record[name] for name in RawPredictions._fields))
        loaded = load_image(sample)
        rescaled = plan.rescaled(zoom_between(loaded.pixel_size_um, card.pixel_size_um))
        image = with_channels(detection_image(sample, loaded), plan.normaliser.channels)
        found = back_transform(seen, rescaled, thresholds)
        found = reclassified(found, image, card.brightness, rescaled)
        found, features = with_warnings(
            image, rescaled.normalise(image), found, rescaled.diameter, card.references
        )
        return prediction_record(found, features, rescaled.diameter)

    write_batch(out, read_manifest(batch), masks)
