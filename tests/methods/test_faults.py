"""Faults that users of other tools report, tried on all three methods."""

from dataclasses import replace
from functools import partial

import dirt
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import data

import unclump
from support import assert_same_objects, monolayer
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.points import point_scores
from unclump.imaging.pixel_size import at_pixel_size
from unclump.io.annotations.masks import write_mask_folder

FIELD = clumped_cells(77, 320)
IMAGE = FIELD.image[..., 0]
EIGHT_BIT = (IMAGE / IMAGE.max() * 255).round().astype(np.uint8)


def camera_noise(shape, seed=0):
    return np.random.default_rng(seed).poisson(40, shape).astype(np.uint16) * 12


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Five fields, of which one was taken at another magnification, and an empty one."""
    folder = tmp_path_factory.mktemp("examples")
    fields = [replace(clumped_cells(seed, 160), pixel_size_um=0.5) for seed in range(5)]
    fields[0] = at_pixel_size(fields[0], 0.25)
    blank = Example(camera_noise((160, 160, 1), 1), Objects.of((160, 160)), pixel_size_um=0.5)
    for index, example in enumerate([*fields, blank]):
        size = {"axes": "YX", "PhysicalSizeX": example.pixel_size_um}
        tifffile.imwrite(folder / f"{index}.tif", example.image[..., 0], ome=True, metadata=size)
        write_mask_folder(folder / str(index), example.objects)
    return [folder / f"{k}.tif" for k in range(6)], [folder / str(k) for k in range(6)]


def copy_saved_isoo(folder):
    """With the pixel size of the fields here, since it was trained without one."""
    model = unclump.load(unclump.ROOT / "tests/models/format_3/isoo")
    provenance = model.provenance.model_copy(update={"pixel_size_um": 0.5})
    replace(model, provenance=provenance).save(folder)


MODELS = [
    pytest.param(("mser", None), id="mser"),
    pytest.param(("heatmap", 30), id="heatmap"),
    pytest.param(("isoo", "saved"), id="isoo"),
    pytest.param(("heatmap", 250), id="heatmap_long_training", marks=pytest.mark.slow),
    pytest.param(("isoo", 250), id="isoo_long_training", marks=pytest.mark.slow),
]


@pytest.fixture(scope="module", params=MODELS)
def folder(request, files, made_once):
    method, steps = request.param
    if steps == "saved":  # `isoo` has no pretrained base, so a few steps would teach it nothing
        return made_once("saved isoo", copy_saved_isoo)
    splits = ["validation" if index == 4 else "train" for index in range(6)]
    train = partial(unclump.train, *files, method, steps=steps, splits=splits)
    return made_once(f"{method} in {steps} steps", lambda folder: train().save(folder))


@pytest.fixture(scope="module")
def model(folder):
    return unclump.load(folder)


@pytest.fixture(scope="module")
def usual(model):
    """What the model finds in the field with no fault."""
    return model.predict(IMAGE)


def f1(example, found):
    return point_scores([(example.objects, found)], 4)["F1"]


def test_the_usual_field_is_counted(usual):
    assert f1(FIELD, usual) > 0.9


def test_constant_noisy_and_nearly_empty_fields(model):
    lone = camera_noise((400, 400))
    y, x = np.indices(lone.shape) - 200
    glow = 110 * (1 - np.tanh((np.hypot(x / 7, y / 5.8) - 1) / 0.18)) / 2
    lone += (np.random.default_rng(0).poisson(glow) * 12).astype(np.uint16)
    fields = (
        np.full((200, 200), 500),
        camera_noise((400, 400), 2),
        lone,
        np.zeros((1, 1)),
    )
    assert [len(model.predict(field)) for field in fields] == [0, 0, 1, 0]
    assert len(model.predict(camera_noise((5, 7)))) in (0, 1)


def half_exposure(example, rng):
    """These cells are noisy as it is, and a fifth would leave them at 2.5 times the noise."""
    return dirt.fifth_exposure(example, rng, strength=2)


FAULTS = (*dirt.DIRT, dirt.read_noise, dirt.shot_noise, dirt.zeroed_background, half_exposure)


@pytest.mark.parametrize("kind", FAULTS, ids=lambda kind: kind.__name__)
def test_dirt_and_noise_barely_lower_f1(folder, model, usual, kind):
    if folder.name == "saved isoo" and kind in (dirt.speck, dirt.soft_speck):
        pytest.skip("it takes a long training to ignore a speck, which a slow test checks")
    dirty = kind(FIELD, np.random.default_rng(0))
    assert f1(dirty, model.predict(dirty.image)) > f1(FIELD, usual) - 0.04


def test_any_kind_of_empty_field_has_at_most_two_objects_and_no_warning(model):
    found = {k: model.predict(v) for k, v in dirt.empty_fields(np.random.default_rng(0)).items()}
    counts = {name: len(objects) for name, objects in found.items()}
    assert max(counts.values()) <= 2, counts
    assert not {name: objects.warnings for name, objects in found.items() if objects.warnings}


@pytest.mark.parametrize("cover", [0.05, 0.25, 0.5])
def test_a_model_of_sparse_fields_counts_a_confluent_one(model, cover):
    field = monolayer(cover, 12.5)
    inner = np.pad(np.ones((240, 240), bool), 8)
    found = model.predict(field.image).inside(inner)
    assert len(found) == pytest.approx(len(field.objects.inside(inner)), rel=0.05)


def test_an_unusual_image_gets_a_warning_that_names_the_cause(model):
    images = dirt.unlike(FIELD.image) | {
        "saturated": IMAGE.clip(0, np.percentile(IMAGE, 91)),
        "gravel": data.gravel(),
    }
    warnings = {name: model.predict(image).warnings for name, image in images.items()}
    assert all(warnings.values()), warnings
    assert "unlike the training images" in warnings["inverted"]
    assert "much of the field saturated" in warnings["saturated"]
    assert warnings["blurred"][0] in ("out of focus", "cells of another size")


def test_an_ordinary_sparse_or_empty_field_has_no_warning(model):
    sparse = camera_noise(IMAGE.shape, 3)
    keep = ndimage.binary_dilation(sum(FIELD.objects.mask(k) for k in range(4)), iterations=3)
    sparse[keep] = IMAGE[keep]
    for image in (IMAGE, sparse, camera_noise(IMAGE.shape, 4)):
        assert model.predict(image).warnings == ()


def save_palette(path):
    picture = Image.fromarray(255 - EIGHT_BIT).convert("P")
    picture.putpalette(np.arange(256, dtype=np.uint8)[::-1].repeat(3).tobytes())
    picture.save(path)


ENCODINGS = {
    "8-bit.png": lambda path: Image.fromarray(EIGHT_BIT).save(path),
    "offset.tif": lambda path: tifffile.imwrite(path, IMAGE + 32768),
    "unit.tif": lambda path: tifffile.imwrite(path, np.float32(IMAGE / IMAGE.max())),
    "float.tif": lambda path: tifffile.imwrite(path, IMAGE / IMAGE.max() * 255),
    "rgb.tif": lambda path: Image.fromarray(EIGHT_BIT).convert("RGB").save(path),
    "rgba.png": lambda path: Image.fromarray(EIGHT_BIT).convert("RGBA").save(path),
    "palette.png": save_palette,
    "palette.tif": save_palette,
    "white.tif": lambda path: tifffile.imwrite(path, ~IMAGE, photometric="miniswhite"),
    "lzw.tif": lambda path: tifffile.imwrite(path, IMAGE, compression="lzw"),
}


def test_the_same_field_in_any_encoding_has_the_same_count(model, usual, tmp_path):
    for name, save in ENCODINGS.items():
        save(tmp_path / name)
        found = model.predict(unclump.read_image(tmp_path / name))
        assert len(found) == pytest.approx(len(usual), rel=0.03), name


def test_debris_and_nans_leave_the_rest_of_the_field_alone(model, usual):
    spoiled = IMAGE.astype(np.float32)
    spoiled[100:106, 100:106] = 65535
    x, y = FIELD.objects.points[:6].astype(int).T
    spoiled[y, x] = np.nan
    away = np.hypot(*(np.indices(IMAGE.shape) - 103)) > 20
    before, after = usual.inside(away), model.predict(spoiled).inside(away)
    assert point_scores([(before, after)], 3)["F1"] > 0.98


def test_a_rotated_jpeg_agrees_with_dots_clicked_on_it_upright(model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(EIGHT_BIT)).save(tmp_path / "a.jpg", exif=exif, quality=98)
    assert np.allclose(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")), EIGHT_BIT, atol=9)
    found = model.predict(unclump.read_image(tmp_path / "a.jpg"))
    assert f1(FIELD, found) > 0.9


def test_another_pixel_size_is_rescaled_to_match(folder, usual):
    finer = at_pixel_size(replace(FIELD, pixel_size_um=0.5), 0.2)
    found = unclump.load(folder, pixel_size_um=0.2).predict(finer.image)
    assert point_scores([(finer.objects, found)], 10)["F1"] > 0.9
    small, large = (np.median([o.area for o in objects.outlined]) for objects in (usual, found))
    assert large / small == pytest.approx(2.5**2, rel=0.2)


def test_hundreds_of_objects_across_seams_are_each_counted_once(model):
    image = np.tile(IMAGE, (2, 3))
    whole = model.predict(image)
    assert len(whole) > 500
    tiled = replace(model.detector, plan=model.plan.model_copy(update={"tile": 200})).predict(image)
    assert_same_objects(tiled[::9], whole[::9], pixels=2)
    assert len(tiled) == len(whole)
