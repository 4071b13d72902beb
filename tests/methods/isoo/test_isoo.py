from dataclasses import replace

import numpy as np
import pytest
import torch

from support import assert_same_objects, dice, disk, objects_of
from unclump.core.examples import Example, TrainingSet
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings
from unclump.datasets.demo import overlapping_leaves
from unclump.evaluation.masks import mask_scores
from unclump.methods.isoo.crops import OutlinedImage
from unclump.methods.isoo.decode import RawPredictions, Thresholds, back_transform
from unclump.methods.isoo.plan import BOX_STEPS, make_plan, reference_points
from unclump.methods.isoo.points import box_steps, find_points, point_targets
from unclump.methods.isoo.shear import sheared_targets, unshear
from unclump.methods.isoo.train import learn
from unclump.nets.augment import Warp

SIZE = 96
# Three that share pixels, and a pair with one x, which only the y volume can part.
MASKS = [
    disk((SIZE, SIZE), *circle)
    for circle in [(24, 24, 15), (38, 27, 16), (29, 39, 14), (72, 58, 12), (72, 73, 13)]
]
CLASSES = ["a", "b", "a", "b", "b"]


def example_of(masks, **options):
    return Example(sum(masks).astype(float)[..., None], objects_of(masks, **options))


def test_cells_and_pixels_hidden_by_augmentation_are_left_out_of_the_loss(monkeypatch):
    example = example_of([disk((SIZE, SIZE), x, 40, 8) for x in (20, 50)])
    plan = make_plan([example], TrainingSettings())
    still = Warp(plan.crop, torch.full((2,), 31.5), torch.eye(2), torch.zeros(1, 2, 3, 3))
    monkeypatch.setattr(Warp, "random", lambda *_: still)

    def left_half_covered(image, *_):
        left = np.indices(image.shape[1:])[1] < image.shape[2] / 2
        return image, left, left

    monkeypatch.setattr("unclump.methods.isoo.crops.degraded", left_half_covered)
    rng = np.random.default_rng(0)
    whole = OutlinedImage.of(example, plan).random_crop(plan, False, rng)
    crop = whole.augmented(plan, rng)
    assert len(whole.points) == 2 and torch.equal(crop.points, whole.points[1:])
    assert not crop.known[:, : plan.crop // 2].any() and crop.known[:, plan.crop // 2 :].all()


def decode_perfect_targets(example, plan, monkeypatch):
    """Objects from the training targets of an unwarped crop, as if a network had learned them."""
    still = Warp(SIZE, torch.full((2,), (SIZE - 1) / 2), torch.eye(2), torch.zeros(1, 2, 3, 3))
    monkeypatch.setattr(Warp, "random", lambda *_: still)
    image = OutlinedImage.of(example, plan)
    crop = image.random_crop(plan, False, np.random.default_rng(0))
    pixels, pivots = torch.arange(SIZE), crop.box_centres if plan.pivot == "box" else crop.points
    volumes, _ = sheared_targets(crop.masks, pivots, pixels, pixels, plan)
    points, scores, labels, _ = find_points(point_targets(crop, plan)[0].numpy(), plan)
    where = torch.tensor(points).float()
    steps = box_steps(crop.box_sizes[torch.cdist(where, crop.points).argmin(dim=1)], plan)
    planes = unshear(volumes.logit(1e-6)[None], torch.zeros(len(where)).long(), where, plan)
    sizes, planes = steps.numpy() * plan.largest / BOX_STEPS, (planes * 255).byte().numpy()
    ones = np.ones(len(points))
    evidence = RawPredictions(
        np.array([SIZE, SIZE]), points, scores, labels, sizes, planes, ones, ones, []
    )
    return back_transform(evidence, plan, Thresholds())


def plan_for(example, preset):
    plan = make_plan([example], TrainingSettings(preset=preset, scale=1))
    return plan.model_copy(update={"crop": SIZE, "refiner": None})


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_decoding_perfect_targets_returns_masks_that_overlap_three_deep(preset, monkeypatch):
    assert sum(MASKS).max() == 3
    example = example_of(MASKS, classes=CLASSES)
    found = decode_perfect_targets(example, plan_for(example, preset), monkeypatch)
    assert list(found.classes) == CLASSES
    for k, mask in enumerate(MASKS):
        # Where two neighbours' planes both pass close by, a few pixels are wrongly added.
        assert found.mask(k)[mask].all() and dice(found.mask(k), mask) > 0.95


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_an_object_larger_than_any_in_training_does_not_vanish(preset, monkeypatch):
    plan, giant = plan_for(example_of(MASKS), preset), disk((SIZE, SIZE), 48, 48, 28)
    found = decode_perfect_targets(example_of([giant]), plan, monkeypatch)
    assert len(found) == 1 and dice(found.mask(0), giant) > 0.7


def test_the_loss_weighs_most_in_the_gap_between_two_close_sheared_masks():
    plan, pixels = plan_for(example_of(MASKS), "paper"), torch.arange(SIZE)
    pivots = torch.tensor([[44.0, 48], [48, 48]])
    targets, weights = sheared_targets(torch.ones(2, SIZE, SIZE), pivots, pixels, pixels, plan)
    column = weights[0, :, 48, 46]
    assert abs(column.argmax() - (plan.depth - 1) / 2) < 1 and column.max() > column[0] > 1
    assert targets[0, :, 48, 46].argmax() != column.argmax()


def test_each_landmark_serves_one_mask_and_other_masks_use_their_box_centre():
    # The first lies in both of the first two masks, but only it can serve the second.
    landmarks = np.array([[31.0, 24], [14, 20], [90, 5]])
    points, _ = reference_points(
        replace(example_of(MASKS[:2] + MASKS[3:4]), landmarks=landmarks), "box"
    )
    assert points.tolist() == [[14, 20], [31, 24], [72, 58]]


def test_a_bent_objects_point_lies_on_it():
    bow = disk((SIZE, SIZE), 48, 48, 30) & ~disk((SIZE, SIZE), 48, 48, 24)
    bow[48:] = False
    ((x, y),), _ = reference_points(example_of([bow]), "reference")
    assert bow[round(y), round(x)]


@pytest.fixture(scope="module")
def model():
    examples = [overlapping_leaves(seed, 160) for seed in range(10)]
    plan = make_plan(examples[:8], TrainingSettings(steps=150, scale=0.5))
    return learn(
        TrainingSet(examples[:8], examples[8:]), plan.model_copy(update={"batch": 4}), TrainingRun()
    )


def test_it_learns_overlapping_masks_their_classes_and_patches(model):
    examples = [overlapping_leaves(seed, 160) for seed in range(20, 24)]
    pairs = [(example.objects, model.predict(example.image)) for example in examples]
    assert mask_scores(pairs)["object_F1"] > 0.8
    for name in ("round", "pointed"):
        of_class = [(t[t.classes == name], f[f.classes == name]) for t, f in pairs]
        assert mask_scores(of_class)["object_F1"] > 0.6
    found = pairs[0][1]
    assert sum(found.mask(k).astype(int) for k in range(len(found))).max() > 1
    patches = [
        sum((f.patches.mask(k) for k in range(len(f.patches))), np.zeros(f.shape)) for _, f in pairs
    ]
    # So short a training gives 0.6 to 0.8, by seed and by CPU. Whole leaves would score 0.06.
    assert dice(np.array(patches) > 0, np.array([e.semantic for e in examples]) > 0) > 0.4


@pytest.mark.parametrize(("views", "axes"), [(4, (1,)), (2, (0, 1))])
def test_a_mirror_image_gives_the_mirrored_objects(model, monkeypatch, views, axes):
    """At a working size that needs no padding, both are seen in the same views."""
    # The second pass for giant objects has a single view, which need not be symmetric.
    monkeypatch.setattr("unclump.methods.isoo.detector.OVERSIZED", 0)
    plan = model.plan.model_copy(update={"scale": 0.5, "views": views})
    image, detector = overlapping_leaves(7, 160).image, replace(model, plan=plan)
    found, mirrored = detector.predict(image), detector.predict(np.flip(image, axes))
    assert len(found) == len(mirrored) > 3
    np.testing.assert_allclose(
        np.sort(found.points[:, 0]), np.sort(159 - mirrored.points[:, 0]), atol=0.5
    )


def test_tiled_equals_whole(model):
    image = overlapping_leaves(30, 420).image
    tiled = replace(model, plan=model.plan.model_copy(update={"tile": 56}))
    assert_same_objects(tiled.predict(image), model.predict(image), pixels=2)


@pytest.mark.parametrize("shape", [(5, 7, 3), (1, 1, 3), (200, 200, 3)])
def test_a_blank_image_of_any_size_has_no_objects(model, shape):
    assert len(model.predict(np.full(shape, 200, np.uint8))) == 0
