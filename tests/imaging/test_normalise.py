import dirt
import numpy as np
import pytest
from scipy import ndimage

from support import disk, monolayer, objects_of
from unclump.core.errors import InputError
from unclump.core.examples import Example
from unclump.datasets.demo import clumped_cells
from unclump.imaging.intensity import blob_skew, coarse_noise, pixel_noise
from unclump.imaging.normalise import Normaliser

EXAMPLE = clumped_cells(0)
NORMALISERS = {
    "by cells": Normaliser.fit([EXAMPLE], 12),
    "format 1": Normaliser(floors=(14,), by_cells=False),
}


@pytest.fixture(params=NORMALISERS)
def normalise(request):
    return lambda image: NORMALISERS[request.param](image, 12)


@pytest.mark.parametrize(("gain", "offset"), [(1, 32768), (1 / 65535, 0), (3, -1e9)])
def test_gain_and_offset_change_nothing(normalise, gain, offset):
    changed = EXAMPLE.image.astype(float) * gain + offset
    np.testing.assert_allclose(normalise(changed), normalise(EXAMPLE.image), atol=1e-4)


@pytest.mark.parametrize(
    "kind", [k for k in dirt.DIRT if k is not dirt.shading], ids=lambda k: k.__name__
)
def test_a_cell_keeps_its_brightness_whatever_else_is_in_the_field(normalise, kind):
    def typical(example):
        x, y = example.objects.points.round().astype(int).T
        return np.median(normalise(example.image)[y, x])

    assert typical(kind(EXAMPLE, np.random.default_rng(0))) == pytest.approx(
        typical(EXAMPLE), rel=0.15
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("gain", [20, 100, 1000])
@pytest.mark.parametrize("radius", [12, 24, 36, 48])
def test_debris_casts_no_shadow_on_the_cells_beside_it(radius, gain, sign):
    normalise, image = NORMALISERS["by cells"], EXAMPLE.image.astype(float)
    debris = np.hypot(*(np.indices(image.shape[:2]) - 130)) < radius
    dirty = image.copy()
    dirty[debris] += sign * gain * np.ptp(image)
    change = np.abs(normalise(dirty, 12) - normalise(image, 12))[~debris]
    assert np.quantile(change, 0.99) < 0.3


def test_a_slope_is_taken_away_right_to_the_edges(normalise):
    sloped = EXAMPLE.image + np.linspace(0, 4000, 256)[:, None]
    assert np.abs(normalise(sloped) - normalise(EXAMPLE.image)).mean() < 0.06


def test_three_cells_come_out_as_bright_as_seventy():
    sparse = np.random.default_rng(0).poisson(40, EXAMPLE.image.shape) * 12
    for cell in EXAMPLE.objects[:3]:
        sparse[cell.mask()] = EXAMPLE.image[cell.mask()]
    few, many = (NORMALISERS["by cells"](image, 12).max() for image in (sparse, EXAMPLE.image))
    assert few == pytest.approx(many, rel=0.3)


def test_an_empty_field_stays_quiet():
    for name, field in dirt.empty_fields(np.random.default_rng(0)).items():
        assert np.quantile(np.abs(NORMALISERS["by cells"](field, 12)), 0.95) < 0.24, name
    assert not NORMALISERS["by cells"](np.full((9, 9), 7), 12).any()


@pytest.mark.parametrize("diameter", [8, 12, 30])
def test_noise_of_any_grain_has_no_skew_and_cells_at_any_cover_have(diameter):
    def measured(field):
        plane = np.float32(field - np.median(field))
        return blob_skew(plane, diameter, max(coarse_noise(plane, diameter), pixel_noise(plane)))

    fields = dirt.empty_fields(np.random.default_rng(1), 512)
    del fields["shaded"], fields["hot spots"]  # which are more than noise
    least, most = Normaliser(floors=(16,)).cell_skew
    assert max(map(measured, fields.values())) < least
    assert min(measured(monolayer(c, diameter).image[..., 0]) for c in COVERS) > most


COVERS = (0.1, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("cover", COVERS)
def test_cells_stand_out_as_in_the_sparse_training_fields_at_any_cover(cover, sign):
    sparse, dense = (monolayer(share, 12) for share in (0.1, cover))
    normaliser = Normaliser.fit([Example(sign * sparse.image, sparse.objects)], 12)
    assert normaliser.floors[0] > 10
    x, y = dense.objects.points.round().astype(int).T
    assert 0.6 < sign * np.median(normaliser(sign * dense.image, 12)[y, x]) < 1.1


@pytest.mark.parametrize("kind", dirt.DIRT, ids=lambda kind: kind.__name__)
def test_no_pixel_is_erased(kind):
    """Whatever is far brighter or darker than the field's median stays so."""
    image = kind(EXAMPLE, np.random.default_rng(0)).image
    result = NORMALISERS["by cells"](image, 12)
    assert (result[image == image.max()] > 0.5).all()
    if kind in (dirt.padding, dirt.black_border):
        assert (result[image == 0] < -0.2).all()


def test_noise_is_measured_through_shading_and_coarse_noise_through_smoothing():
    noise = np.random.default_rng(0).normal(0, 3, (200, 200))
    assert pixel_noise(noise + np.arange(200) * 5) == pytest.approx(3, rel=0.1)
    smooth = ndimage.gaussian_filter(noise, 1.5)
    assert coarse_noise(smooth, 12) == pytest.approx(smooth.std(), rel=0.15)


def test_a_lone_nan_takes_its_neighbours_value_and_many_are_background(normalise):
    image = EXAMPLE.image.astype(np.float32)
    x, y = EXAMPLE.objects.points[0].astype(int)
    image[y, x], image[:9] = np.nan, np.inf
    result = normalise(image)
    assert result[y, x] > 0.3 and not result[:9].any()


def test_a_lit_well_in_a_dark_field_is_no_speck(normalise):
    well = disk((400, 400), 200, 200, 120)
    image = np.random.default_rng(0).normal(100, 2, well.shape) + 2000 * ndimage.gaussian_filter(
        well * 1.0, 2
    )
    image[disk(well.shape, 200, 200, 6)] -= 1200
    result = normalise(image)
    assert result[200, 200] < result[200, 215] - 0.3


def test_grey_saved_as_colour_is_grey_but_colour_is_refused(normalise):
    rgb = EXAMPLE.image.repeat(3, axis=2)
    rgba = np.dstack([rgb, np.full((256, 256), 255)])
    np.testing.assert_array_equal(normalise(rgba), normalise(EXAMPLE.image))
    with pytest.raises(InputError, match="3 channel"):
        normalise(rgb * [1, 2, 3])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sheet_of_outlined_cells_is_not_taken_for_shading(sign):
    shape = (240, 240)
    cells = [disk(shape, x, y, 14) for x in range(14, 150, 27) for y in range(14, 150, 27)]
    covered = np.any(cells, axis=0)
    image = 100 + sign * 50 * covered + np.random.default_rng(0).normal(0, 1, shape)
    examples = [Example(image[..., None], objects_of(cells))]
    normalised = Normaliser.fit(examples, 28).with_outlined_background(examples)(image, 28)[..., 0]
    assert np.abs(normalised[~covered]).max() < 0.2
    assert (sign * normalised[covered]).min() > 0.7


@pytest.mark.parametrize(
    "change", [{"padding": {"least_field": 0.9}}, {"sampling": {"most_samples": 1000}}]
)
def test_a_saved_normaliser_follows_its_saved_settings(change):
    image = dirt.padding(dirt.as_recorded(EXAMPLE), None).image
    usual = NORMALISERS["by cells"]
    other = Normaliser.model_validate(usual.model_dump() | change)
    saved = Normaliser.model_validate_json(other.model_dump_json())
    assert saved == other
    assert not np.array_equal(saved(image, 12), usual(image, 12))
