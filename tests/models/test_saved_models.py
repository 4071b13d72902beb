"""Tiny models, saved once in each format version. Never regenerate them: they must keep opening."""

import json
from pathlib import Path
from typing import get_args

import dirt
import numpy as np
import pytest

import unclump
from unclump.core.settings import MethodName
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.points import point_scores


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


@pytest.mark.parametrize("method", get_args(MethodName))
@pytest.mark.parametrize(
    "kind", [dirt.speck, dirt.padding, dirt.hot_pixels], ids=lambda k: k.__name__
)
def test_a_model_in_format_1_is_not_fooled_by_dirt_either(method, kind):
    model, field = unclump.load(Path(__file__).with_name("format_1") / method), clumped_cells(5)
    fields = field, kind(field, np.random.default_rng(0))
    clean, dirty = (point_scores([(f.objects, model.predict(f.image))], 4)["F1"] for f in fields)
    assert dirty > clean - 0.05 > 0.5
