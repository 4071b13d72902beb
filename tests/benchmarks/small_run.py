"""`unclump run` of a loaded model on twelve small images, to the report, beside version 0.2.0.

The versions take turns, after a first run of each in which numba compiles.
"""

import os

import tifffile
from figures import show
from projects import Project, parser
from releases import unclump_run

from unclump import ROOT
from unclump.datasets.demo import clumped_cells

IMAGES, SIDE = 12, 256
MODELS = ROOT / "tests/models/format_2"  # which 0.2.0 and all later versions open


def run(version, method, options):
    """The seconds on the clock and on the CPU, and the number of cells."""
    model = {"load": str(MODELS / method), "predict": "d"}
    config = {"datasets": {"d": {"images": "*.tif"}}, "models": {"m": model}}
    project = Project("small_run", config, options)
    for seed in range(IMAGES):
        tifffile.imwrite(project.folder / f"{seed}.tif", clumped_cells(seed, SIDE).image[..., 0])
    before = cpu_of_children()
    seconds, _ = unclump_run(version, project)
    cells = sum(int(row["count"]) for row in project.table("predictions/m/d/counts.csv"))
    return seconds, cpu_of_children() - before, cells


def cpu_of_children():
    times = os.times()
    return times.children_user + times.children_system


def side_by_side(method, options):
    seconds, cpu, cells = run("now", method, options)
    old_seconds, old_cpu, old_cells = run("0.2.0", method, options)
    return (
        {"s": seconds, "0.2.0 s": old_seconds, "ratio": seconds / old_seconds}
        | {"CPU s": cpu, "0.2.0 CPU s": old_cpu, "CPU ratio": cpu / old_cpu}
        | {"cells": cells, "0.2.0 cells": old_cells}
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--methods", nargs="+", default=["heatmap", "mser"])
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    for method in options.methods:
        rounds = [side_by_side(method, options) for _ in range(1 + options.rounds)]
        show(method, *rounds[1:])
