"""Whole cells, foci and filters, from a batch's objects to every file that holds them."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import unclump
from support import disk, objects_of, rows_of, write
from unclump.core.design import Controls, Design, measuring_plan
from unclump.core.objects import Objects
from unclump.core.samples import SAMPLES, Sample
from unclump.core.settings import DatasetSettings, Settings
from unclump.io.archives import write_records
from unclump.io.model_folders import read_card
from unclump.pipeline.reruns.records import pointer_to
from unclump.pipeline.steps import exports, measure, overlays, tables
from unclump.pipeline.steps.batches import prediction_record

SHAPE, MODEL = (90, 200), unclump.ROOT / "tests/models/format_3/mser"
# Each nucleus's x, radius and number of foci. The first lies outside the region.
NUCLEI = [(22, 10, 1), (62, 10, 3), (102, 5, 1), (142, 10, 0), (182, 10, 2)]
SPOTS = [(x + dx, 45 + dy) for x, _, n in NUCLEI for dx, dy in [(0, -1), (5, 4), (-5, 4)][:n]]
SETTINGS = {
    "cell": {"channel": 2},
    "foci": {"h2ax": {"channel": 3, "at_least": 3}, "fish": {"channel": 3, "model": "dots"}},
    "markers": {"gfp": {"channel": 2, "measure": "cytoplasm", "above": 100}},
}
ENDINGS = {"rois": ".zip", "qupath": ".geojson", "napari": ".csv", "labels": ".tif"}
OUT = Path("out")


def cell_of(x):
    return disk(SHAPE, x, 45, 17)


def write_inputs():
    nuclei, spots = [disk(SHAPE, x, 45, radius) for x, radius, _ in NUCLEI], np.zeros(SHAPE)
    spots[*np.transpose(SPOTS)[::-1]] = 3000
    stain = sum(cell_of(x) for x, *_ in NUCLEI[:-1])
    light = np.stack([300.0 * sum(nuclei), 300.0 * stain, ndimage.gaussian_filter(spots, 1.2)])
    pixels = np.random.default_rng(0).normal(100 + light, 3).astype(np.uint16)
    tifffile.imwrite("a.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite("region.tif", np.uint8(np.indices(SHAPE)[1] > 40) * 255)
    sample = Sample(
        name="a",
        label="a.tif",
        files={"image": "a.tif", "region": "region.tif"},
        reading={"channels": ["1"]},
        extra={"t": "7"},
    )
    write(Path("batch.json"), SAMPLES.dump_json([sample]).decode())
    write(Path("none.json"), "[]")
    write(Path("model.json"), pointer_to(MODEL))
    features = read_card(MODEL).training_features[0]
    for name, objects in {"found": objects_of(nuclei), "spots": Objects.of(SHAPE, SPOTS)}.items():
        write_records(Path(name), [{"sample": "a"} | prediction_record(objects, features, 20)])


def run_steps(**settings):
    controls = dict.fromkeys(["gfp", "foci_h2ax", "foci_fish"], Controls())
    design = Design(**settings, filters={"keep": {"major_axis": {"min": 15}}}, controls=controls)
    asked = write(Path("design.json"), design.model_dump_json())
    plan = write(Path("plan.json"), measuring_plan(design).model_dump_json())
    model, batch, measured, analysis = map(
        Path, ("model.json", "batch.json", "measured", "analysis")
    )
    receipt, spots = Path("receipt"), [Path("spots")] if design.foci else []
    measure.write(model, batch, plan, Path("found"), spots, measured)
    outputs = OUT / "counts.csv", analysis, Path("ratios"), receipt
    tables.write(model, batch, asked, Path("none.json"), [measured], *outputs)
    for tool in ENDINGS:
        exports.write(batch, measured, tool, OUT / tool, "batch", receipt)
    overlays.found(model, batch, [measured], analysis, 1, Path("work"), OUT / "overlays", receipt)


@pytest.fixture
def results(in_empty_folder):
    write_inputs()
    run_steps(**SETTINGS)


def test_the_tables_hold_the_cells_and_foci_of_the_objects_that_are_kept(results):
    objects, (counts,), foci = (rows_of(OUT / f"{n}.csv") for n in ("objects", "counts", "foci"))
    brief = [[row[n] for n in ("object", "foci_h2ax", "foci_fish", "gfp")] for row in objects]
    assert brief == [["1", "3", "3", "True"], ["3", "0", "0", "True"], ["4", "2", "2", "False"]]
    cell = tifffile.imread(OUT / "labels/cells/a.tif") == 1
    assert int(objects[0]["cell_area"]) == cell.sum() and cell[cell_of(62)].mean() > 0.99
    assert not cell[: 45 - 17].any() and not cell[45 + 18 :].any()  # where there is bare glass
    assert objects[2]["cell_area"] == "" and counts["left_out_major_axis"] == "1"
    shares = [float(counts[n]) for n in ("foci_h2ax", "percent_foci_h2ax", "percent_gfp")]
    assert shares == pytest.approx([5 / 3, 100 / 3, 200 / 3])
    ratios = json.loads(Path("ratios").read_text())["a"]
    assert ratios["foci_h2ax"] == [5, 3] and {row.pop("t") for row in objects} == {"7"}
    assert ratios["mean_1"] == pytest.approx([3 * 400, 3], rel=0.01)
    assert ratios["background_1"] == pytest.approx([3 * 100, 3], rel=0.01)
    for kind in ("h2ax", "fish"):
        found = {
            (r["object"], *(round(float(r[axis])) for axis in "xy"))
            for r in foci
            if r["foci"] == kind
        }
        assert found == {("1" if x < 80 else "4", x, y) for x, y in SPOTS if 40 < x < 80 or x > 160}
    cells = json.loads((OUT / "cells.json").read_text())["annotations"]
    assert [(str(c["object"]), str(c["area"])) for c in cells] == [
        (row["object"], row["cell_area"]) for row in objects[:2]
    ]
    table = unclump.measure(Objects.of(SHAPE), "a.tif", cell={"channel": 2})
    added = ["foci_noise_h2ax", "measured_in", "foci_h2ax", "foci_fish", "gfp_value", "gfp"]
    assert list(objects[0]) == [*table.drop(columns="measured_in"), *added]


def test_every_export_holds_the_cells_and_the_overlays_key_covers_none(results):
    labels = tifffile.imread(OUT / "labels/cells/a.tif")
    assert [labels[45, x + 14] for x, *_ in NUCLEI] == [0, 1, 2, 3, 0]
    for tool, ending in ENDINGS.items():
        cells = unclump.read_annotation(OUT / tool / f"cells/a{ending}", shape=SHAPE)
        masks = [one.mask() for one in cells if one.outline]
        np.testing.assert_array_equal(masks, [labels == number for number in (1, 2, 3)])
    overlay = np.array(Image.open(OUT / "overlays/a.png"))
    assert len(overlay) > 4 * SHAPE[0] and overlay[:40].mean() < 30 < 200 < overlay[-4:].mean()
    run_steps()
    assert not (OUT / "cells.json").exists() and not (OUT / "foci.csv").exists()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"markers": {"a": {"channel": 1, "stain": "dab"}}}, "either a 'channel' or a 'stain'"),
        ({"markers": {"a": {"channel": 1, "measure": "cell"}}}, "needs 'cell'"),
        ({"foci": {"a": {"channel": 1, "within": "cell"}}}, "needs 'cell'"),
        ({"cell": {"channel": 1}, "stack": "volume"}, "only in 2D"),
        ({"keep": {"area": {"min": 2, "max": 1}}}, "every object"),
        ({"foci": {"a": {"channel": 1, "model": "absent"}}}, "no model of that name"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        Settings(datasets={"d": DatasetSettings(images="x", **settings)})
