"""The `unclump` command: count a folder, start a project, click in it, and run the workflow."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from unclump import ROOT, __version__
from unclump.core.errors import InputError
from unclump.core.settings import StackRule
from unclump.io.model_folders import CARD
from unclump.pipeline import fork_server
from unclump.project.paths import MODELS, RESULTS

# Snakemake's default scheduler starts a solver for every choice of jobs.
LOCAL_DEFAULTS = ["--cores", "all", "--scheduler", "greedy"]
# With Python's 700, collecting garbage takes a quarter of the time that Snakemake needs to start.
GARBAGE_THRESHOLD = 200_000
PATTERN_HELP = "file names, such as '{well}_s{site}_w{channel}.tif'"


def main() -> None:
    parser = argparse.ArgumentParser(prog="unclump", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    _add_count_options(commands.add_parser("count", help="count a folder, with no annotation"))
    init = commands.add_parser("init", help="start a project folder")
    init.add_argument("folder", type=Path)
    init.add_argument("--images", type=Path, help="a folder of images, and perhaps annotations")
    init.add_argument("--annotations", type=Path, help="a folder of annotations, if they are apart")
    init.add_argument("--pattern", help=PATTERN_HELP)
    view = commands.add_parser("view", help="click, train and correct in napari")
    view.add_argument("folder", type=Path, nargs="?", default=Path(), help="a project, or images")
    commands.add_parser("run", help="run the workflow here; arguments go to Snakemake")
    if sys.argv[1:2] == ["run"]:
        sys.exit(run(sys.argv[2:]))
    options = parser.parse_args()
    if options.command == "view":
        open_window(options.folder)
    elif options.command == "count":
        sys.exit(count(options))
    elif (options.annotations or options.pattern) and not options.images:
        parser.error("--annotations and --pattern need --images")
    else:
        start_project(options)


def start_project(options: argparse.Namespace) -> None:
    from unclump.project.init import start  # `run` must work without the scientific libraries

    with _reporting_problems():
        lines = start(options.folder, options.images, options.annotations, options.pattern)
    print(*lines, sep="\n")


@contextmanager
def _reporting_problems() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(error.report())
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")


def _add_count_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, help="a folder of images, which becomes a project")
    add("--diameter", type=float, help="a typical cell's width in pixels; by default, measured")
    add("--channels", help="those to detect in, by name or number from 1, such as DAPI or 1,2")
    add("--pattern", help=PATTERN_HELP)
    add("--stack", choices=get_args(StackRule), help="for z or time planes; volume counts in 3D")
    add("--pixel-size-um", type=float, help="the width of a pixel, if the files do not say")
    add("--project", type=Path, help="keep the project and its results here, and not in FOLDER")
    add("--cores", type=_cores, default="all", help="how many to use")


def _cores(text: str) -> str:
    if text != "all" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError("should be a number from 1, or all")
    return text


def count(options: argparse.Namespace) -> int:
    _check_platform()
    from unclump.project.init import prepare

    project = options.project or options.folder
    settings = {name: getattr(options, name) for name in ("diameter", "stack", "pixel_size_um")}
    if options.channels:
        settings["channels"] = [name.strip() for name in options.channels.split(",")]
    with _reporting_problems():
        print(*prepare(options.folder, project, options.pattern, settings), sep="\n", flush=True)
        os.chdir(project)
        status = run(["--cores", options.cores])
    if not status:
        print(f"The results are in {project / RESULTS}", file=sys.stderr)
    return status


def open_window(folder: Path) -> None:
    if not find_spec("napari"):
        sys.exit("unclump view needs napari. In a copy of unclump, run: pip install '.[napari]'")
    if not folder.is_dir():
        sys.exit(f"{folder}: is not a folder")
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        sys.exit("unclump view needs a display. Run it on a desktop, or connect with 'ssh -X'")
    from unclump.viewer.panel import view

    view(folder)


def _check_platform() -> None:
    if sys.platform == "win32":
        sys.exit(
            "unclump needs Linux or macOS. On Windows, install WSL with 'wsl --install', and"
            " then install and run unclump inside it."
        )


def run(arguments: list[str]) -> int:
    """Run Snakemake in this process, behind the console. Returns the exit status."""
    _check_platform()
    ours, others = run_parser().parse_known_args(arguments)
    if not ours.profile and not {"--dry-run", "-n"} & {*others}:
        fork_server.address()  # now, so that it loads its libraries while Snakemake starts
    gc.set_threshold(GARBAGE_THRESHOLD)
    from snakemake.cli import args_to_api, parse_args
    from snakemake.exceptions import print_exception
    from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

    from unclump.pipeline import console

    # The Snakefile reads its targets here, since Snakemake does not tell it them in time.
    sys.argv = ["snakemake", *snakemake_arguments(others, ours.profile, ours.retrain)]
    try:
        parser, options = parse_args(None)
        if not options.executor and "--max-jobs-per-timespan" not in " ".join(others):
            options.max_jobs_per_timespan = None  # its timer would keep a finished run for a second
        if not (ours.show_log or options.dryrun or options.verbose or options.printshellcmds):
            LoggerPluginRegistry().register_plugin("unclump", console)
            options.logger = [*options.logger, "unclump"]
        return 0 if args_to_api(options, parser) else 1
    except KeyboardInterrupt:  # before any job has started
        sys.exit(console.STOPPED)
    except Exception as error:
        print_exception(error)
        return 1
    finally:
        gc.freeze()


def snakemake_arguments(arguments: list[str], profiles: list[str], retrain: list[str]) -> list[str]:
    """The user's arguments come after the defaults, so that they win."""
    defaults = ["--snakefile", str(ROOT / "workflow" / "Snakefile")]
    defaults += [f"--profile={_profile(name)}" for name in profiles] or LOCAL_DEFAULTS
    forced = ["--forcerun", *(str(MODELS / name / CARD) for name in retrain)] if retrain else []
    return [*defaults, "--rerun-incomplete", *arguments, *forced]


def run_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="unclump run",
        description="Run the workflow in this folder. Any other argument goes to Snakemake.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--retrain", metavar="MODEL", action="append", default=[], help="train this model again"
    )
    parser.add_argument("--show-log", action="store_true", help="show all that Snakemake prints")
    parser.add_argument(
        "--profile", action="append", default=[], help="slurm, or a profile of your own"
    )
    return parser


def _profile(name: str) -> str:
    """A profile that is not a folder here, such as "slurm", is the installed one."""
    installed = ROOT / "profiles" / name
    return str(installed) if installed.is_dir() and not Path(name).exists() else name


if __name__ == "__main__":
    main()
