"""What the Snakefile does before it defines a rule: open the project, and decide on the run.

A cluster job parses the workflow again, without the run's targets, resources or forced rules. So
the main process decides once, and its decisions travel in environment variables.
"""

import os
import re
import shlex
import sys
from argparse import ArgumentParser
from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from unclump import ROOT
from unclump.core.errors import Problems
from unclump.core.settings import Settings
from unclump.io.config import Configuration
from unclump.io.files import as_path
from unclump.io.sam2 import check_installed
from unclump.pipeline.contents import Project
from unclump.pipeline.fork_server import CLIENT, OTHER_POOLS
from unclump.project.configuration import load_project
from unclump.project.paths import WORK
from unclump.project.samples import notes_on


@dataclass(frozen=True)
class Request:
    """What the user asked Snakemake for. `forced` are the rules and files to make again."""

    targets: tuple[str, ...] = ()
    forced: tuple[str, ...] = ()
    force_all: bool = False
    is_dry_run: bool = False


def read_request() -> Request:
    """From the command line, since Snakemake tells a workflow only after its rules are defined."""
    if not any(map(Path(sys.argv[0]).match, ("snakemake", "snakemake/__main__.py"))):
        return Request()  # another program is using Snakemake's API
    parser = import_module("snakemake.cli").get_argument_parser()
    options, _ = ArgumentParser.parse_known_args(parser)  # without its slow search of profiles
    targets = tuple(options.targets or ())
    forced = tuple(options.forcerun or ())
    forced += targets if options.force else ()
    return Request(targets, forced, options.forceall, options.dryrun)


def open_project(configuration: Configuration, on_request: Collection[str] = ()) -> Project:
    settings, listings, headers = load_project(configuration)
    samples = {name: listing.samples for name, listing in listings.items()}
    project = Project(settings, samples, on_request, headers, notes_on(listings, headers))
    problems = Problems()
    for name in samples:
        with problems.gathering(configuration.place("datasets", name)):
            project.design(name)
    problems.raise_any()
    return project


def check_teachers(project: Project, kept: Collection[str]) -> None:
    """Each teacher must be installed, unless its model is kept."""
    problems = Problems()
    for name in project.settings.models:
        if name not in kept:
            with problems.gathering(f"models.{name}.teacher"):
                check_installed(project.model(name).teacher)
    problems.raise_any()


def decide_device(settings: Settings, gpu_is_a_resource: bool) -> None:
    """Unless the settings say otherwise, networks require a GPU if Snakemake allocates GPUs.

    If it does not, it starts a job on every core, so the jobs share the card through a lock.
    """
    devices = {True: "cuda", False: "cpu", None: "cuda" if gpu_is_a_resource else "auto"}
    os.environ["UNCLUMP_DEVICE"] = devices[settings.gpu]
    os.environ["UNCLUMP_GPU_LOCK"] = "" if gpu_is_a_resource else str(WORK.resolve() / "gpu.lock")


def gpu_is_promised() -> bool:
    return os.environ.get("UNCLUMP_DEVICE") == "cuda"


def decide_paper(request: Request, configuration: Configuration) -> None:
    """The papers' experiments are loaded if a target or a setting mentions them."""
    targets = [*map(os.path.relpath, (*request.targets, *request.forced))]
    names = [*targets, *configuration.values, *configuration.names()]
    wanted = any(re.search(r"(^|/)paper($|[_/])", name) for name in names)
    os.environ["UNCLUMP_PAPER"] = "yes" if wanted else ""


def paper_is_wanted() -> bool:
    return bool(os.environ.get("UNCLUMP_PAPER"))


def shell_prefix(settings: Settings, uses_conda: bool, has_console: bool, server: str) -> str:
    """Bash that defines $MIRROR, and `step LOG ...`, which runs unclump.pipeline.steps.

    These are not rule params, since moving the installation or the mirror must rerun nothing.
    """
    python = "python -s" if uses_conda else shlex.quote(sys.executable)
    launch = f"-IS {shlex.join([str(CLIENT), server])}" if server else "-P -m"
    one_thread = " ".join(f"{name}=1" for name in OTHER_POOLS)
    package = shlex.quote(str(ROOT / "workflow"))
    mirror = shlex.quote(str(as_path(settings.mirror))) if settings.mirror else ""
    variables = f'{one_thread} PYTHONPATH={package} UNCLUMP_LOG="$1"'
    output = '> "$1" 2>&1' if has_console else '2>&1 | tee "$1"'
    step = f'{variables} {python} {launch} unclump.pipeline.steps "${{@:2}}" {output}'
    return f"set -euo pipefail; MIRROR={mirror}; step() {{ {step}; }};"
