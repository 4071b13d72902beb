"""Tiny models, saved once in each format version. Never regenerate them: they must keep opening."""

import json
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import unclump
from unclump.card import FORMAT_VERSION
from unclump.settings import Method


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("method", get_args(Method))
def test_a_saved_model_still_predicts_the_same(version, method):
    folder = Path(__file__).with_name(f"format_{version}")
    found = unclump.load(folder / method).predict(unclump.read_image(folder / "image.png"))
    x, y, area = np.transpose(json.loads((folder / "expected.json").read_text())[method])
    np.testing.assert_allclose(found.points.T, [x, y], atol=0.1)
    np.testing.assert_allclose([outline.area for outline in found.outlines], area, atol=1)
