"""The oldest libraries that pyproject.toml allows. `.ci/run` tries the newest."""

import subprocess

import pytest

from unclump import ROOT


@pytest.mark.slow
def test_the_readers_pass_at_the_lower_bounds():
    subprocess.run([ROOT / ".ci/readers", "3.11", "lowest-direct"], check=True)
