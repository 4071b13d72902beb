from itertools import product

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from unclump.methods.mser.candidates import Candidates
from unclump.methods.mser.train import ground_truth, most_violated
from unclump.regions.select import best_selection, direct_selection


def random_forest(rng, size=9):
    """A parent array, and whether each node lies at or below each other."""
    parent = np.array([rng.choice([-1, *range(k + 1, size)]) for k in range(size)], np.int32)
    below = np.eye(size, dtype=bool)
    for node in reversed(range(size)):
        if parent[node] >= 0:
            below[node] |= below[parent[node]]
    return parent, below


def legal_selections(below):
    every = np.array(list(product([0, 1], repeat=len(below))))
    return every[(every @ below.T <= 1).all(axis=1)]


@pytest.mark.parametrize("seed", range(30))
def test_selection_is_the_best_of_all_legal_ones(seed):
    rng = np.random.default_rng(seed)
    parent, below = random_forest(rng)
    value, legal = rng.normal(0.3, 1, len(parent)), legal_selections(below)
    assert list(best_selection(parent, value)) == list(legal[(legal @ value).argmax()])


@pytest.mark.parametrize("seed", range(30))
def test_direct_selection_takes_the_best_of_each_overlapping_group(seed):
    rng = np.random.default_rng(seed)
    parent, below = random_forest(rng)
    value = rng.normal(0.3, 1, len(parent))
    positive = np.flatnonzero(value > 0)
    count, groups = connected_components(below[np.ix_(positive, positive)], directed=False)
    expected = {max(positive[groups == k], key=lambda node: value[node]) for k in range(count)}
    assert set(np.flatnonzero(direct_selection(parent, value))) == expected


@pytest.mark.parametrize("seed", range(30))
def test_loss_augmented_inference_maximises_score_plus_equation_2(seed):
    rng = np.random.default_rng(seed)
    parent, below = random_forest(rng)
    holds = below[rng.integers(len(parent), size=4)]  # (dots, regions)
    features, weights = rng.normal(size=(len(parent), 3)), rng.normal(size=3)
    dots, everywhere = holds.sum(axis=0), np.ones(len(parent), bool)
    image = Candidates(parent, features, None, dots, holds.argmax(axis=0), everywhere)

    def objective(chosen):
        uncovered = (holds @ chosen == 0).sum()
        return chosen @ (features @ weights) + chosen @ np.abs(dots - 1) + uncovered

    legal = legal_selections(below)
    best = max(map(objective, legal))
    assert objective(most_violated(image, weights).astype(int)) == pytest.approx(best, abs=1e-5)
    truth = ground_truth(image, weights)
    assert truth.astype(int).tolist() in legal.tolist()
    assert list(holds @ truth) == list((holds & (dots == 1)).any(axis=1))
