"""Training and prediction on two cores while another program takes one, and on an idle machine.

python3 do benchmark busy [library] [workflow] [window]
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import tifffile
import yaml
from figures import show
from projects import SCRATCH

from unclump import ROOT
from unclump.datasets.demo import clumped_cells

FOLDER = SCRATCH / "busy"
LIBRARY = """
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
model = train(40)
trained = time.perf_counter()
model.predict(image), model.predict(image)
print(trained - started, time.perf_counter() - trained)
"""
WINDOW = f"""
import sys, time
sys.path.append({str(ROOT / "tests/viewer")!r})
from drive import User
user = User("images")
user.wait(lambda: user.canvas.found is not None and user.panel.background.is_idle)
user.press("correct")
user.press("finished")
started = time.perf_counter()
user.train()
print(time.perf_counter() - started)
"""


@contextmanager
def other_program():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def output_of(command, threads, variables):
    """Of a command that is run in a fresh folder of three images."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name in "images", "dots", "config":
        (FOLDER / name).mkdir(parents=True)
    for seed in range(3):
        field = clumped_cells(seed, 200)
        tifffile.imwrite(FOLDER / f"images/{seed}.tif", field.image[..., 0])
        np.savetxt(
            FOLDER / f"dots/{seed}.csv",
            field.objects.points,
            "%.1f",
            ",",
            header="x,y",
            comments="",
        )
    rows = [f"images/{seed}.tif,dots/{seed}.csv" for seed in range(3)]
    (FOLDER / "samples.csv").write_text("\n".join(["image,annotation", *rows]))
    model = {"method": "heatmap", "train": "d", "steps": 100}
    config = {"datasets": {"d": {"samples": "samples.csv"}}, "models": {"m": model}}
    (FOLDER / "config/config.yaml").write_text(yaml.safe_dump(config))
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "GOMP_"))}
    environment |= {"OMP_NUM_THREADS": str(threads)} | variables
    return subprocess.check_output(command, env=environment, cwd=FOLDER, stderr=subprocess.DEVNULL)


def library(threads, imports="unclump", **variables):
    """The seconds for training, and for prediction."""
    command = [sys.executable, "-c", LIBRARY.format(imports)]
    return np.array(output_of(command, threads, variables).split(), float)


def workflow(threads, **variables):
    """The seconds from dots to the report."""
    command = [sys.executable, "-c", "from unclump.cli import main; main()", "run", "--cores"]
    started = time.perf_counter()
    output_of([*command, str(threads)], threads, variables)
    return np.array([time.perf_counter() - started])


def window(threads, **variables):
    """The seconds from pressing Train to seeing outlines."""
    command = ["xvfb-run", "-a", sys.executable, "-c", WINDOW]
    return np.array(output_of(command, threads, variables).split()[-1:], float)


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    interfaces = {seconds.__name__: seconds for seconds in (library, workflow, window)}
    for name in sys.argv[1:] or interfaces:
        seconds = interfaces[name]
        one_core = seconds(1)
        idle = seconds(2) / seconds(2, OMP_WAIT_POLICY="ACTIVE")
        ratios = {"idle, against spinning threads": idle}
        with other_program():
            ratios["busy, against one free core"] = seconds(2) / one_core
            if seconds is library:
                ratios["the same, with torch first"] = seconds(2, "torch, unclump") / one_core
        for case, values in ratios.items():
            parts = ["training", "prediction"] if seconds is library else [name]
            show(case, dict(zip(parts, values, strict=True)))
