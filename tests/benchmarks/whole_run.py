"""`unclump run` on `hela`, from dots to report, beside version 0.1.0. Needs git."""

import os
import sys

from heatmap_speed import OLD, unpack_release
from projects import SCRATCH, Project, measured, parser, show
from public import samples_of

from unclump import ROOT


def run(name, code, settings, options):
    """The seconds that it takes, and the F1."""
    dataset = {"samples": str(SCRATCH / "public/hela/set/samples.csv"), "match_radius": 5}
    model = {"method": "heatmap", "train": "d"} | settings
    config = {"datasets": {"d": dataset}, "models": {"m": model}}
    project = Project(f"whole_run_{name}", config, options)
    os.environ["PYTHONPATH"] = str(code / "workflow")
    command = [sys.executable, "-c", "from unclump.cli import main; main()", "run"]
    seconds = measured([*command, "--cores", str(options.cores)], project.folder)[0]
    return seconds, float(project.table("evaluation/m/d/summary.csv")[0]["F1"])


def main():
    options = parser(__doc__).parse_args()
    unpack_release()
    samples_of("hela", "train", options.mirror)
    times = []
    for name, code in ("now", ROOT), ("0.1.0", OLD):
        run(name, code, {"steps": 100}, options)  # so that neither is timed while numba compiles
        seconds, f1 = run(name, code, {}, options)
        times.append(seconds)
        show({"version": name, "s": seconds, "F1": f1})
    show({"ratio": times[0] / times[1]})
