"""Outlines learned from dots alone, from twenty outlines, and from all. Three seeds each."""

import numpy as np
from public import outline_scores, samples_of
from seeds import model_for, over_seeds

from unclump.io.annotations.marks import union
from unclump.io.examples import read_example

UNSEEN = ("coelho_3t3", "coelho_u2os", "deepcell_nuclei", "deepcell_ecoli")
ENTRIES = [
    *(f"heatmap/{name}/0" for name in UNSEEN),
    *(f"heatmap/{n}{k}" for n in ("monuseg", "usiigaci", "dsb2018") for k in ("/0", "/20", "")),
    "heatmap/adipocytes",
    *("isoo/isbi2015", "isoo/isbi2015/no_landmarks", "heatmap/isbi2015", "isoo/bbbc010"),
]


def without_true_outlines(pairs):
    """Where cells fill the field, their mean area must follow the inverse of their number."""
    areas = [np.mean([outline.area for outline in found.outlined]) for _, found in pairs]
    return {
        "covered": np.mean([union(found.outlined, found.shape).mean() for _, found in pairs]),
        "r of area with 1 / count": np.corrcoef(areas, [1 / len(t) for t, _ in pairs])[0, 1],
    }


def measured(options, job):
    entry, seed = job
    model, seconds = model_for(entry, seed, options)
    row = {"training s": seconds}
    if options.train_only:
        return row
    examples = map(read_example, samples_of(entry.split("/")[1], "test", options.mirror))
    pairs = [(example.truth, model.predict(example.image)) for example in examples]
    row["outlined"] = sum(len(f.outlined) for _, f in pairs) / sum(len(f) for _, f in pairs)
    if not any(truth.outlined for truth, _ in pairs):
        return row | without_true_outlines(pairs)
    return row | outline_scores(pairs)


def main():
    over_seeds(__doc__, ENTRIES, measured)
