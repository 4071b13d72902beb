"""Generated fields, and the crops that are cut from them."""

import numpy as np
import pytest
import torch
from scipy import ndimage, stats

from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.methods.heatmap.crops import TrainingImage
from unclump.methods.heatmap.targets import peak_axes, peaks_at
from unclump.nets.masks import cut_at, window_steps
from unclump.pretraining import generated, shapes
from unclump.pretraining.corpus import generated_images, read_corpus, write_corpus
from unclump.pretraining.recipe import base_plan


@pytest.mark.parametrize("name", generated.KINDS)
def test_each_kind_shows_in_each_of_its_looks(name, monkeypatch):
    """The image changes most where the outlines are."""
    kind = generated.KINDS[name]
    for seed, look in enumerate(dict.fromkeys(kind.looks)):
        monkeypatch.setattr(generated, "KINDS", {name: kind._replace(odds=1, looks=(look,))})
        example = generated.generated_field(96, 14, np.random.default_rng(seed))
        masks = [cell.mask() for cell in example.objects]
        edges = np.any([mask & ~ndimage.binary_erosion(mask, border_value=1) for mask in masks], 0)
        grey = ndimage.gaussian_filter(example.image.mean(axis=2), 0.7)
        change = ndimage.maximum_filter(np.hypot(*np.gradient(grey)), 3)
        assert np.isfinite(example.image).all() and change[edges].mean() > change[~edges].mean()
        assert (np.sum(masks, axis=0).max() > 1) <= (name == "overlapping")


def test_the_kinds_odds_add_up():
    assert sum(kind.odds for kind in generated.KINDS.values()) == pytest.approx(1)


@pytest.mark.parametrize("cover", [0.05, 0.3, 0.6])
def test_a_field_has_the_cover_and_the_size_that_were_asked_for(cover):
    layout = shapes.Layout(shapes.oval, 0.5, 0.1, cover, 0.5, 1, squeeze=0.1)
    areas = [o.area for o in shapes.outlines_of(layout, 200, 14, np.random.default_rng(0))]
    assert sum(areas) / 200**2 == pytest.approx(cover, rel=0.1)
    assert np.median(areas) == pytest.approx(np.pi * 7**2, rel=0.15)


def test_a_corpus_comes_back_from_its_file(tmp_path):
    images = [next(generated_images(base_plan(axes))) for axes in (2, 3)]
    write_corpus(tmp_path / "corpus.zip", images)
    torch.testing.assert_close(read_corpus(tmp_path / "corpus.zip"), images)


@pytest.mark.parametrize("radius", [6, 9, 24])
def test_a_crops_masks_lie_on_its_pixels_whatever_their_stride(radius):
    y, x = np.indices((120, 120)) - 60
    mask = np.hypot(x / 1.3, y * 1.3) < radius
    example = Example(
        mask[..., None] * 1.0, Objects.of(mask.shape, outlines=[Outline.around(mask)])
    )
    plan = base_plan(2).model_copy(update={"degradation": 0, "diameter": 60})
    image = TrainingImage.of(example, plan)
    crop = image.outlined_crop(plan, 1, np.random.default_rng(radius))
    steps = window_steps(crop.seeds, plan.window, crop.strides)
    fine = (2 * steps[..., None] + torch.arange(2)).flatten(2)
    pixels = cut_at(crop.image[None], torch.zeros(1, dtype=torch.long), fine)[0, 0]
    shown, drawn = pixels > pixels.max() / 2, crop.masks[0, 0] > 0.5
    assert 2 * (shown & drawn).sum() / (shown.sum() + drawn.sum()) > 0.9
    assert not drawn[[0, -1]].any() and not drawn[:, [0, -1]].any()


@pytest.mark.parametrize("angle", [0, 0.5, 2])
@pytest.mark.parametrize(("long", "short"), [(1, 1), (2, 2), (2.5, 0.9)])
def test_a_peak_is_a_gaussian_with_its_cells_shape(angle, long, short):
    """The ellipse's axes are given as multiples of a typical cell's."""
    plan = base_plan(2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    places = np.moveaxis(np.indices((61, 61))[::-1], 0, -1) - 30.0
    mask = np.linalg.norm(places @ turn / (long, short), axis=-1) < plan.diameter / 2
    sigmas = torch.tensor(peak_axes([Outline.around(mask)], plan))
    (peak,) = peaks_at(torch.tensor(places), torch.zeros(1, 2).double(), sigmas)
    normal = stats.multivariate_normal(
        cov=plan.sigma**2 * turn @ np.diag([long, short]) ** 2 @ turn.T
    )
    np.testing.assert_allclose(peak, normal.pdf(places) / normal.pdf([0, 0]), atol=0.02)


def test_the_edge_of_a_field_leaves_slivers_of_cells():
    fields = (generated.generated_field(96, 14, np.random.default_rng(k)) for k in range(4))
    outlines = [outline for field in fields for outline in field.objects.outlines]
    assert all(min(outline.origin) >= 0 and max(outline.end) <= 96 for outline in outlines)
    assert any(outline.top == 0 and outline.bottom < 4 for outline in outlines)
