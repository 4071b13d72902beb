from itertools import permutations

import numpy as np
import pytest
from scipy.io import loadmat

from support import SHARED, disk, needs_shared, objects_of
from unclump.core.objects import Objects
from unclump.evaluation.masks import mask_scores
from unclump.evaluation.points import match_points, point_scores
from unclump.evaluation.summaries import Criteria, class_rows
from unclump.methods.thresholds import smoothed_argmax, threshold_for_points


@needs_shared
def test_the_challenges_own_scores_are_reproduced():
    def cells(name, key):
        images = loadmat(SHARED / "data/known_answer" / name)[key].ravel()
        return [objects_of([m != 0 for m in masks.ravel() if m.any()]) for masks in images]

    truth = cells("isbi_train_GT.mat", "train_Cytoplasm")
    found = cells("Segmentations_45_Training_Results.mat", "master_cell")
    scores = mask_scores(list(zip(truth, found, strict=True)))
    expected = {
        "DC": (0.8732981674900266, 0.07353577299396363),
        "FNo": (0.1962962962962963, 0.2198485693799108),
        "TPp": (0.8297023083282902, 0.1218114823136766),
        "FPp": (0.0029973029674166415, 0.003696647459445848),
    }
    for name, pair in expected.items():
        assert (scores[name], scores[f"{name}_sd"]) == pytest.approx(pair, abs=1e-9, rel=0)
    assert 1 - scores["recall"] == pytest.approx(0.1519, abs=1e-4)


def test_a_missed_cell_takes_its_neighbours_mask_but_object_f1_is_not_fooled():
    missed, neighbour = disk((60, 60), 20, 30, 10), disk((60, 60), 36, 30, 10)
    scores = mask_scores([(objects_of([missed, neighbour]), objects_of([neighbour]))])
    assert (scores["FNo"], scores["object_F1"]) == (1, pytest.approx(2 / 3))


def test_a_flood_of_masks_costs_object_f1_alone():
    cell = disk((60, 60), 20, 30, 10)
    scores = mask_scores([(objects_of([cell]), objects_of([cell] * 9))])
    assert (scores["DC"], scores["FNo"], scores["object_F1"]) == (1, 0, 0.2)


@pytest.mark.parametrize("seed", range(20))
def test_points_are_matched_as_well_as_any_assignment_could(seed):
    truth, found = np.random.default_rng(seed).integers(0, 8, (2, 5, 2))
    near = np.linalg.norm(truth[:, None] - found, axis=2) <= 3
    best = max(near[range(5), order].sum() for order in permutations(range(5)))
    assert match_points(truth, found, 3).matched == best


def test_point_scores_pool_over_images():
    def dots(*points):
        return Objects.of((99, 99), points)

    pairs = [(dots((0, 0), (50, 0)), dots((3, 4), (50, 0), (50, 10))), (dots((9, 9)), dots())]
    scores = point_scores(pairs, radius=5)
    assert [scores[name] for name in ("precision", "recall", "F1")] == pytest.approx([2 / 3] * 3)
    assert (scores["distance"], scores["distance_sd"], scores["count_error"]) == (5, 5, 1)


def test_a_wrong_class_counts_against_its_class_but_not_overall():
    masks = [disk((60, 60), 15, 15, 8), disk((60, 60), 40, 40, 8)]
    pair = objects_of(masks, classes=["a", "b"]), objects_of(masks, classes=["a", "a"])
    rows = class_rows([pair], Criteria(None, 0.7))
    assert {row["class"]: row["object_F1"] for row in rows} == {"all": 1, "a": 2 / 3, "b": 0}


def test_the_middle_of_a_plateau_is_the_chosen_threshold():
    assert smoothed_argmax([1 if 10 <= k <= 30 else 0.5 for k in range(50)]) == 20


@pytest.mark.parametrize(("cells", "extras"), [(0.3, 0.1), (0.7, 0.5), (0.75, 0.1)])
def test_the_threshold_keeps_clear_of_the_scores_of_cells_and_extras(cells, extras):
    points = [(0, 0), (20, 0), (40, 0), (60, 0), (80, 0)]
    found = Objects.of((9, 99), points, scores=[cells] * 3 + [extras] * 2)
    choice = threshold_for_points([(found[:3], found)], np.linspace(0.05, 0.8, 76), 1)
    assert extras + 0.03 < choice.threshold < cells - 0.03 and choice.f1 == 1


def test_faint_false_cells_are_not_let_in_to_make_up_for_a_few_missed_ones():
    points = 20.0 * np.argwhere(np.ones((10, 11)))
    truth = Objects.of((220, 220), points[:100])
    found = Objects.of((220, 220), points[4:104], scores=[0.8] * 96 + [0.2] * 4)
    choice = threshold_for_points([(truth, found)], np.linspace(0.06, 0.78, 37), 1)
    assert choice.threshold == pytest.approx(0.5, abs=0.03)


def test_a_thresholds_f1_is_that_of_the_images_matched_one_by_one():
    rng = np.random.default_rng(0)

    def scattered(count):
        return Objects.of((30, 30), rng.uniform(0, 30, (count, 2)), scores=rng.random(count))

    pairs = [
        (scattered(true), scattered(found)) for true, found in [(9, 20), (0, 4), (7, 0), (25, 18)]
    ]
    expected = point_scores([(truth, found[found.scores > 0.3]) for truth, found in pairs], 4)
    assert threshold_for_points(pairs, np.array([0.3]), 4).f1 == expected["F1"] > 0.2
