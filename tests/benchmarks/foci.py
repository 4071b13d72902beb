"""Foci per nucleus, for generated spots in the real nuclei of public sets' training images."""

import numpy as np
from figures import show
from generated_foci import with_foci
from projects import parser
from public import samples_of

from unclump.imaging.cell_size import outline_diameter
from unclump.io.examples import read_example
from unclump.measuring.foci import candidate_foci, foci_threshold

MEANS = (0, 2, 8)
# A dataset, a number of its nuclei, and the spots' σ and height and the nuclei's, in photons.
CASES = (
    ("deepcell_nuclei", 100, 1.5, 1000, 100),
    ("deepcell_nuclei", 100, 1.0, 400, 100),
    ("deepcell_nuclei", 100, 2.0, 400, 100),
    ("deepcell_nuclei", 100, 1.5, 80, 20),
    ("deepcell_nuclei", 100, 1.5, 200, 200),
    ("dsb2018", 60, 1.0, 400, 100),
    ("coelho_u2os", 20, 2.5, 400, 100),
    ("coelho_3t3", 20, 2.0, 400, 100),
)


def main():
    options = parser(__doc__).parse_args()
    for dataset, count, *spots in CASES:
        example = read_example(samples_of(dataset, "train", options.mirror)[1])
        nuclei = example.objects[:count]
        diameter = outline_diameter(nuclei.outlined)
        wells = [with_foci(nuclei, example.image[..., 0], mean, *spots, mean) for mean in MEANS]
        found = [candidate_foci(nuclei, image, 0, diameter)[0].strengths for image, _ in wells]
        means = {"true": [counts.mean() for _, counts in wells]}
        controls = (found[0], len(nuclei), len(MEANS) * len(nuclei))
        for name, given in (("from the noise", ()), ("from controls", controls)):
            above, _ = foci_threshold(np.concatenate(found), *given)
            means[name] = [(some > above).sum() / len(nuclei) for some in found]
        row = {f"{name} {well}": mean for name in means for well, mean in enumerate(means[name])}
        entry = "/".join(map(str, [dataset, *spots]))
        show(entry, row | {"nuclei": len(nuclei), "diameter": diameter})
