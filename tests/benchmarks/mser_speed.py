"""`mser` detection beside OpenCV's MSER for one polarity, on HeLa's test images and one core."""

import time

import cv2
import numpy as np
from accuracy import trained
from figures import show
from projects import parser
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
    finders = {"unclump": model.predict, "OpenCV": opencv.detectRegions}
    finders["without warnings"] = model.detector.predict
    times = {name: [] for name in finders}
    with threadpool_limits(1):
        for image in images * 6:
            for name, find in finders.items():
                started = time.perf_counter()
                find(image)
                times[name].append(1000 * (time.perf_counter() - started))
    medians = {name: float(np.median(values[len(images) :])) for name, values in times.items()}
    for name, median in medians.items():
        show(name, {"ms": median, "ratio": median / medians["OpenCV"]})
