"""Writes the tables of docs/benchmarks.md, and its plot, from docs/benchmarks.csv.

A line `<!-- NAME -->` on the page is followed by the table that the function of that name gives.
"""

import re
from functools import cache, partial

import dirt
import numpy as np
from figures import read_figures
from matplotlib.figure import Figure
from releases import RELEASE

from unclump import ROOT

PAGE = ROOT / "docs/benchmarks.md"
SEEN = {
    "coelho_3t3": "Other fluorescent nuclei",
    "coelho_u2os": "Other fluorescent nuclei, U2OS among them",
    "deepcell_nuclei": "Other fluorescent nuclei",
    "deepcell_ecoli": "Only generated",
    "hela": "Only generated",
    "vgg_cells": "Only generated",
    "adipocytes": "Only generated",
    "monuseg": "Other H&E",
    "brca_m2c": "Other H&E",
    "bm_graz": "Other H&E",
    "dsb2018": "**Yes, with this set's training images**",
    "usiigaci": "**Yes, with this set's training images**",
}
OUTLINED = ("monuseg", "dsb2018", "usiigaci")
ANNOTATED = {"/0": "dots alone", "/20": "20 outlines", "": "all outlines"}
PEERS = {
    "cellpose": "Cellpose",
    "stardist": "StarDist",
    "watershed": "watershed",
    "sam2": "SAM 2",
    "spotiflow": "Spotiflow",
    "blob_log": "`blob_log`",
    "mask_rcnn": "Mask R-CNN",
}


@cache
def figures():
    return {(row.benchmark, row.entry, row.figure): row for row in read_figures().itertuples()}


def entries(benchmark):
    return list(dict.fromkeys(entry for name, entry, _ in figures() if name == benchmark))


def cell(benchmark, entry, figure, style=".3f", spread=False):
    """A figure as text, with its range over the seeds if asked. Empty if it was never measured."""
    if not (row := figures().get((benchmark, entry, figure))):
        return ""
    style = re.sub(r"^\+?", r"\g<0>z", style)  # which prints no negative zero
    text = f"{row.mean:{style}}"
    if spread and row.runs > 1:
        text += f" ({row.low:{style}} to {row.high:{style}})"
    return text.replace("-", "−") + " †" * (row.commit == RELEASE and benchmark != "peers")


def ranged(benchmark, entry, figure, style=".3f"):
    return cell(benchmark, entry, figure, style, spread=True)


def code(entry):
    return ", ".join(f"`{part}`" for part in entry.split("/"))


def no_clicks():
    yield (
        "dataset",
        "has the base seen its kind?",
        "score",
        "bias",
        "diameter found, and true",
        "says that it is unsure",
    )
    for name, seen in SEEN.items():
        sizes = (cell("no_clicks", name, size, ".0f") for size in ("diameter", "true diameter"))
        doubts = {"sure of size": "of the size", "of cells": "of the cells"}
        unsure = [
            say for sure, say in doubts.items() if not figures()["no_clicks", name, sure].mean
        ]
        scores = cell("no_clicks", name, "F1"), cell("no_clicks", name, "bias", "+.0%")
        yield code(name), seen, *scores, ", ".join(filter(None, sizes)), " and ".join(unsure)


def ordinary_fields():
    yield (
        "method and dataset",
        "F1",
        "count error",
        "bias",
        "training, s",
        "most objects in an empty field",
    )
    for entry in entries("fields"):
        kinds = dirt.empty_fields(np.random.default_rng(0), 16)
        empty = [figures().get(("fields", entry, f"empty: {kind}")) for kind in kinds]
        yield (
            code(entry),
            ranged("fields", entry, "F1"),
            ranged("fields", entry, "count error", ".1f"),
            cell("fields", entry, "bias", "+.1%"),
            cell("fields", entry, "training s", ".0f"),
            f"{max(row.high for row in empty):.0f}" if all(empty) else "",
        )


def dirty_fields():
    tried = [entry for entry in entries("fields") if cell("fields", entry, "lost: speck")]
    yield "", *map(code, tried)
    for kind in (*dirt.DIRT, *dirt.NOISE):
        name = kind.__name__
        yield name.replace("_", " "), *(cell("fields", entry, f"lost: {name}") for entry in tried)


def _curve(entry, start):
    """The last word of each figure whose name has this start, and the figure's name."""
    names = [figure for *key, figure in figures() if key == ["curves", entry]]
    return {name.split()[-1]: name for name in names if name.startswith(start)}


def noise_curves():
    yield "", "strengths", "F1 lost"
    for kind in dirt.NOISE:
        curve = _curve("heatmap/dsb2018", f"F1 lost: {kind.__name__}")
        lost = (cell("curves", "heatmap/dsb2018", name) for name in curve.values())
        yield kind.__name__.replace("_", " "), ", ".join(curve), ", ".join(lost)


def cover_curve():
    yield "cover, after training on 7%", *_curve("heatmap/cover", "count")
    for what in "count", "mean area":
        names = _curve("heatmap/cover", what).values()
        yield f"error of the {what}", *(cell("curves", "heatmap/cover", n, "+.1%") for n in names)


def brightness_curve():
    curve = _curve("heatmap/brightness", "points off")
    yield "share of bright cells, after training on 40%", *curve
    rows = (figures()["curves", "heatmap/brightness", name] for name in curve.values())
    yield "the largest error of any seed, in points", *(f"{max(r.high, -r.low):.1f}" for r in rows)


def outlines():
    def both(entry):
        scores = (
            ranged("outlines", entry, "object_F1"),
            cell("outlines", entry, "area_error", "+.0%"),
        )
        return ", ".join(filter(None, scores))

    yield "", *ANNOTATED.values()
    for name in SEEN:
        if any(cells := [both(f"heatmap/{name}{ending}") for ending in ANNOTATED]):
            yield code(name), *cells


def average_precision():
    """The published figures are Archit and Pape's."""
    published = {
        "monuseg": ("0.125", "0.302", "0.373"),
        "dsb2018": ("0.484", "0.634", "0.656"),
        "usiigaci": ("0.291", "0.167", "0.445"),
    }
    yield "", "no clicks", "dots alone", "all outlines", "Cellpose 3", "CellSAM", "Cellpose-SAM"
    for name in SEEN:
        if base := cell("no_clicks", name, "mean AP"):
            ours = (ranged("outlines", f"heatmap/{name}{end}", "mean AP") for end in ("/0", ""))
            yield code(name), base, *ours, *published.get(name, [""] * 3)


def overlapping():
    names = {
        "isoo/isbi2015": "`isbi2015`: `isoo`, with the nuclei as landmarks",
        "isoo/isbi2015/no_landmarks": "`isbi2015`: `isoo`, without",
        "heatmap/isbi2015": "`isbi2015`: `heatmap`",
        "isoo/bbbc010": "`bbbc010`: `isoo`",
    }
    yield "where objects overlap", "object F1", "FNo"
    for entry, name in names.items():
        yield name, ranged("outlines", entry, "object_F1"), ranged("outlines", entry, "FNo")


def embryos():
    names = {
        "base": "The base, with no clicks",
        "heatmap": "`heatmap`, from dots",
        "blob_log": "`blob_log`",
        "watershed": "Otsu and watershed",
    }
    yield (
        "`bbbc050`, within 9 pixels",
        "F1",
        "F1 without labels under 100 voxels",
        "object F1",
        "error of volume",
        "training, s",
    )
    for tool, name in names.items():
        key = "volumes", f"{tool}/bbbc050"
        scores = (ranged(*key, score) for score in ("F1", "F1, tiny labels ignored", "object F1"))
        yield name, *scores, cell(*key, "error of volume", "+.0%"), cell(*key, "training s", ".0f")


def generated_stacks():
    names = {
        "error of volume": "Volume of cells of the same width",
        "error of volume at 0.8 times the width": "Of cells 0.8 times as wide",
        "error of volume at 1.3 times the width": "Of cells 1.3 times as wide",
        "spheroid: error of count": "Count of a packed spheroid",
    }
    yield "trained on sparse generated cells with true edges", "error"
    for figure, name in names.items():
        yield name, ranged("volumes", "heatmap/plain", figure, "+.1%")


def clicks():
    yield "dataset", "the user is", "orders that reach the F1", "images", "clicks", "last F1"
    for entry in entries("clicks"):
        _, dataset, way = entry.split("/")
        reached = figures()["clicks", entry, "reached"]
        yield (
            code(dataset),
            way,
            f"{reached.mean * reached.runs:.0f} of {reached.runs}",
            cell("clicks", entry, "images", ".1f"),
            ranged("clicks", entry, "clicks", ".0f"),
            ranged("clicks", entry, "F1"),
        )


def intervals():
    curves = "6 doses", "9 doses", "steep"
    yield "design", "means", "effects", *(f"EC50, {curve}" for curve in curves), "flat", "cut off"
    for entry in entries("intervals"):
        share = partial(cell, "intervals", entry, style=".1%")
        fits = (f"{share(curve)} ({share(curve + ': given', style='.0%')})" for curve in curves)
        yield entry, share("means"), share("effects"), *fits, share("flat"), share("cut off")


def foci():
    columns = {
        "true": "true foci per nucleus",
        "from the noise": "threshold from the noise",
        "from controls": "from the first well",
    }
    yield "nuclei, and their width", "spot's σ", "photons of spot; of nucleus", *columns.values()
    for entry in entries("foci"):
        dataset, sigma, *photons = entry.split("/")
        count, width = (cell("foci", entry, name, ".0f") for name in ("nuclei", "diameter"))
        wells = ([cell("foci", entry, f"{c} {k}", ".2f") for k in range(3)] for c in columns)
        yield f"{count} of `{dataset}`, {width}", sigma, "; ".join(photons), *map(", ".join, wells)


def whole_cells():
    columns = {
        "true": ("cells", ".0f"),
        "found": ("found", ".0f"),
        "object_F1": ("object F1", ".3f"),
        "DC": ("mean Dice of the matches", ".2f"),
    }
    return _plain("whole_cells", "nuclei", columns)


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
        yield (
            code(dataset),
            ours.figure.replace("_", " "),
            " ".join([PEERS[peer], *weights, *["at", resolution] * (resolution != "1")]),
            cell("peers", entry, ours.figure),
            f"{lead:+z.3f}".replace("-", "−") + " †" * (ours.commit == RELEASE),
            "tie" if abs(lead) <= ours.high - ours.low else "ahead" if lead > 0 else "**lost**",
            cell("peers", entry, "training_s", ".0f"),
            cell("peers", entry, "prediction_s", ".2f"),
            f"{times[0].mean / times[1].mean:.2f}" if all(times) else "",
        )


def speed():
    timed = {
        "heatmap_speed": "`heatmap`'s prediction with outlines, for one image of `{}`",
        "isoo_speed": "`isoo`'s prediction of one image of {}²",
        "small_run": "`unclump run` of a saved `{}` model on twelve small images",
        "whole_run": "`unclump run` on `{}`, from dots to report",
        "window_speed": "Train in the window, on one `hela` image: {}",
    }
    yield "`python3 do benchmark`", "what is timed", "s", "version 0.2.0, s", "ratio"
    for name, what in timed.items():
        for entry in entries(name):
            times = (cell(name, entry, figure, ".3g") for figure in ("s", "0.2.0 s"))
            yield code(name), what.format(entry), *times, cell(name, entry, "ratio", ".2f")


def _plain(benchmark, first, columns):
    """A row for each entry that has the `columns`, which give each figure's title and style."""
    yield first, *(title for title, _ in columns.values())
    for entry in entries(benchmark):
        row = [cell(benchmark, entry, name, style) for name, (_, style) in columns.items()]
        if all(row):
            yield entry.rpartition("/")[2], *row


def mser_speed():
    return _plain("mser_speed", "", {"ms": ("ms per image", ".1f"), "ratio": ("ratio", ".2f")})


def million_cells():
    return _plain("million_cells", "step", {"CPU s": ("CPU s", ".0f"), "GiB": ("GiB", ".1f")})


def slide():
    rows = {
        "count": ("Objects, to the nearest ten", ",.0f"),
        "CPU s": ("CPU seconds up to `counts.csv`", ".0f"),
        "all CPU s": ("With the GeoJSON and the report", ".0f"),
        "GiB of the largest job": ("The largest job, GiB", ".1f"),
    }
    yield "", "250 separate images", "the slide", "ratio"
    for figure, (name, style) in rows.items():
        yield (
            name,
            *(cell("slide", f"50000/{run}", figure, style) for run in ("fields/1", "slide/1")),
            cell("slide", "50000/slide over fields", figure),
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


def markdown(header, *rows):
    lines = ["| " + " | ".join(row) + " |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


def with_tables(page):
    def table(match):
        return f"<!-- {match[1]} -->\n" + markdown(*globals()[match[1]]())

    return re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", table, page)


def main():
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    peers_plot().savefig(PAGE.with_name("peers.png"), dpi=110)
