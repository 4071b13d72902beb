import numpy as np
import pytest

from support import disk
from unclump.core.examples import split_off_strip
from unclump.core.outlines import Outline
from unclump.datasets.demo import clumped_cells
from unclump.imaging.scaling import resize, resize_window
from unclump.imaging.tiles import tiles


@pytest.mark.parametrize("target", [(23, 31), (60, 80), (171, 250)])
@pytest.mark.parametrize("centre", [(40, 30), (12, 47)])
def test_resizing_a_window_equals_resizing_the_whole(target, centre):
    mask = disk((60, 80), *centre, 8)
    outline = Outline.around(mask)
    values, (top, left) = resize_window(outline.mask, outline.origin, (60, 80), target)
    pasted = np.zeros(target)
    pasted[top : top + values.shape[0], left : left + values.shape[1]] = values
    np.testing.assert_allclose(pasted, resize(mask, target), atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (64, 65), (100, 37)])
def test_every_pixel_belongs_to_one_tile(shape):
    owners, points = np.zeros(shape, int), np.argwhere(np.ones(shape))[:, ::-1]
    for tile in tiles(shape, size=16, margin=5, align=4):
        owners += tile.owns(points - tile.origin).reshape(shape)
        assert not (tile.origin % 4).any()
    assert (owners == 1).all()


@pytest.mark.parametrize("side", range(4))
def test_a_strip_holds_a_fifth_of_the_objects_and_none_of_the_rest(side):
    example = clumped_cells(1)
    training, validation = split_off_strip(example, side)
    assert (training.region ^ validation.region).all()
    assert len(validation.truth) == pytest.approx(len(example.objects) / 5, abs=2)
