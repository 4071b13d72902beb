"""The shear back-transform, which needs neither torch nor a GPU."""

from pathlib import Path

from unclump.card import read_card
from unclump.errors import InputError
from unclump.io.archives import Record, read_records
from unclump.io.pictures import read_picture
from unclump.isoo.decode import Evidence, Thresholds, back_transform
from unclump.isoo.plan import Plan
from unclump.samples import Sample, read_manifest
from unclump.scaling import zoom_between
from unclump.steps.batches import counted, model_folder, write_batch


def decode(model: Path, batch: Path, evidence: Path, out: Path) -> None:
    card = read_card(model_folder(model))
    plan, thresholds = Plan(**card.model["plan"]), Thresholds(**card.model["thresholds"])
    records = read_records(evidence)

    def masks(sample: Sample) -> Record:
        record = next(records)
        if "problem" in record:
            raise InputError(str(record["problem"]))
        seen = Evidence(*(record[name] for name in Evidence._fields))
        picture = read_picture(sample)
        zoomed = plan.zoomed(zoom_between(picture.pixel_size_um, card.pixel_size_um))
        return counted(sample, picture, back_transform(seen, zoomed, thresholds))

    write_batch(out, read_manifest(batch), masks)
