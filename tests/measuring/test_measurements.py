from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from skimage.measure import regionprops

from support import disk, objects_of
from unclump import ROOT, filter_objects, load, measure, read_image
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.core.settings import Filters
from unclump.imaging.padding import find_padding
from unclump.measuring.gates import exclusion_reasons

SHAPE = (40, 50)


def test_measurements_agree_with_scikit_image():
    rng = np.random.default_rng(0)
    masks = [
        disk(SHAPE, 20, 20, 9),
        disk(SHAPE, 30, 20, 7) & (rng.random(SHAPE) < 0.8),
        disk(SHAPE, 49, 3, 5),
    ]
    pixels = rng.integers(0, 4000, (*SHAPE, 2), np.uint16)
    columns = measure(objects_of(masks), pixels, 12, ["dapi", "gfp"], pixel_size_um=0.5)
    for index, mask in enumerate(masks):
        (truth,) = regionprops(mask.astype(int), pixels)
        expected = {
            "area": truth.area,
            "area_um2": truth.area / 4,
            "perimeter": truth.perimeter_crofton,
            "major_axis": truth.axis_major_length,
            "minor_axis_um": truth.axis_minor_length / 2,
            "mean_gfp": truth.intensity_mean[1],
            "overlap_share": (sum(masks)[mask] > 1).mean(),
            "touches_border": index == 2,
        }
        assert {name: columns[name][index] for name in expected} == pytest.approx(expected)


def test_rings_and_totals_agree_with_brute_force():
    shape = (120, 150)  # enough pixels for a curved background, even in a corner
    masks = [disk(shape, 14, 20, 6), disk(shape, 27, 20, 6), disk(shape, 148, 2, 5)]
    pixels = np.random.default_rng(0).normal(100, 5, (*shape, 1)) + 900 * sum(masks)[..., None]
    pixels[20, 14] = np.nan
    columns = measure(objects_of(masks), pixels, 12, ["a"])
    distances = np.array([ndimage.distance_transform_edt(~mask) for mask in masks])
    for index, (mask, own) in enumerate(zip(masks, distances, strict=True)):
        ring = (own > 1) & (own <= 4) & (own == distances.min(axis=0))
        assert columns["ring_a"][index] == pytest.approx(pixels[ring].mean())
        above = np.nanmean(pixels[mask]) - columns["background_a"][index]
        assert columns["total_a"][index] == pytest.approx(above * mask.sum())
    assert list(columns["background_a"]) == pytest.approx([100] * 3, abs=1)
    assert list(columns["noise_a"]) == pytest.approx([5] * 3, rel=0.2)


@pytest.mark.parametrize("z_step", [None, 1.0, 2.0])
def test_the_ring_of_a_ragged_object_agrees_with_a_distance_transform(z_step):
    rng, shape = np.random.default_rng(0), (12, 20, 24) if z_step else (20, 24)
    for _ in range(10):
        mask = np.zeros(shape, bool)
        part = mask[tuple(slice(start, start + 7) for start in rng.integers(0, 10, len(shape)))]
        part[:] = rng.random(part.shape) < 0.6
        outline = Outline.around(mask, (0,) * len(shape))
        pixels = rng.random((*shape, 1))
        objects = replace(Objects.of(shape, outlines=[outline]), z_step=z_step)
        gaps = ndimage.distance_transform_edt(~mask, (z_step, 1, 1) if z_step else 1)
        expected = pixels[(gaps > 1) & (gaps <= 4)].mean()
        assert measure(objects, pixels, 12, ["a"])["ring_a"].tolist() == pytest.approx([expected])


def test_the_background_is_local_and_neither_cytoplasm_nor_padding():
    shape, centres = (120, 300), [(x, y) for x in (70, 92, 230, 252) for y in (40, 62)]
    slope = np.indices(shape)[1] * 0.2 + 100
    cytoplasm = np.any([disk(shape, *centre, 13) for centre in centres], axis=0)
    padding = np.indices(shape)[0] > 76
    pixels = ((slope + 500 * cytoplasm) * ~padding)[..., None]
    found = find_padding(pixels[..., 0], 12)
    np.testing.assert_array_equal(found, padding)
    cells = objects_of([disk(shape, *centre, 6) for centre in centres])
    columns = measure(cells, pixels, 12, ["a"])
    assert list(columns["background_a"]) == pytest.approx([slope[y, x] for x, y in centres], abs=4)


def test_an_object_with_no_outline_has_no_area_and_is_measured_in_a_disk():
    pixels = 10 + 90.0 * disk(SHAPE, 20, 20, 6)[..., None]
    columns = measure(Objects.of(SHAPE, [(20, 20), (3, 30)]), pixels, 12)
    assert np.isnan(columns["area"]).all() and "area_um2" not in columns
    values = [columns[f"{kind}_1"][0] for kind in ("mean", "ring", "background")]
    assert values == pytest.approx([100, 10, 10])
    assert list(columns["touches_border"]) == [0, 1]


def test_a_ring_that_lies_mostly_on_bare_glass_measures_the_cytoplasm():
    nucleus, cell = disk(SHAPE, 20, 20, 6), disk(SHAPE, 25, 20, 11)
    light = 100 + np.where(nucleus, 240, 300 * cell)
    image = np.random.default_rng(0).normal(light, 3)
    assert measure(objects_of([nucleus]), image, 12)["ring_1"][0] == pytest.approx(400, abs=2)


@pytest.mark.parametrize("shape", [(1, 1), (2, 60), (40, 50), (1, 9, 9), (6, 30, 30)])
@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("level", [0, 7, np.nan])
def test_a_blank_or_tiny_image_gives_a_table(shape, count, level):
    objects = Objects.of(shape, np.zeros((count, len(shape))))
    table = measure(objects, np.full(shape, level, float), 3, foci={"a": {"channel": 1}})
    np.testing.assert_allclose(table["mean_1"], [level] * count)
    assert list(table["foci_a"]) == [0] * count and "background_1" in table


def test_objects_are_kept_by_any_measurement():
    rod = np.zeros(SHAPE, bool)
    rod[4:7, 10:40] = True
    masks = [disk(SHAPE, 12, 25, 6), rod, disk(SHAPE, 35, 25, 6)]
    table = measure(objects_of(masks), 10 + 90 * masks[0] + 20 * masks[2], 12, ["DAPI"])
    assert list(filter_objects(table, keep={"circularity": {"min": 0.8}})["object"]) == [1, 3]
    assert list(filter_objects(table, keep={"aspect_ratio": {"min": 5}})["object"]) == [2]
    assert list(filter_objects(table, keep={"mean_1": {"min": 20, "max": 50}})["object"]) == [3]
    with pytest.raises(InputError, match="no measurement 'roundness'"):
        filter_objects(table, keep={"roundness": {"min": 0.8}})


def test_an_object_is_left_out_once_and_for_the_first_reason():
    table = pd.DataFrame({"area": [5, 50, 500, 5, np.nan], "touches_border": np.arange(5) == 0})
    limits = {"min_area": 10, "max_area": 100, "exclude_border": True}
    assert list(exclusion_reasons(table, Filters(**limits))) == ["border", "", "large", "small", ""]
    assert list(filter_objects(table, **limits).index) == [1, 4]
    with pytest.raises(InputError, match="pixel_size_um"):
        filter_objects(table, min_area_um2=10)


def test_a_prediction_is_measured_by_its_models_diameter_even_with_no_outlines():
    folder = ROOT / "tests/models/format_3"
    model, image = load(folder / "mser"), read_image(folder / "image.png")
    found = model.predict(image)
    for objects in found, replace(found, outlines=(None,) * len(found)):
        expected = measure(objects, image, model.plan.diameter)
        assert len(expected) > 0
        pd.testing.assert_frame_equal(measure(objects, image), expected, check_exact=True)
