"""Time and memory to predict one large image with each of the demo's models. Run the demo first."""

import json
import sys
from itertools import product

import numpy as np
import tifffile
from figures import show
from projects import SCRATCH, measured, parser

import unclump
from unclump import ROOT
from unclump.core.samples import SAMPLES, Sample
from unclump.datasets.demo import clumped_cells, overlapping_leaves
from unclump.evaluation.points import match_points
from unclump.pipeline.reruns.records import model_folder
from unclump.pipeline.steps.batches import read_found

MODELS = {
    "cells_mser": clumped_cells,
    "cells_heatmap": clumped_cells,
    "leaves_isoo": overlapping_leaves,
}
FOLDER = SCRATCH / "large_image"
SIDES, PART = (2500, 10_000), 1500


def large_image(name, side):
    return np.tile(MODELS[name](100, 500).image, (side // 500, side // 500, 1)).squeeze()


def predict_as_the_workflow_does(name, path):
    """Seconds and GiB, and the points that were found."""
    samples, out = [Sample(name="large", files={"image": path})], FOLDER / "found.zip"
    (FOLDER / "batch.json").write_bytes(SAMPLES.dump_json(samples))
    pointer = ROOT / "results/work/models" / name / "pointer.json"
    (FOLDER / "pointer.json").write_text(json.dumps({"folder": str(ROOT / model_folder(pointer))}))
    step = [
        sys.executable,
        "-m",
        "unclump.pipeline.steps",
        "inference.predict",
        "--model",
        "pointer.json",
    ]
    cost = measured([*step, "--batch", "batch.json", "--out", out], FOLDER)
    return *cost, next(read_found(samples, [out]))[1].points


def agreement_with_a_part(name, image, points):
    """The F1 between the whole's objects and a corner's own, under the whole's normalisation."""
    model, inner = unclump.load(ROOT / "results/models" / name), PART - 200
    own = model.detector.find(model.plan.normalise(image)[:PART, :PART]).points
    return match_points(*(xy[(xy < inner).all(axis=1)] for xy in (points, own)), radius=1).f1


def main():
    parser(__doc__).parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    found = {}
    for name, side in product(MODELS, SIDES):
        tifffile.imwrite(FOLDER / "large.tif", large_image(name, side))
        seconds, memory, found[name] = predict_as_the_workflow_does(name, FOLDER / "large.tif")
        row = {"objects": len(found[name]), "s": seconds}
        show(f"{name}, {side:,}", row | {"s per megapixel": seconds / side**2 * 1e6, "GiB": memory})
    (FOLDER / "large.tif").unlink()
    # Last, because a child's peak memory starts from this process's own.
    for name, points in found.items():
        f1 = agreement_with_a_part(name, large_image(name, SIDES[-1]), points)
        show(name, {"F1 between the whole and its part": f1})
