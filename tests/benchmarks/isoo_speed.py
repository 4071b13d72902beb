"""`isoo`'s time on a large image, beside that of version 0.2.0, with the same weights.

That version trains them. Today's code is then given the views and the tiles of its own models.
"""

import json
import shutil

import numpy as np
import tifffile
from figures import show
from projects import SCRATCH, parser
from releases import model_of, prediction_time

import unclump
from unclump.datasets.demo import overlapping_leaves
from unclump.evaluation.masks import mask_scores
from unclump.methods.isoo.plan import TILE, VIEWS

FOLDER = SCRATCH / "isoo_speed"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--keep", action="store_true", help="use the model of an earlier run")
    arguments.add_argument("--side", type=int, default=10_000)
    options = arguments.parse_args()
    model = {"method": "isoo", "steps": 300}
    old = model_of("0.2.0", "leaves", {"builtin": "demo_leaves"}, model, options)
    new = shutil.copytree(old, FOLDER / "model", dirs_exist_ok=True)
    card = json.loads((new / "model.json").read_bytes())
    card["model"]["plan"] |= {"views": VIEWS, "tile": TILE}
    (new / "model.json").write_text(json.dumps(card))
    copies = options.side // 500
    tifffile.imwrite(
        image := FOLDER / "large.tif",
        np.tile(overlapping_leaves(100, 500).image, (copies, copies, 1)),
    )
    row = {
        "s": prediction_time("now", new, [image], options.cores)[0],
        "0.2.0 s": prediction_time("0.2.0", old, [image], options.cores)[0],
    }
    fields = [overlapping_leaves(seed, 500) for seed in range(100, 110)]
    for name, folder in ("object F1", new), ("object F1 with four views", old):
        predict = unclump.load(folder).predict
        row[name] = mask_scores([(f.objects, predict(f.image)) for f in fields])["object_F1"]
    show(options.side, row | {"ratio": row["s"] / row["0.2.0 s"]})
