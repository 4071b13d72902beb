"""Scores on ordinary, dirty and empty fields, and which fields get a warning. Three seeds each."""

from collections import defaultdict

import dirt
import numpy as np
from public import samples_of, scores
from seeds import model_for, over_seeds

from unclump.io.examples import read_example

DOTTED = ("hela", "dsb2018", "vgg_cells", "adipocytes", "bm_graz", "brca_m2c")
ENTRIES = [*(f"heatmap/{name}" for name in DOTTED), "mser/hela", "mser/dsb2018", "isoo/isbi2015"]
WITH_DIRT = ("hela", "dsb2018", "isbi2015")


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
    spoiled = {
        kind.__name__: [kind(example, rng) for example in examples]
        for kind in (*dirt.DIRT, *dirt.NOISE)
    }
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
    dataset = entry.split("/")[1]
    model, seconds = model_for(entry, seed, options)
    if options.train_only:
        return {"training s": seconds}
    examples = list(map(read_example, samples_of(dataset, "test", options.mirror)))
    row = {"training s": seconds} | ordinary(model, predicted(model, examples), dataset)
    if dataset in WITH_DIRT:
        row |= lost_to_dirt(model, examples, dataset)
    return row | in_empty_fields(model) | marked(model, examples)


def main():
    over_seeds(__doc__, ENTRIES, measured)
