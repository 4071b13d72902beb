"""Whether three suggested images teach more than three at random, in a mixed collection.

A model starts from three `dsb2018` images. The collection is the rest of that set's training
images, with a few of two other kinds. Every image is in grey.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from figures import show
from projects import parser
from public import samples_of, scores

import unclump
from unclump.core.samples import Sample
from unclump.io.examples import read_example
from unclump.quality.annotate_next import ImageQuality, suggest

# How many of each set's training images are in the collection, and of its test images are scored.
MIX = {"dsb2018": (12, 12), "hela": (2, 3), "vgg_cells": (2, 3)}
STEPS, CHOSEN = 400, 3


def grey(sample):
    example = read_example(sample)
    return example.image.max(axis=2), example.objects


def after(images, seed):
    pixels, objects = zip(*images, strict=True)
    return unclump.train(pixels, [o.points for o in objects], seed=seed, steps=STEPS, complete=True)


def compared(mirror, seed):
    rng = np.random.default_rng(seed)
    collection, tests = [], {}
    for dataset, (listed, scored) in MIX.items():
        train = samples_of(dataset, "train", mirror)
        collection += [grey(train[k]) for k in rng.permutation(len(train))[:listed]]
        tests[dataset] = list(map(grey, samples_of(dataset, "test", mirror)[:scored]))
    first, others = collection[:CHOSEN], collection[CHOSEN:]
    model = after(first, seed)
    seen = (model.examine(image) for image, _ in others)
    appraisals = [
        ImageQuality(Sample(name=str(k)), look, "; ".join(f.warnings))
        for k, (f, look) in enumerate(seen)
    ]
    suggested = [
        int(one.sample.name)
        for one in suggest(appraisals, model.provenance.training_features, CHOSEN)
    ]
    models = {"before": model}
    for name, chosen in (
        ("suggested", suggested),
        ("random", rng.permutation(len(others))[:CHOSEN]),
    ):
        models[name] = after(first + [others[k] for k in chosen], seed)
    return {name: mean_f1(one, tests) for name, one in models.items()}


def mean_f1(model, tests):
    """Over the test images, so that each kind weighs what it does in the collection."""
    return np.mean(
        [
            scores([(truth, model.predict(image))], d)["F1"]
            for d in tests
            for image, truth in tests[d]
        ]
    )


def main():
    options = parser(__doc__).parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for dataset in MIX:
        samples_of(dataset, "train", options.mirror)
    with ProcessPoolExecutor(options.cores, get_context("spawn")) as pool:
        rows = list(pool.map(partial(compared, options.mirror), range(3)))
    show("F1", *rows)
