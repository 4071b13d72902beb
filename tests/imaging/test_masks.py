import numpy as np
import pytest
from scipy import ndimage

from unclump.core.arrays import box_of
from unclump.imaging.masks import box_above, minor_pieces

SHAPES = [(0, 4), (1, 1), (1, 9), (14, 11), (1, 6, 5), (5, 7, 6)]
LEVELS = np.linspace(0, 1, 21)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_box_is_scipys(shape):
    values = np.random.default_rng(0).random(shape[::-1]).T
    for level in LEVELS:
        assert box_above(values, level) == box_of(values > level)


@pytest.mark.parametrize("shape", SHAPES[1:])
@pytest.mark.parametrize("seed", range(3))
def test_the_minor_pieces_are_all_but_scipys_largest(shape, seed):
    values = np.random.default_rng(seed).random(shape[::-1]).T
    for level in LEVELS:
        pieces, _ = ndimage.label(mask := values > level, np.ones((3,) * len(shape)))
        largest = np.bincount(pieces.ravel(), minlength=2)[1:].argmax() + 1
        np.testing.assert_array_equal(minor_pieces(mask), mask & (pieces != largest))
