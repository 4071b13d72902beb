import re
import sys
import time
from pathlib import Path

# The package beside this file, and never an older installed copy.
sys.path.insert(0, str(Path(str(workflow.current_basedir)).resolve().parent))

from unclump import ROOT
from unclump.datasets.registry import public_datasets
from unclump.errors import InputError
from unclump.io.files import content_digest
from unclump.io.sheets import as_path
from unclump.paper.experiments import FIGURES, TABLES, is_paper_model
from unclump.project.code import code_digest
from unclump.project.console import closing_words, logged_problems
from unclump.project.demands import demands, gpu_is_promised, promise_device, training_minutes
from unclump.project.jobs import ANNOTATED, CROSS_VALIDATION
from unclump.project.manifests import store_samples
from unclump.project.opening import open_project
from unclump.project.paper import paper_inputs
from unclump.project.shell import shell_prefix
from unclump.settings import NAME_PATTERN

STARTED = time.time()

try:
    project = open_project([Path(path) for path in workflow.overwrite_configfiles], config)
except InputError as error:
    sys.exit(error.report())
project.builtin_sheet = lambda name: checkpoints.make_dataset.get(name=name).output.sheet

USES_CONDA = "conda" in map(str, workflow.deployment_settings.deployment_method)
SHELL_PREFIX = shell_prefix(project.settings, USES_CONDA)
shell.prefix("{SHELL_PREFIX}")

if workflow.is_main_process:
    promise_device(project.settings, "gpu" in workflow.resource_settings.resources)

SCIENCE_ENV = "../../envs/science.yaml"
TORCH_ENV = "../../envs/torch-cuda.yaml" if gpu_is_promised() else "../../envs/torch-cpu.yaml"

EXPORT_FOLDERS = {"fiji": "rois", "qupath": "qupath", "napari": "napari", "labels": "labels"}
RESULTS = "models counts charts overlays exports annotations scores curves".split()
FOLD = r"(\.fold\d+)?"
MANIFEST = "results/work/manifests/{batch}.json"


wildcard_constraints:
    model=NAME_PATTERN + FOLD,
    scheme=f"({CROSS_VALIDATION})?",
    dataset=NAME_PATTERN,
    name=NAME_PATTERN,
    batch="[0-9a-f]+",


def one_of(names):
    """A wildcard constraint for these models and their folds."""
    return f"({'|'.join(map(re.escape, names)) or '(?!)'}){FOLD}"


def needs(mem_mb, minutes, **options):
    return demands(project.settings, mem_mb, minutes, **options)


def training_needs(mem_mb):
    def runtime(wildcards, attempt):
        return training_minutes(project.model(wildcards.model), attempt, project.settings)

    return needs(mem_mb, 0, gpu=True, holds_all=True) | {"runtime": runtime}


def named(inputs_of, *names):
    """Like `unpack`, but the names exist before a checkpoint has run, as a dry run needs."""

    def part(name):
        return lambda wildcards: inputs_of(wildcards)[name]

    return {name: part(name) for name in names}


def model_file(wildcards):
    return project.model_file(wildcards.model)


def earlier_model(wildcards):
    folder = project.model(wildcards.model).start_from
    return [project.folder_file(as_path(folder))] if folder else []


def lesson(wildcards):
    """What a model learns from."""
    return {
        "examples": f"results/work/examples/{project.training_manifest(wildcards.model).stem}.zip",
        "settings": project.settings_manifest(wildcards.model),
    }


def table_inputs(wildcards):
    pair = wildcards.model, wildcards.dataset
    found = project.predictions(*pair, project.rows(*pair))
    return {"manifest": project.table_manifest(*pair), "found": found}


def overlay_inputs(wildcards):
    pair = wildcards.model, wildcards.dataset
    drawn = project.drawn(*pair)
    return {"manifest": store_samples(drawn), "found": project.predictions(*pair, drawn)}


def scoring_inputs(wildcards):
    return project.scoring_inputs(wildcards.model, wildcards.dataset, wildcards.scheme)


def match_radius(wildcards):
    return project.match_radius(wildcards.dataset) or ""


def batch_results(wildcards):
    method = project.method(wildcards.model)
    return f"results/work/found/{method}/{wildcards.model}/{wildcards.batch}.zip"


def annotation_pictures(wildcards):
    used = {
        d for m in map(project.model, project.own_models()) for d in m.train + m.datasets_to_predict
    }
    annotated = [d for d in sorted(used) if any(s.annotated for s in project.samples(d))]
    return [f"results/work/annotations/{dataset}" for dataset in annotated]


def all_results(wildcards):
    predictions = [f"results/predictions/{m}/{d}" for m, d in project.pairs()]
    evaluations = {
        f"results/evaluation/{model}/{dataset}{scheme}": project.method(model)
        for model, dataset in project.pairs()
        for scheme in project.schemes(model, dataset)
    }
    return {
        "models": [project.model_file(model) for model in project.own_models()],
        "counts": [f"{folder}/counts.csv" for folder in predictions],
        "charts": [f"{folder}/counts.png" for folder in predictions],
        "overlays": [f"results/work/overlays/{m}/{d}" for m, d in project.pairs()],
        "exports": [
            f"{folder}/{EXPORT_FOLDERS[tool]}/.unclump/{batch}.done"
            for folder, (_, dataset) in zip(predictions, project.pairs())
            for tool in project.settings.export
            for batch in project.batches(dataset)
        ],
        "annotations": annotation_pictures(wildcards),
        "scores": [f"{folder}/summary.csv" for folder in evaluations],
        "curves": [f"{f}/variants.csv" for f, method in evaluations.items() if method == "mser"],
    }


def reported(path, caption, category, **options):
    """An output that `snakemake --report` shows under its model and dataset."""
    return report(
        path,
        caption=f"../report/{caption}.rst",
        category="{model} on {dataset}",
        subcategory=category,
        **({"labels": {"shows": caption.replace("_", " ")}} | options),
    )


def download_of(wildcards):
    entry = public_datasets().get(wildcards.name)
    return [f"resources/downloads/{entry.name}"] if entry else []


def paper_results(wildcards):
    return paper_inputs(project, wildcards.paper)


def paper_files(items, endings):
    return [
        f"results/paper/{paper}/{item}.{ending}"
        for paper, names in items.items()
        for item in names
        for ending in endings
    ]
