"""Running the real workflow in a scratch project, and timing it."""

import argparse
import csv
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import yaml

from unclump import ROOT

SCRATCH = ROOT / "results/benchmarks"


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--mirror", type=Path, help="a folder that holds the public datasets")
    result.add_argument("--cores", type=int, default=2)
    return result


class Project:
    def __init__(self, name, config, options):
        self.folder, self.cores = SCRATCH / name, options.cores
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.folder / "config").mkdir(parents=True)
        mirror = {"mirror": str(options.mirror.resolve())} if options.mirror else {}
        (self.folder / "config/config.yaml").write_text(yaml.safe_dump(config | mirror))

    def command(self, *arguments):
        snakemake = [sys.executable, "-m", "snakemake", "-s", ROOT / "workflow/Snakefile"]
        return [*snakemake, "--cores", str(self.cores), "--rerun-incomplete", *arguments]

    def run(self, *arguments):
        """Seconds taken, and the peak memory of the largest process in GiB."""
        return measured(self.command(*arguments), self.folder)

    def table(self, path):
        with (self.folder / "results" / path).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))


def measured(command, folder, environment=None):
    started = time.perf_counter()
    with (folder / "output.txt").open("a") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed; see {folder / 'output.txt'}")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20
