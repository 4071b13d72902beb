"""What `unclump count` writes, and what a project keeps of the base. None of it runs Snakemake."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

import unclump
from support import images, rows_of, write
from unclump.core.errors import InputError
from unclump.io.config import change_settings
from unclump.io.model_folders import read_card
from unclump.methods.heatmap.base import base_detector
from unclump.methods.heatmap.sizing import CellSize
from unclump.pipeline import jobs
from unclump.pipeline.reruns.records import pointer_path
from unclump.pipeline.reruns.stale import invalidate_stale
from unclump.pipeline.startup import check_teachers, open_project
from unclump.pipeline.steps.pretrained import find_size
from unclump.project.configuration import users_configuration
from unclump.project.init import prepare, start
from unclump.viewer.learning import current_model
from unclump.viewer.workspace import Workspace

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CONFIG, MODEL = Path("config/config.yaml"), Path("results/models/cells")
TWO_DATASETS = """
datasets: {small: {images: data/small}, large: {images: data/large}}
models:
  cells:
    pretrained: true
    predict: [small, large]
"""


def count(pattern=None, **options):
    return "\n".join(prepare(Path("data"), Path(), pattern, options))


def opened():
    return open_project(users_configuration([], {}))


def test_options_are_kept_for_later_runs_and_can_be_corrected():
    images("A1_w1.tif", "A1_w2.tif")
    with pytest.raises(InputError, match="--channels '1'"):
        count("{well}_w{channel}.tif")
    assert not CONFIG.exists() and not Path("samples.csv").exists()
    count("{well}_w{channel}.tif", channels=["1"], diameter=20)
    write(CONFIG, CONFIG.read_text() + "# my note\n")
    count(channels=["number 2"])
    settings = opened().settings
    assert settings.datasets["images"].channels == ["number 2"] and "my note" in CONFIG.read_text()
    assert settings.models["cells"].pretrained and settings.models["cells"].diameter == 20


def test_counting_again_adds_new_images_by_the_same_pattern_and_keeps_edits():
    images("A1_dapi.tif", "A2_dapi.tif", "A1_gfp.tif")
    count("{well}_dapi.tif")
    write(Path("samples.csv"), "Sample;Image;well;dose\nmine;data/A1_dapi.tif;A1;5\n")
    images("A3_dapi.tif", "A3_gfp.tif")
    assert "Added 1 new" in count() and "Added" not in count()
    rows = [(s.name, s.extra["well"], s.extra["dose"]) for s in opened().samples("images")]
    assert rows == [("mine", "A1", "5"), ("A3_dapi", "A3", "")]
    with pytest.raises(InputError, match="without this pattern"):
        count("{well}_gfp.tif")


def test_new_images_are_added_after_the_results_are_deleted():
    images("A1_dapi.tif")
    count("{well}_dapi.tif")
    shutil.rmtree("results", ignore_errors=True)
    images("A2_dapi.tif", "A2_gfp.tif")
    assert "Added 1 new" in count("{well}_dapi.tif")


def test_no_option_changes_a_trained_model():
    images("a.tif")
    write(Path("data/a.csv"), "x,y\n3,3\n")
    start(Path(), Path("data"), None, None)
    before = CONFIG.read_text(), rows_of("samples.csv")
    assert "a project already" in count()
    with pytest.raises(InputError, match="set --diameter there"):
        count(diameter=20)
    assert (CONFIG.read_text(), rows_of("samples.csv")) == before


@pytest.mark.parametrize("name", ["samples.csv", "results/summary.txt"])
def test_files_that_are_not_unclumps_are_left_alone(name):
    images("a.tif")
    write(Path(name), "mine")
    with pytest.raises(InputError, match="--project"):
        count()
    assert Path(name).read_text() == "mine" and not CONFIG.exists()


def test_a_stack_is_asked_about_and_one_model_does_not_count_both_flat_and_in_3d():
    Path("data").mkdir()
    tifffile.imwrite(
        "data/a.tif", np.ones((5, 20, 20), "u1"), imagej=True, metadata={"axes": "ZYX"}
    )
    with pytest.raises(InputError, match="--stack volume.*--stack max"):
        count()
    count(stack="volume")
    assert opened().samples("images")[0].reading.is_volume
    flat = "\ndatasets:\n  flat: {images: data, stack: max}\n"
    CONFIG.write_text(CONFIG.read_text().replace("\ndatasets:\n", flat))
    change_settings(CONFIG, ("models", "cells"), {"predict": "[images, flat]"})
    with pytest.raises(InputError, match="'flat' lacks 'stack: volume'"):
        opened()


def test_init_counts_with_the_base_until_the_window_trains():
    images("a.tif")
    start(Path(), Path("data"), None, None)
    assert opened().model("cells").pretrained
    Workspace.read().stop_using_base()
    model = Workspace.read().model
    assert (model.pretrained, model.method, model.train) == (False, "heatmap", ["images"])


@pytest.mark.parametrize(
    "text",
    [
        "models: {m: {seed: 1}}\n",
        "models:\n  m: {seed: 1}\n",
        "models:\n  m:\n    seed:\n      1\n",
    ],
)
def test_a_configuration_that_a_new_line_would_spoil_is_left_to_the_user(text):
    write(CONFIG, text)
    with pytest.raises(InputError, match="set 'seed: 2' for m there"):
        change_settings(CONFIG, ("models", "m"), {"seed": "2"})
    assert CONFIG.read_text() == text


def test_each_dataset_keeps_its_size_and_the_project_its_weights(monkeypatch):
    def by_width(fields, diameter, z_step):
        return CellSize(diameter or fields[0].shape[1] / 2, True, True)

    def run():
        project = opened()
        if not (is_kept := invalidate_stale(project) == ["cells"]):
            model, manifests = project.model("cells"), jobs.sizing_manifests(project, "cells")
            find_size("cells", model.predict, manifests, model.diameter, pointer_path("cells"))
        return is_kept, {name: one.diameter for name, one in read_card(MODEL).sizings.items()}

    monkeypatch.setattr("unclump.training.pretrained.find_size", by_width)
    images("small/a.tif", "large/b.tif")
    tifffile.imwrite("data/large/b.tif", np.ones((60, 60), "u1"))
    write(CONFIG, TWO_DATASETS)
    assert run() == (False, {"small": 10, "large": 30})
    (batch,) = opened().batches("large")
    dataset = jobs.sized_dataset(opened(), "cells", batch)
    assert unclump.load(MODEL).for_dataset(dataset).plan.diameter == pytest.approx(30)

    newer = replace(base_detector(), threshold=0.987)
    monkeypatch.setattr("unclump.training.pretrained.base_detector", lambda _: newer)
    tifffile.imwrite("data/small/0.tif", np.ones((40, 40), "u1"))
    assert run() == (True, {"small": 10, "large": 30})
    Path("data/small/a.tif").unlink()
    assert run() == (False, {"small": 20, "large": 30})
    write(CONFIG, TWO_DATASETS + "    diameter: 12\n")
    assert run() == (False, {"small": 12, "large": 12})
    assert unclump.load(MODEL).trained.threshold != newer.threshold
    assert len(list(Path("results/replaced_models").iterdir())) == 2

    monkeypatch.setenv("UNCLUMP_RETRAIN", "cells")
    manifests = jobs.sizing_manifests(opened(), "cells")
    find_size("cells", ["small", "large"], manifests, 12, pointer_path("cells"))
    assert unclump.load(MODEL).trained.threshold == newer.threshold


@pytest.mark.parametrize("sureness", [(False, True), (True, False)])
def test_an_unsure_size_lasts_only_until_the_images_change(monkeypatch, caplog, sureness):
    def run(size):
        monkeypatch.setattr("unclump.training.pretrained.find_size", lambda *_: size)
        manifests = jobs.sizing_manifests(opened(), "cells")
        find_size("cells", ["images"], manifests, None, pointer_path("cells"))
        return read_card(MODEL).sizing.diameter

    images("blank.tif")
    count()
    assert run(CellSize(40, *sureness)) == run(CellSize(12, True, True)) == 40
    images("blank.tif", "cells.tif")
    count()
    assert run(CellSize(12, True, True)) == 12
    assert "was 40 pixels and is now 12" in caplog.text


def test_the_window_measures_again_where_the_kept_size_no_longer_holds(monkeypatch):
    sizes = iter([10, 20])
    monkeypatch.setattr(
        "unclump.training.pretrained.find_size",
        lambda _, diameter, z_step: CellSize(diameter or next(sizes), True, True),
    )
    images("A1_w1.tif", "A1_w2.tif")
    count("{well}_w{channel}.tif", channels=["1"])
    manifests = jobs.sizing_manifests(opened(), "cells")
    find_size("cells", ["images"], manifests, None, pointer_path("cells"))
    for options, expected in ({}, 10), ({"channels": ["2"]}, 20), ({"diameter": 30}, 30):
        count(**options)
        assert current_model(Workspace.read()).plan.diameter == pytest.approx(expected)


@pytest.mark.parametrize(("teacher", "fetches"), [("base", 0), ("regions", 0), ("sam2", 1)])
def test_only_sam2_is_fetched_or_needs_an_extra(monkeypatch, teacher, fetches):
    images("a.tif")
    write(Path("data/a.csv"), "x,y\n3,3\n")
    start(Path(), Path("data"), None, None)
    change_settings(CONFIG, ("models", "cells"), {"teacher": teacher, "start_from": "scratch"})
    project = opened()
    assert len(jobs.teacher_receipts(project, ["cells"])) == fetches
    assert not jobs.start_pointers(project, "cells")
    monkeypatch.setattr("unclump.io.sam2.find_spec", lambda _: None)
    check_teachers(project, kept=["cells"] if fetches else [])
    if fetches:
        with pytest.raises(InputError, match="needs the extra 'sam2'"):
            check_teachers(project, kept=[])
