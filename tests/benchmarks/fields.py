"""Scores on ordinary, dirty and empty fields, and which fields get a warning. Three seeds each."""

import os
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import dirt
import numpy as np
from projects import SCRATCH, parser
from public import samples_of, scores, trained_on

import unclump
from unclump.io.examples import read_example

DOTTED = ("hela", "dsb2018", "vgg_cells", "adipocytes", "bm_graz", "brca_m2c")
ENTRIES = [*(f"heatmap/{name}" for name in DOTTED), "mser/hela", "mser/dsb2018", "isoo/bbbc010"]
WITH_DIRT = ("hela", "dsb2018", "bbbc010")


def model_for(method, dataset, seed, options):
    """The model, and the seconds that it trained for."""
    folder = SCRATCH / f"fields/{method}_{dataset}_{seed}"
    if not (options.keep and (folder / "seconds.txt").exists()):
        samples = samples_of(dataset, "train", options.mirror)
        started = time.process_time()
        trained_on(samples, method=method, seed=seed).save(folder)
        (folder / "seconds.txt").write_text(str(time.process_time() - started))
    return unclump.load(folder), float((folder / "seconds.txt").read_text())


def predicted(model, examples):
    return [(example.truth, model.predict(example.image)) for example in examples]


def ordinary(model, pairs, dataset):
    overall = scores(pairs, dataset)
    row = {"F1": overall["F1"], "count error": overall["count_error"]}
    row["bias"] = overall["found"] / overall["true"] - 1
    if len(model.plan.classes) > 1:
        each = (
            [(t[t.classes == c], f[f.classes == c]) for t, f in pairs] for c in model.plan.classes
        )
        row["classes' F1"] = np.mean([scores(own, dataset)["F1"] for own in each])
    return row | {"marked: ordinary": np.mean([bool(found.warnings) for _, found in pairs])}


def lost_to_dirt(model, examples, dataset):
    examples = list(map(dirt.as_recorded, examples))
    clean = scores(predicted(model, examples), dataset)["F1"]
    rng = np.random.default_rng(0)
    spoiled = {kind.__name__: [kind(example, rng) for example in examples] for kind in dirt.DIRT}
    return {
        f"lost: {k}": clean - scores(predicted(model, own), dataset)["F1"]
        for k, own in spoiled.items()
    }


def in_empty_fields(model):
    channels = model.plan.normaliser.channels
    fields = dirt.empty_fields(np.random.default_rng(0))
    return {f"empty: {k}": len(model.predict(np.dstack([v] * channels))) for k, v in fields.items()}


def marked(model, examples):
    kinds = defaultdict(list, foreign=dirt.foreign(model.plan.normaliser.channels))
    for example in examples[:8]:
        for kind, image in dirt.unlike(example.image).items():
            kinds[kind].append(image)
    return {
        f"marked: {k}": np.mean([bool(model.predict(i).warnings) for i in own])
        for k, own in kinds.items()
    }


def measured(options, job):
    entry, seed = job
    method, dataset = entry.split("/")
    model, seconds = model_for(method, dataset, seed, options)
    if options.train_only:
        return {"training s": seconds}
    examples = list(map(read_example, samples_of(dataset, "test", options.mirror)))
    row = {"training s": seconds} | ordinary(model, predicted(model, examples), dataset)
    if dataset in WITH_DIRT:
        row |= lost_to_dirt(model, examples, dataset)
    return row | in_empty_fields(model) | marked(model, examples)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("entries", nargs="*", default=ENTRIES, help="such as heatmap/hela")
    arguments.add_argument("--keep", action="store_true", help="use the models of an earlier run")
    arguments.add_argument("--train-only", action="store_true")
    options = arguments.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for entry in options.entries:
        samples_of(entry.split("/")[1], "train", options.mirror)
    # Nothing in mser is random, so one seed stands for all.
    seeds = {entry: [0] if entry.startswith("mser") else [0, 1, 2] for entry in options.entries}
    jobs = [(entry, seed) for entry in seeds for seed in seeds[entry]]
    with ProcessPoolExecutor(options.cores, get_context("spawn")) as pool:
        results = pool.map(partial(measured, options), jobs)
        for entry in seeds:
            rows = [next(results) for _ in seeds[entry]]
            print(entry)
            for name in rows[0]:
                values = [row[name] for row in rows]
                print(
                    f"  {name}: {np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})",
                    flush=True,
                )
