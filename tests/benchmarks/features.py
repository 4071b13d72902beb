"""Each feature through the command, Python and the window, on a small input and a large one.

The large one is about ten times the usual: an image of 3,328², a stack of 96 × 576², or 960 wells.
The command's times include its start, and the others' do not. The window needs a display.
"""

import sys
import time
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import tifffile
from figures import show
from projects import SCRATCH, Project, measured, parser
from scipy import ndimage
from stacks import stack_of_cells

import unclump
from unclump import ROOT
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.datasets.demo import clumped_cells, marker_channel, overlapping_leaves
from unclump.io.annotations.fiji import write_rois

SEED, SIDE = 700, 256
# How many times a field or a block is repeated along each axis, and the number of wells.
SIZES = {
    "small": SimpleNamespace(field=1, block=(1, 1, 1), wells=12),
    "large": SimpleNamespace(field=13, block=(3, 6, 6), wells=960),
}
STEPS = 30  # a step's time does not depend on the input
MEASURED = {"cell": {"channel": 3}, "foci": {"spots": {"channel": 4}}}
BASE = {"pretrained": True, "predict": "d", "diameter": 13}


def repeated(example, copies):
    """The image and the objects of a square field, so many times along each side."""
    corners = SIDE * np.indices((copies, copies)).reshape(2, -1).T
    outlines = [
        Outline.around(outline.mask, (corner + outline.origin).tolist())
        for corner in corners
        for outline in example.objects.outlined
    ]
    image = np.tile(example.image, (copies, copies, 1))
    return image, Objects.of(image.shape[:2], outlines=outlines)


def stained(seed, copies=1, share=0.4):
    """Nuclei, a marker, cytoplasm and foci, as four channels; and the nuclei's outlines."""
    rng, (nuclei, objects) = np.random.default_rng(seed), repeated(field(seed), copies)
    nuclei = nuclei[..., 0]
    marker = marker_channel(objects, rng.random(len(objects)) < share, rng)
    cytoplasm = rng.poisson(ndimage.gaussian_filter(nuclei / 12, 4))
    spots = (rng.random(nuclei.shape) < 0.01) * (nuclei > 1200) * 2000.0
    foci = rng.poisson(50 + ndimage.gaussian_filter(spots, 1))
    return np.stack([nuclei, marker, cytoplasm, foci], axis=-1).astype(np.uint16), objects


@cache
def field(seed):
    return clumped_cells(seed, SIDE)


def write_channels(path, image):
    tifffile.imwrite(path, np.moveaxis(image, -1, 0), imagej=True, metadata={"axes": "CYX"})


@cache
def inputs(size):
    """The files that all interfaces read, in a folder each."""
    scale, folder = SIZES[size], SCRATCH / "features" / size
    for name in "nuclei", "stained", "leaves", "stack", "plate", "marks":
        (folder / name).mkdir(parents=True, exist_ok=True)
    image, objects = stained(SEED, scale.field)
    tifffile.imwrite(folder / "nuclei/a.tif", image[..., 0])
    write_channels(folder / "stained/a.tif", image)
    pd.DataFrame(objects.points, columns=["x", "y"]).to_csv(folder / "marks/a.csv", index=False)
    leaves, outlined = repeated(overlapping_leaves(SEED, SIDE), scale.field)
    tifffile.imwrite(folder / "leaves/a.tif", leaves)
    write_rois(folder / "marks/a.zip", outlined)
    stack = np.tile(stack_of_cells(SEED).image[..., 0], scale.block)
    tifffile.imwrite(folder / "stack/a.tif", stack, metadata={"axes": "ZYX"})
    doses = [0, 1, 10, 100, 1000, 10_000]
    wells = [stained(SEED + k % 6, share=0.8 - 0.12 * k)[0][..., :2] for k in range(6)]
    rows = []
    for k in range(scale.wells):
        well = f"{'ABCDEFGH'[k // 12 % 8]}{k % 12 + 1}"
        rows.append({"image": f"{k}.tif", "plate": k // 96, "well": well, "dose": doses[k % 6]})
        write_channels(folder / f"plate/{k}.tif", np.roll(wells[k % 6], k, axis=0))
    pd.DataFrame(rows).to_csv(folder / "plate/samples.csv", index=False)
    for name, marks in ("nuclei", "a.csv"), ("leaves", "a.zip"):
        (folder / f"{name}.csv").write_text(f"image,annotation\n{name}/a.tif,marks/{marks}\n")
    return folder


def training_inputs(folder):
    """For each method: the name of its images and their sheet, its annotation, and its settings."""
    yield "heatmap", "nuclei", folder / "marks/a.csv", {"steps": STEPS}
    yield "mser", "nuclei", folder / "marks/a.csv", {}
    yield "isoo", "leaves", folder / "marks/a.zip", {"steps": STEPS}


def by_command(folder, timed, options):
    def command(feature, project, *arguments):
        with timed(feature):
            measured([sys.executable, "-m", "unclump.cli", *arguments], project.folder)

    def run(feature, dataset, model, **others):
        config = {"datasets": {"d": dataset}, "models": {"m": model}} | others
        project = Project(f"features/{feature.replace(' ', '_')}", config, options)
        command(feature, project, "run")
        return project

    for feature, name, flags in (
        ("count", "nuclei", []),
        ("count in 3D", "stack", ["--stack", "volume"]),
    ):
        project = Project(f"features/{name}", {}, options)
        command(feature, project, "count", folder / name, "--project", "project", *flags)
    for method, name, _, settings in training_inputs(folder):
        dataset = {"samples": str(folder / f"{name}.csv")}
        run(f"train {method}", dataset, {"method": method, "train": "d"} | settings)
    markers = {"channels": [1], "markers": {"edu": {"channel": 2}}}
    run("measure", {"images": str(folder / "stained")} | markers | MEASURED, BASE)
    exports = ["fiji", "qupath", "napari", "labels"]
    run("export", {"images": str(folder / "nuclei")}, BASE, export=exports)
    design = {"samples": str(folder / "plate/samples.csv"), "dose": "dose", "control": {"dose": 0}}
    command("run again", run("experiment", design | markers, BASE), "run")


def by_python(folder, timed, _options):
    for feature, name, reading in (
        ("count in 3D", "stack", {"stack": "volume"}),
        ("count", "nuclei", {}),
    ):
        with timed(feature):
            image = unclump.read_image(folder / name / "a.tif", **reading)
            found = unclump.pretrained(image, **reading).predict(image)
    for method, name, marks, settings in training_inputs(folder):
        with timed(f"train {method}"):
            model = unclump.train([folder / name / "a.tif"], [marks], method=method, **settings)
            model.predict(unclump.read_image(folder / name / "a.tif"))
    with timed("measure"):
        unclump.gate(unclump.measure(found, folder / "stained/a.tif", **MEASURED), "edu", channel=2)
    with timed("experiment"):
        experiment(folder / "plate")


def experiment(plate):
    model, tables = unclump.pretrained(diameter=BASE["diameter"]), []
    for row in pd.read_csv(plate / "samples.csv").to_dict("records"):
        found = model.predict(unclump.read_image(plate / row["image"], channels=[1]))
        tables.append(unclump.measure(found, plate / row["image"]).assign(**row))
    cells = unclump.gate(pd.concat(tables), "edu", channel=2)
    cells["percent"] = 100 * cells["edu"].astype(float)
    wells = unclump.pool_replicates(cells, "percent", by="dose", replicate="image")
    return unclump.effects(wells, {"dose": 0}), unclump.dose_response(wells, "dose")


def by_window(folder, timed, options):
    sys.path.append(str(ROOT / "tests/viewer"))
    from drive import User, learning

    learning.STEPS = STEPS
    for feature, name, reading in (
        ("count in 3D", "stack", {"stack": "volume"}),
        ("count", "nuclei", {}),
    ):
        dataset = {"samples": "samples.csv"} | reading
        config = {"datasets": {"d": dataset}, "models": {"m": {"pretrained": True, "predict": "d"}}}
        project = Project(f"features/window_{name}", config, options).folder
        (project / "samples.csv").write_text(f"image\n{folder / name / 'a.tif'}\n")
        with timed(feature):
            user = User(project)
            user.wait(lambda user=user: user.canvas.found is not None)
    for feature, action in {
        "Correct": lambda: user.press("correct"),
        "a click": lambda: user.canvas.dots.add([100, 100]),
        "Next in doubt": lambda: user.press("next_doubt"),
        "Finished": lambda: user.press("finished"),
        "train heatmap": user.train,
    }.items():
        with timed(feature):
            action()
            user.wait(lambda: True)


INTERFACES = {"command": by_command, "Python": by_python, "window": by_window}


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "interfaces", nargs="*", default=INTERFACES, help="command, Python, window"
    )
    arguments.add_argument("--sizes", nargs="+", default=SIZES, choices=SIZES)
    options = arguments.parse_args()
    for interface in options.interfaces:
        for size in options.sizes:

            @contextmanager
            def timed(feature, figure=f"{interface}, {size}"):
                started = time.perf_counter()
                yield
                show(feature, {figure: time.perf_counter() - started})

            INTERFACES[interface](inputs(size), timed, options)
