"""The tables of how well cells are found and outlined."""

import dirt
import numpy as np

from doc_tables.cells import cell, code, entries, figures, ranged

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


ANNOTATED = {"/0": "dots alone", "/20": "20 outlines", "": "all outlines"}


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
    harder = {
        "step_5": "Volume, where a cell spans three planes and the signal fades with depth",
        "dark": "Volume of dark cells on a bright texture",
    }
    for entry, name in harder.items():
        yield name, ranged("volumes", f"heatmap/{entry}", "error of volume", "+.1%")


def next_images():
    names = {"before": "before", "random": "three at random", "suggested": "three suggested"}
    yield "", *names.values()
    yield "F1", *(ranged("next_images", "F1", name) for name in names)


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
