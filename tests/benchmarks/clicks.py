"""The clicks that it takes to reach a test F1, by correcting found cells and by marking every cell.

Both users train as the window does after each image. The one who corrects starts from the base's
cells, and pays a click for Correct, one for each missed cell, and two for each wrong one.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from public import samples_of, scores
from seeds import over_seeds

import unclump
from unclump.core.objects import Objects
from unclump.core.samples import assign_splits
from unclump.core.settings import TrainingSettings
from unclump.datasets.registry import public_datasets
from unclump.evaluation.counts import matching
from unclump.evaluation.points import near_pairs
from unclump.io.examples import read_example
from unclump.viewer.learning import train_round

GOALS, MOST_IMAGES = {"hela": 0.95, "coelho_3t3": 0.93}, 5
ENTRIES = [f"heatmap/{name}/{way}" for name in GOALS for way in ("correcting", "marking")]


def corrected(truth, found, radius):
    """The dots once they are put right, and the clicks that it took. A near one stays as it is."""
    hit, right = matching(*near_pairs(truth, found, radius))
    missed = np.delete(truth, hit, axis=0)
    return np.concatenate([found[right], missed]), 1 + len(missed) + 2 * (len(found) - len(right))


def measured(options, job):
    entry, seed = job
    _, name, way = entry.split("/")
    samples = samples_of(name, "train", options.mirror)
    tests = list(map(read_example, samples_of(name, "test", options.mirror)))
    model = unclump.pretrained([sample.files["image"] for sample in samples])
    radius = public_datasets()[name].match_radius or model.plan.diameter / 2
    rows, examples, clicks = [], [], 0
    with TemporaryDirectory() as scratch:
        for k in np.random.default_rng(seed).permutation(len(samples))[:MOST_IMAGES]:
            example = read_example(samples[k])
            dots, cost = example.objects.points, len(example.objects)
            if way == "correcting":
                dots, cost = corrected(dots, model.predict(example.image).points, radius)
            clicks += cost
            settings, start = TrainingSettings(seed=seed), Path(scratch) if rows else None
            rows.append(samples[k])
            examples.append(replace(example, objects=Objects.of(example.objects.shape, dots)))
            model = train_round(assign_splits(rows), examples, settings, start).model
            model.save(scratch)
            f1 = scores([(test.truth, model.predict(test.image)) for test in tests], name)["F1"]
            if f1 >= GOALS[name]:
                break
    return {"images": len(rows), "clicks": clicks, "F1": f1, "reached": f1 >= GOALS[name]}


def main():
    over_seeds(__doc__, ENTRIES, measured)
