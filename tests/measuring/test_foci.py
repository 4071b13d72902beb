"""Foci in generated nuclei, whose number and places are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.generated_foci import with_foci
from unclump.core.design import Controls, Design, measuring_plan
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.io.images.loading import LoadedImage
from unclump.measuring import spot_fit
from unclump.measuring.dataset import Survey, called
from unclump.measuring.foci import candidate_foci, foci_threshold, owners_of
from unclump.measuring.image import measure_image

DIAMETER = 32


def nuclei(count=16, planes=0):
    """A row of nuclei, and their image: grainy chromatin, with a dark nucleolus in each."""
    axes = [np.arange(-planes, planes + 1) * 3.0] * bool(planes) + [np.arange(-20, 21)] * 2
    places = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    mask = np.linalg.norm(places, axis=-1) <= DIAMETER / 2
    image = np.tile(mask * np.where(np.linalg.norm(places - 4, axis=-1) < 4, 0.4, 1), count)
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=image.shape), 1.5)
    image = ndimage.gaussian_filter(image * (1 + 0.1 * grain / grain.std()), 0.7)
    outlines = [Outline.around(mask, [0] * (mask.ndim - 1) + [41 * k]) for k in range(count)]
    objects = Objects.of(image.shape, outlines=outlines)
    return replace(objects, z_step=3.0 if planes else None), image


def counted(objects, image):
    foci, _ = candidate_foci(objects, image, 0, DIAMETER)
    above, _ = foci_threshold(foci.strengths)
    return np.bincount(foci.owners[foci.strengths > above], minlength=len(objects))


@pytest.mark.parametrize(
    ("sigma", "height", "diffuse"), [(1, 150, 30), (1.5, 400, 100), (2, 5000, 100)]
)
@pytest.mark.parametrize("mean", [2, 8])
def test_spots_are_counted_though_some_touch(mean, sigma, height, diffuse):
    objects, texture = nuclei()
    image, counts = with_foci(objects, texture, mean, sigma, height, diffuse)
    assert np.abs(counted(objects, image) - counts).mean() <= 0.1 + 0.05 * mean


@pytest.mark.parametrize("diffuse", [0, 30, 1000, 30000])
def test_texture_and_a_bright_nucleus_make_no_foci(diffuse):
    objects, texture = nuclei()
    assert not counted(objects, with_foci(objects, texture, 0, 1.5, 0, diffuse)[0]).any()


@pytest.mark.parametrize(("treated", "loses_foci"), [(100, False), (450, True), (2000, True)])
def test_a_well_whose_bright_nuclei_hide_its_foci_is_named(treated, loses_foci):
    objects, texture = nuclei(10)
    design = Design(foci={"a": {"channel": 1}}, controls={"foci_a": Controls()})
    survey = Survey(design, {})
    for well, mean, diffuse in ("none", 0, 50), ("some", 5, 50), ("treated", 5, treated):
        pixels, counts = with_foci(objects, texture, mean, 1.5, 300, diffuse)
        image = LoadedImage(pixels, ["1"], False, None)
        measured = measure_image(objects, image, DIAMETER, measuring_plan(design))
        survey.add(well, measured)
    analysis = survey.analysis()
    assert (called(measured, analysis)[0]["foci_a"].sum() < 0.9 * counts.sum()) == loses_foci
    named = [note.split(": ")[2].split(".")[0] for note in analysis.notes if "unreliable" in note]
    assert named == ["treated"] * loses_foci


def three_spots_each(objects, height):
    centres = (objects.points[:, None, ::-1] + [[-7, 0], [5, 6], [5, -6]]).reshape(-1, 2)
    spots = np.c_[np.full(len(centres), height), centres, np.full(centres.shape, 1.5)]
    return spot_fit.render(spots, objects.shape)


@pytest.mark.parametrize(("photons", "gain"), [(0.005, 1), (0.05, 1), (0.2, 1), (0.1, 10)])
def test_stray_photons_on_black_are_no_foci(photons, gain):
    objects, _ = nuclei(4)
    for height, expected in (0, 0), (100, 3):
        image = gain * np.random.default_rng(0).poisson(photons + three_spots_each(objects, height))
        assert counted(objects, image[..., None]).tolist() == [expected] * 4


@pytest.mark.parametrize("height", [400, 1500, 5000])
def test_a_saturated_spot_counts_once(height):
    objects, texture = nuclei(4)
    light = 10 + 10 * texture + three_spots_each(objects, height)
    image = np.random.default_rng(0).poisson(light).clip(0, 255)
    assert counted(objects, image[..., None]).tolist() == [3] * 4


def test_spots_are_counted_in_a_volume():
    objects, texture = nuclei(6, planes=6)
    for mean in (0, 8):
        image, counts = with_foci(objects, texture, mean, 2, 600, 100)
        assert np.abs(counted(objects, image) - counts).mean() <= 0.1 * mean


def test_the_many_spots_in_one_large_cell_are_each_counted_once():
    cell = Objects.of((160, 160), outlines=[Outline((10, 10), np.ones((140, 140), bool))])
    image, (count,) = with_foci(cell, cell.mask(0).astype(float), 120, 1.5, 500, 50)
    assert counted(cell, image) == pytest.approx([count], rel=0.02)


def test_gain_and_offset_change_no_strength():
    objects, texture = nuclei(3)
    image, _ = with_foci(objects, texture, 4, 1.5, 400, 100)
    plain, changed = (candidate_foci(objects, k, 0, DIAMETER)[0] for k in (image, image / 500 + 3))
    assert len(plain.points) > 5
    np.testing.assert_allclose(changed.strengths, plain.strengths, rtol=1e-3)


@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_a_blank_channel_has_no_candidates(value):
    objects, texture = nuclei(2)
    foci, _ = candidate_foci(objects, np.full((*texture.shape, 1), value), 0, DIAMETER)
    assert not len(foci.points)


def test_a_spot_in_two_objects_belongs_to_the_nearer_one():
    dots = Objects.of((40, 70), [[20, 20], [44, 20]])
    spots = np.array([[500, 20, 30, 1.5, 1.5], [500, 12, 50, 1.5, 1.5]])
    image = np.random.default_rng(0).poisson(100 + spot_fit.render(spots, dots.shape))
    foci, _ = candidate_foci(dots, image[..., None], 0, DIAMETER)
    is_strong = foci.strengths > 10
    np.testing.assert_allclose(foci.points[is_strong], [[30, 20], [50, 12]], atol=0.2)
    assert foci.owners[is_strong].tolist() == [0, 1]
    assert owners_of(np.array([[34, 20], [68, 2.0]]), dots, DIAMETER).tolist() == [1, -1]


@pytest.mark.parametrize("real_in_controls", [0, 50])
def test_controls_clear_bumps_of_texture_but_not_real_foci(real_in_controls):
    rng = np.random.default_rng(0)
    bumps, foci = rng.normal(10, 1, (2, 500)), rng.lognormal(np.log(40), 0.2, 800)
    negative = np.r_[bumps[0], foci[:real_in_controls]]
    above, _ = foci_threshold(np.r_[negative, bumps[1], foci], negative, 100, 200)
    assert (bumps > above).mean() < 0.02 and (foci > above).mean() > 0.9


@pytest.mark.parametrize("axes", [2, 3])
def test_the_fit_recovers_overlapping_spots(axes):
    centres = np.array([[5.2, 9.4, 8.1], [6.0, 10.8, 11.3]])[:, -axes:]
    true = np.c_[[80, 50], centres, np.array([[2, 1.4, 1.4], [1.5, 1.2, 1.2]])[:, -axes:]]
    places = np.moveaxis(np.indices((20,) * axes), 0, -1)
    image = sum(
        height * np.exp(-np.square((places - centre) / sigma).sum(axis=-1) / 2)
        for height, centre, sigma in zip(*spot_fit.parts(true), strict=True)
    )
    spots = np.c_[[60, 60], centres.round(), np.ones((2, axes))]
    for _ in range(3):
        spots = spot_fit.fit(spots, image, np.full(axes, 5))
    np.testing.assert_allclose(spots, true, rtol=1e-3)
