import numpy as np
import pytest
from scipy import ndimage

from support import dice, disk
from unclump.blobs import Blobs
from unclump.objects import Objects
from unclump.regions.measure import edges, ranks, region_mask
from unclump.regions.outlining import Outliner
from unclump.regions.tree import extremal_regions

SHAPE = (90, 90)


def test_edges_agree_with_each_regions_own_border():
    rng = np.random.default_rng(0)
    forest, plane = extremal_regions(rng.integers(0, 6, (9, 9), np.uint8)), rng.random((9, 9))
    rises, lengths = edges(forest, plane)
    for node in range(len(rises) - 1):
        inside = Objects.of((9, 9), outlines=[region_mask(forest, ranks(forest), node)]).mask(0)
        sides = [np.diff(inside.astype(int), axis=axis) for axis in (0, 1)]
        total = -sum((side * np.diff(plane, axis=axis)).sum() for axis, side in enumerate(sides))
        assert lengths[node] == sum(np.abs(side).sum() for side in sides)
        assert rises[node] == pytest.approx(total / lengths[node], abs=1e-5)


@pytest.mark.parametrize("bright", [True, False])
def test_lone_and_touching_cells_are_outlined_and_nothing_is_invented(bright):
    points = np.array([[20.0, 20], [50, 50], [62, 50], [20, 70]])
    cells = [disk(SHAPE, *point, 7) for point in points[:3]]
    noise = np.random.default_rng(0).normal(0, 0.01, SHAPE)
    image = (ndimage.gaussian_filter(np.any(cells, axis=0) * 1.0, 0.7) + noise)[..., None]
    image = (image if bright else -image).astype(np.float32)
    outliner = Outliner.fit(Blobs(diameter=14, bright=bright, channel=None), [image], [points[:3]])
    found = Objects.of(SHAPE, points, outliner(image, points))
    assert all(dice(found.mask(k), cell) > 0.85 for k, cell in enumerate(cells))
    assert found.outlines[3] is None
