import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from unclump import ROOT
from unclump.core.samples import Sample
from unclump.core.settings import Settings, TrainingSettings
from unclump.io.files import atomic_path
from unclump.pipeline.events import Event, send
from unclump.pipeline.reruns.digests import imported_by, source_code
from unclump.pipeline.reruns.records import store_samples
from unclump.pipeline.resources import JobResources, training_minutes

CONDA_NAMES = {"matplotlib-base": "matplotlib", "pytorch-cpu": "torch", "pytorch-gpu": "torch"}
IMPORT_NAMES = {
    "pillow": "PIL",
    "pyyaml": "yaml",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
ON_THE_HOST = ("snakemake", "rich", "psutil", "threadpoolctl")  # which submits the jobs
REQUIRED = {
    r.name: r.specifier
    for r in map(Requirement, PROJECT["dependencies"])
    if not r.name.startswith(ON_THE_HOST)
}
SAM2 = {r.name: r.specifier for r in map(Requirement, PROJECT["optional-dependencies"]["sam2"])}


def pins(environment):
    content = yaml.safe_load((ROOT / f"envs/{environment}.yaml").read_text())
    assert content["channels"] == ["conda-forge"]
    *conda, _, pip = content["dependencies"]
    pairs = (re.split("=+", line) for line in conda + pip["pip"])
    return {CONDA_NAMES.get(name, name): version for name, version in pairs if name != "python"}


def test_the_environments_are_in_step_with_pyproject():
    science, torch = pins("science"), pins("torch-cpu")
    assert torch == pins("torch-cuda") and set(science) == set(REQUIRED) - {"torch"}
    assert set(SAM2) <= set(torch) - set(REQUIRED)
    assert all(version in (REQUIRED | SAM2)[name] for name, version in (science | torch).items())
    assert all(science.get(name, version) == version for name, version in torch.items())


def modules_of_step(step, is_run=True):
    """What another step imports inside its functions is needed only when that step is run."""
    pattern = r"^ *from unclump\.([\w.]+)" if is_run else r"^from unclump\.([\w.]+)"
    imported = re.findall(pattern, source_code(step), re.MULTILINE)
    return {step}.union(
        *(
            modules_of_step(name, False) if name.startswith("pipeline.steps") else imported_by(name)
            for name in imported
        )
    )


def test_each_rules_environment_has_all_that_its_step_imports():
    text = "".join(path.read_text() for path in (ROOT / "workflow/rules").glob("*.smk"))
    steps = re.findall(r"conda:\s+(SCIENCE|TORCH)_ENV.*?code_digest\((.*?)\)", text, re.DOTALL)
    assert len(steps) > 20
    for environment, modules in steps:
        step, *others = re.findall(r'"([\w.]+)"', modules)
        # A second step is named only so that the rule reruns with it.
        methods = [module for module in others if module.startswith("methods.")]
        names = modules_of_step(step).union(*map(imported_by, methods))
        source = "".join(map(source_code, names))
        imported = set(re.findall(r"^\s*(?:from|import) (\w+)", source, re.MULTILINE))
        needed = {name for name in REQUIRED if IMPORT_NAMES.get(name, name) in imported}
        assert needed <= set(pins("science" if environment == "SCIENCE" else "torch-cpu")), modules


def demands(settings, *amounts, **options):
    return JobResources(settings, lambda rule, _: Path(f"{rule}.log"))(*amounts, **options)


def test_demands_follow_the_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Path("large.tif").open("wb") as file:
        file.truncate(100_000_000)
    batch = [str(store_samples([Sample(name="a", files={"image": Path("large.tif")})]))]
    asked = demands(Settings(), 1000, 10)
    assert asked["mem_mb"](None, batch, 1, "rule") == 7000
    assert [asked["runtime"](None, files, 1, "rule") for files in ([], batch)] == [10, 13]


@pytest.mark.parametrize(
    ("causes", "memory", "minutes"),
    [
        (["other", "other"], 1000, 10),
        (["time", "time"], 1000, 40),
        (["memory", "time"], 2000, 20),
        (["other"], 2000, 20),  # the second try was killed without a word
    ],
)
def test_a_retry_asks_for_more_of_only_what_was_lacking(
    tmp_path, monkeypatch, causes, memory, minutes
):
    monkeypatch.chdir(tmp_path)
    for log, cause in [*(("rule.log", cause) for cause in causes), ("another.log", "other")]:
        monkeypatch.setenv("UNCLUMP_LOG", log)
        send(Event("failure", cause))
    asked = demands(Settings(), 1000, 10)
    assert [asked[name](None, [], 3, "rule") for name in ("mem_mb", "runtime")] == [memory, minutes]


def test_training_time_follows_each_methods_own_steps_up_to_the_limit():
    minutes = [training_minutes(TrainingSettings(method=name)) for name in ("heatmap", "isoo")]
    assert minutes == [33, 30]
    longest = training_minutes(TrainingSettings(method="isoo", preset="paper"))
    assert demands(Settings(), 1, longest)["runtime"](None, [], 1, "rule") == 1440


def test_a_gpu_is_asked_for_in_one_way_or_not_at_all():
    def asked(**settings):
        resources = demands(Settings(**settings), 1, 1, gpu=True)
        return {name: resources[name] for name in ("gpu", "gres") if name in resources}

    assert asked() == {"gpu": 1} and asked(gpu=False, slurm={"gres": "gpu:1"}) == {}
    assert asked(slurm={"gres": "gpu:a100:1"}) == {"gres": "gpu:a100:1"}


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "counts.csv").write_text("old")
    with pytest.raises(OSError, match="No space"), atomic_path(path) as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]
