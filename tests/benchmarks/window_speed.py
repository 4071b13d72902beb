"""The seconds from pressing Train to seeing outlines, with one dotted `hela` image."""

import shutil
import sys
import time

from figures import show
from projects import SCRATCH, parser
from public import samples_of

from unclump import ROOT
from unclump.io.examples import read_example

ROUNDS = 3


def main():
    sys.path.append(str(ROOT / "tests/viewer"))
    from drive import User

    samples = samples_of("hela", "train", parser(__doc__).parse_args().mirror)
    shutil.rmtree(folder := SCRATCH / "window", ignore_errors=True)
    folder.mkdir()
    for sample in samples:
        shutil.copy(sample.files["image"], folder)
    dots = read_example(samples[0]).objects.points
    user = User(folder)
    user.canvas.dots.add(dots[:, ::-1])
    user.press("finished")
    for number in range(1, ROUNDS + 1):
        started, user.longest_pause = time.perf_counter(), 0
        user.train()
        row = {
            "s": time.perf_counter() - started,
            "longest pause": user.longest_pause,
        }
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
