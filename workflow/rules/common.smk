import os
import re
import sys
import time
from inspect import signature
from pathlib import Path

# The package beside this file, and never an older installed copy.
sys.path.insert(0, str(Path(str(workflow.current_basedir)).resolve().parent))

from unclump.core.errors import InputError
from unclump.core.settings import NAME_PATTERN
from unclump.datasets.registry import downloads, public_datasets
from unclump.methods import METHODS
from unclump.pipeline import events, fork_server, jobs, startup
from unclump.pipeline.contents import builtin_files
from unclump.pipeline.reruns.digests import code_digest
from unclump.pipeline.reruns.kept_models import decide_retraining
from unclump.pipeline.reruns.records import manifest_path, pointer_path, store
from unclump.pipeline.reruns.stale import invalidate_stale, remove_stale_results
from unclump.pipeline.resources import JobResources, training_minutes
from unclump.project.configuration import users_configuration
from unclump.project.paths import CROSS_VALIDATION, EXPORT_FOLDERS

STARTED = time.time()
USES_CONDA = "conda" in map(str, workflow.deployment_settings.deployment_method)
HAS_CONSOLE = "unclump" in workflow.output_settings.log_handler_settings
# Only for the jobs that this process runs itself, with its own libraries.
MAY_FORK = workflow.is_main_process and not workflow.deployment_settings.deployment_method


def opened_project(request):
    configuration = users_configuration(list(map(Path, workflow.overwrite_configfiles)), config)
    if workflow.is_main_process:
        startup.decide_paper(request, configuration)
    if not startup.paper_is_wanted():
        return startup.open_project(configuration)
    from unclump.paper.experiments import PAPER_MODELS, with_paper

    return startup.open_project(with_paper(configuration), on_request=PAPER_MODELS)


def kept_models(request):
    """Those that no rule may train. A cluster job is told what to run, so it needs no list."""
    if not workflow.is_main_process:
        return []
    models = {name: project.model(name) for name in project.saved_models()}
    decide_retraining(models, request.forced, request.force_all)
    startup.decide_device(project.settings, "gpu" in workflow.resource_settings.resources)
    kept = invalidate_stale(project)
    if not USES_CONDA:  # whose environments hold what any teacher needs
        startup.check_teachers(project, kept)
    return kept


try:
    REQUEST = startup.read_request()
    SERVER = fork_server.address() if MAY_FORK and not REQUEST.is_dry_run else ""
    project = opened_project(REQUEST)
    if workflow.nodes is None:  # which only a cluster has
        project.cores = workflow.resource_settings.cores or 1
    KEPT = kept_models(REQUEST)
except InputError as error:
    sys.exit(error.report())
if project.trained("heatmap") or project.trained("isoo"):
    os.environ[fork_server.HAS_NETWORKS] = "1"
project.await_builtin = lambda name: checkpoints.make_dataset.get(name=name)

SHELL_PREFIX = startup.shell_prefix(project.settings, USES_CONDA, HAS_CONSOLE, SERVER)
shell.prefix("{SHELL_PREFIX}")

SCIENCE_ENV = "../../envs/science.yaml"
TORCH_ENV = f"../../envs/torch-{'cuda' if startup.gpu_is_promised() else 'cpu'}.yaml"
FOLD = r"(\.fold\d+)?"
MANIFEST = str(manifest_path("{batch}"))
# Snakemake leaves an `update` file in place while its job runs, and if the job fails.
MODEL_FILES = {
    "card": update("results/models/{model}/model.json"),
    "weights": update("results/models/{model}/weights.safetensors"),
}
POINTER = str(pointer_path("{model}"))


wildcard_constraints:
    model=NAME_PATTERN + FOLD,
    scheme=f"({CROSS_VALIDATION})?",
    dataset=NAME_PATTERN,
    name=NAME_PATTERN,
    batch="[0-9a-f]+",


def one_of(names):
    return f"({'|'.join(map(re.escape, names)) or '(?!)'})"


def to_train(method):
    """A wildcard constraint for a method's models and their folds, less those that are kept."""
    return f"(?!{one_of(KEPT)}/){one_of(project.trained(method))}{FOLD}"


def log_of(rule_name, wildcards):
    return Path(workflow.get_rule(rule_name).log[0].apply_wildcards(dict(wildcards.items())))


needs = JobResources(project.settings, log_of)


def training_needs(mem_mb):
    def minutes(wildcards):
        return training_minutes(project.model(wildcards.model))

    return needs(mem_mb, minutes, gpu=True, holds_all=True)


def named(inputs_of, *names):
    """Like `unpack`, but the names exist before a checkpoint has run, as a dry run needs."""

    def part(name):
        return lambda wildcards: inputs_of(wildcards)[name]

    return {name: part(name) for name in names}


def given(job_inputs):
    """An input function. `job_inputs` takes the project, and then the wildcards that it names."""
    _, *names = signature(job_inputs).parameters
    return lambda wildcards: job_inputs(project, *(wildcards[name] for name in names))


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
    return builtin_files(wildcards.name)[1:]
