"""`unclump run` on `hela`, from dots to report, beside version 0.2.0. Three seeds each."""

from figures import show
from projects import SCRATCH, Project, parser
from public import samples_of
from releases import unclump_run, versions
from seeds import SEEDS


def run(version, settings, options):
    """The seconds that it takes, and the F1."""
    dataset = {"samples": str(SCRATCH / "public/hela/set/samples.csv"), "match_radius": 5}
    model = {"method": "heatmap", "train": "d"} | settings
    config = {"datasets": {"d": dataset}, "models": {"m": model}}
    project = Project(f"whole_run_{version}", config, options)
    seconds, _ = unclump_run(version, project)
    return seconds, float(project.table("evaluation/m/d/summary.csv")[0]["F1"])


def side_by_side(seed, options):
    (new, f1), (old, old_f1) = (run(version, {"seed": seed}, options) for version in versions())
    return {"s": new, "0.2.0 s": old, "ratio": new / old, "F1": f1, "0.2.0 F1": old_f1}


def main():
    options = parser(__doc__).parse_args()
    samples_of("hela", "train", options.mirror)
    for version in versions():
        run(version, {"steps": 20}, options)  # so that neither is timed while numba compiles
    show("hela", *(side_by_side(seed, options) for seed in SEEDS))
