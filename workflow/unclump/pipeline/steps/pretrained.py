"""Keeping the pretrained base in a project, with the size of each dataset's cells."""

import logging
from pathlib import Path

from unclump.core.samples import read_manifest
from unclump.io.images.decoding import keeping_files_open
from unclump.models import load
from unclump.pipeline.reruns.kept_models import intact_card, is_asked_again, kept_sizings
from unclump.pipeline.steps.training import put_in_place
from unclump.project.paths import MODELS
from unclump.training.pretrained import base_model, estimate_cell_size

log = logging.getLogger(__name__)


def find_size(
    name: str, datasets: list[str], manifests: list[Path], diameter: float | None, out: Path
) -> None:
    """The weights and the sizes that the project has already stay, unless the user asks again."""
    rows = dict(zip(datasets, map(read_manifest, manifests), strict=True))
    card = None if is_asked_again(name) else intact_card(MODELS / name)
    sizings = kept_sizings(card, diameter, rows)
    if list(sizings) == datasets:
        return put_in_place(name, None, out)
    for dataset in [dataset for dataset in datasets if dataset not in sizings]:
        with keeping_files_open():
            sizings[dataset] = sizing = estimate_cell_size(rows[dataset], diameter)
        log.info("%s: %s", dataset, sizing.describe(is_given=bool(diameter)))
        if card and (old := card.sizings.get(dataset)) and old.diameter != sizing.diameter:
            change = "%s: the cells' size was %.3g pixels and is now %.3g, so its counts may change"
            log.warning(change, dataset, old.diameter, sizing.diameter)
        for doubt in sizing.warnings():
            log.warning("%s: %s", dataset, doubt)
    kept = load(MODELS / name) if card and card.sizing else None
    return put_in_place(name, base_model({d: sizings[d] for d in datasets}, diameter, kept), out)
