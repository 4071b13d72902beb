"""Every file that a whole run ends with. All are asked for, so that a deleted one is made again."""

from pathlib import Path

from unclump.project.jobs import Project
from unclump.project.manifests import store
from unclump.project.paths import EVALUATION, EXPORT_FOLDERS, PREDICTIONS, RECEIPTS, WORK

BESIDE_COUNTS = (
    "totals.csv",
    "objects.csv",
    "instances.json",
    "counts.png",
    "sizes.png",
    "annotate_next.csv",
)
SCORE_FILES = ("summary.csv", "per_image.csv", "worst.png", "tolerance.csv", "tolerance.png")
CURVE_FILES = ("variants.csv", "precision_recall.csv", "precision_recall.png")


def all_results(project: Project) -> dict[str, list[Path]]:
    """The files that the summary reads, by kind, and the `others`."""
    pairs = project.pairs()
    scores = [path for pair in pairs for path in score_files(project, *pair)]
    others = [PREDICTIONS / m / d / name for m, d in pairs for name in BESIDE_COUNTS]
    others += [WORK / "overlays" / model / dataset for model, dataset in pairs]
    others += [path for pair in pairs for path in receipts(project, *pair)]
    others += [RECEIPTS / "passed_over.json"]
    others += [path for path in scores if path.name != "summary.csv"]
    return {
        "models": [project.pointer(model) for model in project.own_models()],
        "counts": [PREDICTIONS / model / dataset / "counts.csv" for model, dataset in pairs],
        "scores": [path for path in scores if path.name == "summary.csv"],
        "notes": [store(project.notes.model_dump_json())],
        "others": others + annotation_pictures(project),
    }


def score_files(project: Project, model: str, dataset: str) -> list[Path]:
    names = SCORE_FILES + CURVE_FILES if project.method(model).has_variants else SCORE_FILES
    folders = [EVALUATION / model / f"{dataset}{end}" for end in project.schemes(model, dataset)]
    return [folder / name for folder in folders for name in names]


def receipts(project: Project, model: str, dataset: str) -> list[Path]:
    folder = RECEIPTS / "predictions" / model / dataset
    exports = [
        folder / EXPORT_FOLDERS[tool] / f"{batch}.json"
        for tool in project.settings.export
        for batch in project.batches(dataset)
    ]
    return [
        folder / "tables.json",
        folder / "overlays.json",
        folder / "annotate_next.json",
        *exports,
    ]


def annotation_pictures(project: Project) -> list[Path]:
    return [
        path
        for dataset in project.datasets_of(project.own_models())
        if any(sample.annotated for sample in project.samples(dataset))
        for path in (WORK / "annotations" / dataset, RECEIPTS / "annotations" / f"{dataset}.json")
    ]
