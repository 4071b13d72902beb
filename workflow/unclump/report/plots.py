"""The style of every plot, and the plots of counts, sizes and scores."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, StrMethodFormatter
from PIL import Image

from unclump.core.arrays import Array
from unclump.core.text import value_order
from unclump.io.files import atomic_path
from unclump.report.palette import BLUE, CYCLE, ORANGE, PURPLE

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=CYCLE),
        "legend.frameon": False,
        "legend.fontsize": 8,
        "figure.constrained_layout.use": True,
        "savefig.dpi": 200,
        "savefig.bbox": "tight",
        "pdf.fonttype": 42,
        "text.parse_math": False,  # class names are the user's text, and may hold a $
    }
)
COLUMN_WIDTH = 3.5  # of a journal, in inches
MOST_LABELS = 48
SAVING: dict[str, dict[str, Any]] = {
    ".pdf": {"metadata": {"CreationDate": None}},  # so that the same plot has the same bytes
    ".png": {"pil_kwargs": {"compress_level": 3}},  # higher levels are slow on photographs
}
Rows = Sequence[Mapping[str, Any]]

VARIANT_STYLES = {"DC": (PURPLE, ":"), "B+I": (ORANGE, "--"), "S+I": (BLUE, "-")}
TOLERANCES = {
    "match_radius": ("F1", "Match radius (pixels)", "F1"),
    "dice_above": ("object_F1", "Least Dice of a match", "Object F1"),
}


def save_figure(figure: Figure, *paths: Path) -> None:
    for path in paths:
        with atomic_path(path) as partial:
            figure.savefig(partial, **SAVING[path.suffix])


def save_plot(figure: Figure, png: Path) -> None:
    """With a PDF beside it."""
    save_figure(figure, png, png.with_suffix(".pdf"))


def set_intensity_scale(axis: Axis, linear_below: float) -> None:
    """Linear within the noise and logarithmic beyond, with those round ticks that have room."""
    set_scale = axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale
    set_scale("asinh", linear_width=linear_below)
    low, high = np.arcsinh(np.divide(axis.get_view_interval(), linear_below))
    places = {0.0: 0.0} if low < 0 < high else {}
    for digit, power, sign in product((1, 5, 2, 3, 7, 1.5), range(9, -7, -1), (1, -1)):
        place = np.arcsinh((tick := sign * digit * 10.0**power) / linear_below)
        has_room = all(abs(place - other) > (high - low) / 7 for other in places.values())
        if low < place < high and has_room:
            places[tick] = place
    axis.set_major_locator(FixedLocator(sorted(places)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))


def counts_figure(counts: pd.DataFrame, columns: Sequence[str]) -> Figure:
    """A histogram of all the counts, then each image's count by each of `columns`."""
    figure = Figure(figsize=(7.2, 2.3 * (1 + len(columns))))
    first, *others = figure.subplots(1 + len(columns), squeeze=False)[:, 0]
    low, high = min(counts["count"], default=0), max(counts["count"], default=0)
    width = (high - low) // 25 + 1
    first.hist(
        counts["count"], np.arange(low - width - 0.5, high + 2 * width, width).tolist(), color=BLUE
    )
    first.xaxis.set_major_locator(MaxNLocator(integer=True))
    first.set(xlabel="Objects in an image", ylabel="Images")
    first.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes, column in zip(others, columns, strict=True):
        _by_group(axes, counts, column)
    return figure


def _by_group(axes: Axes, counts: pd.DataFrame, column: str) -> None:
    groups = {str(value): rows["count"] for value, rows in counts.groupby(column)}
    names = sorted(groups, key=value_order)
    for place, name in enumerate(names):
        spread = np.linspace(-0.25, 0.25, len(groups[name]) + 2)[1:-1]
        axes.plot(place + spread, groups[name], "o", color=BLUE, markersize=3, alpha=0.6)
    means, places = [groups[name].mean() for name in names], np.arange(len(names))
    axes.hlines(means, places - 0.35, places + 0.35, color=ORANGE, label="Mean")
    step = len(names) // MOST_LABELS + 1
    labels = [textwrap.fill(name, 24) or "(empty)" for name in names[::step]]
    axes.set_xticks(places[::step], labels, rotation=90 if len("".join(labels)) > 60 else 0)
    axes.set(xlabel=column, ylabel="Objects in an image", ylim=(0, 1.1 * counts["count"].max() + 1))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def sizes_figure(areas: Mapping[str, Array], label: str) -> Figure:
    figure = Figure(figsize=(7.2, 2.6))
    axes = figure.subplots()
    every = np.concatenate([[], *areas.values()])
    # An area is a whole number of pixels, so each bin must span a whole number of those steps.
    step = np.median(gaps) if len(gaps := np.diff(np.unique(every))) else 1.0
    low, high = (every.min(), every.max()) if len(every) else (0, 0)
    width = step * ((high - low) / step // 40 + 1)
    edges = np.arange(low - step / 2, high + width, width)
    for name, values in areas.items():
        axes.hist(
            values,
            edges.tolist(),
            histtype="step",
            linewidth=1.4,
            label=f" {name} ({len(values):,})",
        )
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel=label, ylabel="Objects")
    if areas:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def worst_figure(images: Sequence[tuple[str, Mapping[str, Image.Image]]]) -> Figure:
    """A row for each named image, with its titled pictures."""
    figure = Figure(figsize=(7.2, 0.2 + 4 * len(images)))
    parts = figure.subfigures(len(images) or 1, squeeze=False)[:, 0]
    for part, (name, pictures) in zip(parts, images, strict=False):
        part.suptitle(textwrap.fill(name, 90), fontsize=9, fontweight="bold")
        for axes, (title, picture) in zip(part.subplots(1, 2), pictures.items(), strict=True):
            axes.imshow(picture)
            axes.set_title(title)
            axes.axis("off")
    return figure


def plot_precision_recall(axes: Axes, curves: Rows, chosen: Rows) -> None:
    """A line per variant as τ varies, and a dot where the model's τ puts it."""
    for point in chosen:
        colour, dashes = VARIANT_STYLES[point["variant"]]
        line = [row for row in curves if row["variant"] == point["variant"]]
        recall, precision = ([row[name] for row in line] for name in ("recall", "precision"))
        # Past its best recall, a variant only merges cells, and its line would double back.
        end = recall.index(max(recall)) + 1 if recall else 0
        label = f"{point['variant']}, F1 {point['F1']:.3f}"
        axes.plot(recall[:end], precision[:end], dashes, color=colour, label=label)
        axes.plot(point["recall"], point["precision"], "o", color=colour, markersize=4)
    lowest = (
        min([0.55, *(point[name] for point in chosen for name in ("recall", "precision"))]) - 0.05
    )
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(lowest, 1), ylim=(lowest, 1.005), aspect=1)
    axes.grid(alpha=0.2)


def precision_recall_figure(curves: Rows, chosen: Rows) -> Figure:
    figure = Figure(figsize=(3.6, 3.6))
    axes = figure.subplots()
    plot_precision_recall(axes, curves, chosen)
    axes.legend(loc="lower left", frameon=True)
    axes.set_title(f"Scored on {chosen[0]['split']} images")
    return figure


def tolerance_figure(rows: Rows) -> Figure:
    """F1 against how strict a match must be, with a line per class."""
    kinds = [kind for kind in TOLERANCES if any(kind in row for row in rows)]
    figure = Figure(figsize=(4.4 * len(kinds), 3))
    for axes, kind in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        score, across, up = TOLERANCES[kind]
        for name in dict.fromkeys(row["class"] for row in rows if kind in row):
            line = [(row[kind], row[score]) for row in rows if kind in row and row["class"] == name]
            axes.plot(*zip(*line, strict=True), "o-", markersize=3, label=f" {name}")
        axes.set(
            xlabel=across, ylabel=up, ylim=(0, 1.02), title=f"Scored on {rows[0]['split']} images"
        )
        axes.grid(alpha=0.2)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
