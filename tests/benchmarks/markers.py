"""Percent positive through the workflow, for `dsb2018` nuclei with a made marker. Three seeds."""

from collections import defaultdict

import numpy as np
import tifffile
from projects import SCRATCH, Project, parser, show
from public import samples_of
from seeds import model_for

from unclump.datasets.demo_plate import marker_channel
from unclump.io.examples import read_example
from unclump.io.tables.delimited import write_rows

SHARES = {"control": 0.0, "low": 0.1, "middle": 0.35, "high": 0.7}
MARKERS = {
    "automatic": {"channel": 2},
    "controlled": {"channel": 2, "negative": {"treatment": "control"}},
}


def write_plate(folder, examples):
    """Every test image under every treatment. Returns each treatment's true percentage."""
    rng, rows, truth = np.random.default_rng(0), [], defaultdict(list)
    for treatment, share in SHARES.items():
        for index, example in enumerate(examples):
            positive = rng.random(len(example.objects)) < share
            truth[treatment] += positive.tolist()
            pixels = [example.image[..., 0], marker_channel(example.objects, positive, rng)]
            rows.append({"image": f"{treatment}_{index}.tif", "treatment": treatment})
            path = folder / rows[-1]["image"]
            tifffile.imwrite(path, np.stack(pixels), imagej=True, metadata={"axes": "CYX"})
    write_rows(folder / "samples.csv", rows)
    return {treatment: 100 * np.mean(own) for treatment, own in truth.items()}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--keep", action="store_true", help="use the models of an earlier run")
    options = arguments.parse_args()
    models = {}
    for seed in range(3):
        model_for("heatmap/dsb2018/0", seed, options)
        folder = SCRATCH / f"models/heatmap_dsb2018_0_{seed}"
        models[f"seed{seed}"] = {"load": str(folder), "predict": "plate"}
    plate = {"samples": "samples.csv", "channels": [1], "markers": MARKERS}
    config = {"datasets": {"plate": plate | {"replicate": "treatment"}}, "models": models}
    project = Project("markers", config, options)
    examples = list(map(read_example, samples_of("dsb2018", "test", options.mirror)))
    truth = write_plate(project.folder, examples)
    project.run(*(f"results/predictions/{model}/plate/groups.csv" for model in models))
    found = defaultdict(list)
    for row in (row for m in models for row in project.table(f"predictions/{m}/plate/groups.csv")):
        found[row["value"], row["measure"]].append(float(row["mean"] or "nan"))
    for treatment, percent in truth.items():
        own = {name: found[treatment, f"percent_{name}"] for name in MARKERS}
        spreads = {k: f"{np.mean(v):.1f} ({min(v):.1f} to {max(v):.1f})" for k, v in own.items()}
        show({"treatment": treatment, "true": percent} | spreads)
