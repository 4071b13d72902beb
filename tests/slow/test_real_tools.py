"""The exports in the real ImageJ and napari, and ImageJ's own files in unclump.

These need Debian's imagej and xvfb. napari is installed in a new environment, unless
NAPARI_PYTHON names a Python that has it.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from stacks import stack_of_cells

import unclump
from support import disk, objects_of, rows_of, write
from unclump.io.annotations.fiji import write_rois
from unclump.io.annotations.masks import write_label_image
from unclump.io.annotations.other_tools import write_napari_points

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb"),
]
needs_imagej = pytest.mark.skipif(not shutil.which("imagej"), reason="needs imagej")

SHAPE = (200, 240)
MASKS = [
    disk(SHAPE, 30, 30, 12),
    disk(SHAPE, 90, 40, 20) & ~disk(SHAPE, 92, 40, 6),
    disk(SHAPE, 150, 150, 9) | disk(SHAPE, 180, 150, 5),
    disk(SHAPE, 239, 0, 15),
]
OBJECTS = objects_of(MASKS, classes=["live", "dead", "live", "live"])

# With -batch, ImageJ would quit by itself, but it would keep only the last row of its Results.
QUIT = 'close("*"); run("Clear Results"); roiManager("reset"); run("Quit");'
MEASURE_SET = """
newImage("a", "8-bit black", 240, 200, 1);
run("Set Measurements...", "area centroid display decimal=4");
roiManager("Open", folder + "rois.zip");
roiManager("Measure");
saveAs("Results", folder + "Results.csv");
"""
DRAW_CURVES = """
newImage("a", "8-bit black", 240, 200, 1);
random("seed", 1);
for (k = 0; k < 12; k++) {
    count = 3 + k % 6; xs = newArray(count); ys = newArray(count);
    for (n = 0; n < count; n++) {
        angle = 2 * PI * (n + 0.6 * random) / count; radius = 15 + 40 * random;
        xs[n] = 110 + radius * cos(angle); ys[n] = 100 + radius * sin(angle);
    }
    makeSelection("polygon", xs, ys); run("Fit Spline"); keep("spline" + k);
    makeRectangle(20, 20, 20 + 7 * k, 60 - 3 * k, 8 + 5 * k); keep("rounded" + k);
    roiManager("reset");
    roiManager("add");
    makeOval(10 + 9 * k, 30, 40, 25 + k); roiManager("add");
    roiManager("select", newArray(0, 1)); roiManager("combine"); keep("composite" + k);
}
saveAs("Results", folder + "Results.csv");

function keep(name) {
    saveAs("Selection", folder + name + ".roi");
    getRawStatistics(area);
    setResult("roi", nResults, name + ".roi"); setResult("area", nResults - 1, area);
}
"""
ANNOTATE_MOVIE = """
newImage("movie.tif", "8-bit black grayscale-mode", 240, 200, 2, 1, 3);
run("Set Scale...", "distance=2 known=1 unit=um");
run("Set Measurements...", "area centroid stack display decimal=4");
for (k = 0; k < 3; k++) {
    Stack.setPosition(2, 1, 1 + 2 * (k > 0));
    makeOval(20 + 60 * k, 40 + 50 * k, 11, 11); roiManager("add"); run("Measure");
}
roiManager("Save", folder + "rois.zip");
saveAs("Results", folder + "Results.csv");
run("Scale Bar...", "width=20 height=4 font=14 color=White background=Black overlay");
saveAs("Tiff", folder + "movie.tif");
"""
OPEN_IN_NAPARI = """
import json, napari
viewer = napari.Viewer()
(labels,), (points,) = viewer.open("labels.tif"), viewer.open("points.csv")
under = [int(labels.get_value(point)) for point in points.data]
seen = [type(labels).__name__, type(points).__name__, under, list(points.features["class"])]
with open("seen.json", "w") as file:
    json.dump(seen, file)
points.save("again.csv")
viewer.close()
"""


def on_a_screen(folder, *command):
    result = subprocess.run(
        ["xvfb-run", "-a", *command], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr


def imagej(folder, macro):
    """Run a macro, and return the rows of the Results.csv that it saves."""
    jar = Path(shutil.which("imagej")).resolve().parents[1] / "share/java/ij.jar"
    script = write(folder / "macro.ijm", f"folder = getArgument();{macro}{QUIT}")
    on_a_screen(
        folder,
        "java",
        f"-Duser.home={folder}",
        "-jar",
        jar,
        "-port0",
        "-macro",
        script,
        f"{folder}/",
    )
    return rows_of(folder / "Results.csv")


@pytest.fixture
def napari_python(tmp_path):
    if given := os.environ.get("NAPARI_PYTHON"):
        return given
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "napari", "PySide6"], check=True)
    return python


@needs_imagej
def test_imagej_measures_the_exported_rois_as_unclump_does(tmp_path):
    write_rois(tmp_path / "rois.zip", OBJECTS)
    rows = imagej(tmp_path, MEASURE_SET)
    assert [float(row["Area"]) for row in rows] == [mask.sum() for mask in MASKS]
    assert rows[1]["Label"].endswith("class=dead")
    measured = unclump.read_annotation(tmp_path / "Results.csv", SHAPE)
    np.testing.assert_allclose(measured.points, OBJECTS.points, atol=1e-3)


@needs_imagej
def test_imagej_opens_the_label_image_with_its_pixel_size(tmp_path):
    write_label_image(tmp_path / "labels.tif", OBJECTS, pixel_size_um=0.325)
    macro = """
    open(folder + "labels.tif"); getPixelSize(unit, width, height);
    setResult("unit", 0, unit); setResult("nm", 0, 1000 * width);
    saveAs("Text Image", folder + "labels.txt"); saveAs("Results", folder + "Results.csv");
    """
    (row,) = imagej(tmp_path, macro)
    assert row["unit"] in ("µm", "microns") and float(row["nm"]) == pytest.approx(325)
    labels = tifffile.imread(tmp_path / "labels.tif")
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "labels.txt"), labels)


@needs_imagej
def test_curves_drawn_in_imagej_have_its_areas(tmp_path):
    rows = imagej(tmp_path, DRAW_CURVES)
    areas = [unclump.read_annotation(tmp_path / row["roi"], SHAPE)[0].area for row in rows]
    assert len(rows) == 36
    assert areas == pytest.approx([float(row["area"]) for row in rows], rel=0.02)


@needs_imagej
def test_a_movie_annotated_in_imagej_is_read_frame_by_frame(tmp_path):
    imagej(tmp_path, ANNOTATE_MOVIE)
    movie = tmp_path / "movie.tif"
    for name in ("rois.zip", "Results.csv"):
        frames = [
            unclump.read_annotation(tmp_path / name, image=movie, plane={"T": t}) for t in range(3)
        ]
        assert [f.points.tolist() for f in frames] == [[[25, 45]], [], [[85, 95], [145, 145]]]
    with pytest.raises(ValueError, match="no ROIs of cells"):
        unclump.read_annotation(movie, image=movie)


SOLID = stack_of_cells(0, (12, 60, 60)).objects
PLANES = np.rint(SOLID.points[:, 2]).tolist()


@needs_imagej
@pytest.mark.parametrize(
    ("size", "frame"), [("1, 12, 1", None), ("2, 12, 1", None), ("2, 12, 3", 2)]
)
def test_imagej_opens_a_volumes_points_on_their_planes(tmp_path, size, frame):
    write_rois(tmp_path / "rois.zip", SOLID, {} if frame is None else {"T": frame})
    macro = f"""
    newImage("a", "8-bit black grayscale-mode", 60, 60, {size});
    roiManager("Open", folder + "rois.zip");
    for (k = 0; k < roiManager("count"); k++) {{
        roiManager("select", k); Stack.getPosition(c, z, t);
        setResult("z", k, z - 1); setResult("t", k, t - 1);
    }}
    saveAs("Results", folder + "Results.csv");
    """
    assert [(int(row["z"]), int(row["t"])) for row in imagej(tmp_path, macro)] == [
        (z, frame or 0) for z in PLANES
    ]


@needs_imagej
@pytest.mark.parametrize(
    ("size", "plane"),
    [
        ("1, 1, 4", {"T": 2}),
        ("2, 1, 4", {"T": 2}),
        ("1, 4, 1", {"Z": 2}),
        ("1, 3, 4", {"T": 3, "Z": 1}),
    ],
)
def test_imagej_opens_a_split_stacks_outlines_on_their_plane(tmp_path, size, plane):
    write_rois(tmp_path / "rois.zip", OBJECTS, plane)
    macro = f"""
    newImage("a", "8-bit black grayscale-mode", 240, 200, {size});
    roiManager("Open", folder + "rois.zip");
    roiManager("select", 0); Stack.getPosition(c, z, t);
    setResult("z", 0, z - 1); setResult("t", 0, t - 1);
    saveAs("Results", folder + "Results.csv");
    """
    (row,) = imagej(tmp_path, macro)
    assert (int(row["z"]), int(row["t"])) == (plane.get("Z", 0), plane.get("T", 0))


@needs_imagej
def test_imagej_opens_a_label_volume_with_its_planes_and_their_step(tmp_path):
    write_label_image(tmp_path / "labels.tif", SOLID, pixel_size_um=0.5)
    macro = """
    open(folder + "labels.tif"); getVoxelSize(width, height, depth, unit);
    setResult("planes", 0, nSlices); setResult("depth", 0, depth);
    saveAs("Results", folder + "Results.csv");
    """
    (row,) = imagej(tmp_path, macro)
    assert (int(row["planes"]), float(row["depth"])) == (12, 1)


def test_napari_opens_a_label_volume_with_the_points_on_its_cells(tmp_path, napari_python):
    write_label_image(tmp_path / "labels.tif", SOLID, pixel_size_um=0.5)
    write_napari_points(tmp_path / "points.csv", SOLID)
    script = OPEN_IN_NAPARI.replace(
        "labels.get_value(point)", "labels.data[*point.round().astype(int)]"
    )
    on_a_screen(tmp_path, napari_python, "-c", script)
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen[:3] == ["Labels", "Points", list(range(1, len(SOLID) + 1))]


def test_napari_opens_labels_as_labels_with_the_points_on_them(tmp_path, napari_python):
    write_label_image(tmp_path / "labels.tif", OBJECTS, pixel_size_um=0.325)
    write_napari_points(tmp_path / "points.csv", OBJECTS[[0, 2, 3]])
    on_a_screen(tmp_path, napari_python, "-c", OPEN_IN_NAPARI)
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen == ["Labels", "Points", [1, 3, 4], ["live"] * 3]
    again = unclump.read_annotation(tmp_path / "again.csv", SHAPE)
    np.testing.assert_allclose(again.points, OBJECTS.points[[0, 2, 3]], atol=1e-5)
