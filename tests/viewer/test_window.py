"""The real napari window, driven under Xvfb."""

import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import tifffile

import unclump
from support import python_command, rows_of, unclump_run, write
from unclump import ROOT
from unclump.datasets.demo import clumped_cells
from unclump.viewer.learning import save_round
from unclump.viewer.workspace import open_project

pytestmark = pytest.mark.skipif(
    not (find_spec("napari") and shutil.which("xvfb-run")),
    reason="needs xvfb-run, and napari from: pip install -e '.[napari]'",
)


def drive(scenario, folder, preloaded=True):
    command = ["env", f"PYTHONPATH={Path(__file__).parent}{os.pathsep}{ROOT / 'workflow'}"]
    command += ["xvfb-run", "-a", "-s", "-screen 0 1440x900x24", *python_command(preloaded)]
    command += ["drive", scenario, folder]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def test_click_train_correct_be_killed_reopen_and_run_the_workflow(tmp_path):
    for seed, name in enumerate("abc"):
        tifffile.imwrite(tmp_path / f"{name}.tif", clumped_cells(seed, 200).image[..., 0])
    write(tmp_path / "broken.tif", "no image")
    # With a new Python, in which the window imports torch in the background.
    killed = drive("annotate_train_and_be_killed", tmp_path, preloaded=False)
    assert killed.returncode == 128 + signal.SIGKILL
    assert "done" in drive("reopen", tmp_path).stdout

    sheet, config = tmp_path / "samples.csv", tmp_path / "config/config.yaml"
    assert [row["annotation"] for row in rows_of(sheet)] == [
        "annotations/a.zip",
        "annotations/b.zip",
        "",
        "",
    ]
    write(sheet, "".join(line for line in sheet.open() if "broken" not in line))
    write(config, config.read_text().replace("    train:", "    steps: 40\n    train:"))
    counts = "results/predictions/cells/images/counts.csv"
    unclump_run(tmp_path, counts, preloaded=True)
    a, _, c = rows_of(tmp_path / counts)
    assert int(a["annotated"]) == len(clumped_cells(0, 200).objects) and not c["annotated"]
    assert int(c["count"]) == pytest.approx(len(clumped_cells(2, 200).objects), rel=0.12)


def test_finished_offers_the_found_cells_and_training_can_be_undone(tmp_path, monkeypatch):
    for seed, name in enumerate("abc"):
        tifffile.imwrite(tmp_path / f"{name}.tif", clumped_cells(seed, 200).image[..., 0])
    monkeypatch.chdir(tmp_path)
    open_project(tmp_path)
    for _ in range(2):
        save_round(unclump.load(Path(__file__).parents[1] / "models/format_1/mser"), "cells")
    assert "done" in drive("finish_early_and_undo", tmp_path).stdout


def test_a_click_in_a_stack_with_channels_is_saved_on_the_plane_shown(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 99, (8, 2, 64, 64), np.uint8)
    metadata = {"axes": "ZCYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(2, 2), metadata=metadata)
    assert "done" in drive("annotate_a_stack", tmp_path).stdout
    dots = unclump.read_annotation(
        tmp_path / "annotations/a.zip", image=tmp_path / "a.tif", stack="volume"
    )
    np.testing.assert_allclose(dots.points, [[20, 30, 3]], atol=0.5)


@pytest.mark.slow
def test_a_rectangle_on_a_slides_overview_opens_that_part_to_correct_and_train_on(tmp_path):
    pixels = np.random.default_rng(0).poisson(40, (4200, 4100)).astype(np.uint16) * 12
    pixels[400:900, 700:1200] = clumped_cells(0, 500).image[..., 0]
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    write(tmp_path / "samples.csv", "image\na.tif\n")
    config = "datasets: {d: {samples: samples.csv, tissue: true}}\n"
    config += "models:\n  m:\n    pretrained: true\n    predict: d\n"
    write(tmp_path / "config/config.yaml", config)
    assert "done" in drive("annotate_a_part_of_a_slide", tmp_path).stdout
    _, part = rows_of(tmp_path / "samples.csv")
    np.testing.assert_allclose(
        list(map(int, part["window_xywh"].split())), [640, 320, 640, 640], atol=32
    )
    dots = unclump.read_annotation(tmp_path / part["annotation"])
    np.testing.assert_allclose(dots.points[0], [100, 50], atol=1)


def test_the_window_shows_the_annotation_readers_warnings(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", clumped_cells(0, 100).image[..., 0])
    write(tmp_path / "a.csv", "x,y\n20,30\n20,30\n70,80\n")
    assert "done" in drive("open_repeated_dots", tmp_path).stdout


def test_napari_finds_the_plugins_manifest_valid():
    command = [Path(sys.executable).with_name("npe2"), "validate", "--imports", "unclump"]
    assert "valid!" in subprocess.run(command, capture_output=True, text=True).stdout
