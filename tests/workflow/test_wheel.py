"""The tutorial, as a new user would follow it from an installed wheel."""

import shutil
import site
import subprocess
import sys
import venv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

import unclump
from support import rows_of, write
from unclump import ROOT
from unclump.datasets.demo import clumped_cells
from unclump.io.annotations.fiji import write_rois
from unclump.io.model_folders import read_card

CONFIG = """
datasets:
  images: {samples: samples.csv, channels: [1]}
export: [fiji, qupath, napari, labels]
models:
  cells: {method: heatmap, train: images, steps: 8}
"""


def run(*command, ok=True, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    output = result.stdout + result.stderr
    assert (result.returncode == 0) == ok and "Traceback" not in output, output
    return output


@pytest.fixture(scope="module", autouse=True)
def no_way_to_the_checkout():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    # The wheel is built from the source archive, so both must be complete.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    venv.create(folder / "env")
    python = folder / "env/bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        *folder.glob("*.whl"),
    )
    # Borrow this environment's libraries, without its link to the checkout.
    packages = next(folder.glob("env/lib/*/site-packages"))
    write(packages / "zz_borrowed.pth", "\n".join(site.getsitepackages()))
    root = run(python, "-c", "import unclump; print(unclump.ROOT)", cwd=folder)
    assert Path(root.strip()).parent == packages.resolve()
    borrow_compiled_kernels(Path(root.strip()))
    return folder / "env/bin/unclump"


def borrow_compiled_kernels(installed):
    """numba takes its cache for current if the source has the same size and time."""
    for cached in (ROOT / "workflow").rglob("__pycache__/*.nb[ic]"):
        source = cached.parents[1] / f"{cached.name.partition('.')[0]}.py"
        if source.exists():
            shutil.copystat(source, installed / source.relative_to(ROOT))
            shutil.copy(cached, installed / cached.relative_to(ROOT))


def clicks(objects):
    return replace(objects, outlines=(None,) * len(objects))


def test_the_wheel_holds_the_base(command):
    (base,) = command.parents[1].glob("lib/*/site-packages/unclump_workflow/resources/base")
    assert read_card(base) == read_card(unclump.BASE_FOLDERS[2])


def test_from_a_plate_and_clicks_to_counts_then_correct_and_retrain(command, tmp_path):
    plate, project = tmp_path / "plate", tmp_path / "project"
    plate.mkdir()
    fields = {
        f"{well}_s{site}": clumped_cells(9 * site + ord(well[0]), 224)
        for well in ("A1", "B1")
        for site in (1, 2)
    }
    for name, field in fields.items():
        for channel, pixels in enumerate(
            [field.image[..., 0], np.full((224, 224), 70, np.uint16)], 1
        ):
            calibration = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
            tifffile.imwrite(plate / f"{name}_w{channel}.tif", pixels, **calibration)
    write_rois(plate / "A1_s1_RoiSet.zip", clicks(fields["A1_s1"].objects))
    write_rois(plate / "B1_s1_RoiSet.zip", clicks(fields["B1_s1"].objects.in_reading_order()[:8]))
    pattern = "{well}_s{site}_w{channel}.tif"
    assert "4 images, 2 of them" in run(
        command, "init", project, "--images", plate, "--pattern", pattern
    )

    def run_workflow(ok=True):
        return run(command, "run", "--cores", "1", cwd=project, ok=ok)

    assert "Name those to detect in" in run_workflow(ok=False)[-900:]
    write(project / "config/config.yaml", CONFIG)
    assert "B1_s1_w1.tif: 8 objects are annotated" in run_workflow(ok=False)[-900:]
    assert len(list(project.glob("results/unannotated/*.png"))) == 1
    assert len(list(project.glob("results/annotations/images/*.png"))) == 2
    assert not (project / "results/models/cells/model.json").exists()

    write_rois(plate / "B1_s1_RoiSet.zip", clicks(fields["B1_s1"].objects))
    run_workflow()
    results = project / "results/predictions/cells/images"
    wells = [row for row in rows_of(results / "totals.csv") if row["column"] == "well"]
    assert [int(row["count"]) for row in wells] == pytest.approx([110, 110], rel=0.1)
    first = next(row for row in rows_of(results / "objects.csv") if row["area"])
    assert (float(first["area_um2"]), first["mean_2"]) == (int(first["area"]) / 4, "70.0")
    count = int(rows_of(results / "counts.csv")[1]["count"])
    for tool in ("rois", "qupath", "napari"):
        assert len(unclump.read_annotation(*(results / tool).glob("*A1_s2*"))) == count

    # The user corrects an exported ROI set where it lies, lists it, and trains on from the model.
    (corrected,) = (results / "rois").glob("*A1_s2*")
    write_rois(corrected, fields["A1_s2"].objects)
    saved, note = corrected.read_bytes(), write(results / "overlays/my notes.txt", "mine")
    sheet = (project / "samples.csv").read_text()
    write(
        project / "samples.csv",
        sheet.replace("A1_s2_w{channel}.tif,", f"A1_s2_w{{channel}}.tif,{corrected}"),
    )
    shutil.copytree(project / "results/models/cells", project / "first_model")
    write(
        project / "config/config.yaml",
        CONFIG.replace("steps: 8", "steps: 2, start_from: first_model"),
    )
    output = run_workflow()
    assert "tensors start from the earlier model" in output and "Warning: Kept results/" in output
    assert (corrected.read_bytes(), note.read_text()) == (saved, "mine")
    assert float(rows_of(project / "results/evaluation/cells/images/summary.csv")[0]["F1"]) > 0.85
