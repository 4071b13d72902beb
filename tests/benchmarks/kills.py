"""Kills a run at random moments, and compares its tables with an unbroken run's."""

import contextlib
import os
import random
import signal
import subprocess
import time

import psutil
from figures import show
from projects import Project, parser

from unclump.datasets.demo import write_demo

CONFIG = {
    "datasets": {"leaves": {"samples": "leaves/samples.csv"}},
    "models": {"model": {"method": "isoo", "train": "leaves", "steps": 150}},
    "batch_size": 12,
}
TABLES = ("counts.csv", "objects.csv", "instances.json")
# A kill follows each of these lines, by up to so many seconds.
MOMENTS = [
    ("Training on", 12, 20),
    ("Training on", 3, 12),
    ("rule isoo_predict", 2, 4),
    ("rule export", 0, 1),
]


def kill_after(project, line, delay):
    """As a node failure would: every process at once, with no chance to tidy up."""
    process = subprocess.Popen(
        project.command(),
        cwd=project.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    last = next(text for text in process.stdout if line in text)
    time.sleep(delay)
    for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(member.pid, signal.SIGKILL)
    process.wait()
    project.run("--unlock")
    print(f"Killed {delay:.1f} s after: {last.strip()}")


def main():
    options, tables = parser(__doc__).parse_args(), []
    for name, moments in (("unbroken", []), ("killed", MOMENTS)):
        project = Project(name, CONFIG, options)
        write_demo("demo_leaves", project.folder / "leaves/samples.csv", train=4, test=30)
        for line, *seconds in moments:
            kill_after(project, line, random.uniform(*seconds))
        project.run()
        tables.append(
            [(project.folder / "results/predictions/model/leaves" / t).read_bytes() for t in TABLES]
        )
    show("same bytes", {name: a == b for name, a, b in zip(TABLES, *tables, strict=True)})
