import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from unclump import ROOT
from unclump.io.files import replacing
from unclump.project.code import PACKAGE, imported_by
from unclump.project.demands import demands, training_minutes
from unclump.project.manifests import store_samples
from unclump.samples import Sample
from unclump.settings import Settings, TrainingSettings

CONDA_NAMES = {"matplotlib-base": "matplotlib", "pytorch-cpu": "torch", "pytorch-gpu": "torch"}
IMPORT_NAMES = {
    "pillow": "PIL",
    "pyyaml": "yaml",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = {
    r.name: r.specifier
    for r in map(Requirement, PROJECT["dependencies"])
    if "snakemake" not in r.name
}


def pins(environment):
    content = yaml.safe_load((ROOT / f"envs/{environment}.yaml").read_text())
    assert content["channels"] == ["conda-forge"]
    pairs = (line.split("=") for line in content["dependencies"])
    return {CONDA_NAMES.get(name, name): version for name, version in pairs if name != "python"}


def test_the_environments_are_in_step_with_pyproject():
    science, torch = pins("science"), pins("torch-cpu")
    assert torch == pins("torch-cuda") and set(science) == set(REQUIRED) - {"torch"}
    assert all(version in REQUIRED[name] for name, version in (science | torch).items())
    assert all(science.get(name, version) == version for name, version in torch.items())


def test_each_rules_environment_has_all_that_its_step_imports():
    text = "".join(path.read_text() for path in (ROOT / "workflow/rules").glob("*.smk"))
    steps = re.findall(r"conda:\s+(SCIENCE|TORCH)_ENV.*?code_digest\((.*?)\)", text, re.DOTALL)
    assert len(steps) > 20
    for environment, modules in steps:
        names = {n for module in re.findall(r'"(\w+\.\w+)"', modules) for n in imported_by(module)}
        if "steps.isoo_masks" in names:  # which is only told to rerun with the network's code
            names = imported_by("steps.isoo_masks")
        source = "".join(
            PACKAGE.joinpath(*n.split(".")).with_suffix(".py").read_text() for n in names
        )
        imported = set(re.findall(r"^\s*(?:from|import) (\w+)", source, re.MULTILINE))
        needed = {name for name in REQUIRED if IMPORT_NAMES.get(name, name) in imported}
        assert needed <= set(pins("science" if environment == "SCIENCE" else "torch-cpu")), modules


def test_demands_follow_the_images_and_grow_on_retry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Path("large.tif").open("wb") as file:
        file.truncate(100_000_000)
    batch = [str(store_samples([Sample(name="a", files={"image": Path("large.tif")})]))]
    asked = demands(Settings(), 1000, 10, gpu=True)
    assert [asked["mem_mb"](None, batch, attempt) for attempt in (1, 2)] == [7000, 14000]
    assert [asked["runtime"](None, files, 1) for files in ([], batch)] == [10, 13]
    assert asked["gpu"] == 1 and "gpu" not in demands(Settings(gpu=False), 1, 1, gpu=True)
    assert training_minutes(TrainingSettings(preset="paper"), 1, Settings()) == 1440


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "counts.csv").write_text("old")
    with pytest.raises(OSError, match="No space"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]
