"""`heatmap`'s time to predict, outlines included, beside that of version 0.2.0."""

import numpy as np
from figures import show
from projects import SCRATCH, parser
from public import samples_of
from releases import model_of, prediction_time
from seeds import folder_of, model_for

DATASETS, ROUNDS = ("hela", "dsb2018", "monuseg", "usiigaci"), 3
# Brief training changes no cost but that of the cells that it finds.
OLD_MODEL = {"method": "heatmap", "steps": 200, "teacher": "regions"}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--keep", action="store_true", help="use the models of an earlier run")
    options = arguments.parse_args()
    for dataset in DATASETS:
        images = [sample.files["image"] for sample in samples_of(dataset, "test", options.mirror)]
        model_for(entry := f"heatmap/{dataset}", 0, options)
        sheet = {"samples": str(SCRATCH / "public" / dataset / "set/samples.csv"), "complete": True}
        models = {
            "now": folder_of(entry, 0),
            "0.2.0": model_of("0.2.0", dataset, sheet, OLD_MODEL, options),
        }
        rounds = [
            [prediction_time(*side, images, options.cores) for side in models.items()]
            for _ in range(ROUNDS)
        ]
        (new, found), (old, found_then) = np.median(rounds, axis=0).tolist()
        row = {"s": new, "0.2.0 s": old, "ratio": new / old}
        show(dataset, row | {"objects": found, "0.2.0 objects": found_then})
