"""The shear back-transform, which needs neither torch nor a GPU."""

from pathlib import Path

from unclump.card import read_card
from unclump.errors import InputError
from unclump.io.archives import Record, read_records
from unclump.isoo.decode import Evidence, Thresholds, back_transform
from unclump.isoo.plan import Plan
from unclump.samples import Sample, read_manifest
from unclump.steps.batches import counted, model_folder, write_batch


def decode(model: Path, batch: Path, evidence: Path, out: Path) -> None:
    description = read_card(model_folder(model)).model
    plan, thresholds = Plan(**description["plan"]), Thresholds(**description["thresholds"])
    records = read_records(evidence)

    def masks(sample: Sample) -> Record:
        record = next(records)
        if "problem" in record:
            raise InputError(str(record["problem"]))
        seen = Evidence(*(record[name] for name in Evidence._fields))
        return counted(sample, back_transform(seen, plan, thresholds))

    write_batch(out, read_manifest(batch), masks)
