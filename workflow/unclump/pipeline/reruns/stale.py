"""What makes a rerun equal a fresh run, beyond Snakemake's own triggers.

`invalidate_stale` runs before the jobs are planned, even for a dry run, so it touches only
results/work. `remove_stale_results` runs when they start. Neither runs inside a cluster job.
"""

import json
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from pathlib import Path

from unclump.core.samples import SAMPLES
from unclump.io.files import ProtectedFolder, as_path, safe_file_name, update_text, write_text
from unclump.pipeline.contents import Project
from unclump.pipeline.jobs import (
    CURVE_FILES,
    SCORE_FILES,
    comparisons,
    export_receipts,
    score_files,
)
from unclump.pipeline.reruns.kept_models import (
    intact_card,
    is_asked_again,
    is_current,
    kept_sizings,
)
from unclump.pipeline.reruns.records import WITHDRAWN, is_valid_receipt, pointer_path, pointer_to
from unclump.project.configuration import annotated_rows, trained_here
from unclump.project.paths import (
    ANNOTATED,
    ANNOTATIONS,
    CELLS,
    COMPARISONS,
    CROSS_VALIDATION,
    EVALUATION,
    EXPORT_ENDINGS,
    EXPORT_FOLDERS,
    IN_USE,
    MODELS,
    PREDICTIONS,
    RECEIPTS,
    RESULTS,
)


def invalidate_stale(project: Project) -> list[str]:
    """Drop the receipts and pointers that are out of date, and return the models to keep."""
    _drop_broken_receipts(project)
    kept = cache(lambda model: not is_asked_again(model) and _is_current(project, model, kept))
    models = project.saved_models()
    for model in models:
        _update_pointer(model, kept(model))
    return list(filter(kept, models))


def remove_stale_results(project: Project) -> None:
    """Remove what a fresh run would not make, unless the user changed it or a sheet names it."""
    in_use = _in_use(project)
    write_text(IN_USE, json.dumps(sorted(map(str, in_use))))
    write_text(
        ANNOTATED, SAMPLES.dump_json(annotated_rows(project.settings, project.listed)).decode()
    )
    _drop_superseded_receipts(project)
    for model, dataset in _plannable_pairs(project):
        _remove_stale_exports(project, model, dataset, in_use)
        _remove_stale_scores(project, model, dataset)
    if len(_plannable_pairs(project)) == len(project.pairs()):
        for stale in set(COMPARISONS.glob("*.csv")).difference(comparisons(project)):
            stale.unlink()
    for dataset in filter(project.exists, project.datasets_of(project.default_models())):
        if not any(sample.annotated for sample in project.samples(dataset)):
            ProtectedFolder(ANNOTATIONS / dataset, "pictures", in_use).keep_only(set())


def _update_pointer(model: str, is_kept: bool) -> None:
    """Renaming keeps a pointer's time, so undoing an edit after a dry run reruns nothing."""
    pointer = pointer_path(model)
    withdrawn = pointer.with_suffix(WITHDRAWN)
    if not is_kept and pointer.exists():
        pointer.replace(withdrawn)
    elif is_kept:
        if withdrawn.exists() and not pointer.exists():
            withdrawn.replace(pointer)
        update_text(pointer, pointer_to(MODELS / model))


def _is_current(project: Project, model: str, is_kept: Callable[[str], bool]) -> bool:
    """Where a built-in dataset is still to be made, the training job finds out."""
    settings = project.model(model)
    datasets = settings.datasets_to_predict if settings.pretrained else settings.train
    if not (MODELS / model).exists() or not all(map(project.exists, datasets)):
        return False
    if settings.pretrained:
        card = intact_card(MODELS / model)
        return list(kept_sizings(card, settings.diameter, project.to_size(model))) == datasets
    start = as_path(settings.earlier_model) if settings.earlier_model else None
    if start and (earlier := trained_here(start, project.settings)) and not is_kept(earlier):
        return False
    return is_current(MODELS / model, project.recipe(model), start)


def _plannable_pairs(project: Project) -> list[tuple[str, str]]:
    """The (model, dataset) pairs that wait for no built-in dataset to be made."""
    return [
        (model, dataset)
        for model, dataset in project.pairs()
        if all(map(project.exists, [dataset, *project.model(model).train]))
    ]


def _drop_broken_receipts(project: Project) -> None:
    in_use = cache(partial(_in_use, project))
    for receipt in list(RECEIPTS.rglob("[!.]*.json")):
        if not is_valid_receipt(receipt, in_use):
            receipt.unlink()


def _drop_superseded_receipts(project: Project) -> None:
    """An earlier batch's files are about to be overwritten, so it must not count as done."""
    known = _plannable_pairs(project)
    for model, dataset in project.pairs():
        wanted = export_receipts(project, model, dataset) if (model, dataset) in known else []
        folder = RECEIPTS / "predictions" / model / dataset
        for receipt in set(folder.glob("*/*.json")).difference(wanted):
            receipt.unlink()


def _in_use(project: Project) -> set[Path]:
    results = RESULTS.resolve()
    rows = (sample for samples in project.listed.values() for sample in samples)
    files = {path.resolve() for sample in rows for path in sample.files.values()}
    return {path for path in files if path.is_relative_to(results)}


def _remove_stale_exports(project: Project, model: str, dataset: str, in_use: set[Path]) -> None:
    batches = project.batches(dataset).items()
    for tool, folder in EXPORT_FOLDERS.items():
        wanted = (names for batch, names in batches if tool in project.exports(dataset, batch))
        names = {safe_file_name(name) + EXPORT_ENDINGS[folder] for name in chain(*wanted)}
        cells = names if project.settings.datasets[dataset].cell else set()
        path = PREDICTIONS / model / dataset / folder
        ProtectedFolder(path, "cleanup", in_use).keep_only(names)
        ProtectedFolder(path / CELLS, "cleanup", in_use).keep_only(cells)


def _remove_stale_scores(project: Project, model: str, dataset: str) -> None:
    wanted = score_files(project, model, dataset)
    for scheme in ("", CROSS_VALIDATION):
        for name in SCORE_FILES + CURVE_FILES:
            if (path := EVALUATION / model / f"{dataset}{scheme}" / name) not in wanted:
                path.unlink(missing_ok=True)
