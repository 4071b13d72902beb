from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import unclump
from support import assert_same_objects, disk
from unclump.core.examples import TrainingSet
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.points import match_points, point_scores
from unclump.methods.mser.candidates import candidates_of
from unclump.methods.mser.detector import OFFSETS, VARIANTS, detections, precision_recall_curve
from unclump.methods.mser.features import INTENSITY_EDGES, candidate_features
from unclump.methods.mser.plan import make_plan
from unclump.methods.mser.train import train
from unclump.regions.tree import stable_regions, to_levels

SETTINGS = TrainingSettings(method="mser")


def trained(examples):
    return train(TrainingSet(examples, []), SETTINGS, TrainingRun())


@pytest.fixture(scope="module")
def examples():
    return [clumped_cells(seed, 160) for seed in range(5)]


@pytest.fixture(scope="module")
def model(examples):
    return trained(examples)


@pytest.mark.parametrize("variant", ["DC", "B+I", "S+I"])
def test_each_variant_finds_new_cells_without_overlap(model, variant):
    example = clumped_cells(99)
    found = replace(model, variant=variant).predict(example.image)
    assert point_scores([(example.objects, found)], 4)["F1"] > 0.85
    assert sum(found.mask(i).astype(int) for i in range(len(found))).max() == 1


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_curve_is_that_of_matching_each_offsets_detections_anew(model, variant):
    example = clumped_cells(98, 160)
    image, dots = candidates_of(example, model.plan), example.objects.points
    curve = precision_recall_curve(model, image, dots, variant, 4, OFFSETS)
    assert curve == [match_points(dots, xy, 4) for xy in detections(model, image, variant, OFFSETS)]
    assert len(set(curve)) > 5


def test_tiled_equals_whole(model):
    image = clumped_cells(7, 320).image
    tiled = replace(model, plan=model.plan.model_copy(update={"tile": 50}))
    assert_same_objects(tiled.predict(image), model.predict(image))


def test_polarity_channel_and_size_come_from_the_dots(examples):
    noise = np.random.default_rng(0).normal(2000, 200, (160, 160, 2))
    stained = [replace(e, image=np.dstack([noise, 5000 - e.image])) for e in examples]
    plan = make_plan(stained, SETTINGS)
    assert (plan.appearance.bright, plan.appearance.channel) == (False, 2)
    assert 9 < plan.diameter < 16


def test_large_cells_are_shrunk_and_outlined_at_full_size(examples):
    def enlarged(example):
        image = ndimage.zoom(example.image, (3, 3, 1), order=1, grid_mode=True, mode="nearest")
        objects = type(example.objects).of(image.shape[:2], example.objects.points * 3 + 1)
        return replace(example, image=image, objects=objects)

    model, new = trained(list(map(enlarged, examples))), enlarged(clumped_cells(9, 160))
    found = model.predict(new.image)
    assert model.plan.scale < 0.8
    assert point_scores([(new.objects, found)], 12)["F1"] > 0.85
    np.testing.assert_allclose([o.centroid for o in found.outlines], found.points, atol=0.75)


def test_dots_may_have_classes(examples):
    def with_dim_half(example):
        left = example.objects.points[:, 0] < 80
        gain = np.where(np.arange(160) < 80, 0.4, 1)[:, None]
        image = (example.image - 480.0) * gain
        classes = np.where(left, "dim", "bright")
        return replace(example, image=image, objects=replace(example.objects, classes=classes))

    images, dots = zip(*((e.image, e.objects) for e in map(with_dim_half, examples)), strict=True)
    found = unclump.train(images, dots, "mser").predict(with_dim_half(clumped_cells(12, 160)).image)
    assert np.mean((found.classes == "dim") == (found.points[:, 0] < 80)) > 0.8


@pytest.mark.parametrize(("channels", "length"), [(1, 92), (3, 112)])
def test_features_of_a_disk(channels, length):
    inside = disk((50, 50), 24, 24, 9)
    image = np.where(inside, 0.5, 0).astype(np.float32)[..., None].repeat(channels, axis=2)
    (features,) = candidate_features(
        stable_regions(to_levels(image[..., 0], True), 10, 900, 40), image, 10, 900
    )
    *intensities, near, far, shape, area = np.split(
        features**2, np.cumsum([10] * channels + [6, 6, 60])
    )
    assert len(features) == length
    assert all(h[np.digitize(0.5, INTENSITY_EDGES)] == 1 for h in intensities)
    assert near[4] == far[4] == 1  # a step of 59 levels
    assert shape.reshape(5, 12)[4].sum() == pytest.approx(1) and (shape[48:] > 0).all()
    assert area[int(10 * np.log(inside.sum() / 10) / np.log(90))] == 1


def test_a_quarter_turn_leaves_the_shape_features_of_an_ellipse_alone():
    y, x = np.indices((60, 60)) - 30
    shapes = []
    for inside in (np.hypot(x / 15.2, y / 6.1) < 1, np.hypot(y / 15.2, x / 6.1) < 1):
        image = inside.astype(np.float32)[..., None]
        forest = stable_regions(to_levels(image[..., 0], True), 10, 900, 40)
        shapes.append(candidate_features(forest, image, 10, 900)[0, 22:82])
    assert shapes[0] @ shapes[1] > 0.95
