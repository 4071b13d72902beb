"""`heatmap`'s time to predict, outlines included, beside that of version 0.1.0. Needs git."""

import io
import os
import subprocess
import sys
import tarfile

import numpy as np
from projects import SCRATCH, Project, measured, parser, show
from public import samples_of
from seeds import model_for

from unclump import ROOT

RELEASE, OLD = "bda5c5d", SCRATCH / "release"
DATASETS, ROUNDS = ("hela", "dsb2018", "monuseg"), 3
TIMER = """
import sys, time, unclump
model, images = unclump.load(sys.argv[1]), [unclump.read_image(path) for path in sys.argv[2:]]
model.predict(images[0])
started = time.perf_counter()
found = sum(len(model.predict(image)) for image in images)
print((time.perf_counter() - started) / len(images), found)
"""


def unpack_release():
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(OLD, filter="data")


def old_model(dataset, options):
    """Trained briefly, which changes no cost but that of the cells that it finds."""
    sheet = SCRATCH / "public" / dataset / "set/samples.csv"
    model = {"method": "heatmap", "train": "d", "steps": 300}
    config = {"datasets": {"d": {"samples": str(sheet), "complete": True}}, "models": {"m": model}}
    card = SCRATCH / f"release_{dataset}/results/models/m/model.json"
    if not (options.keep and card.exists()):
        project = Project(f"release_{dataset}", config, options)
        command = [sys.executable, "-m", "snakemake", "-s", OLD / "workflow/Snakefile"]
        measured([*command, "results/models/m/model.json", "--cores", "1"], project.folder)
    return card.parent


def timed(code, model, images, cores):
    variables = {"PYTHONPATH": str(code / "workflow"), "OMP_NUM_THREADS": str(cores)}
    command = [sys.executable, "-c", TIMER, model, *images]
    return list(map(float, subprocess.check_output(command, env=os.environ | variables).split()))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--keep", action="store_true", help="use the models of an earlier run")
    options = arguments.parse_args()
    unpack_release()
    for dataset in DATASETS:
        images = [sample.files["image"] for sample in samples_of(dataset, "test", options.mirror)]
        model_for(f"heatmap/{dataset}", 0, options)
        sides = (ROOT, SCRATCH / f"models/heatmap_{dataset}_0"), (OLD, old_model(dataset, options))
        rounds = [[timed(*side, images, options.cores) for side in sides] for _ in range(ROUNDS)]
        (new, found), (old, found_then) = np.median(rounds, axis=0).tolist()
        row = {"dataset": dataset, "s": new, "0.1.0 s": old, "ratio": new / old}
        show(row | {"objects": round(found), "0.1.0 objects": round(found_then)})
