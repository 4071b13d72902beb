"""docs/benchmarks.csv: the latest value of each figure, and the commit and hardware behind it."""

import os
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from unclump import ROOT

TABLE = ROOT / "docs/benchmarks.csv"
KEY = ["benchmark", "entry", "figure"]


def read_figures():
    return pd.read_csv(TABLE, dtype={"entry": str, "commit": str})


def show(entry, *runs):
    """Print the figures of an entry's runs. Under run.py, also keep their mean and range."""
    by_name = {name: np.array([run[name] for run in runs], float) for name in runs[0]}
    rows = pd.DataFrame(
        {"figure": name, "mean": values.mean(), "low": values.min(), "high": values.max()}
        for name, values in by_name.items()
    )
    print(
        entry, rows.to_string(index=False, header=False, float_format="%.3f"), sep="\n", flush=True
    )
    if benchmark := os.environ.get("UNCLUMP_BENCHMARK"):
        keep(rows.assign(benchmark=benchmark, entry=str(entry), runs=len(runs)))


def keep(rows):
    """In place of any earlier values of the same figures."""
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True)
    rows = rows.assign(commit=commit.strip(), hardware=hardware())
    with FileLock(ROOT / "results/benchmarks.lock"):
        table = pd.concat([read_figures(), rows]).drop_duplicates(KEY, keep="last")
        table.sort_values(KEY[:2], kind="stable").to_csv(TABLE, index=False, float_format="%.5g")


def hardware():
    """With the CPU's family, since a virtual machine may give several generations one name."""
    about = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    family = f" (family {about['cpu family']})" if "cpu family" in about else ""
    return f"{os.cpu_count()} × {about.get('model name', platform.machine())}{family}"
