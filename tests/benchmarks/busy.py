"""Training and prediction on two cores while another program takes one, and on an idle machine."""

import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
from projects import show

ROUNDS = 2
TIMER = """
import {}
import time
from unclump.datasets.demo import clumped_cells
fields = [clumped_cells(seed, 200) for seed in range(3)]
train = lambda steps: unclump.train(
    [field.image for field in fields], [field.objects for field in fields], steps=steps
)
train(1)
image = clumped_cells(9, 400).image.repeat(2, 0).repeat(2, 1)
started = time.perf_counter()
model = train(12)
trained = time.perf_counter()
model.predict(image), model.predict(image)
print(trained - started, time.perf_counter() - trained)
"""


@contextmanager
def other_program():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def seconds(threads, imports="unclump", **variables):
    """The medians, for training and for prediction."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "GOMP_"))}
    environment |= {"OMP_NUM_THREADS": str(threads)} | variables
    command = [sys.executable, "-c", TIMER.format(imports)]
    outputs = [subprocess.check_output(command, env=environment).split() for _ in range(ROUNDS)]
    return np.median(np.array(outputs, float), axis=0)


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    ratios = {"idle, against spinning threads": seconds(2) / seconds(2, OMP_WAIT_POLICY="ACTIVE")}
    one_core = seconds(1)
    with other_program():
        ratios["busy, against one free core"] = seconds(2) / one_core
        ratios["the same, with torch imported first"] = seconds(2, "torch, unclump") / one_core
    for name, (training, prediction) in ratios.items():
        show({"case": name, "training": training, "prediction": prediction})
