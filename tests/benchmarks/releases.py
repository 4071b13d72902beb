"""Version 0.2.0, which speeds are compared with. It is unpacked from the history, so needs git."""

import io
import os
import subprocess
import sys
import tarfile
from functools import cache

from projects import SCRATCH, Project, measured

from unclump import ROOT

RELEASE = "7b43bbd"
SET_ON_IMPORT = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "THP_MEM_ALLOC_ENABLE")


@cache
def versions():
    """The checkout of each, by name."""
    if not (folder := SCRATCH / RELEASE).exists():
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return {"now": ROOT, "0.2.0": folder}


def environment(version, **variables):
    """Without what importing unclump has set in this process, so that each has its own defaults."""
    own = {name: value for name, value in os.environ.items() if name not in SET_ON_IMPORT}
    return own | {"PYTHONPATH": str(versions()[version] / "workflow")} | variables


def unclump_run(version, project, *targets):
    """The seconds and GiB that it takes."""
    command = [sys.executable, "-c", "from unclump.cli import main; main()", "run", *targets]
    return measured([*command, "--cores", str(project.cores)], project.folder, environment(version))


def model_of(version, name, dataset, model, options):
    """The folder of a model that this version trained. With `options.keep`, an earlier one."""
    name, card = f"{name}_{version}", "results/models/m/model.json"
    if not (options.keep and (SCRATCH / name / card).exists()):
        config = {"datasets": {"d": dataset}, "models": {"m": model | {"train": "d"}}}
        unclump_run(version, Project(name, config, options), card)
    return (SCRATCH / name / card).parent


def prediction_time(version, model, images, cores):
    """Seconds per image, from pixels in memory to objects, and the number of objects."""
    variables = environment(version, OMP_NUM_THREADS=str(cores))
    output = subprocess.check_output([sys.executable, "-c", TIMER, model, *images], env=variables)
    return list(map(float, output.split()))


TIMER = """
import sys, time, unclump
model, images = unclump.load(sys.argv[1]), [unclump.read_image(path) for path in sys.argv[2:]]
model.predict(images[0][:400, :400])
started = time.perf_counter()
found = sum(len(model.predict(image)) for image in images)
print((time.perf_counter() - started) / len(images), found)
"""
