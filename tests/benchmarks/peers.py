"""unclump beside its peers, and its accuracy against the number of annotated images."""

import os
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from peer_report import write_report
from projects import SCRATCH, Project, parser, show

from unclump import ROOT
from unclump.core.errors import Problems
from unclump.core.holding_out import name_hash
from unclump.core.settings import TrainingSettings
from unclump.core.text import text_digest
from unclump.datasets.registry import public_datasets
from unclump.evaluation.leakage import source_of
from unclump.evaluation.masks import mask_scores
from unclump.evaluation.points import point_scores
from unclump.io.archives import (
    pack_example,
    read_records,
    unpack_example,
    unpack_objects,
    write_records,
)
from unclump.io.examples import read_example
from unclump.io.tables.sheets import read_sheet
from unclump.project.code import code_digest
from unclump.project.splits import assign_splits, to_learn_from, to_score
from unclump.training.sets import AnnotatedImage, training_set_of

HERE, FOLDER = Path(__file__).parent, SCRATCH / "peers"

# Each dataset's contenders, with unclump's first.
CONTENDERS = {
    "isbi2015": ["isoo", "mask_rcnn"],
    "bbbc010": ["isoo", "mask_rcnn"],
    "hela": ["heatmap", "spotiflow", "blob_log"],
    "bm_graz": ["heatmap", "spotiflow", "blob_log"],
    "dsb2018": ["heatmap", "spotiflow", "blob_log", "watershed"],
}
# A peer that learns gets this long, or as long as unclump took if that is more.
LEAST_SECONDS = {"spotiflow": 300, "mask_rcnn": 960}
FEW_IMAGES, WITH_FEW_IMAGES = (1, 2, 4), ("isbi2015", "hela", "bm_graz", "dsb2018")


class Entry(NamedTuple):
    """A contender that learns from so many of a dataset's images; 0 for all."""

    dataset: str
    name: str
    images: int = 0

    @property
    def ours(self):
        return self._replace(name=CONTENDERS[self.dataset][0])

    @property
    def contest(self):
        return FOLDER / f"{self.dataset}_{self.images}.zip"

    @property
    def folder(self):
        """Named for the code that trains it, so that a stopped benchmark can go on."""
        if self == self.ours:
            code = code_digest(f"methods.{self.name}.train")
        else:
            code = text_digest((HERE / f"contenders/{self.name}.py").read_text())
        return FOLDER / f"{self.dataset}_{self.images}_{self.name}_{code[:8]}"

    @property
    def seconds(self):
        """How long it trained for, or None if it has not."""
        record = self.folder / "seconds.txt"
        return float(record.read_text()) if record.exists() else None

    def run(self, step, *arguments, threads):
        peer = FOLDER / "environment/bin/python", self.name
        python, module = (sys.executable, "ours") if self == self.ours else peer
        variables = {"PYTHONPATH": str(ROOT / "workflow"), "OMP_NUM_THREADS": str(threads)}
        variables |= {"CUDA_VISIBLE_DEVICES": ""}
        command = [python, "-m", "contenders", step, module, self.folder, *map(str, arguments)]
        self.folder.mkdir(exist_ok=True)
        with (path := self.folder / f"{step}.log").open("w") as log:
            options = {"cwd": HERE, "env": os.environ | variables, "stdout": log, "stderr": log}
            if subprocess.run(command, **options).returncode:
                sys.exit(f"Failed; see {path}")


def install_peers():
    environment = FOLDER / "environment"
    if not environment.exists():
        venv.create(environment, with_pip=True)
    install = ["-m", "pip", "install", "--quiet", "-r", HERE / "contenders/requirements.txt"]
    subprocess.run([environment / "bin/python", *install], check=True)


def write_contests(dataset, options):
    """The test images, and the images to learn from, split as the workflow would split them."""
    project = Project("peers/data", {"datasets": {"data": {"builtin": dataset}}}, options)
    project.run(sheet := f"resources/datasets/{dataset}/samples.csv")
    samples = read_sheet(project.folder / sheet, Problems())
    tests = (pack_example(read_example(sample)) for sample in to_score(samples))
    write_records(FOLDER / f"{dataset}_test.zip", tests)
    learners = sorted(to_learn_from(samples), key=lambda sample: name_hash(f"drawn {sample.name}"))
    method, radius = CONTENDERS[dataset][0], public_datasets()[dataset].match_radius or 0
    for images in (0, *FEW_IMAGES) if dataset in WITH_FEW_IMAGES else (0,):
        chosen = sorted(assign_splits(learners[: images or None]), key=lambda sample: sample.name)
        training_set = training_set_of([annotated_image(sample) for sample in chosen])
        make_plan = import_module(f"unclump.methods.{method}.plan").make_plan
        plan = make_plan(training_set.training, TrainingSettings())
        shared = {"scale": plan.scale, "radius": radius, "images": len(chosen)}
        parts = {"train": training_set.training, "validation": training_set.validation}
        records = ({"split": s} | shared | pack_example(e) for s in parts for e in parts[s])
        write_records(Entry(dataset, method, images).contest, records)


def annotated_image(sample):
    example = read_example(sample)
    return AnnotatedImage(source_of(sample, example), example)


def train(entry):
    """On one core. Two such runs get more done than two threads would."""
    least = LEAST_SECONDS.get(entry.name)
    seconds = max(least, entry.ours.seconds or 0) if least else 0
    if entry.seconds is None or entry.seconds < seconds:
        entry.run("train", entry.contest, seconds, threads=1)
        show(entry._asdict() | {"training s": round(entry.seconds)})


def score(entry, cores):
    tests, out = FOLDER / f"{entry.dataset}_test.zip", entry.folder / "found.zip"
    entry.run("predict", tests, out, threads=cores)
    truths, records = (
        [unpack_example(r).truth for r in read_records(tests)],
        list(read_records(out)),
    )
    pairs = list(zip(truths, map(unpack_objects, records), strict=True))
    contest = list(read_records(entry.contest))
    row = entry._asdict() | {
        "images": int(contest[0]["images"]),
        "annotated": sum(len(unpack_example(record).truth) for record in contest),
        "training_s": entry.seconds,
        "prediction_s": np.mean([record["seconds"] for record in records]),
    }
    if radius := float(contest[0]["radius"]):
        row["F1"] = point_scores(pairs, radius)["F1"]
    if all(any(objects.outlined for objects in side) for side in zip(*pairs, strict=True)):
        scores = mask_scores(pairs)
        row |= {name: scores[name] for name in ("object_F1", "DC", "FNo")}
    show(row)
    return row


def main():
    options = parser(__doc__).parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    install_peers()
    for dataset in CONTENDERS:
        write_contests(dataset, options)
    ours = [Entry(dataset, names[0]) for dataset, names in CONTENDERS.items()]
    ours += [Entry(d, CONTENDERS[d][0], count) for d in WITH_FEW_IMAGES for count in FEW_IMAGES]
    peers = [Entry(dataset, name) for dataset, names in CONTENDERS.items() for name in names[1:]]
    for entries in (ours, peers):
        with ThreadPoolExecutor(options.cores) as pool:
            list(pool.map(train, entries))
    write_report([score(entry, options.cores) for entry in ours + peers], FOLDER)
