import numpy as np
import pytest

from unclump.core.arrays import values_at
from unclump.core.examples import LEAST_SIDE, MARGIN, Example, TrainingSet, annotated_part
from unclump.core.objects import Objects

DIAMETER = 2


def dotted(shape, count, rng, region=None):
    """Each dot is on a pixel that holds its own number."""
    image = np.zeros((*shape, 1), int)
    pixels = np.unravel_index(rng.choice(image.size, count, replace=False), shape)
    image[*pixels, 0] = np.arange(1, count + 1)
    return Example(image, Objects.of(shape, np.column_stack(pixels[::-1])), region)


def numbers(example):
    return set(values_at(example.image[..., 0], example.truth.points).tolist())


@pytest.mark.parametrize("planes", [(), (3,)])
@pytest.mark.parametrize("seed", range(20))
def test_a_part_keeps_a_whole_region_or_enough_of_its_dots(planes, seed):
    rng = np.random.default_rng(seed)
    shape = (*planes, *rng.integers(50, 700, 2).tolist())
    region = np.zeros(shape, bool)
    ends = [np.sort(rng.choice(side + 1, 2, replace=False)) for side in shape[-2:]]
    region[..., *(slice(*pair) for pair in ends)] = True
    example = dotted(shape, 2000, rng, region)
    whole_region = annotated_part(example, DIAMETER)
    assert numbers(whole_region) == numbers(example) and whole_region.region.sum() == region.sum()
    most = np.maximum(np.ptp(ends, axis=1) + 2 * MARGIN * DIAMETER, LEAST_SIDE * DIAMETER)
    assert whole_region.objects.shape == (*planes, *np.minimum(most, shape[-2:]))
    some = annotated_part(example, DIAMETER, dots=50)
    assert numbers(some) <= numbers(example) and len(some.truth) >= min(50, len(example.truth))
    assert numbers(some) == set(some.image[some.region, 0].tolist()) - {0}


def test_an_ordinary_image_and_a_large_sparse_one_stay_whole():
    rng = np.random.default_rng(0)
    for example in dotted((160, 160), 5000, rng), dotted((900, 900), 100, rng):
        assert annotated_part(example, DIAMETER) is example


def test_thresholds_are_chosen_on_no_more_of_a_large_image_than_they_need():
    large = dotted((1500, 1500), 40_000, np.random.default_rng(0))
    (part,) = TrainingSet([large, large], []).for_calibration(DIAMETER)
    assert 3000 <= len(part.truth) < 3200
    assert not part.region[0].any()  # where cells are cut
