import re
import shlex
import sys
import time
from pathlib import Path

# The package beside this file, and never an older installed copy.
PACKAGE_PARENT = str(Path(str(workflow.current_basedir)).resolve().parent)
sys.path.insert(0, PACKAGE_PARENT)

from unclump.errors import InputError
from unclump.project.code import code_digest
from unclump.project.console import closing_words, logged_problems
from unclump.project.jobs import ANNOTATED
from unclump.project.manifests import store_samples
from unclump.project.opening import open_project
from unclump.settings import NAME_PATTERN

STARTED = time.time()

try:
    project = open_project([Path(path) for path in workflow.overwrite_configfiles], config)
except InputError as error:
    sys.exit(error.report())
project.builtin_sheet = lambda name: checkpoints.generate_demo.get(name=name).output.sheet

USES_CONDA = "conda" in map(str, workflow.deployment_settings.deployment_method)
PYTHON = "python" if USES_CONDA else shlex.quote(sys.executable)
STEP = f"PYTHONPATH={shlex.quote(PACKAGE_PARENT)} {PYTHON} -P -m unclump.steps"

SCIENCE_ENV = "../../envs/science.yaml"
TORCH_ENV = "../../envs/torch-cpu.yaml"

MANIFEST = "results/work/manifests/{batch}.json"
PREDICTIONS = "results/predictions/{model}/{dataset}"
EVALUATION = "results/evaluation/{model}/{dataset}"


wildcard_constraints:
    model=NAME_PATTERN,
    dataset=NAME_PATTERN,
    batch="[0-9a-f]+",


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


def growing(amount):
    """A resource that is larger on each retry."""
    return lambda wildcards, attempt: amount * attempt


def model_file(wildcards):
    return project.model_file(wildcards.model)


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
    pair = wildcards.model, wildcards.dataset
    found = project.predictions(*pair, project.scored(*pair))
    return {"manifest": project.scoring_manifest(*pair), "found": found}


def match_radius(wildcards):
    return project.settings.datasets[wildcards.dataset].match_radius or ""


def all_results(wildcards):
    def each(pattern, pairs):
        return [pattern.format(model=model, dataset=dataset) for model, dataset in pairs]

    pairs = project.pairs()
    scored = [pair for pair in pairs if project.scored(*pair)]
    curved = [pair for pair in scored if project.method(pair[0]) == "mser"]
    return {
        "models": [project.model_file(model) for model in project.settings.models],
        "counts": each(PREDICTIONS + "/counts.csv", pairs),
        "overlays": each(PREDICTIONS + "/overlays", pairs),
        "scores": each(EVALUATION + "/summary.csv", scored),
        "curves": each(EVALUATION + "/variants.csv", curved),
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
