"""The table and the plot of the benchmark against peers."""

from matplotlib.figure import Figure

from unclump.figures.style import save_figure
from unclump.io.tables import write_rows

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
    """A panel per dataset: unclump's score by the number of images, and each peer's with all."""
    datasets = list(dict.fromkeys(row["dataset"] for row in rows))
    figure = Figure(figsize=(2.3 * len(datasets), 2.9))
    for axes, dataset in zip(figure.subplots(1, len(datasets), sharey=True), datasets, strict=True):
        here = sorted((row for row in rows if row["dataset"] == dataset), key=_images)
        ours = [row for row in here if row["name"] in OURS]
        score = "F1" if "F1" in ours[0] else "object_F1"
        axes.plot(list(map(_images, ours)), [row[score] for row in ours], "o-", label="unclump")
        for peer in (row for row in here if score in SCORES.get(row["name"], ())):
            index = list(SCORES).index(peer["name"])
            label = NAMES[peer["name"]].strip("`")
            axes.plot(peer["images"], peer[score], "sv^D"[index], c=f"C{index + 1}", label=label)
        axes.set(xscale="log", title=f"{dataset}: {score.replace('_', ' ')}")
        ticks = [f"{row['images']}\n{row['annotated']}" for row in ours]
        axes.set_xticks(list(map(_images, ours)), ticks)
        axes.minorticks_off()
        axes.grid(axis="y", alpha=0.3)
        axes.legend(loc="lower left")
    figure.supxlabel("annotated images, and the objects in them", fontsize=9)
    return figure


def _images(row):
    return row["images"]


def _errors(row, score):
    return row[score] if score == "FNo" else 1 - row[score]
