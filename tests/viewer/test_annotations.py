"""What the window leaves in a project. None of this needs napari."""

import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import openpyxl
import pytest
import tifffile

import unclump
from support import disk, images, objects_of, rows_of, write
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.points import point_scores
from unclump.io.annotations.editable import EditableAnnotation, read_editable, write_editable
from unclump.io.annotations.fiji import write_rois
from unclump.io.examples import read_example
from unclump.io.images.loading import load_image
from unclump.viewer import annotations, learning
from unclump.viewer.correcting import unmarked, with_found
from unclump.viewer.learning import latest_model, save_round, undo_round
from unclump.viewer.sample_list import SampleList
from unclump.viewer.workspace import Workspace

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SQUARE = np.array([[1.5, 1.5], [6.5, 1.5], [6.5, 6.5], [1.5, 6.5]])
DOTS = EditableAnnotation(np.array([[4.25, 4], [12, 15]]), ["object"] * 2)


def project(sheet="samples.csv", settings="", more=""):
    text = f"datasets:\n  d:\n    samples: {sheet}\n    {settings}\n  {more}\n"
    predict = "[d, plate]" if more else "d"
    write(
        Path("config/config.yaml"),
        text + f"models: {{m: {{method: heatmap, train: d, predict: {predict}}}}}",
    )


def entry(name):
    return next(one for one in Workspace.read().entries if one.sample.name.endswith(name))


def test_a_sketch_comes_back_by_its_vertices_and_reads_as_any_annotation():
    images("a.tif")
    project(write(Path("samples.csv"), "image\ndata/a.tif\n"))
    sketch = EditableAnnotation(
        DOTS.dots, ["=live", "dead"], [SQUARE], ["dead"], [SQUARE * 2 - 2.5]
    )
    path = annotations.finish_annotation(entry("a"), sketch)
    back = read_editable(path, {}, 2)
    np.testing.assert_equal([back.outlines, back.regions], [sketch.outlines, sketch.regions])
    example = read_example(entry("a").sample)
    assert [(cell.class_name, cell.area) for cell in example.truth] == [("=live", 25)]
    assert example.region.sum() == 100 and len(example.objects) == 2


def test_a_sheet_keeps_its_title_separator_endings_rows_and_columns():
    images("a.tif", "b.tif")
    text = '\ufeffMy plate\r\n\r\ndose;Image;note\r\n0,5;data/b.tif;"x;y"\r\n1,5;data/a.tif;µ\r\n'
    Path("samples.csv").write_bytes(text.encode())
    project()
    annotations.finish_annotation(entry("a"), DOTS)
    expected = text.replace("note", "note;annotation").replace("µ", "µ;annotations/data__a.zip")
    assert Path("samples.csv").read_bytes() == expected.encode()


def test_a_workbook_is_edited_unless_that_would_lose_a_formulas_value():
    images("a.tif", "b.tif")
    book = openpyxl.Workbook()
    for row in ["image", "dose"], ["data/a.tif", 1.5], ["data/b.tif", 2]:
        book.active.append(row)
    book.save("samples.xlsx")
    project("samples.xlsx")
    annotations.finish_annotation(entry("a"), DOTS)
    assert entry("a").sample.annotated and entry("a").sample.extra == {"dose": "1.5"}
    book.create_sheet("notes")["A1"] = "=Sheet!B2*2"
    book.save("samples.xlsx")
    annotations.save_draft(entry("b"), DOTS)
    with pytest.raises(InputError, match="has formulas"):
        annotations.finish_annotation(entry("b"), DOTS)
    assert len(annotations.load_for_editing(entry("b")).dots) == 2


def test_another_tools_file_is_opened_and_never_overwritten():
    images("a.tif")
    Path("annotations").mkdir()
    write_rois(theirs := Path("annotations/a.zip"), Objects.of((20, 20), [[3, 3]]))
    before = theirs.read_bytes()
    project(write(Path("samples.csv"), "sample,image,annotation\na,data/a.tif,annotations/a.zip\n"))
    assert annotations.load_for_editing(entry("a")).dots.tolist() == [[3, 3]]
    assert (
        annotations.finish_annotation(entry("a"), DOTS)
        == annotations.finish_annotation(entry("a"), DOTS)
        == Path("annotations/a_2.zip")
    )
    assert theirs.read_bytes() == before and len(read_example(entry("a").sample).objects) == 2


def test_a_faulty_sketch_stays_a_draft():
    images("a.tif")
    project(write(Path("samples.csv"), "image\ndata/a.tif\n"))
    with pytest.raises(InputError, match="data/a, ROI 1: the dot .* lies outside"):
        annotations.finish_annotation(entry("a"), replace(DOTS, dots=DOTS.dots * 3))
    assert not entry("a").sample.annotated


def test_the_frames_of_a_movie_share_a_file_and_an_empty_one_counts():
    tifffile.imwrite("m.tif", np.ones((3, 20, 20), np.uint8), imagej=True, metadata={"axes": "TYX"})
    project(write(Path("samples.csv"), "image\nm.tif\n"), "stack: split")
    annotations.finish_annotation(entry("t3"), DOTS)
    annotations.finish_annotation(entry("t1"), EditableAnnotation.empty(2))
    samples = [one.sample for one in Workspace.read().entries]
    assert [len(read_example(s).truth) if s.annotated else None for s in samples] == [0, None, 2]
    assert [path.name for path in Path("annotations").glob("*.zip")] == ["m.zip"]


def test_a_row_of_several_scenes_becomes_a_row_for_each():
    with tifffile.TiffWriter("s.ome.tif") as tiff:
        for value in range(3):
            tiff.write(np.full((20, 20), value, np.uint8))
    project(write(Path("samples.csv"), "image,dose\ns.ome.tif,5\n"))
    names = [one.key for one in Workspace.read().entries]
    annotations.finish_annotation(entry("scene2"), DOTS)
    entries = Workspace.read().entries
    assert [one.key for one in entries] == names
    assert [(s.annotated, s.extra["dose"]) for _, s in entries] == [
        (False, "5"),
        (True, "5"),
        (False, "5"),
    ]


def test_an_image_of_a_plate_gets_a_row_in_the_training_sheet():
    images("a.tif", "plate/b.tif")
    project(write(Path("samples.csv"), "image\ndata/a.tif\n"), more="plate: {images: data/plate}")
    annotations.finish_annotation(entry("b"), DOTS)
    assert [row["image"] for row in rows_of("samples.csv")] == ["data/a.tif", "data/plate/b.tif"]
    assert [(name, s.annotated) for name, s in Workspace.read().entries] == [
        ("d", False),
        ("d", True),
    ]


def test_a_volumes_sketch_keeps_its_planes(tmp_path):
    sketch = EditableAnnotation(
        np.array([[1.0, 2, 0], [3, 4, 7]]), ["object"] * 2, regions=[np.insert(SQUARE, 2, 5, 1)]
    )
    write_editable(
        tmp_path / "a.zip", [({"T": 1}, sketch), ({"T": 0}, EditableAnnotation.empty(3))]
    )
    back = read_editable(tmp_path / "a.zip", {"T": 1}, 3)
    np.testing.assert_equal([back.dots, back.regions], [sketch.dots, sketch.regions])


def test_correcting_adds_no_second_dot_and_leaves_a_finished_part_alone():
    found = Objects.of((40, 40), [[5, 4], [2, 2], [12, 14], [25, 25], [35, 5]])
    assert len(with_found(DOTS, found, diameter=6).dots) == 5
    parts = replace(DOTS, regions=[SQUARE, SQUARE + 21])
    assert with_found(parts, found, diameter=6).dots[2:].tolist() == [[25, 25]]


def test_found_cells_with_no_mark_are_noticed_in_every_part():
    found = Objects.of((40, 40), [[5, 4], [2, 2], [12, 14], [25, 25], [35, 5]])
    assert unmarked(DOTS, found, 6).tolist() == [False, True, False, True, True]
    parts = replace(DOTS, regions=[SQUARE, SQUARE + 21])
    assert unmarked(parts, found, 6).tolist() == [False, True, False, True, False]
    assert not unmarked(DOTS, objects_of([disk((40, 40), 20, 15, 9)]), 6).any()


def test_the_list_starts_from_the_workflows_counts_and_suggestions():
    images("a.tif", "b.tif")
    project(write(Path("samples.csv"), "sample,image\na,data/a.tif\nb,data/b.tif\n"))
    write(Path("results/predictions/m/d/counts.csv"), "sample,count,warning\na,7,blurred\nb,,\n")
    write(Path("results/predictions/m/d/annotate_next.csv"), "sample\nb\n")
    workspace = Workspace.read()
    assert SampleList.from_last_run(workspace).lines(workspace.entries) == [
        ("b · annotate next", "d/b"),
        ("a · 7 cells · blurred", "d/a"),
    ]


def test_a_round_checks_for_unmarked_cells_again_only_after_a_change(monkeypatch):
    images("a.tif")
    project(write(Path("samples.csv"), "sample,image,split\na,data/a.tif,train\n"))
    model = unclump.load(Path(__file__).parents[1] / "models/format_1/mser")
    heatmap = {"method": "heatmap"}

    def fit(images, *_):
        records = {"training": [image.record for image in images]}
        return replace(model, provenance=model.provenance.model_copy(update=heatmap | records))

    monkeypatch.setattr(learning, "fit", fit)
    monkeypatch.setattr("unclump.training.sets.find_gaps", check := Mock(return_value={}))
    one_dot = EditableAnnotation(DOTS.dots[:1], ["object"])
    for sketch, checks in (DOTS, 1), (DOTS, 1), (one_dot, 2):
        annotations.finish_annotation(entry("a"), sketch)
        learning.train_project(Workspace.read(), Mock())
        assert check.call_count == checks


def test_rounds_of_training_are_undone_back_to_the_workflows_model():
    model = unclump.load(Path(__file__).parents[1] / "models/format_1/mser")
    model.save("results/models/m")
    os.utime("results/models/m/model.json", (0, 0))
    for size in range(1, 14):
        provenance = model.provenance.model_copy(update={"pixel_size_um": size})
        save_round(replace(model, provenance=provenance), "m")
    for size in range(13, 2, -1):
        assert unclump.load(latest_model("m")).provenance.pixel_size_um == size
        undo_round("m")
    with pytest.raises(InputError, match="no training"):
        undo_round("m")
    assert latest_model("m") == Path("results/models/m") and unclump.load(latest_model("m"))


def test_a_part_of_a_slide_gets_a_row_and_is_read_alone():
    pixels = np.random.default_rng(0).integers(0, 255, (4200, 4100), np.uint8)
    tifffile.imwrite("a.tif", pixels)
    project(write(Path("samples.csv"), "image\na.tif\n"), "tissue: true")
    assert (slide := entry("a")).opens_as_overview
    for _ in range(2):  # the same part again gets no second row
        (part,) = annotations.add_windows(slide, [SQUARE + [10, 0]])
    assert not part.opens_as_overview
    annotations.finish_annotation(part, DOTS)
    assert [row["window_xywh"] for row in rows_of("samples.csv")[1:]] == ["384 64 160 160"]
    example = read_example(entry("160").sample)
    np.testing.assert_equal(example.image[..., 0], pixels[64:224, 384:544])
    np.testing.assert_allclose(example.objects.points, DOTS.dots)
    with pytest.raises(InputError, match="at most"):
        annotations.add_windows(slide, [SQUARE * 100 - 200])


def test_a_part_of_a_slide_is_trained_on_without_reading_the_rest(monkeypatch):
    field = clumped_cells(0, 128)
    pixels = np.full((1024, 1024), 480, np.uint16)
    pixels[320:448, 192:320] = field.image[..., 0]
    with tifffile.TiffWriter("a.tif") as file:
        file.write(pixels, tile=(256, 256), compression="zlib", metadata=None)
        file.write(pixels[::4, ::4], subfiletype=1, tile=(256, 256), metadata=None)
    with tifffile.TiffFile("a.tif", mode="r+b") as file:  # so that reading its last tile fails
        file.filehandle.seek(file.pages[0].dataoffsets[-1])
        file.filehandle.write(b"damaged")
    project(write(Path("samples.csv"), "image\na.tif\n"), "tissue: true")
    with pytest.raises(InputError):
        load_image(entry("a").sample)

    corners = np.array([[5.5, 9.5], [9.5, 13.5]])  # in the overview's blocks of 32 pixels
    (part,) = annotations.add_windows(entry("a"), [corners])
    dots = field.objects.points
    annotations.finish_annotation(part, EditableAnnotation(dots, ["object"] * len(dots)))
    monkeypatch.setattr(learning, "STEPS", 2)
    trained = learning.train_project(Workspace.read(), lambda _: True)
    (record,) = unclump.load(latest_model("m")).provenance.training
    assert (record.reading.window, record.objects) == ((192, 320, 128, 128), len(dots))
    found, _ = learning.examine(trained.model, part.sample)
    assert point_scores([(field.objects, found)], 4)["F1"] > 0.8
    assert "held-out" in trained.accuracy()
