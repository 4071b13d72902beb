"""`unclump run` on `hela`, from dots to report, beside version 0.1.0. Needs git."""

import os
import sys

from heatmap_speed import OLD, unpack_release
from projects import SCRATCH, Project, measured, parser, show
from public import samples_of

from unclump import ROOT


def main():
    options = parser(__doc__).parse_args()
    unpack_release()
    samples_of("hela", "train", options.mirror)
    dataset = {"samples": str(SCRATCH / "public/hela/set/samples.csv"), "match_radius": 5}
    config = {"datasets": {"d": dataset}, "models": {"m": {"method": "heatmap", "train": "d"}}}
    seconds = []
    for name, code in ("now", ROOT), ("0.1.0", OLD):
        project = Project(f"whole_run_{name}", config, options)
        os.environ["PYTHONPATH"] = str(code / "workflow")
        command = [sys.executable, "-c", "from unclump.cli import main; main()", "run"]
        seconds.append(measured([*command, "--cores", str(options.cores)], project.folder)[0])
        f1 = float(project.table("evaluation/m/d/summary.csv")[0]["F1"])
        show({"version": name, "s": seconds[-1], "F1": f1})
    show({"ratio": seconds[0] / seconds[1]})
