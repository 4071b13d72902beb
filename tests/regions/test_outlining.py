import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from support import dice, disk
from unclump.core.objects import Objects
from unclump.imaging.cell_size import Appearance
from unclump.regions.outlining import Outliner, voronoi_labels
from unclump.regions.tree import edge_contrasts, extremal_regions, node_outlines

SHAPE = (90, 90)


def test_edges_agree_with_each_regions_border():
    rng = np.random.default_rng(0)
    forest, plane = extremal_regions(rng.integers(0, 6, (9, 9), np.uint8)), rng.random((9, 9))
    rises, lengths = edge_contrasts(forest, plane)
    for node in range(len(rises) - 1):
        inside = Objects.of((9, 9), outlines=[node_outlines(forest)[node]]).mask(0)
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
    appearance = Appearance(bright=bright, channel=None)
    outliner = Outliner.fit([image], [points[:3]], 14, appearance)
    found = Objects.of(SHAPE, points, outliner(image, points, 14, appearance))
    assert all(dice(found.mask(k), cell) > 0.85 for k, cell in enumerate(cells))
    assert found.outlines[3] is None


def outlined(image, points, diameter=14):
    outliner = Outliner(working_diameter=diameter)
    bright = Appearance(bright=True, channel=None)
    image = ndimage.gaussian_filter(image, 0.7)[..., None].astype(np.float32)
    return Objects.of(SHAPE, points, outliner(image, np.array(points, float), diameter, bright))


def test_a_dim_cell_that_touches_a_bright_one_keeps_its_size():
    points = [(40, 40), (54, 40)]
    cells = [disk(SHAPE, *point, 7) for point in points]
    found = outlined(np.maximum(cells[0] * 1.5, cells[1] * 0.3), points)
    assert all(dice(found.mask(k), cell) > 0.85 for k, cell in enumerate(cells))


def test_a_pale_middle_and_a_doubled_dot_do_not_cost_the_outline():
    cell = disk(SHAPE, 40, 40, 8)
    found = outlined(1.0 * (cell & ~disk(SHAPE, 40, 40, 3)), [(40, 40), (40, 40)], diameter=16)
    assert dice(found.mask(0), cell) > 0.85 and found.outlines[1] is None


def test_a_cell_does_not_leak_through_a_gap_in_its_halo():
    cell, halo = disk(SHAPE, 40, 40, 7), disk(SHAPE, 40, 40, 10)
    halo[38:43, 40:] = False
    found = outlined(np.where(cell, 0.3, -1.0 * halo), [(40, 40), (18, 40), (40, 18), (40, 62)])
    assert dice(found.mask(0), cell) > 0.8


def test_voronoi_labels_agree_with_a_nearest_neighbour_search():
    points = np.random.default_rng(0).uniform(-0.5, 29.5, (12, 2))
    gaps, nearest = KDTree(points).query(np.stack(np.meshgrid(range(30), range(25)), axis=-1))
    np.testing.assert_equal(
        voronoi_labels(points, (25, 30), 5.5), np.where(gaps < 5.5, nearest, -1)
    )
