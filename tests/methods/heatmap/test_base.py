"""The weights that ship, on fields that are drawn in other ways than those they learned from."""

import dirt
import numpy as np
import pytest
from monolayers import DIAMETER, count_and_area, dots_of, nuclei
from scipy import ndimage

import unclump
from support import dice, disk, with_outlines
from unclump import BASE_FOLDERS
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.masks import mask_scores
from unclump.evaluation.points import point_scores
from unclump.imaging.scaling import rescale_points, resize
from unclump.methods.heatmap.base import base_for
from unclump.methods.heatmap.sizing import diameter_at_dots, find_size

FIELD = clumped_cells(3, 384)


@pytest.fixture(scope="module")
def base():
    return base_for(13)


def f1(detector, example):
    return point_scores([(example.objects, detector.predict(example.image))], 4)["F1"]


@pytest.fixture(scope="module")
def clean_f1(base):
    return f1(base, FIELD)


def test_the_weights_are_small_and_their_card_credits_every_source():
    from unclump.pretraining.sources import SOURCES

    assert (BASE_FOLDERS[2] / "weights.safetensors").stat().st_size <= 5_000_000
    card = (BASE_FOLDERS[2] / "README.md").read_text()
    assert all(f"`{name}`" in card for name in SOURCES)


def test_touching_nuclei_are_outlined_with_no_clicks(base):
    """It counts some of the field's specks of debris too, which are far smaller."""
    found = base.predict(FIELD.image)
    nucleus = np.median([cell.area for cell in FIELD.objects])
    large = found[np.array([cell.area > nucleus / 3 for cell in found])]
    assert mask_scores([(FIELD.objects, large)])["object_F1"] > 0.98
    assert len(found) < 1.2 * len(FIELD.objects)


@pytest.mark.parametrize("kind", [*dirt.DIRT, *dirt.NOISE], ids=lambda kind: kind.__name__)
def test_noise_and_dirt_barely_lower_f1(base, clean_f1, kind):
    assert f1(base, kind(FIELD, np.random.default_rng(0))) > clean_f1 - 0.02


def test_no_kind_of_empty_field_holds_more_than_two_objects(base):
    fields = dirt.empty_fields(np.random.default_rng(0))
    counts = {name: len(base.predict(field)) for name, field in fields.items()}
    assert max(counts.values()) <= 2, counts


def test_the_count_holds_at_any_cover_and_the_area_until_cells_nearly_touch():
    base = base_for(DIAMETER)
    fields = ([nuclei(cover, seed) for seed in range(2)] for cover in (0.05, 0.15, 0.3, 0.5))
    counts, areas = np.transpose([count_and_area(base, examples) for examples in fields])
    assert np.abs(counts - 1).max() <= 0.03
    assert np.ptp(areas[:-1]) <= 0.03 and np.ptp(areas) <= 0.12


@pytest.mark.parametrize("radius", [10, 14, 19])
@pytest.mark.parametrize("brightness", [1, 8])
def test_a_giant_is_one_whole_cell_even_if_it_is_saturated(base, radius, brightness):
    giant, around = (disk((384, 384), 190, 190, size) for size in (radius, radius + 12))
    light = 40 + 110 * brightness * ndimage.gaussian_filter(giant * 1.0, 1)
    glow = (12 * np.random.default_rng(0).poisson(light)).clip(max=8000)
    (cell,) = base.predict(np.where(around, glow, FIELD.image[..., 0])).inside(giant)
    assert dice(cell.mask(), giant) > 0.9


@pytest.mark.parametrize("angle", [0, 0.7, np.pi / 2])
def test_saturated_rods_are_not_mistaken_for_scale_bars(angle):
    centres = np.array([(x, y) for x in range(24, 220, 36) for y in range(24, 220, 36)])
    y, x = np.indices((230, 230))
    rods = []
    for left, top in centres:
        turned = (x - left + 1j * (y - top)) * np.exp(1j * angle)
        rods.append(np.hypot((np.abs(turned.real) - 8).clip(0), turned.imag) < 2.6)
    light = 600 * ndimage.gaussian_filter(np.sum(rods, axis=0, dtype=float), 0.6)
    image = np.random.default_rng(0).normal(12 + light, 2).clip(0, 255).astype(np.uint8)
    assert f1(base_for(12), Example(image, Objects.of(image.shape, centres))) == 1


@pytest.mark.parametrize("gains", [(1, 1, 1), (0, 0, 1), (1, 0.3), (1, 1, 0.5, 2, 1)])
def test_any_channels_show_the_same_cells(base, clean_f1, gains):
    image = np.random.default_rng(0).normal(FIELD.image * np.array(gains), 10)
    assert f1(base, Example(image, FIELD.objects)) > clean_f1 - 0.01


@pytest.mark.parametrize("zoom", [0.6, 1.5, 5])
def test_the_size_is_found_with_and_without_dots(zoom):
    example = with_outlines(nuclei(0.2, 0, side=200), 0)
    shape = (round(200 * zoom),) * 2
    image, dots = (
        resize(example.image, shape),
        rescale_points(example.objects.points, (200, 200), shape),
    )
    size = find_size([image])
    assert size.diameter == pytest.approx(zoom * DIAMETER, rel=0.1)
    assert size.is_sure and size.cells_are_sure
    dotted = Example(image, Objects.of(shape, dots))
    assert diameter_at_dots([dotted]) == pytest.approx(zoom * DIAMETER, rel=0.1)


def test_the_size_found_in_noise_is_marked_as_unsure():
    size = find_size([np.random.default_rng(0).normal(500, 8, (200, 200, 1))])
    assert not size.is_sure and not size.cells_are_sure


def test_a_model_of_sparse_fields_is_unbiased_at_any_cover_and_share_of_bright_cells():
    examples = [nuclei(0.08, seed, 192, bright_share=0.4) for seed in range(4)]
    model = unclump.train([e.image for e in examples], list(map(dots_of, examples)), steps=30)
    fields = ([nuclei(cover, 9, bright_share=0)] for cover in (0.05, 0.25, 0.5))
    counts, areas = np.transpose([count_and_area(model, examples) for examples in fields])
    assert np.abs(counts - 1).max() <= 0.03 and np.ptp(areas) <= 0.05
    for share in (0, 0.1, 0.5, 1):
        found = model.predict(nuclei(0.2, 9, bright_share=share).image)
        assert np.mean(found.classes == "bright") == pytest.approx(share, abs=0.05)
