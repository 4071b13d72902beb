"""What each job is given. In `common.smk`, `given` fills each parameter from its wildcard."""

import math
from collections.abc import Iterable
from pathlib import Path

from unclump.core.design import measuring_plan
from unclump.core.samples import TILE_SIDE, Sample, SlideJob, name_hash, read_manifest
from unclump.datasets.registry import public_datasets
from unclump.io.files import as_path
from unclump.io.sam2 import is_sam2
from unclump.pipeline.contents import Project, builtin_files
from unclump.pipeline.reruns.records import (
    manifest_path,
    pointer_path,
    pointer_to,
    store,
    store_batch,
    store_samples,
    store_text,
)
from unclump.project.configuration import trained_here
from unclump.project.paths import COMPARISONS, EVALUATION, EXPORT_FOLDERS, RECEIPTS, SLIDES, WORK

MOST_TO_MEASURE = 20
IMAGES_PER_TILE = 8  # of `batch_size`
SCORE_FILES = (
    *("summary.csv", "per_image.csv", "worst.png"),
    *("tolerance.csv", "tolerance.png", "tolerance.pdf"),
)
CURVE_FILES = ("variants.csv", *(f"precision_recall.{end}" for end in ("csv", "png", "pdf")))


def builtins_to_make(project: Project, models: Iterable[str]) -> list[Path]:
    """Asked for up front, so that a failed download stops a run before it has trained."""
    names = {project.settings.datasets[dataset].builtin for dataset in project.datasets_of(models)}
    missing = sorted(name for name in names if name and name not in project.made)
    return [path for name in missing for path in builtin_files(name)]


def model_pointer(project: Project, model: str) -> Path:
    """The input that stands for a model."""
    load = project.model(model).load
    return _folder_pointer(project, as_path(load)) if load else pointer_path(model)


def start_pointers(project: Project, model: str) -> list[Path]:
    folder = project.model(model).earlier_model
    return [_folder_pointer(project, as_path(folder))] if folder else []


def _folder_pointer(project: Project, folder: Path) -> Path:
    source = trained_here(folder, project.settings)
    return pointer_path(source) if source else store_text(pointer_to(folder))


def teacher_receipts(project: Project, models: Iterable[str]) -> list[Path]:
    """One for each of the models whose teacher is SAM 2."""
    taught = (model for model in models if is_sam2(project.model(model).teacher))
    return [WORK / "models" / model / "teacher.txt" for model in taught]


def training_inputs(project: Project, model: str) -> dict[str, Path]:
    recipe = project.recipe(model)
    return {
        "images": WORK / "training_images" / f"{store_batch(recipe.rows)}.zip",
        "recipe": store(recipe),
    }


def sizing_manifests(project: Project, model: str) -> list[Path]:
    return [store_samples(rows) for rows in project.to_size(model).values()]


def sized_dataset(project: Project, model: str, batch: str) -> str:
    """The dataset whose cells' size a pretrained model takes for this batch. Empty for others."""
    settings = project.model(model)
    datasets = settings.datasets_to_predict if settings.pretrained else []
    batch = job.batch if (job := _slide_job(batch)) else batch
    return next((dataset for dataset in datasets if batch in project.batches(dataset)), "")


def batch_results(project: Project, model: str, batch: str) -> Path:
    folder = SLIDES if _slide_job(batch) else WORK
    return folder / "found" / project.method(model).name / model / f"{batch}.zip"


def tissue_of(_project: Project, batch: str) -> Path:
    """For a slide's batch, or that of one of its jobs."""
    return SLIDES / "tissue" / f"{job.batch if (job := _slide_job(batch)) else batch}.zip"


def measured_tiles(project: Project, model: str, dataset: str, batch: str) -> list[Path]:
    """What each of a slide's jobs writes. Where its tissue lies is not known yet."""
    (sample,), slide = _samples_of(batch), project.slides(dataset)[batch]
    tiles = math.prod(math.ceil(side / TILE_SIDE) for side in slide.shape)
    jobs = math.ceil(tiles * IMAGES_PER_TILE / project.settings.batch_size)
    jobs = max(min(jobs + jobs % 2, tiles), 1)  # an odd one would leave a second core idle
    shares = (slide.model_copy(update={"job": SlideJob(batch, k, jobs)}) for k in range(jobs))
    batches = (store_batch([sample.model_copy(update={"slide": one})]) for one in shares)
    return [measurements(project, model, dataset, name) for name in batches]


def _samples_of(batch: str) -> list[Sample]:
    return read_manifest(manifest_path(batch))


def _slide_job(batch: str) -> SlideJob | None:
    return next((sample.slide.job for sample in _samples_of(batch) if sample.slide), None)


def _predictions(project: Project, model: str, dataset: str, rows: list[Sample]) -> list[Path]:
    """The files that hold the objects found in these rows."""
    names = {sample.name for sample in rows}
    if "." in model:  # a fold's model predicts only the fold that it holds out
        batches = [store_batch(project.to_predict(rows))]
    else:
        batches = [batch for batch, members in project.batches(dataset).items() if members & names]
    # A slide's objects are first all in one file once they are measured.
    slides = project.slides(dataset) if "." not in model else {}
    return [
        measurements(project, model, dataset, batch)
        if batch in slides
        else batch_results(project, model, batch)
        for batch in batches
    ]


def measuring_inputs(project: Project, dataset: str, batch: str) -> dict[str, Path | list[Path]]:
    """What to measure, and what any model of foci finds in the batch's channel of those foci."""
    plan = measuring_plan(project.settings.datasets[dataset])
    spots = []
    for search in plan.foci.values():
        if search.model:
            samples = [_in_channel(one, search.channel) for one in _samples_of(batch)]
            spots.append(batch_results(project, search.model, store_batch(samples)))
    return {"plan": store(plan), "spots": spots}


def _in_channel(sample: Sample, channel: str) -> Sample:
    reading = sample.reading.model_copy(update={"channels": [channel]})
    return sample.model_copy(update={"reading": reading})


def measurements(project: Project, model: str, dataset: str, batch: str) -> Path:
    folder = SLIDES if batch in project.slides(dataset) else WORK
    return folder / "measured" / model / dataset / f"{batch}.zip"


def _measurements(project: Project, model: str, dataset: str) -> list[Path]:
    return [measurements(project, model, dataset, batch) for batch in project.batches(dataset)]


def table_inputs(project: Project, model: str, dataset: str) -> dict[str, Path | list[Path]]:
    rows = {row.name: row for row in project.rows(model, dataset)}
    pairs = ((rows[full.name], full) for full in project.design(dataset).samples)
    joined = [row.model_copy(update={"place": "", "extra": full.extra}) for row, full in pairs]
    return {"manifest": store_samples(joined), "found": _measurements(project, model, dataset)}


def design_inputs(project: Project, dataset: str) -> dict[str, Path]:
    return {
        "design": store(project.design(dataset).design),
        "annotations": annotation_manifest(project, dataset),
    }


def experiment_inputs(project: Project, model: str, dataset: str) -> dict[str, Path | list[Path]]:
    experiment = project.design(dataset).experiment
    return {
        "manifest": table_inputs(project, model, dataset)["manifest"],
        "experiment": store(experiment),
    }


def overlay_inputs(project: Project, model: str, dataset: str) -> dict[str, Path | list[Path]]:
    """Scored samples come first, and then the others in a fixed random order."""
    scored = {sample.name for sample in project.scored(model, dataset)}
    rows = sorted(
        project.rows(model, dataset), key=lambda s: (s.name not in scored, name_hash(s.name))
    )
    manifest = store_samples(
        [sample.model_copy(update={"place": "", "extra": {}}) for sample in rows]
    )
    return {"manifest": manifest, "found": _measurements(project, model, dataset)}


def annotation_manifest(project: Project, dataset: str) -> Path:
    rows = [sample for sample in project.samples(dataset) if sample.annotated]
    return store_samples(project.fingerprints.added_to(rows))


def scored_results(
    project: Project, model: str, dataset: str, scheme: str
) -> dict[str, list[Path]]:
    """The model or each fold's, the samples that each is scored on, and what they found."""
    models = project.fold_models(model) if scheme else [model]
    scored = {name: project.scored(name, dataset) for name in models}
    return {
        "models": [model_pointer(project, name) for name in models],
        "manifests": [store_samples(_to_score(project, rows)) for rows in scored.values()],
        "found": [p for m, rows in scored.items() for p in _predictions(project, m, dataset, rows)],
    }


def scoring_inputs(
    project: Project, model: str, dataset: str, scheme: str
) -> dict[str, list[Path]]:
    results = scored_results(project, model, dataset, scheme)
    return results | {"measured_on": [_radius_manifest(project, dataset)]}


def comparison_inputs(project: Project, dataset: str) -> dict[str, list[Path]]:
    each = [scored_results(project, model, dataset, "") for model in project.scored_models(dataset)]
    joined = {name: [path for inputs in each for path in inputs[name]] for name in each[0]}
    return joined | {"measured_on": [_radius_manifest(project, dataset)]}


def compared_batch_counts(project: Project, dataset: str) -> list[int]:
    models = project.scored_models(dataset)
    return [len(scored_results(project, model, dataset, "")["found"]) for model in models]


def _to_score(project: Project, rows: list[Sample]) -> list[Sample]:
    pairs = zip(project.fingerprints.added_to(rows), rows, strict=True)
    return [bare.model_copy(update={"label": row.label}) for bare, row in pairs]


def match_radius(project: Project, dataset: str) -> float | str:
    """Empty if the job is to measure it."""
    settings = project.settings.datasets[dataset]
    entry = public_datasets().get(settings.builtin or "")
    return settings.match_radius or (entry and entry.match_radius) or ""


def _radius_manifest(project: Project, dataset: str) -> Path:
    """The rows whose cells give the default match radius: test rows, if there are any."""
    rows = [sample for sample in project.samples(dataset) if sample.annotated]
    rows = [sample for sample in rows if sample.split == "test"] or rows
    chosen = sorted(rows, key=lambda sample: name_hash(sample.name))[:MOST_TO_MEASURE]
    return store_samples(project.fingerprints.added_to(chosen))


def all_results(project: Project, patterns: Iterable[str]) -> dict[str, list[Path]]:
    """Every file that a run ends with, so that a deleted one is made again.

    Those that the summary reads are given by kind. `patterns` are the outputs that each model
    has for each of its datasets.
    """
    pairs = project.pairs()
    scores = [path for pair in pairs for path in score_files(project, *pair)]
    others = [Path(name.format(model=m, dataset=d)) for name in patterns for m, d in pairs]
    others += [path for pair in pairs for path in export_receipts(project, *pair)]
    others += [path for path in scores if path.name != "summary.csv"]
    return {
        "models": [model_pointer(project, model) for model in project.default_models()],
        "scores": [path for path in scores if path.name == "summary.csv"],
        "comparisons": comparisons(project),
        "notes": [store(project.notes)],
        "others": [*others, RECEIPTS / "passed_over.json", *annotation_pictures(project)],
    }


def comparisons(project: Project) -> list[Path]:
    datasets = dict.fromkeys(dataset for _, dataset in project.pairs())
    return [
        COMPARISONS / f"{name}.csv" for name in datasets if len(project.scored_models(name)) > 1
    ]


def score_files(project: Project, model: str, dataset: str) -> list[Path]:
    names = SCORE_FILES + CURVE_FILES if project.method(model).has_variants else SCORE_FILES
    folders = [EVALUATION / model / f"{dataset}{end}" for end in project.schemes(model, dataset)]
    return [folder / name for folder in folders for name in names]


def export_receipts(project: Project, model: str, dataset: str) -> list[Path]:
    return [
        RECEIPTS / "predictions" / model / dataset / EXPORT_FOLDERS[tool] / f"{batch}.json"
        for batch in project.batches(dataset)
        for tool in sorted(project.exports(dataset, batch))
    ]


def annotation_pictures(project: Project) -> list[Path]:
    return [
        path
        for dataset in project.datasets_of(project.default_models())
        if any(sample.annotated for sample in project.samples(dataset))
        for path in (WORK / "annotations" / dataset, RECEIPTS / "annotations" / f"{dataset}.json")
    ]
