"""How `heatmap`'s errors follow noise, cover and the share of bright cells. Three seeds each.

An error that grows along any of these would differ between a control and a treated well.
"""

import dirt
import numpy as np
from monolayers import count_and_area, dots_of, nuclei
from public import samples_of, scores
from seeds import model_for, over_seeds

import unclump
from unclump.io.examples import read_example

ENTRIES = ["heatmap/dsb2018", "heatmap/cover", "heatmap/brightness"]
STRENGTHS = {
    dirt.read_noise: (0.03, 0.06, 0.12, 0.24),
    dirt.shot_noise: (0.07, 0.14, 0.28, 0.56),
    dirt.zeroed_background: (0.25, 0.5, 0.7),
    dirt.fifth_exposure: (2, 5, 10),
}
COVERS, SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5), (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)


def against_noise(model, dataset, options):
    examples = [
        dirt.as_recorded(read_example(sample))
        for sample in samples_of(dataset, "test", options.mirror)
    ]

    def f1(fields):
        return scores([(field.truth, model.predict(field.image)) for field in fields], dataset)[
            "F1"
        ]

    clean, rng = f1(examples), np.random.default_rng(0)
    return {
        f"F1 lost: {kind.__name__} {strength}": clean - f1(kind(e, rng, strength) for e in examples)
        for kind, strengths in STRENGTHS.items()
        for strength in strengths
    }


def trained_on(examples, seed):
    return unclump.train([e.image for e in examples], list(map(dots_of, examples)), seed=seed)


def against_cover(seed):
    model, row = trained_on([nuclei(0.07, k) for k in range(5)], seed), {}
    for cover in COVERS:
        count, area = count_and_area(model, [nuclei(cover, k) for k in range(100, 104)])
        row |= {f"count at {cover:.0%}": count - 1, f"mean area at {cover:.0%}": area - 1}
    return row


def against_brightness(seed):
    model = trained_on([nuclei(0.15, k, bright_share=0.4) for k in range(5)], seed)
    row = {}
    for share in SHARES:
        examples = [nuclei(0.15, k, bright_share=share) for k in range(100, 104)]
        true = np.concatenate([example.objects.classes for example in examples])
        found = np.concatenate([model.predict(example.image).classes for example in examples])
        row[f"points off at {share:.0%}"] = 100 * (
            np.mean(found == "bright") - np.mean(true == "bright")
        )
    return row


def measured(options, job):
    entry, seed = job
    match entry.split("/")[1]:
        case "cover":
            return against_cover(seed)
        case "brightness":
            return against_brightness(seed)
        case dataset:
            return against_noise(model_for(entry, seed, options)[0], dataset, options)


def main():
    over_seeds(__doc__, ENTRIES, measured)
