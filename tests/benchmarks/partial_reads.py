"""What a plane of a long stack costs, and training on a small region of a large image."""

import sys
import time
from pathlib import Path

import numpy as np
import tifffile
from figures import show
from projects import SCRATCH, measured, parser

from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.core.samples import ReadOptions, Sample
from unclump.datasets.demo import clumped_cells
from unclump.io.annotations.fiji import write_rois
from unclump.io.images.decoding import keeping_files_open
from unclump.io.images.loading import load_image

FOLDER = SCRATCH / "partial_reads"
FIELD = clumped_cells(0, 500)
TRAIN = "import sys, unclump; unclump.train(sys.argv[1], sys.argv[2], steps=100)"


def seconds_per_plane(count):
    planes = (FIELD.image[..., 0] for _ in range(count))
    options = {"shape": (count, 500, 500), "dtype": np.uint16, "metadata": {"axes": "TYX"}}
    tifffile.imwrite(path := FOLDER / "movie.tif", planes, imagej=True, **options)
    started = time.perf_counter()
    with keeping_files_open():
        for t in range(count - 200, count):
            reading = ReadOptions(stack="split", plane={"T": t})
            load_image(Sample(name="", files={"image": path}, reading=reading))
    return (time.perf_counter() - started) / 200


def training_cost(side):
    """Seconds and GiB, with the field at the corner annotated."""
    field = np.tile(FIELD.image[..., 0], (1, side // 500))
    rows = tifffile.memmap(FOLDER / "image.tif", shape=(side, side), dtype=np.uint16).filename
    with Path(rows).open("r+b") as file:
        file.seek(-2 * side**2, 2)
        file.writelines(field.tobytes() for _ in range(side // 500))
    points = [*FIELD.objects.points, (250, 250)]
    outlines = [None] * len(FIELD.objects) + [Outline((0, 0), np.ones((500, 500), bool))]
    write_rois(FOLDER / "rois.zip", Objects.of((side, side), points, outlines))
    return measured([sys.executable, "-c", TRAIN, "image.tif", "rois.zip"], FOLDER)


def main():
    parser(__doc__).parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    alone, within = training_cost(500), training_cost(8000)
    for name, small, large in zip(("s", "GiB"), alone, within, strict=True):
        show(name, {"the region alone": small, "in 8,000²": large, "ratio": large / small})
    short, long = seconds_per_plane(200), seconds_per_plane(2000)
    show("ms per plane", {"of 200": 1000 * short, "of 2,000": 1000 * long, "ratio": long / short})
    for path in FOLDER.glob("*.tif"):
        path.unlink()
