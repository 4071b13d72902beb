"""Faults that users of other tools report, tried on all three methods."""

from dataclasses import replace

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


@pytest.fixture(scope="module", params=["mser", "heatmap", "isoo"])
def folder(request, files, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    steps = {"mser": None, "heatmap": 250, "isoo": 120}[request.param]
    splits = ["validation" if index == 4 else "train" for index in range(6)]
    unclump.train(*files, request.param, steps=steps, splits=splits).save(folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return unclump.load(folder)


def test_the_usual_field_is_counted(model):
    assert point_scores([(FIELD.objects, model.predict(IMAGE))], 4)["F1"] > 0.9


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
def test_dirt_costs_next_to_nothing(model, kind):
    fields = FIELD, kind(FIELD, np.random.default_rng(0))
    clean, dirty = (point_scores([(f.objects, model.predict(f.image))], 4)["F1"] for f in fields)
    assert dirty > clean - 0.04


def test_an_empty_field_holds_next_to_nothing_however_it_was_treated(model):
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


def test_an_image_says_why_its_count_may_be_wrong(model):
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


def test_the_same_field_in_any_encoding_has_the_same_count(model, tmp_path):
    expected = len(model.predict(IMAGE))
    for name, save in ENCODINGS.items():
        save(tmp_path / name)
        assert len(model.predict(unclump.read_image(tmp_path / name))) == pytest.approx(
            expected, rel=0.03
        ), name


def test_debris_and_nans_leave_the_rest_of_the_field_alone(model):
    spoiled = IMAGE.astype(np.float32)
    spoiled[100:106, 100:106] = 65535
    x, y = FIELD.objects.points[:6].astype(int).T
    spoiled[y, x] = np.nan
    away = np.hypot(*(np.indices(IMAGE.shape) - 103)) > 20
    before, after = (model.predict(image).inside(away) for image in (IMAGE, spoiled))
    assert point_scores([(before, after)], 3)["F1"] > 0.98


def test_a_rotated_jpeg_agrees_with_dots_clicked_on_it_upright(model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(EIGHT_BIT)).save(tmp_path / "a.jpg", exif=exif, quality=98)
    assert np.allclose(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")), EIGHT_BIT, atol=9)
    found = model.predict(unclump.read_image(tmp_path / "a.jpg"))
    assert point_scores([(FIELD.objects, found)], 4)["F1"] > 0.9


def test_another_pixel_size_is_rescaled_to_match(folder, model):
    finer = at_pixel_size(replace(FIELD, pixel_size_um=0.5), 0.2)
    usual, found = (
        model.predict(IMAGE),
        unclump.load(folder, pixel_size_um=0.2).predict(finer.image),
    )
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
