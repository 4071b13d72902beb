"""`unclump.pretrained`, and what the base leaves in a trained model's card."""

import numpy as np
import pytest
import tifffile

import unclump
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.points import point_scores
from unclump.imaging.cell_size import outline_diameter
from unclump.io.model_folders import read_card
from unclump.methods.heatmap.sizing import CellSize
from unclump.report.page import templates

FIELD = clumped_cells(0, 160)
IMAGE, DIAMETER = FIELD.image[..., 0], outline_diameter(FIELD.objects.outlined)
NOISE = np.random.default_rng(0).normal(300, 10, (15, *IMAGE.shape)).astype(IMAGE.dtype)


@pytest.fixture
def measured(monkeypatch):
    """The images that the cells' size is sought on, without the cost of seeking it."""
    seen = []

    def find_size(images, diameter, z_step):
        seen.extend(images)
        return CellSize(diameter or 14.0, True, True)

    monkeypatch.setattr("unclump.training.pretrained.find_size", find_size)
    return seen


def test_it_measures_the_cells_finds_them_and_can_be_saved(tmp_path):
    model = unclump.pretrained(IMAGE)
    assert model.plan.diameter == pytest.approx(DIAMETER, rel=0.3)
    found = model.predict(IMAGE)
    assert point_scores([(FIELD.objects, found)], DIAMETER / 2)["F1"] > 0.8
    model.save(tmp_path)
    np.testing.assert_allclose(unclump.load(tmp_path).predict(IMAGE).points, found.points)


def test_a_diameter_needs_no_image_and_follows_the_pixel_size():
    model = unclump.pretrained(diameter=20, pixel_size_um=0.5)
    assert model.plan.diameter == pytest.approx(20)
    assert model.at_pixel_size(0.25).plan.diameter == pytest.approx(40)


def test_it_says_when_it_is_unsure(caplog):
    sizing = unclump.pretrained(NOISE[0], diameter=20).provenance.sizing
    assert not sizing.cells_are_sure and "unclump view" in caplog.text


def test_the_fields_with_cells_are_measured_among_many_empty_ones(measured):
    unclump.pretrained([*NOISE, IMAGE])
    assert len(measured) == 6 and any(np.array_equal(one[..., 0], IMAGE) for one in measured)


def test_images_of_two_pixel_sizes_are_measured_at_one(measured, tmp_path):
    for name, zoom in ("a", 1), ("b", 2):
        pixels = IMAGE.repeat(zoom, 0).repeat(zoom, 1)
        metadata = {"PhysicalSizeX": 1 / zoom}
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, ome=True, metadata=metadata)
    model = unclump.pretrained(sorted(tmp_path.iterdir()))
    assert [one.shape for one in measured] == [(320, 320, 1)] * 2
    assert model.at_pixel_size(1.0).plan.diameter == pytest.approx(7)


def test_colour_and_chosen_channels_are_taken_and_no_others(measured):
    dyes = np.dstack([NOISE[0], IMAGE])
    unclump.pretrained(np.dstack([IMAGE // 16, NOISE[0] // 16, IMAGE // 32]).astype(np.uint8))
    model = unclump.pretrained(dyes, channels=[2])
    assert measured[0].shape[-1] == 3 and np.array_equal(measured[1][..., 0], IMAGE)
    for unchosen in (model, unclump.pretrained(diameter=14)):
        with pytest.raises(unclump.InputError, match="choose them with 'channels'"):
            unchosen.predict(dyes)


def test_transparency_is_dropped_but_a_fourth_dye_is_not(measured):
    rgba = np.dstack([IMAGE // 16, NOISE[0] // 16, IMAGE // 32, IMAGE // 8]).astype(np.uint8)
    with pytest.raises(unclump.InputError, match="4 channels"):
        unclump.pretrained(diameter=14).predict(rgba)
    rgba[..., 3] = 255
    rgba[0, :2, 3] = 0, 128
    model = unclump.pretrained(rgba)
    np.testing.assert_array_equal(model.predict(rgba).points, model.predict(rgba[..., :3]).points)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "give images"),
        ({"diameter": 0.5}, "3 to 1,000 pixels"),
        ({"diameter": 20, "stack": "volume"}, "with pixel_size_um and z_step_um"),
        ({"diameter": 20, "steps": 5}, "'steps' would have no effect"),
        ({"diameter": 20, "chanels": 1}, "did you mean 'channels'"),
        ({"images": np.dstack([IMAGE, NOISE[0]])}, "Name those to detect in"),
        ({"images": [IMAGE, np.stack([IMAGE] * 2)]}, "image 2: should be a 2D or channels-last"),
        ({"images": "gone.tif"}, "gone.tif: does not exist"),
    ],
)
def test_bad_input_names_its_cause(measured, arguments, expected):
    with pytest.raises(unclump.InputError, match=expected):
        unclump.pretrained(**arguments)


@pytest.mark.parametrize("start", [None, "scratch"])
def test_the_methods_say_whether_training_started_from_the_base(tmp_path, start):
    settings = {"steps": 2, "diameter": DIAMETER, "start_from": start}
    unclump.train([IMAGE], [FIELD.objects.points], **settings).save(tmp_path)
    methods = templates(tmp_path).get_template("methods.html").module
    text = methods.model(read_card(tmp_path)).unescape()
    assert ("started from unclump's pretrained base" in text) == (start is None)
    assert ("that the pretrained base gave" in text) == (start is None)


def test_a_saved_base_is_refused_as_start_from(tmp_path):
    unclump.pretrained(diameter=20).save(tmp_path)
    with pytest.raises(unclump.InputError, match="starts from anyway"):
        unclump.train([IMAGE], [FIELD.objects.points], start_from=tmp_path)


def test_an_absurd_step_between_planes_is_refused(tmp_path):
    unclump.pretrained(diameter=20).save(tmp_path)
    with pytest.raises(unclump.InputError, match="cannot both be right"):
        unclump.load(tmp_path, pixel_size_um=0.5, z_step_um=2000)


def test_sam2_without_its_extra_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("unclump.io.sam2.find_spec", lambda _: None)
    with pytest.raises(unclump.InputError, match=r"pip install '\.\[sam2\]'"):
        unclump.train(["unread.tif"], ["unread.csv"], teacher="sam2")
