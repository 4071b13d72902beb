"""Whole cells in generated fields, whose outlines are known."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stained_cells import DIAMETER, STAINS, area_over_true, stained_cells
from unclump.core.objects import Objects
from unclump.core.outlines import dilated_outline
from unclump.evaluation.masks import mask_scores
from unclump.measuring import cells
from unclump.measuring.cells import whole_cells


def f1(truth, found):
    return mask_scores([(truth, found)])["object_F1"]


@pytest.mark.parametrize("stain", STAINS)
def test_cells_are_outlined_and_keep_their_area_from_sparse_to_confluent(stain):
    ratios = []
    for share in 0.3, 1:
        nuclei, truth, image = stained_cells(stain, share, seed=1)
        found = whole_cells(nuclei, image, DIAMETER)
        assert f1(truth, found) > 0.85
        ratios.append(area_over_true(found, truth))
    assert ratios == pytest.approx([1, 1], abs=0.09)
    assert ratios[1] == pytest.approx(ratios[0], abs=0.08 if stain == "hazy membrane" else 0.05)


def test_dots_serve_as_nuclei():
    nuclei, truth, image = stained_cells("domed", 0.6)
    assert f1(truth, whole_cells(Objects.of(nuclei.shape, nuclei.points), image, DIAMETER)) > 0.85


@pytest.mark.parametrize("diameter", [DIAMETER, 3 * DIAMETER])
def test_each_cell_holds_its_nucleus_and_cells_overlap_only_where_nuclei_do(diameter):
    nuclei, _, image = stained_cells("flat", 1)
    grown = [dilated_outline(nucleus, 10, nuclei.shape) for nucleus in nuclei.outlines]
    nuclei = replace(nuclei, outlines=tuple(grown))
    found = whole_cells(nuclei, image, diameter)
    of_nuclei, of_cells = (np.array([one.mask() for one in some]) for some in (nuclei, found))
    has_cell = of_cells.any(axis=(1, 2))
    assert has_cell.mean() > 0.8 and (of_cells >= of_nuclei)[has_cell].all()
    assert ((of_cells.sum(axis=0) > 1) <= (of_nuclei.sum(axis=0) > 1)).all()
    assert (of_nuclei.sum(axis=0) > 1).any()


@pytest.mark.parametrize("share", [0.3, 1])
def test_a_field_with_no_stain_has_no_cells(share):
    nuclei, _, noise = stained_cells("flat", share, brightness=0)
    for image in (noise, np.zeros(noise.shape), np.full(noise.shape, np.nan)):
        assert not whole_cells(nuclei, image, DIAMETER).outlined


def test_gain_offset_and_tiles_change_next_to_nothing(monkeypatch):
    nuclei, _, image = stained_cells("domed", 0.6, side=320)
    whole = whole_cells(nuclei, image, DIAMETER)
    monkeypatch.setattr(cells, "TILE", 6)
    tiled = whole_cells(nuclei, image / 100 + 5, DIAMETER)
    assert mask_scores([(whole, tiled)], good_dice=0.97)["object_F1"] == 1
