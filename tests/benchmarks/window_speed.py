"""The seconds from pressing Train to seeing outlines, with one dotted `hela` image."""

import re
import shutil
import subprocess
import sys
import time

from figures import show
from projects import SCRATCH, parser
from public import samples_of
from releases import environment, versions

from unclump import ROOT
from unclump.io.examples import read_example


def earlier_rounds(mirror):
    """The seconds of each round in version 0.2.0, from its own copy of this benchmark."""
    script = versions()["0.2.0"] / "tests/benchmarks/run.py"
    command = [sys.executable, script, "window_speed", *["--mirror", mirror] * bool(mirror)]
    output = subprocess.check_output(command, env=environment("0.2.0"), text=True)
    return list(map(float, re.findall(r"\| s ([\d.]+)", output)))


def main():
    mirror = parser(__doc__).parse_args().mirror
    earlier = earlier_rounds(mirror)
    sys.path.append(str(ROOT / "tests/viewer"))
    from drive import User

    samples = samples_of("hela", "train", mirror)
    shutil.rmtree(folder := SCRATCH / "window", ignore_errors=True)
    folder.mkdir()
    for sample in samples:
        shutil.copy(sample.files["image"], folder)
    dots = read_example(samples[0]).objects.points
    user = User(folder)
    user.canvas.dots.add(dots[:, ::-1])
    user.wait(lambda: user.canvas.found is not None)
    user.press("finished")
    if user.panel.offer.visible:  # the base found something that has no dot
        user.press("reject_found")
    for number, old in enumerate(earlier, 1):
        started, user.longest_pause = time.perf_counter(), 0
        user.train()
        seconds = time.perf_counter() - started
        row = {"s": seconds, "0.2.0 s": old, "ratio": seconds / old}
        row["longest pause"] = user.longest_pause
        show(
            f"round {number}",
            row | {"outlined": len(user.canvas.found.outlined), "dots": len(dots)},
        )
        user.wait(
            lambda: (
                len(user.panel.sample_list.examined) == len(samples)
                and user.panel.background.is_idle
            )
        )
    user.choose(user.lines[0].partition(" ")[0])
    user.wait(lambda: user.canvas.found is not None)
    user.press("correct")
    user.wait(lambda: user.panel.background.is_idle)
    user.viewer.screenshot(folder / "window.png", canvas_only=False, flash=False)
