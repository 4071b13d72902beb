"""The test F1 against the number of clicks, for a user who corrects and for one who starts afresh.

Both click all of a first image, and train as the window does after each image. The one who corrects
then pays a click for Correct, one for each missed cell, and two for each wrong one.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from public import samples_of, scores
from seeds import over_seeds

from unclump.core.objects import Objects
from unclump.core.samples import assign_splits
from unclump.core.settings import TrainingSettings
from unclump.datasets.registry import public_datasets
from unclump.evaluation.counts import matching
from unclump.evaluation.points import near_pairs
from unclump.io.examples import read_example
from unclump.viewer.learning import train_round

IMAGES = {"hela": 4, "dsb2018": 7}
ENTRIES = [f"heatmap/{name}/{way}" for name in IMAGES for way in ("correcting", "afresh")]


def corrected(truth, found, radius):
    """The dots once they are put right, and the clicks that it took. A near one stays as it is."""
    hit, right = matching(*near_pairs(truth, found, radius))
    missed = np.delete(truth, hit, axis=0)
    return np.concatenate([found[right], missed]), 1 + len(missed) + 2 * (len(found) - len(right))


def measured(options, job):
    entry, seed = job
    _, name, way = entry.split("/")
    samples, radius = (
        samples_of(name, "train", options.mirror),
        public_datasets()[name].match_radius,
    )
    tests = list(map(read_example, samples_of(name, "test", options.mirror)))
    rows, examples, model, clicks, result = [], [], None, 0, {}
    with TemporaryDirectory() as scratch:
        for k in np.random.default_rng(seed).permutation(len(samples))[: IMAGES[name]]:
            example = read_example(samples[k])
            dots, cost = example.objects.points, len(example.objects)
            if model and way == "correcting":
                dots, cost = corrected(dots, model.predict(example.image).points, radius)
            clicks += cost
            rows.append(samples[k])
            examples.append(replace(example, objects=Objects.of(example.objects.shape, dots)))
            settings, start = TrainingSettings(seed=seed), Path(scratch) if model else None
            model = train_round(assign_splits(rows), examples, settings, start).model
            model.save(scratch)
            f1 = scores([(test.truth, model.predict(test.image)) for test in tests], name)["F1"]
            result |= {f"{len(rows)} images: clicks": clicks, f"{len(rows)} images: F1": f1}
    return result


def main():
    over_seeds(__doc__, ENTRIES, measured)
