"""`unclump run` of a loaded model on twelve small images, to the report, beside an older checkout.

The versions take turns, after a first run of each in which numba compiles. Times are medians.
"""

import os
import sys
from pathlib import Path
from statistics import median

import tifffile
from projects import Project, measured, parser, show

from unclump import ROOT
from unclump.datasets.demo import clumped_cells

IMAGES, SIDE = 12, 256
MODELS = ROOT / "tests/models/format_2"  # which 0.2.0 and all later versions open


def run(checkout, method, options):
    """The seconds on the clock and on the CPU, and the number of cells."""
    model = {"load": str(MODELS / method), "predict": "d"}
    config = {"datasets": {"d": {"images": "*.tif"}}, "models": {"m": model}}
    project = Project("small_run", config, options)
    for seed in range(IMAGES):
        tifffile.imwrite(project.folder / f"{seed}.tif", clumped_cells(seed, SIDE).image[..., 0])
    os.environ["PYTHONPATH"] = str(checkout.resolve() / "workflow")
    command = [sys.executable, "-c", "from unclump.cli import main; main()", "run"]
    before = cpu_of_children()
    seconds = measured([*command, "--cores", str(options.cores)], project.folder)[0]
    cells = sum(int(row["count"]) for row in project.table("predictions/m/d/counts.csv"))
    return seconds, cpu_of_children() - before, cells


def cpu_of_children():
    times = os.times()
    return times.children_user + times.children_system


def main():
    arguments = parser(__doc__)
    arguments.add_argument("old", type=Path, help="a checkout of the version to compare with")
    arguments.add_argument("--methods", nargs="+", default=["heatmap", "mser"])
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    for method in options.methods:
        runs = {ROOT: [], options.old: []}
        for _ in range(1 + options.rounds):
            for checkout, results in runs.items():
                results.append(run(checkout, method, options))
        now, old = (list(map(median, zip(*rows[1:], strict=True))) for rows in runs.values())
        for version, (seconds, cpu, cells) in {"now": now, "old": old}.items():
            show({"method": method, "version": version, "s": seconds, "CPU s": cpu, "cells": cells})
        show({"method": method, "ratio": now[0] / old[0], "CPU ratio": now[1] / old[1]})
