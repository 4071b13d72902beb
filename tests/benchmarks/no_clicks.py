"""The pretrained base alone: it is given each set's test images, and nothing else."""

import time

from figures import show
from projects import parser
from public import outline_scores, samples_of, scores

import unclump
from unclump.imaging.cell_size import outline_diameter
from unclump.io.examples import read_example

UNSEEN = ("coelho_3t3", "coelho_u2os", "deepcell_nuclei", "deepcell_ecoli", "hela", "monuseg")
OTHERS = ("bm_graz", "brca_m2c", "vgg_cells", "adipocytes", "dsb2018", "usiigaci")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("datasets", nargs="*", default=[*UNSEEN, *OTHERS])
    options = arguments.parse_args()
    for dataset in options.datasets:
        examples = list(map(read_example, samples_of(dataset, "test", options.mirror)))
        started = time.perf_counter()
        model = unclump.pretrained([example.image for example in examples])
        seconds = time.perf_counter() - started
        pairs = [(example.truth, model.predict(example.image)) for example in examples]
        overall = scores(pairs, dataset)
        (sizing,) = model.provenance.sizings.values()
        row = {
            "F1": overall["F1"],
            "bias": overall["found"] / overall["true"] - 1,
        }
        row |= {"diameter": sizing.diameter, "sizing s": seconds}
        if outlines := [outline for example in examples for outline in example.truth.outlined]:
            row["true diameter"] = outline_diameter(outlines)
            row |= outline_scores(pairs)
        show(dataset, row | {"sure of size": sizing.is_sure, "of cells": sizing.cells_are_sure})
