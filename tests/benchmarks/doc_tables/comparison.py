"""The table and the plot that set unclump beside other tools."""

from matplotlib.figure import Figure

from doc_tables.accuracy import ANNOTATED
from doc_tables.cells import cell, code, entries, figures

OUTLINED = ("monuseg", "dsb2018", "usiigaci")


PEERS = {
    "cellpose": "Cellpose",
    "stardist": "StarDist",
    "watershed": "watershed",
    "sam2": "SAM 2",
    "spotiflow": "Spotiflow",
    "blob_log": "`blob_log`",
    "mask_rcnn": "Mask R-CNN",
}


def _beside(dataset, peer):
    """unclump's figure with the annotation that the peer had."""
    if peer in ("spotiflow", "blob_log"):
        benchmark = "volumes" if dataset == "bbbc050" else "fields"
        return figures().get((benchmark, f"heatmap/{dataset}", "F1"))
    if peer == "mask_rcnn":
        entry = f"isoo/{dataset}" + "/no_landmarks" * (dataset == "isbi2015")
    else:
        entry = f"heatmap/{dataset}" + "/0" * (peer == "sam2")
    return figures().get(("outlines", entry, "object_F1"))


def peers():
    yield (
        "dataset",
        "score",
        "peer",
        "its score",
        "unclump's lead",
        "verdict",
        "its training, s",
        "its s per image",
        "unclump's share of that",
    )
    for entry in entries("peers"):
        dataset, peer, resolution, *weights = entry.split("/")
        if not (ours := _beside(dataset, peer)):
            continue
        lead = ours.mean - figures()["peers", entry, ours.figure].mean
        times = (
            figures().get(("heatmap_speed", dataset, "s")),
            figures().get(("peers", entry, "prediction_s")),
        )
        comparable = all(times) and times[0].hardware == times[1].hardware
        yield (
            code(dataset),
            ours.figure.replace("_", " "),
            " ".join([PEERS[peer], *weights, *["at", resolution] * (resolution != "1")]),
            cell("peers", entry, ours.figure),
            f"{lead:+z.3f}".replace("-", "−"),
            "tie" if abs(lead) <= ours.high - ours.low else "ahead" if lead > 0 else "**lost**",
            cell("peers", entry, "training_s", ".0f"),
            cell("peers", entry, "prediction_s", ".2f"),
            f"{times[0].mean / times[1].mean:.2f}" if comparable else "",
        )


def peers_plot():
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    grid = figure.subplots(1, len(OUTLINED), sharey=True)
    for axes, dataset in zip(grid, OUTLINED, strict=True):
        for x, ending in enumerate(ANNOTATED):
            if not (ours := figures().get(("outlines", f"heatmap/{dataset}{ending}", "object_F1"))):
                continue
            axes.plot([x, x], [ours.low, ours.high], c="C0")
            axes.plot(x, ours.mean, "o", c="C0", ms=5, label="unclump: mean and range")
        for peer, x, style in (
            ("cellpose", 2.2, "C1s"),
            ("stardist", 2.2, "C2^"),
            ("sam2", 0.2, "C3D"),
        ):
            runs = (e for e in entries("peers") if e.startswith(f"{dataset}/{peer}/"))
            best = max(figures()["peers", entry, "object_F1"].mean for entry in runs)
            axes.plot(x, best, style, mfc="none", label=PEERS[peer])
        axes.set(title=dataset, xlim=(-0.4, 2.5), ylim=(0, 1))
        axes.set_xticks(range(3), ANNOTATED.values())
        axes.grid(axis="y", alpha=0.3)
    grid[0].set_ylabel("object F1")
    key = {line.get_label(): line for line in grid[0].lines if line.get_marker() != "None"}
    figure.legend(key.values(), key, loc="outside upper center", ncols=len(key))
    return figure
