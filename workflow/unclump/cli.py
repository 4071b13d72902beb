"""The `unclump` command: start a project folder, and run the installed workflow in it."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from unclump import ROOT, __version__

TEMPLATE = ROOT / "resources" / "new_project"


def main() -> None:
    parser = argparse.ArgumentParser(prog="unclump", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    starter = commands.add_parser("init", help="start a project folder")
    starter.add_argument("folder", type=Path)
    commands.add_parser("run", help="run the workflow here; arguments go to Snakemake")
    if sys.argv[1:2] == ["run"]:
        run(sys.argv[2:])
    try:
        init(parser.parse_args().folder)
    except OSError as error:
        sys.exit(f"{error.filename}: cannot be written ({error.strerror})")


def init(folder: Path) -> None:
    """Copy the template, and leave alone any file that is already there."""
    for source in sorted(path for path in TEMPLATE.rglob("*") if path.is_file()):
        target = folder / source.relative_to(TEMPLATE)
        if target.exists():
            print(f"Kept   {target}")
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
            print(f"Wrote  {target}")
    print(f"List your images in samples.csv, then run 'unclump run' in {folder}")


def run(arguments: list[str]) -> None:
    """Become Snakemake. The user's arguments come last, so that they win."""
    defaults = ["--snakefile", str(ROOT / "workflow" / "Snakefile"), "--cores", "all"]
    command = [sys.executable, "-m", "snakemake", *defaults, "--rerun-incomplete", *arguments]
    os.execv(sys.executable, command)
