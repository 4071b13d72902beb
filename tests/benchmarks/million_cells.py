"""The CPU time and peak memory of each step after prediction, on one slide of generated cells.

No network runs: the objects are given. The slide has two channels, and one marker is gated.
"""

import argparse
import math
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import imagecodecs
import numpy as np
import tifffile
from figures import show
from projects import SCRATCH
from threadpoolctl import threadpool_limits

from unclump import ROOT
from unclump.core.design import measuring_plan
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.core.samples import TILE_SIDE, Sample, Slide
from unclump.core.settings import DatasetSettings
from unclump.imaging.tissue import BLOCK, tissue_tiles
from unclump.io.archives import write_records
from unclump.io.files import write_text
from unclump.io.model_folders import read_card
from unclump.pipeline.reruns.records import pointer_to, store_samples
from unclump.pipeline.steps import charts, experiment, exports, measure, overlays, report, tables
from unclump.pipeline.steps import tiles as joining
from unclump.pipeline.steps.batches import prediction_record
from unclump.project.design import designed
from unclump.project.paths import ANALYSES, PREDICTIONS, SLIDES

MODEL = ROOT / "tests/models/format_3/mser"
SPACING, DIAMETER, CHUNK, MARGIN = 32, 18, 512, 96
NUCLEUS = np.hypot(*np.indices((SPACING, SPACING)) - (SPACING - 1) / 2) < DIAMETER / 2
OUT, WORK = PREDICTIONS / "m/d", ANALYSES / "m/d"


def write_slide(path, shape):
    """One chunk, repeated. 40% of its nuclei are bright in the second channel."""
    rng, across = np.random.default_rng(0), (CHUNK // SPACING,) * 2
    levels = 300 * rng.lognormal(0, 0.2, (2, *across))
    levels[1] *= rng.random(across) < 0.4
    chunks = rng.poisson(100 + np.kron(levels, NUCLEUS)).astype(np.uint16)
    encoded, count = list(map(imagecodecs.zstd_encode, chunks)), math.prod(shape) // CHUNK**2
    options = {"tile": (CHUNK, CHUNK), "compression": "zstd", "photometric": "minisblack"}
    options |= {"ome": True, "bigtiff": True, "metadata": {"axes": "CYX"}}
    every = (chunk for chunk in encoded for _ in range(count))
    tifffile.imwrite(path, every, shape=(2, *shape), dtype="uint16", **options)


def write_found(path, shape):
    """What predicting the tiles would have stored."""
    features, nucleus = read_card(MODEL).training_features[0], Outline.around(NUCLEUS)

    def record(tile):
        corners = np.argwhere(np.ones(np.array(tile.shape) // SPACING)) * SPACING
        outlines = list(map(nucleus.moved, corners.tolist()))
        objects = Objects.of(tile.shape, corners[:, ::-1] + (SPACING - 1) / 2, outlines)
        field = np.zeros(tile.shape, bool)
        field[tile.core_in_view] = True
        about = {"sample": "slide", "tile": tile.spans, "field": field}
        return prediction_record(objects, features, DIAMETER) | about

    tissue = np.ones(np.array(shape) // BLOCK, bool)
    write_records(path, map(record, tissue_tiles(tissue, shape, MARGIN)))
    write_records(Path("tissue"), [{"pixels": np.uint8(tissue)[..., None]}])


def steps(shape):
    """Each function with its arguments, in order."""
    reading = {"channels": ["1"], "pixel_size_um": 0.5}
    sample = Sample(
        name="slide", files={"image": "slide.tif"}, reading=reading, slide=Slide(shape=shape)
    )
    asked = designed([sample], DatasetSettings(images="x", markers={"ki67": {"channel": 2}}))
    texts = {
        "model": pointer_to(MODEL),
        "plan": measuring_plan(asked.design).model_dump_json(),
        "design": asked.design.model_dump_json(),
        "roles": asked.experiment.model_dump_json(),
    }
    for name, text in texts.items():
        write_text(Path(name), text)
    model, plan, design, roles = map(Path, texts)
    found, measured, ratios, receipt = map(Path, ("found", "measured", "ratios", "receipt"))
    batch, joined = store_samples([sample]), [SLIDES / "joined.zip"]
    counts, analysis = OUT / "counts.csv", WORK / "analysis.json"
    written, drawn = (counts, analysis, ratios, receipt), (Path("drawn"), OUT / "overlays", receipt)
    return [
        (write_slide, "slide.tif", shape),
        (write_found, found, shape),
        (measure.write, model, batch, plan, found, [], measured),
        (joining.join, batch, Path("tissue"), [measured], *joined),
        (tables.write, model, batch, design, store_samples([]), joined, *written),
        (experiment.compare, batch, roles, counts, ratios, analysis, WORK / "experiment.json"),
        (charts.draw, counts, batch, joined, WORK / "plots.json", receipt),
        (overlays.found, model, batch, joined, analysis, 1, *drawn),
        (exports.annotate_next, model, batch, joined, OUT / "annotate_next.csv", receipt),
        (exports.write, batch, *joined, "qupath", OUT / "qupath", "slide", receipt),
        (report.write, ["m"], [model], ["m"], ["d"], [], [], Path("results/report.html")),
    ]


def cost(step, *arguments):
    with threadpool_limits(1):  # as its job has
        step(*arguments)
    usage = getrusage(RUSAGE_SELF)
    return {"CPU s": usage.ru_utime + usage.ru_stime, "GiB": usage.ru_maxrss / 2**20}


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--tiles", type=int, nargs=2, default=(8, 8), help="down and across")
    shape = tuple(TILE_SIDE * count for count in arguments.parse_args().tiles)
    shutil.rmtree(folder := SCRATCH / "million_cells", ignore_errors=True)
    folder.mkdir(parents=True)
    os.chdir(folder)
    for step, *given in steps(shape):
        # A process for each, which has its own peak, and has the libraries imported already.
        with ProcessPoolExecutor(1, get_context("fork")) as pool:
            used = pool.submit(cost, step, *given).result()
        if step.__module__ != __name__:
            name = f"{step.__module__.rpartition('.')[2]}.{step.__name__}"
            show(f"{math.prod(shape) // SPACING**2} cells/{name}", used)
