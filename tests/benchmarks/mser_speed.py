"""`mser` detection beside OpenCV's MSER for one polarity, on HeLa's test images and one core."""

import time

import cv2
import numpy as np
from accuracy import trained
from projects import parser, show
from threadpoolctl import threadpool_limits

import unclump


def main():
    project, *_ = trained("mser", "hela", 0, parser(__doc__).parse_args())
    model = unclump.load(project.folder / "results/models/model")
    paths = sorted(project.folder.glob("resources/downloads/hela/test*/*.pgm"))
    images = [unclump.read_image(path) for path in paths]
    cv2.setNumThreads(1)
    # The settings of the authors' released code.
    opencv = cv2.MSER.create(
        delta=1, min_area=10, max_area=10_000, max_variation=2, min_diversity=0.2
    )
    opencv.setPass2Only(True)
    times = {"unclump ms": [], "OpenCV ms": []}
    with threadpool_limits(1):
        for image in images * 6:
            for name, find in zip(times, (model.predict, opencv.detectRegions), strict=True):
                started = time.perf_counter()
                find(image)
                times[name].append(1000 * (time.perf_counter() - started))
    row = {name: float(np.median(values[len(images) :])) for name, values in times.items()}
    show(row | {"ratio": row["unclump ms"] / row["OpenCV ms"]})
