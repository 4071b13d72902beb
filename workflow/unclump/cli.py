"""The `unclump` command: start a project folder, and run the installed workflow in it."""

import argparse
import os
import sys
from pathlib import Path

from unclump import ROOT, __version__
from unclump.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(prog="unclump", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="start a project folder")
    init.add_argument("folder", type=Path)
    init.add_argument("--images", type=Path, help="a folder of images, and perhaps annotations")
    init.add_argument("--annotations", type=Path, help="a folder of annotations, if they are apart")
    init.add_argument("--pattern", help="file names, such as '{well}_s{site}_w{channel}.tif'")
    commands.add_parser("run", help="run the workflow here; arguments go to Snakemake")
    if sys.argv[1:2] == ["run"]:
        run(sys.argv[2:])
    options = parser.parse_args()
    if (options.annotations or options.pattern) and not options.images:
        parser.error("--annotations and --pattern need --images")
    from unclump.starter.project import start  # `run` must work without the scientific libraries

    try:
        print(
            *start(options.folder, options.images, options.annotations, options.pattern), sep="\n"
        )
    except InputError as error:
        sys.exit(error.report())
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")


def run(arguments: list[str]) -> None:
    """Become Snakemake. The user's arguments come last, so that they win.

    A profile that is not a folder here, such as "slurm", is the installed one.
    """
    if "--profile" in arguments[:-1]:
        where = arguments.index("--profile") + 1
        if not Path(arguments[where]).exists() and (ROOT / "profiles" / arguments[where]).is_dir():
            arguments[where] = str(ROOT / "profiles" / arguments[where])
    cores = [] if "--profile" in arguments else ["--cores", "all"]
    defaults = ["--snakefile", str(ROOT / "workflow" / "Snakefile"), *cores]
    command = [sys.executable, "-m", "snakemake", *defaults, "--rerun-incomplete", *arguments]
    os.execv(sys.executable, command)
