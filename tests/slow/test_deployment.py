"""Conda and Slurm, for real. docs/cluster.md lists what these need."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import generated_slide, rows_of, snakemake, write
from unclump import ROOT
from unclump.datasets.demo import write_demo

pytestmark = pytest.mark.slow

# Shared by the tests and kept between runs, since building the environments takes minutes.
CONDA = ("--conda-prefix", ROOT / ".snakemake/conda")
CONFIG = """
datasets:
  cells: {samples: cells/samples.csv}
models:
  dots: {method: heatmap, train: cells, steps: 60}
slurm: {partition: plain, gpu_partition: cards, account: lab}
"""
SLIDE_CONFIG = """
datasets:
  slides: {images: slides, channels: [1], tissue: true}
models:
  base: {pretrained: true, diameter: 16, predict: slides}
gpu: false
slurm: {partition: plain, account: lab}
"""
PROFILE = (ROOT / "profiles/slurm/config.yaml").read_text()


def run(*command, ok=True, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert (result.returncode == 0) == ok, result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The folder of programs of an environment that has Snakemake and none of the science."""
    assert shutil.which("conda"), "conda must be on the PATH"
    folder = tmp_path_factory.mktemp("host")
    run(sys.executable, "-m", "venv", folder)
    pip = (folder / "bin/python", "-m", "pip", "install", "--quiet")
    run(*pip, "snakemake>=9.27,<10", "pydantic")
    run(*pip, "--no-deps", ROOT)
    run(folder / "bin/python", "-c", "import numpy", ok=False)
    return folder / "bin"


def test_the_demo_passes_under_conda_from_a_bare_host(host, tmp_path):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    output = run(
        host / "snakemake",
        "-s",
        ROOT / "Snakefile",
        "--cores",
        "1",
        "--sdm",
        "conda",
        *CONDA,
        cwd=tmp_path,
    )
    scores = re.findall(r"test images: (?:object )?F1 ([\d.]+)", output)
    assert len(scores) == 3 and min(map(float, scores)) > 0.9


def on_slurm(project, *arguments, ok=True):
    """The run's output, and each job's fields as Slurm recorded them, with its rule."""
    state = project / "slurm_state"
    shutil.rmtree(state, ignore_errors=True)
    state.mkdir()
    command = [Path(sys.executable).with_name("unclump"), "run", "--profile=slurm", *CONDA]
    command += [
        "--slurm-status-command",
        "squeue",
        "--slurm-init-seconds-before-status-checks",
        "2",
    ]
    command += ["--seconds-between-status-checks", "2", *arguments]
    output = run(Path(__file__).with_name("with_slurm.sh"), state, *command, cwd=project, ok=ok)
    jobs = [
        dict(re.findall(r"(\w+)=(\S*)", line))
        for line in (state / "jobs.txt").read_text().splitlines()
    ]
    return output, [job | {"rule": re.search(r"rule_(\w+)", job["StdOut"])[1]} for job in jobs]


@pytest.fixture
def project(tmp_path):
    assert shutil.which("slurmctld") and os.geteuid() == 0, "needs root, and Slurm installed"
    run(Path(sys.executable).with_name("unclump"), "init", tmp_path)
    write_demo("demo_cells", tmp_path / "cells/samples.csv", train=3, test=2, size=160)
    write(tmp_path / "config/config.yaml", CONFIG)
    snakemake(tmp_path, "prepare", "--sdm", "conda", *CONDA)
    return tmp_path


def test_a_cluster_without_gpus_gives_the_counts_of_a_local_run(project):
    options = ("--config", "gpu=false", "--set-threads", "heatmap_train=2")
    snakemake(project, *options, cores=2)
    counts = project / "results/predictions/dots/cells/counts.csv"
    local = rows_of(counts)
    shutil.rmtree(project / "results")
    _, jobs = on_slurm(project, *options)
    assert rows_of(counts) == local
    assert {"read_samples", "heatmap_train", "heatmap_predict", "export"} <= {
        j["rule"] for j in jobs
    }
    assert {(j["JobState"], j["Partition"], j["Account"]) for j in jobs} == {
        ("COMPLETED", "plain", "lab")
    }
    assert not any("gpu" in str(job.get("TresPerJob")) for job in jobs)
    # Back on the login node, without conda, the cluster's model is kept.
    assert "heatmap_train" not in snakemake(project, "--dry-run")


@pytest.mark.parametrize("gres", ["", "gres: 'gpu:1', "])
def test_gpu_rules_alone_ask_for_one_and_fail_without_it_with_no_more_on_retry(project, gres):
    write(project / "config/config.yaml", CONFIG.replace("slurm: {", "slurm: {" + gres))
    # Without conda, so that no CUDA environment need be built for a GPU that is not real.
    write(project / "slurm/config.yaml", PROFILE.replace("software-deployment-method: conda", ""))
    output, jobs = on_slurm(project, "--retries", "1", ok=False)
    assert "promised a GPU" in output[-900:]
    first, second = (job for job in jobs if job["rule"] == "heatmap_train")
    for job in jobs:
        on_card = job["rule"] == "heatmap_train"
        assert (
            ("gpu" in job.get("TresPerNode" if gres else "TresPerJob", ""))
            == (job["Partition"] == "cards")
            == on_card
        )
    assert first["TimeLimit"] == second["TimeLimit"] == "00:16:00" and first["NumCPUs"] == "4"
    memory = [int(job["MinMemoryNode"].rstrip("M")) for job in (first, second)]
    assert memory[1] == memory[0] >= 4000


def test_a_slide_in_two_cluster_jobs_gives_the_objects_of_a_local_run(tmp_path):
    assert shutil.which("slurmctld") and os.geteuid() == 0, "needs root, and Slurm installed"
    cells, _ = generated_slide(tmp_path / "slides/a.ome.tif")
    write(tmp_path / "config/config.yaml", SLIDE_CONFIG)
    write(tmp_path / "slurm/config.yaml", PROFILE.replace("software-deployment-method: conda", ""))
    table = "results/predictions/base/slides/objects.csv"
    snakemake(tmp_path, table)
    local = rows_of(tmp_path / table)
    shutil.rmtree(tmp_path / "results")
    _, jobs = on_slurm(tmp_path, table)
    assert rows_of(tmp_path / table) == local and len(local) == len(cells)
    assert [job["rule"] for job in jobs].count("heatmap_predict_tiles") == 2
    assert {job["JobState"] for job in jobs} == {"COMPLETED"}
