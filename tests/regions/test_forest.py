import numpy as np
import pytest
from scipy import ndimage

from unclump.regions.tree import (
    LEAST_DIVERSITY,
    centroids,
    dots_inside,
    extremal_regions,
    node_outlines,
    stable_regions,
)


def random_levels(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([0, 1, 2, 3, 90, 254, 255], rng.integers(1, 8), replace=False)
    return rng.choice(values, rng.integers(1, 14, 2)).astype(np.uint8)


def pixel_sets(forest):
    return [frozenset(forest.order[a:b]) for a, b in zip(forest.start, forest.stop, strict=True)]


def assert_parents_are_smallest_supersets(forest):
    regions = pixel_sets(forest)
    for node, region in enumerate(regions):
        larger = [k for k, other in enumerate(regions) if region < other]
        assert forest.parent[node] == min(larger, key=lambda k: len(regions[k]), default=-1)
        assert all(k > node for k in larger)


@pytest.mark.parametrize("seed", range(40))
def test_regions_are_the_components_of_every_threshold(seed):
    levels = random_levels(seed)
    expected = set()
    for level in np.unique(levels):
        labels, count = ndimage.label(levels <= level)
        expected |= {frozenset(np.flatnonzero(labels == k + 1)) for k in range(count)}
    forest = extremal_regions(levels)
    regions = pixel_sets(forest)
    assert len(regions) == len(expected) and set(regions) == expected
    assert list(forest.level) == [levels.ravel()[list(region)].max() for region in regions]
    assert_parents_are_smallest_supersets(forest)


@pytest.mark.parametrize("seed", range(10))
def test_measurements_agree_with_each_regions_pixels(seed):
    levels = random_levels(seed)
    forest = extremal_regions(levels)
    dots = np.random.default_rng(seed).integers(-1, 14, (12, 2))
    counts, one = dots_inside(forest, dots.astype(float))
    for node, region in enumerate(pixel_sets(forest)):
        pixels = {(p % levels.shape[1], p // levels.shape[1]) for p in region}
        assert set(map(tuple, node_outlines(forest)[node].pixels)) == pixels
        assert centroids(forest)[node] == pytest.approx(np.mean(list(pixels), axis=0))
        held = [k for k, dot in enumerate(dots) if tuple(dot) in pixels]
        assert counts[node] == len(held) and one[node] in (held or [-1])


def test_stable_regions_are_extremal_diverse_and_within_limits():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(60, 60)), 2)
    levels = (128 + 150 * noise).astype(np.uint8)
    forest = stable_regions(levels, least_area=5, most_area=300, most_side=25)
    assert len(forest.area) > 20
    assert set(pixel_sets(forest)) < set(pixel_sets(extremal_regions(levels)))
    assert forest.area.min() >= 5 and forest.area.max() <= 300
    assert (forest.box[:, 2:] - forest.box[:, :2]).max() < 25
    nested = forest.parent >= 0
    assert (forest.area <= (1 - LEAST_DIVERSITY) * forest.area[forest.parent])[nested].all()
    assert_parents_are_smallest_supersets(forest)


def test_a_sharp_edge_gives_a_stable_region_amid_a_ramp():
    radius = np.hypot(*(np.indices((41, 41)) - 20))
    levels = (radius + 100 * (radius > 8)).astype(np.uint8)
    assert (radius <= 8).sum() in stable_regions(levels, 5, 230, 40).area
