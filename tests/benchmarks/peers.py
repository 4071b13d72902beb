"""The peers' scores and times. Trained models are kept, so a run can go on."""

import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from figures import show
from projects import SCRATCH, parser
from public import images_to_learn_from, samples_of
from seeds import folder_of, model_for

import unclump
from unclump import ROOT
from unclump.datasets.registry import public_datasets
from unclump.evaluation.masks import mask_scores
from unclump.evaluation.points import point_scores
from unclump.io.archives import pack_example, read_records, unpack_objects, write_records
from unclump.io.examples import read_example
from unclump.training.sets import training_set_of

HERE, FOLDER = Path(__file__).parent, SCRATCH / "peers"

OUTLINERS = ["cellpose", "stardist", "sam2"]
PEERS = {
    "dsb2018": [*OUTLINERS, "watershed", "spotiflow", "blob_log"],
    "monuseg": OUTLINERS,
    "usiigaci": OUTLINERS,
    "vgg_cells": ["spotiflow"],
    "bbbc050": ["spotiflow"],
    "hela": ["spotiflow", "blob_log"],
    "bm_graz": ["spotiflow", "blob_log"],
    "isbi2015": ["mask_rcnn"],
    "bbbc010": ["mask_rcnn"],
}
# The others run in unclump's own.
ENVIRONMENTS = {
    "cellpose": "cellpose",
    "stardist": "stardist",
    "spotiflow": "torchvision",
    "mask_rcnn": "torchvision",
}
WITH_WEIGHTS = ("cellpose", "stardist")
# Fixed, so that a peer does not lose time whenever unclump learns faster.
TRAINING_SECONDS = {"cellpose": 500, "stardist": 450, "spotiflow": 300, "mask_rcnn": 960}


def ours_on(dataset):
    """As `seeds` names them. The first sets the peers' scale, and the last prompts SAM 2."""
    if "mask_rcnn" in PEERS[dataset]:  # which takes no landmarks
        return [f"isoo/{dataset}/no_landmarks" if dataset == "isbi2015" else f"isoo/{dataset}"]
    endings = ("", "/0") if "cellpose" in PEERS[dataset] else ("",)
    return [f"heatmap/{dataset}{'/0' if dataset == 'bbbc050' else end}" for end in endings]


class Peer(NamedTuple):
    dataset: str
    name: str
    pretrained: bool
    resolution: float

    @property
    def entry(self):
        weights = "/pretrained" if self.pretrained else ""
        return f"{self.dataset}/{self.name}/{self.resolution:g}{weights}"

    @property
    def folder(self):
        return FOLDER / self.entry.replace("/", "_")

    def run(self, step, *arguments, threads):
        own = ENVIRONMENTS.get(self.name)
        python = FOLDER / "environments" / own / "bin/python" if own else sys.executable
        variables = {"PYTHONPATH": str(ROOT / "workflow"), "OMP_NUM_THREADS": str(threads)}
        variables |= {
            "CUDA_VISIBLE_DEVICES": "",
            "PEERS_PRETRAINED": "1" if self.pretrained else "",
        }
        variables["NUMBA_CACHE_DIR"] = str(FOLDER / "numba" / self.name)
        command = [python, "-m", "contenders", step, self.name, self.folder, *map(str, arguments)]
        self.folder.mkdir(exist_ok=True)
        with (path := self.folder / f"{step}.log").open("w") as log:
            options = {"cwd": HERE, "env": os.environ | variables, "stdout": log, "stderr": log}
            if subprocess.run(command, **options).returncode:
                sys.exit(f"Failed; see {path}")


def install(name):
    if not (environment := FOLDER / "environments" / name).exists():
        venv.create(environment, with_pip=True)
        wanted = HERE / f"contenders/requirements/{name}.txt"
        subprocess.run([environment / "bin/pip", "install", "--quiet", "-r", wanted], check=True)


def train_ours(options, entry):
    model_for(entry, 0, options)


def write_contest(dataset, options):
    """The test images, and the images to learn from, split as unclump's own were."""
    tests = map(read_example, samples_of(dataset, "test", options.mirror))
    write_records(FOLDER / f"{dataset}_test.zip", map(pack_example, tests))
    plan = unclump.load(folder_of(ours_on(dataset)[0], 0)).plan
    samples = samples_of(dataset, "train", options.mirror)
    training_set = training_set_of(images_to_learn_from(samples))
    radius = public_datasets()[dataset].match_radius or 0
    shared = {"scale": options.resolution * plan.scale, "radius": radius}
    parts = {"train": training_set.training, "validation": training_set.validation}
    records = ({"split": s} | shared | pack_example(e) for s in parts for e in parts[s])
    write_records(FOLDER / f"{dataset}.zip", records)


def train(peer):
    """On one core. Two such runs get more done than two threads would."""
    if not (peer.folder / "seconds.txt").exists():
        seconds = TRAINING_SECONDS.get(peer.name, 0)
        peer.run("train", FOLDER / f"{peer.dataset}.zip", seconds, threads=1)
    if peer.name == "sam2":
        shutil.copytree(
            folder_of(f"heatmap/{peer.dataset}/0", 0), peer.folder / "ours", dirs_exist_ok=True
        )


def scored(dataset, found, seconds, options):
    tests = map(read_example, samples_of(dataset, "test", options.mirror))
    pairs = [(example.truth, own) for example, own in zip(tests, found, strict=True)]
    row = {"prediction_s": np.mean(seconds)}
    if radius := public_datasets()[dataset].match_radius:
        step = {"z_step": 2.18} if dataset == "bbbc050" else {}
        row["F1"] = point_scores([(replace(t, **step), f) for t, f in pairs], radius)["F1"]
    if all(any(objects.outlined for objects in side) for side in zip(*pairs, strict=True)):
        scores = mask_scores(pairs)
        row |= {name: scores[name] for name in ("object_F1", "DC", "FNo")}
    return row


def score_peer(peer, options):
    peer.run(
        "predict",
        FOLDER / f"{peer.dataset}_test.zip",
        out := peer.folder / "found.zip",
        threads=options.cores,
    )
    records = list(read_records(out))
    row = scored(
        peer.dataset, map(unpack_objects, records), [r["seconds"] for r in records], options
    )
    return row | {"training_s": float((peer.folder / "seconds.txt").read_text())}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("pairs", nargs="*", help="such as dsb2018, or dsb2018/cellpose")
    arguments.add_argument("--pretrained", action="store_true", help="Cellpose's and StarDist's")
    arguments.add_argument("--resolution", type=float, default=1, help="as a share of unclump's")
    arguments.add_argument("--train-only", action="store_true")
    options = arguments.parse_args()
    options.keep = True
    peers = [
        Peer(dataset, name, options.pretrained and name in WITH_WEIGHTS, options.resolution)
        for dataset, names in PEERS.items()
        for name in names
        if not options.pairs or {dataset, f"{dataset}/{name}"} & set(options.pairs)
    ]
    datasets = list(dict.fromkeys(peer.dataset for peer in peers))
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in {ENVIRONMENTS[peer.name] for peer in peers if peer.name in ENVIRONMENTS}:
        install(name)
    for dataset in datasets:
        samples_of(dataset, "train", options.mirror)
    entries = [entry for dataset in datasets for entry in ours_on(dataset)]
    with (
        patch.dict(os.environ, OMP_NUM_THREADS="1"),
        ProcessPoolExecutor(options.cores, get_context("spawn")) as pool,
    ):
        list(pool.map(partial(train_ours, options), entries))
    for dataset in datasets:
        write_contest(dataset, options)
    with ThreadPoolExecutor(options.cores) as pool:
        list(pool.map(train, peers))
    if options.train_only:
        return
    for peer in peers:
        show(peer.entry, score_peer(peer, options))
