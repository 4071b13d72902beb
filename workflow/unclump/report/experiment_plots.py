"""Which plots a dataset gets, with their captions and tables; and those of plates and gates."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from unclump.core.arrays import Array
from unclump.core.design import Gate
from unclump.core.settings import SIZES, Marker
from unclump.core.text import WELL_ROWS, well_position
from unclump.io.files import safe_file_name
from unclump.io.tables import as_cell
from unclump.report.condition_plots import (
    Conditions,
    curves_figure,
    distribution_figure,
    effects_figure,
    means_figure,
)
from unclump.report.palette import BLUE, ORANGE, VERMILION
from unclump.report.plots import counts_figure, set_intensity_scale, sizes_figure
from unclump.report.results import DatasetTables, PlotEntry, by_condition, read_result_table
from unclump.report.wording import (
    SIZE_LABELS,
    answer_title,
    marker_label,
    measure_label,
    replicate_noun,
    span,
)

PLATES = ((8, 12), (16, 24), (32, 48))
HISTOGRAM_BINS = 60
MOST_CONDITIONS, MOST_VIOLINS, MOST_CURVES = 400, 48, 48  # in one figure

# From a marker's values, its gate and its settings: a picture of the cells nearest to the gate.
StripMaker = Callable[[pd.DataFrame, float, Marker], tuple[Figure, pd.DataFrame]]


class Plot(NamedTuple):
    entry: PlotEntry
    figure: Figure
    table: pd.DataFrame


def read_objects(tables: DatasetTables) -> pd.DataFrame:
    """Those columns of objects.csv that are plotted."""
    design = tables.analysis.design
    wanted = {"sample", "object", "class", *SIZE_LABELS}
    wanted |= {f"{name}_value" for name in design.markers} | {f"foci_{n}" for n in design.foci}
    names = "sample", "class"  # read as text first, or those that look like numbers become numbers
    return pd.read_csv(
        tables.folder / "objects.csv",
        usecols=wanted.__contains__,
        dtype=dict.fromkeys(names, str),
        keep_default_na=False,
        na_values=[""],
    ).astype(dict.fromkeys(names, "category"))


def counts_plot(tables: DatasetTables) -> Figure:
    """By each column that is no factor, such as `site`, where a trend would be an artefact."""
    images, plan = tables.counted, tables.experiment
    # Mouse 1 of one genotype is not mouse 1 of another.
    skipped = {*plan.factors, *plan.replicate, plan.well} - set(plan.plates)
    columns = [name for name in tables.analysis.columns.values() if name not in skipped]
    most = min(len(images) - 1, MOST_CONDITIONS)
    return counts_figure(images, [name for name in columns if 1 < images[name].nunique() <= most])


def sizes_plot(objects: pd.DataFrame) -> Figure:
    in_pixels, in_um = ("volume", "volume_um3") if "volume" in objects else ("area", "area_um2")
    sizes = objects.dropna(subset=in_pixels)
    column = in_um if in_um in sizes and sizes[in_um].notna().all() else in_pixels
    areas = {name: rows.to_numpy() for name, rows in sizes.groupby("class", observed=True)[column]}
    return sizes_figure(areas, f"{in_pixels.title()} ({SIZES[column]})")


def dataset_plots(
    tables: DatasetTables, objects: pd.DataFrame, strip_at_gate: StripMaker
) -> Iterator[Plot]:
    factors = tables.factors
    values = list(by_condition(tables.table("conditions"), factors))
    conditions = Conditions(factors, values, tables.controls)
    if factors and len(values) <= MOST_CONDITIONS:
        yield from _mean_plots(tables, conditions)
    if tables.experiment.dose:
        yield from _curve_plots(tables, conditions)
    elif len(values) <= MOST_CONDITIONS:
        yield from _effect_plots(tables, conditions)
    if len(values) <= MOST_VIOLINS:
        yield from _distribution_plots(tables, conditions, objects)
    yield from _plate_plots(tables)
    yield from _gate_plots(tables, objects, strip_at_gate)


def _mean_plots(tables: DatasetTables, conditions: Conditions) -> Iterator[Plot]:
    factors, replicates = tables.factors, tables.table("replicate_values")
    for measure in tables.measures:
        label = measure_label(measure, tables.analysis.design)
        means = tables.table("conditions", measure)
        caption = f"{answer_title(tables, measure)}. Each point is one {replicate_noun(tables)}"
        caption += f" (n = {span(means['n'], 'd')})."
        if means["low"].notna().any():
            caption += " Bars show the mean and its 95% confidence interval."
        caption += " Controls are grey." if conditions.controls else ""
        name = f"{safe_file_name(measure)}_by_{safe_file_name('_and_'.join(factors))}"
        table = replicates[[*factors, "replicate", measure]].merge(
            means[[*factors, "n", "mean", "low", "high"]], on=factors
        )
        figure = means_figure(conditions, means, replicates, measure, label)
        yield Plot(PlotEntry("conditions", name, caption, measure), figure, table)


def _effect_plots(tables: DatasetTables, conditions: Conditions) -> Iterator[Plot]:
    for measure in tables.main_measures:
        effects = tables.table("effects", measure).dropna(subset="mean")
        if effects.empty:
            continue
        label = measure_label(measure, tables.analysis.design)
        caption = (
            f"{label}: each condition's difference from its control, with its 95% confidence"
            f" interval ({', '.join(effects['comparison'].unique())})."
        )
        axis = f"{label.replace('(%)', '(percentage points)')}, difference from control"
        entry = PlotEntry("effects", safe_file_name(f"effect_{measure}"), caption, measure)
        yield Plot(entry, effects_figure(conditions, effects, axis), effects)


def _curve_plots(tables: DatasetTables, conditions: Conditions) -> Iterator[Plot]:
    others = tables.factors[:-1]
    points = read_result_table(tables.work / "dose_points.csv", others)
    for measure in tables.main_measures:
        curves = tables.table("dose_response", measure)
        if not 0 < len(curves) <= MOST_CURVES:
            continue
        label = measure_label(measure, tables.analysis.design)
        caption = f"{label} against {tables.experiment.dose}."
        caption += f" Each point is one {replicate_noun(tables)}."
        if curves["ec50"].notna().any():
            caption += " Curves are four-parameter logistic fits. A ring marks the EC50, and its"
            caption += " bar the 95% confidence interval."
        if curves["ec50"].isna().any():
            caption += " A dotted line joins the means of a series that has no EC50."
        entry = PlotEntry("curves", safe_file_name(f"dose_response_{measure}"), caption, measure)
        table = points[[*others, "dose", "unit", "replicate", measure]]
        yield Plot(entry, curves_figure(conditions, curves, points, measure, label), table)


def _distribution_plots(
    tables: DatasetTables, conditions: Conditions, objects: pd.DataFrame
) -> Iterator[Plot]:
    """With no factor, only foci: sizes and markers have histograms of their own."""
    design, factors = tables.analysis.design, tables.factors
    labels = {f"foci_{name}": measure_label(f"foci_{name}", design) for name in design.foci}
    if factors:
        labels |= {f"{n}_value": marker_label(n, marker) for n, marker in design.markers.items()}
        labels |= {size: label[0].upper() + label[1:] for size, label in SIZE_LABELS.items()}
    gates = {f"{name}_value": gate for name, gate in tables.analysis.gates.items()}
    # Each object's replicate, as a number: a plate has millions of objects.
    samples = tables.table("design").query("replicate != ''")
    keys = [*factors, "replicate"]
    replicates = samples[keys].drop_duplicates(ignore_index=True)
    numbers = samples.groupby(keys, sort=False).ngroup().set_axis(samples["sample"].map(as_cell))
    replicate_of = objects["sample"].map(numbers).astype(float)
    for column in (name for name in labels if name in tables.measures and name in objects):
        per_replicate = objects[column].dropna().groupby(replicate_of)
        table = replicates.join(per_replicate.size().rename("n_objects"), how="inner")
        table[f"median_{column}"] = per_replicate.median()
        values, medians = {}, {}
        for condition, rows in by_condition(table, factors).items():
            values[condition] = np.concatenate(list(map(per_replicate.get_group, rows.index)))
            medians[condition] = rows[f"median_{column}"]
        gate = gates.get(column)
        figure = distribution_figure(conditions, values, medians, labels[column], gate)
        caption = f"{labels[column]}, over {table['n_objects'].sum():,} objects."
        caption += f" Each point is the median of one {replicate_noun(tables)}."
        caption += " The dashed line is the gate." if gate and gate.above is not None else ""
        name = safe_file_name(f"distribution_{column}")
        yield Plot(PlotEntry("distribution", name, caption, column), figure, table)


def _plate_plots(tables: DatasetTables) -> Iterator[Plot]:
    """Each measure has one colour scale for all plates."""
    if len(wells := pd.DataFrame(tables.experiment.wells)) < 2:
        return
    for plate, rows in wells.groupby("plate"):
        for measure in tables.main_measures:
            label = measure_label(measure, tables.analysis.design)
            name = safe_file_name("_".join(filter(None, ["plate", plate, measure])))
            entry = PlotEntry("plate", name, f"{label}. A cross marks a warning.", measure)
            figure = plate_figure(rows, measure, label, (0, wells[measure].max() or 1))
            yield Plot(entry, figure, rows[["plate", "well", "images", "marked_images", measure]])


def _gate_plots(
    tables: DatasetTables, objects: pd.DataFrame, strip_at_gate: StripMaker
) -> Iterator[Plot]:
    for name, gate in tables.analysis.gates.items():
        marker = tables.analysis.design.markers[name]
        cells = objects[["sample", "object", f"{name}_value"]].dropna()
        if cells.empty:
            continue
        label, bins = marker_label(name, marker), histogram(cells.iloc[:, 2].to_numpy(), gate)
        yield Plot(
            PlotEntry("gate", f"gate_{name}", f"{label}."), gate_figure(bins, gate, label), bins
        )
        if gate.above is not None:
            caption = f"The cells nearest to the gate of {name}, in the marker's channel."
            strip = strip_at_gate(cells, gate.above, marker)
            yield Plot(PlotEntry("gate", f"cells_{name}", caption), *strip)


def plate_figure(wells: pd.DataFrame, measure: str, label: str, limits: Sequence[float]) -> Figure:
    """One plate. A cross marks a well with a warning, and a dash one with images but no value."""
    positions = np.array([well_position(well) for well in wells["well"]])
    shape = next(size for size in PLATES if (positions < size).all())
    values = np.full(shape, np.nan)
    values[tuple(positions.T)] = wells[measure]
    figure = Figure(figsize=(3.6, 2.9))
    axes = figure.subplots()
    colours = colormaps["viridis"].with_extremes(bad="#f0f0f0")
    shown = axes.pcolormesh(
        *(np.arange(side) for side in shape[::-1]),
        values,
        cmap=colours,
        edgecolors="white",
        linewidth=4 / shape[0],
    )
    shown.set_clim(*limits)
    figure.colorbar(shown, label=textwrap.fill(label, 50), location="bottom", aspect=35)
    for which, sign in ((wells["marked_images"] > 0, "x"), (wells[measure].isna(), "_")):
        axes.plot(*positions[which].T[::-1], sign, color=VERMILION, markersize=48 / shape[0])
    step = shape[0] // 8
    axes.set_xticks(range(0, shape[1], step), map(str, range(1, shape[1] + 1, step)))
    axes.set_yticks(range(0, shape[0], step), WELL_ROWS[: shape[0] : step])
    axes.set(aspect=1, ylim=(shape[0] - 0.5, -0.5), title=textwrap.fill(wells["plate"].iloc[0], 50))
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=8)
    axes.spines[:].set_visible(False)
    return figure


def histogram(values: Array, gate: Gate) -> pd.DataFrame:
    """In bins that are even on the scale that gates are sought on. The gate is one of the edges."""
    scaled = np.arcsinh(values / gate.linear_below)
    split = np.arcsinh((gate.above or 0) / gate.linear_below)
    width = (np.ptp(scaled) or 1) / HISTOGRAM_BINS
    first, last = (
        np.floor((scaled.min() - split) / width) - 1,
        np.ceil((scaled.max() - split) / width),
    )
    edges = np.sinh(split + width * np.arange(first, last + 2)) * gate.linear_below
    return pd.DataFrame(
        {"from": edges[:-1], "to": edges[1:], "objects": np.histogram(values, edges)[0]}
    )


def gate_figure(bins: pd.DataFrame, gate: Gate, label: str) -> Figure:
    figure = Figure(figsize=(3.6, 2.6))
    axes = figure.subplots()
    is_above = bins["from"] + bins["to"] > 2 * (np.inf if gate.above is None else gate.above)
    colours = np.where(is_above, ORANGE, BLUE)
    axes.bar(bins["from"], bins["objects"], bins["to"] - bins["from"], align="edge", color=colours)
    if gate.above is not None:
        axes.axvline(gate.above, color="black", linewidth=1)
        axes.set_title(f"Gate: {gate.above:.4g}")
    set_intensity_scale(axes.xaxis, gate.linear_below)
    axes.set(xlabel=textwrap.fill(label, 50), ylabel="Objects")
    return figure


def strip_figure(rows: dict[str, list[tuple[float, Image.Image]]], across: int) -> Figure:
    """A titled row of (value, picture of a cell) for each side of a gate."""
    figure = Figure(figsize=(3.6, 2.6))
    parts = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for part, (title, cells) in zip(parts, rows.items(), strict=True):
        part.suptitle(title, fontsize=9)
        panels = part.subplots(1, across, gridspec_kw={"wspace": 0})
        for axes in panels:
            axes.axis("off")
        for axes, (value, picture) in zip(panels, cells, strict=False):
            axes.imshow(picture)
            axes.set_title(f"{value:.4g}", fontsize=8)
    return figure
