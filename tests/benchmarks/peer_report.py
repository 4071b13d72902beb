"""The table and the plot of the benchmark against peers."""

import math

from matplotlib.figure import Figure

from unclump.figures.style import save_figure
from unclump.io.tables.delimited import write_rows

NAMES = {
    "spotiflow": "Spotiflow",
    "blob_log": "`blob_log`",
    "mask_rcnn": "Mask R-CNN",
    "watershed": "watershed",
}
# What each peer is compared on. Lower is better for FNo alone.
SCORES = {
    "spotiflow": ["F1"],
    "blob_log": ["F1"],
    "watershed": ["object_F1"],
    "mask_rcnn": ["object_F1", "FNo", "DC"],
}
OURS = ("heatmap", "isoo")
HEADER = [
    "dataset",
    "score",
    "unclump",
    "peer",
    "its score",
    "errors",
    "training, s",
    "s per image",
]


def write_report(rows, folder):
    write_rows(folder / "scores.csv", rows)
    lines = [HEADER, ["---"] * len(HEADER), *comparisons(rows)]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    (folder / "peers.md").write_text(table, encoding="utf-8")
    save_figure(learning_curves(rows), folder / "peers.png")
    print(f"{table}\nThe plot is {folder / 'peers.png'}")


def comparisons(rows):
    """A line per peer and score. "errors" is unclump's as a share of the peer's."""
    ours = {row["dataset"]: row for row in sorted(rows, key=_images) if row["name"] in OURS}
    for peer in (row for row in rows if row["name"] not in OURS):
        own = ours[peer["dataset"]]
        for score in SCORES[peer["name"]]:
            share = _errors(own, score) / _errors(peer, score)
            yield [
                f"`{peer['dataset']}`",
                score.replace("_", " "),
                f"{own[score]:.3f}",
                NAMES[peer["name"]],
                f"{peer[score]:.3f}",
                f"{share:.2f}" if share < 1 else f"**{share:.2f}, lost**",
                f"{own['training_s']:.0f} and {peer['training_s']:.0f}",
                f"{own['prediction_s']:.3f} and {peer['prediction_s']:.3f}",
            ]


def learning_curves(rows):
    """unclump's score by the number of images, and each peer's with all of them."""
    peers = [row for row in rows if row["name"] not in OURS]
    panels = list(dict.fromkeys((peer["dataset"], SCORES[peer["name"]][0]) for peer in peers))
    figure = Figure(figsize=(8, 5))
    grid = figure.subplots(2, math.ceil(len(panels) / 2), sharey=True)
    for axes, (dataset, score) in zip(grid.flat, panels, strict=False):
        _panel(axes, sorted((row for row in rows if row["dataset"] == dataset), key=_images), score)
        axes.set_title(f"{dataset}: {score.replace('_', ' ')}")
    key = {line.get_label(): line for axes in grid.flat for line in axes.lines}
    figure.legend(key.values(), key, loc="outside upper center", ncols=len(key))
    figure.supxlabel("annotated images, and the objects in them", fontsize=9)
    return figure


def _panel(axes, rows, score):
    ours = [row for row in rows if row["name"] in OURS]
    axes.plot(list(map(_images, ours)), [row[score] for row in ours], "o-", label="unclump")
    for index, name in enumerate(SCORES, 1):
        look = {"marker": " sv^D"[index], "c": f"C{index}", "ls": "", "ms": 8, "mfc": "none"}
        for peer in (row for row in rows if row["name"] == name and SCORES[name][0] == score):
            axes.plot(peer["images"], peer[score], label=NAMES[name].strip("`"), **look)
    axes.set(xscale="log", xlim=(0.8, 1.3 * ours[-1]["images"]))
    axes.set_xticks(list(map(_images, ours)), [f"{r['images']}\n{r['annotated']}" for r in ours])
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)


def _images(row):
    return row["images"]


def _errors(row, score):
    return row[score] if score == "FNo" else 1 - row[score]
