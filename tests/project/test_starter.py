import json
from pathlib import Path

import pytest

from support import disk, images, objects_of, rows_of, write
from unclump.core.errors import InputError, Problems
from unclump.io.annotations.fiji import write_rois
from unclump.io.annotations.masks import write_label_image, write_mask_folder
from unclump.io.config import Configuration
from unclump.pipeline.startup import open_project
from unclump.project.configuration import users_configuration
from unclump.project.init import start

CELLS = objects_of([disk((20, 20), 5, 5, 3), disk((20, 20), 13, 13, 3)])


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def paired():
    rows = rows_of("new/samples.csv")
    return {
        row["image"].removeprefix("../data/"): row["annotation"].removeprefix("../data/")
        for row in rows
    }


def test_outlines_are_paired_however_they_are_named(monkeypatch):
    images(
        "a.b.ome.tif",
        "Well 2.tif",
        "c.tif",
        "d.tif",
        "day1/e.tif",
        "day2/e.tif",
        "f.tif",
        "._f.tif",
    )
    write_rois(Path("data/a.b_RoiSet.zip"), CELLS)
    write_rois(Path("data/well 2.tif.zip"), CELLS)
    write_label_image(Path("data/c_masks.tif"), CELLS)
    write_mask_folder(Path("data/masks/d"), CELLS)
    write_rois(Path("data/day2/e.zip"), CELLS)
    write(Path("data/stray.csv"), ""), write(Path("data/notes.doc"), "")
    said = "\n".join(start(Path("new"), Path("data"), None, None))
    assert paired() == {
        "a.b.ome.tif": "a.b_RoiSet.zip",
        "Well 2.tif": "well 2.tif.zip",
        "c.tif": "c_masks.tif",
        "d.tif": "masks/d",
        "day1/e.tif": "",
        "day2/e.tif": "day2/e.zip",
        "f.tif": "",
    }
    assert "stray.csv: matches no" in said and "notes.doc: not an image" in said
    monkeypatch.chdir("new")
    assert open_project(users_configuration([], {})).method("cells").name == "heatmap"


@pytest.mark.parametrize(("gap", "method"), [(9, "heatmap"), (8, "heatmap"), (4, "isoo")])
def test_outlines_get_isoo_only_where_they_lie_over_one_another(gap, method):
    images("a.tif")
    write_rois(Path("data/a.zip"), objects_of([disk(CELLS.shape, 5 + x, 9, 4) for x in (0, gap)]))
    start(Path("new"), Path("data"), None, None)
    assert f"method: {method} " in Path("new/config/config.yaml").read_text()


def test_a_plate_with_dots_kept_apart_and_a_second_start_keeps_edits():
    images(*(f"{well}_s1_w{channel}.tif" for well in ("A1", "A2", "A3") for channel in (1, 2)))
    for name in ("A1_s1.csv", "A2_s1_w1.csv", "A3_s1.csv", "A3_s1_dots.csv"):
        write(Path("clicks", name), "x,y\n3,3\n")
    arguments = Path("new"), Path("data"), Path("clicks"), "{well}_s{site}_w{channel}.tif"
    said = "\n".join(start(*arguments))
    assert list(paired().values()) == ["../clicks/A1_s1.csv", "../clicks/A2_s1_w1.csv", ""]
    assert [row["well"] for row in rows_of("new/samples.csv")] == ["A1", "A2", "A3"]
    assert "choose one annotation" in said and "heatmap" in said and "Set 'channels'" in said
    edited = [write(Path("new", name), "mine") for name in ("samples.csv", "config/config.yaml")]
    start(*arguments)
    assert [path.read_text() for path in edited] == ["mine", "mine"]
    assert len(rows_of("new/samples.new.csv")) == 3


def test_one_coco_file_serves_every_image_that_it_lists():
    images("a.tif", "b.tif", "c.tif")
    listed = [{"id": n, "file_name": f"x/{n}.tif", "height": 20, "width": 20} for n in "ab"]
    write(Path("data/all.json"), json.dumps({"images": listed, "annotations": []}))
    start(Path("new"), Path("data"), None, None)
    assert paired() == {"a.tif": "all.json", "b.tif": "all.json", "c.tif": ""}


def test_a_folder_with_only_an_annotation_holds_no_image(tmp_path):
    write(tmp_path / "data/a.csv", "x,y\n1,1\n")
    with pytest.raises(InputError, match="data: holds no image$"):
        start(tmp_path, tmp_path / "data", None, None)


@pytest.mark.parametrize(
    "part",
    [{"cell": {"chanel": 1}}, {"foci": {"a": {"chanel": 1}}}, {"markers": {"a": {"chanel": 1}}}],
)
def test_a_misspelt_setting_gets_a_hint_from_its_own_section(part):
    values = {"datasets": {"d": {"images": "a.tif", **part}}}
    assert not Configuration(values, {}).valid_settings(problems := Problems()).datasets
    assert any(text.endswith("did you mean 'channel'?") for text in problems)
