"""What several test files share."""

import csv
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree

from unclump import ROOT
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.methods import METHODS
from unclump.pipeline import fork_server

SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the public data in ../shared, which is not in the project"
)


def disk(shape, x, y, radius):
    rows, columns = np.indices(shape)
    return np.hypot(columns - x, rows - y) <= radius


def objects_of(masks, **options):
    outlines = [Outline.around(mask) for mask in masks]
    return Objects.of(masks[0].shape, outlines=outlines, **options)


def monolayer(cover, diameter, side=256, seed=0):
    """Round nuclei on a shaken hexagonal grid, about 80 above a background of 20."""
    rng = np.random.default_rng(seed)
    spacing = diameter * np.sqrt(0.907 / cover)
    rows, columns = np.indices((int(side / spacing / 0.866) + 1, int(side / spacing) + 1))
    points = spacing * np.column_stack([(columns + rows % 2 / 2).ravel(), 0.866 * rows.ravel()])
    points += rng.uniform(-0.5, 0.5, points.shape) * (spacing - diameter)
    points = points[((points >= 0) & (points <= side - 1)).all(axis=1)]
    gaps, nearest = KDTree(points).query(np.moveaxis(np.indices((side, side))[::-1], 0, 2))
    light = (gaps < diameter / 2) * rng.lognormal(np.log(80), 0.2, len(points))[nearest]
    image = ndimage.gaussian_filter(light, diameter / 15) + rng.normal(20, 2, light.shape)
    return Example(image[..., None], Objects.of((side, side), points))


def generated_slide(path):
    """Two channels of 420 × 4,400 pixels, with tissue at both ends, and nuclei 32 pixels apart.

    One column of nuclei lies on the seam between tiles. Returns their (n, 2) centres, and which
    are bright in the second channel.
    """
    rng = np.random.default_rng(0)
    columns = [*range(80, 200, 32), *range(4096 - 160, 4096 + 200, 32)]
    cells = np.array([(x - 0.5, y - 0.5) for x in columns for y in range(80, 350, 32)])
    is_bright = rng.random(len(cells)) < 0.4
    light = np.zeros((2, 420, 4400), np.float32)
    for (left, top), bright in zip((cells - 7.5).astype(int), is_bright, strict=True):
        nucleus = disk((16, 16), 7.5, 7.5, 8)
        light[:, top : top + 16, left : left + 16] = [300 * nucleus, 200 * bright * nucleus]
    light = ndimage.gaussian_filter(light, (0, 1, 1)) + rng.normal(100, 5, light.shape)
    path.parent.mkdir(exist_ok=True)
    with tifffile.TiffWriter(path, ome=True) as file:
        options = {"tile": (256, 256), "photometric": "minisblack"}
        file.write(light.astype(np.uint16), subifds=1, metadata={"axes": "CYX"}, **options)
        file.write(light[:, ::2, ::2].astype(np.uint16), subfiletype=1, **options)
    return cells, is_bright


def with_outlines(example, count):
    """A dot on every cell, and the outlines of only the first so many."""
    outlines = [o if k < count else None for k, o in enumerate(example.objects.outlines)]
    return replace(example, objects=replace(example.objects, outlines=tuple(outlines)))


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def assert_same_objects(one, other, pixels=0):
    """The same objects in the same order, with masks that differ by at most `pixels`."""
    assert len(one) == len(other) > 0
    np.testing.assert_allclose(one.points, other.points, atol=0.1 if pixels else 1e-6)
    np.testing.assert_allclose(one.scores, other.scores, atol=2e-3)
    assert list(one.classes) == list(other.classes)
    assert all((one.mask(i) != other.mask(i)).sum() <= pixels for i in range(len(one)))


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def images(*names):
    """Write small, distinct images under data/."""
    for value, name in enumerate(names):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(Path("data", name), np.full((20, 20), value, np.uint8))


@cache
def shared_server():
    """One fork server for all the runs of this process, which has Snakemake and torch too."""
    snakemake = ["snakemake.cli", "snakemake.report.html_reporter", "smart_open", "rich.progress"]
    methods = [f"unclump.methods.{name}.train" for name in METHODS]
    steps = [f"unclump.pipeline.steps.{name}" for name in ("mser", "scores", "paper", "datasets")]
    libraries = ["torch._dynamo", "sklearn.ensemble", "sklearn.linear_model"]
    return fork_server.start([*snakemake, *fork_server.PRELOADED, *methods, *steps, *libraries])


def python_command(preloaded):
    """What to put before a module's name to run it.

    With `preloaded`, it and any jobs of its are forks of the shared server, and start seconds
    sooner. A test must do without if it is about which libraries are loaded, or the order of sets.
    """
    if not preloaded or sys.platform != "linux":
        return [sys.executable, "-m"]
    client = [sys.executable, "-IS", fork_server.CLIENT, shared_server()]
    return ["env", f"UNCLUMP_FORK_SERVER={shared_server()}", *client]


def run_module(folder, *command, ok=True, preloaded=False):
    """Run a module in `folder`, and return all that it printed."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run([*python_command(preloaded), *command], cwd=folder, **streams)
    assert (result.returncode == 0) == ok and "Traceback" not in result.stdout, result.stdout
    return result.stdout


def snakemake(folder, *arguments, cores=1, **options):
    defaults = ["-s", ROOT / "Snakefile", "--cores", str(cores), "--scheduler", "greedy"]
    return run_module(folder, "snakemake", *defaults, "--rerun-incomplete", *arguments, **options)


def unclump_run(folder, *arguments, **options):
    return run_module(folder, "unclump.cli", "run", "--cores", "1", *arguments, **options)


def jobs_in(output):
    return re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE)
