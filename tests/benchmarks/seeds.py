"""Training on a public set with three seeds, one core each, and printing the mean and range."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import numpy as np
from figures import show
from projects import SCRATCH, parser
from public import images_to_learn_from, samples_of
from stacks import clicks

import unclump
from unclump.core.outlines import inner_centre
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings
from unclump.datasets.registry import public_datasets
from unclump.io.examples import read_example
from unclump.training.fitting import fit

SEEDS = (0, 1, 2)


def folder_of(entry, seed):
    return SCRATCH / "models" / f"{entry.replace('/', '_')}_{seed}"


def model_for(entry, seed, options):
    """The model of METHOD/DATASET[/OUTLINES or /no_landmarks], and the seconds that it trained."""
    method, dataset, *variant = entry.split("/")
    folder, annotations = folder_of(entry, seed), None
    if not (options.keep and (folder / "seconds.txt").exists()):
        samples = samples_of(dataset, "train", options.mirror)
        if variant == ["no_landmarks"]:
            bare = [{k: s.files[k] for k in ("image", "annotation")} for s in samples]
            samples = [
                s.model_copy(update={"files": f}) for s, f in zip(samples, bare, strict=True)
            ]
        elif variant:
            annotations = with_outlines(samples, int(variant[0]), seed)
        started, settings = time.process_time(), TrainingSettings(method=method, seed=seed)
        fit(images_to_learn_from(samples, annotations), settings, TrainingRun(), None).save(folder)
        (folder / "seconds.txt").write_text(str(time.process_time() - started))
    return unclump.load(folder), float((folder / "seconds.txt").read_text())


def with_outlines(samples, count, seed):
    """A dot on every cell, and the outlines of so many, drawn at random."""
    annotations = [read_example(sample).objects for sample in samples]
    kept = iter(np.random.default_rng(seed).permutation(sum(map(len, annotations))) < count)
    return [
        replace(
            objects,
            points=clicks(objects)
            if objects.is_volume
            else np.reshape([inner_centre(outline) for outline in objects.outlines], (-1, 2)),
            outlines=tuple(outline if next(kept) else None for outline in objects.outlines),
        )
        for objects in annotations
    ]


def over_seeds(description, entries, measured):
    """`measured(options, (entry, seed))` gives a row of figures."""
    arguments = parser(description)
    arguments.add_argument("entries", nargs="*", default=entries, help=f"such as {entries[0]}")
    arguments.add_argument("--keep", action="store_true", help="use the models of an earlier run")
    arguments.add_argument("--train-only", action="store_true")
    options = arguments.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name in {entry.split("/")[1] for entry in options.entries} & public_datasets().keys():
        samples_of(name, "train", options.mirror)
    # Only in a network is anything random. Elsewhere one seed stands for all.
    seeds = {e: SEEDS if e.startswith(("heatmap", "isoo")) else [0] for e in options.entries}
    jobs = [(entry, seed) for entry in seeds for seed in seeds[entry]]
    with ProcessPoolExecutor(options.cores, get_context("spawn")) as pool:
        results = pool.map(partial(measured, options), jobs)
        for entry in seeds:
            show(entry, *(next(results) for _ in seeds[entry]))
