"""Tiny models, saved once in each format version. Never regenerate them: they must keep opening."""

import json
from pathlib import Path
from typing import get_args

import dirt
import numpy as np
import pytest

import unclump
from support import monolayer
from unclump.core.settings import MethodName
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.points import point_scores
from unclump.imaging.normalise import Normaliser
from unclump.io.model_folders import read_card


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("format_*")), ids=lambda p: p.name
)
@pytest.mark.parametrize("method", get_args(MethodName))
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_saved_model_still_predicts_the_same(folder, method, saved_again, tmp_path):
    model = unclump.load(folder / method)
    if saved_again:
        model.save(tmp_path)
        model = unclump.load(tmp_path)
    found = model.predict(unclump.read_image(folder / "image.png"))
    x, y, area = np.transpose(json.loads((folder / "expected.json").read_text())[method])
    np.testing.assert_allclose(found.points.T, [x, y], atol=0.1)
    np.testing.assert_allclose([outline.area for outline in found.outlines], area, atol=1)


OLD = [Path(__file__).with_name(f"format_{n}") / m for n in (1, 2) for m in get_args(MethodName)]


@pytest.fixture(scope="module", params=OLD, ids=lambda path: f"{path.parent.name}-{path.name}")
def old(request):
    return unclump.load(request.param)


@pytest.mark.parametrize(
    "kind", [dirt.speck, dirt.padding, dirt.hot_pixels], ids=lambda k: k.__name__
)
def test_an_old_model_loses_no_cells_to_dirt(old, kind):
    """It may count a speck or a hot pixel, which it never learned, but padding costs nothing."""
    fields = clumped_cells(5), kind(clumped_cells(5), np.random.default_rng(0))
    score = "F1" if kind is dirt.padding else "recall"
    clean, dirty = (point_scores([(f.objects, old.predict(f.image))], 4)[score] for f in fields)
    assert dirty > clean - 0.05 > 0.5


@pytest.mark.parametrize("method", get_args(MethodName))
@pytest.mark.parametrize("cover", [0.2, 0.45, 0.7])
def test_a_model_in_format_2_counts_a_confluent_field(method, cover):
    model = unclump.load(Path(__file__).with_name("format_2") / method)
    field = monolayer(cover, 12.5, side=160)
    assert point_scores([(field.objects, model.predict(field.image))], 4)["F1"] > 0.85


def test_an_old_model_gives_an_empty_field_no_warning(old):
    for name, field in dirt.empty_fields(np.random.default_rng(0), 128).items():
        found = old.predict(field)
        assert len(found) or not found.warnings, name


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_remembers_the_format_it_was_trained_in(version, tmp_path):
    unclump.load(Path(__file__).with_name(f"format_{version}") / "mser").save(tmp_path)
    card = read_card(tmp_path)
    assert (card.format_version, card.trained_in_format) == (3, version)
    assert f"earlier format {version}" in card.gain_from_retraining()
    assert set(card.model["plan"]["normaliser"]) == set(Normaliser.model_fields)
