import numpy as np
import pytest
from monolayers import DIAMETER, nuclei
from scipy import ndimage

from support import with_outlines
from unclump.imaging.copy_paste import packed_field


@pytest.mark.parametrize("seed", range(4))
def test_a_sparse_field_is_packed_with_copies_that_keep_their_class_and_do_not_overlap(seed):
    sparse = nuclei(0.07, seed, bright_share=0.4)
    field = packed_field(sparse, 160, DIAMETER, np.random.default_rng(seed))
    cover = np.sum([cell.mask() for cell in field.objects], axis=0)
    assert cover.max() == 1 and cover.mean() > 0.33
    for cell in field.objects:
        assert cell.outline.holds(np.array([cell.point]))[0]
        light = np.median(field.image[cell.mask()]) - 140
        assert light == pytest.approx(1800 if cell.class_name == "bright" else 600, rel=0.45)
    assert np.median(field.image[cover == 0]) < 200


def test_no_copy_covers_a_dot_and_a_small_image_is_taken_whole():
    sparse = with_outlines(nuclei(0.15, 0, side=120), 5)
    field = packed_field(sparse, 500, DIAMETER, np.random.default_rng(0))
    dots = sparse.objects.points[5:]
    assert field.objects.shape == (120, 120) and len(field.objects) > len(sparse.objects) + 3
    assert len(dots) and not any(o.holds(dots).any() for o in field.objects.outlined)


def test_no_piece_of_a_cell_that_was_cut_off_from_its_dot_is_taught_as_background():
    pieces, taught, rng = 0, 0, np.random.default_rng(0)
    for seed in range(8):
        field = packed_field(nuclei(0.3, seed), 120, DIAMETER, rng)
        cover = np.any([cell.mask() for cell in field.objects], axis=0)
        bright = ndimage.binary_opening((field.image[..., 0] > 500) & ~cover, iterations=2)
        pieces, taught = pieces + bright.sum(), taught + (bright & field.region).sum()
        assert field.region.mean() > 0.7
    assert pieces > 200 and taught < 0.05 * pieces
