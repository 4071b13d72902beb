"""Sorting a table's objects: the limits that leave some out, and the gate of each marker."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage, special

from unclump.core.arrays import Array
from unclump.core.design import Gate
from unclump.core.errors import InputError
from unclump.core.settings import SIZES, Filters, Marker, Rows
from unclump.imaging.channels import channel_index
from unclump.io.config import parse_arguments

REASONS = {"border": "at the border", "small": "too small", "large": "too large"}

FEWEST_CONTROLS = 20
NEGATIVE_SHARE = 0.995
# The controls' spread is read at this quantile, which is worth so many degrees of freedom for each.
SPREAD_QUANTILE, SPREAD_EFFICIENCY = 0.84, 0.25
LEAST_SEPARATION = 0.2  # the share above the gate in positive controls, less that in negative ones
LEAST_RING = 0.5  # in the background's σ, so that a dark ring does not make a ratio of noise huge
RATIO_NOISE = 0.3
VISIBLE_DENSITY = 0.3  # unlike a brightness, an optical density has a scale of its own
DENSITY_NOISE = 0.15  # so much of a counterstain can pass for DAB, as no two labs' colours agree

BINS = 320
WIDTHS = (5, 11, 21, 41, 81)  # of the windows that values are counted in, in bins
DEEPEST_SHARE = 0.5  # a valley holds at most this much of the lower peak
LEAST_SURPRISE = 3.8  # in standard errors; many windows are tried, so two would be far too few
LEAST_POPULATION = 0.005  # fewer are debris
LEAST_FURTHER = 0.03  # likewise for a third population


def filter_objects(table: pd.DataFrame, **limits: Any) -> pd.DataFrame:
    """The rows within a dataset's limits, such as `min_area=20` or `exclude_border=True`."""
    return table[exclusion_reasons(table, parse_arguments(Filters, limits)) == ""]


def exclusion_reasons(table: pd.DataFrame, filters: Filters) -> Array:
    """(n,) why each object is left out: one of the REASONS, a column that `keep` limits, or "".

    The first that applies counts. An object with no value, such as the area of a dot, passes.
    """
    tests = {reason: np.zeros(len(table), bool) for reason in REASONS}
    if filters.exclude_border:
        tests["border"] |= table["touches_border"].to_numpy()
    for size, (least, most) in filters.limits.items():
        if size not in table:
            needed = "'pixel_size_um'" + (" and 'z_step_um'" if "volume" in size else "")
            raise InputError(
                f"has no pixel size, which a limit in {SIZES[size]} needs; set {needed}"
            )
        tests["small"] |= table[size].to_numpy() < (least or 0)
        tests["large"] |= table[size].to_numpy() > (most or np.inf)
    for name, limits in filters.keep.items():
        values = table[_column(name, table)].to_numpy()
        tests[name] = values < (-np.inf if limits.min is None else limits.min)
        tests[name] |= values > (np.inf if limits.max is None else limits.max)
    return np.select(list(tests.values()), list(tests), "")


def _column(name: str, table: pd.DataFrame) -> str:
    """A channel may be given by its number, whatever the table calls it."""
    known = list(table.select_dtypes("float"))
    if name not in known and (parts := re.fullmatch(r"(.*mean|total|ring)_(.+)", name)):
        channels = channels_of(known)
        name = f"{parts[1]}_{channels[channel_index(parts[2], channels)]}"
    if name not in known:
        raise InputError(f"has no measurement '{name}' to keep objects by, only {', '.join(known)}")
    return name


def gate(table: pd.DataFrame, name: str, **settings: Any) -> pd.DataFrame:
    """The table with a marker's value, as `{name}_value`, and with its call, as `{name}`.

    `table` has all of an experiment's objects, and any columns that name its controls. `settings`
    are a marker's. The result's `attrs["gates"][name]` says where the gate lies, and why.
    """
    marker = parse_arguments(Marker, settings)
    values = marker_values(table, marker)
    noise, glow = noise_and_glow(faint_levels(table, marker))
    is_known = np.isfinite(values)
    negative, positive = (
        values[_rows_like(table, rows) & is_known] for rows in (marker.negative, marker.positive)
    )
    found = find_gate(marker, values[is_known], noise, negative, positive, glow)
    if found.above is None:
        raise InputError(f"{name} has no gate, since {found.source}")
    result = apply_gate(table, name, marker, found)
    result.attrs["gates"] = table.attrs.get("gates", {}) | {name: found}
    return result


def apply_gate(table: pd.DataFrame, name: str, marker: Marker, gate: Gate) -> pd.DataFrame:
    """The call is missing where there is no gate, or no value."""
    values = marker_values(table, marker)
    above = np.nan if gate.above is None else gate.above
    calls = pd.arrays.BooleanArray(values > above, np.isnan(values - above))
    return table.assign(**{f"{name}_value": values, name: calls})


def _rows_like(table: pd.DataFrame, wanted: Rows) -> Array:
    chosen = np.full(len(table), bool(wanted))
    for column, values in wanted.items():
        if column not in table:
            raise InputError(f"the table has no column '{column}' to find the controls by")
        texts = table[column].astype(str)
        if absent := set(values).difference(texts):
            raise InputError(f"no object has the {column} '{min(absent)}'")
        chosen &= texts.isin(values).to_numpy()
    return chosen


def channels_of(columns: Iterable[str]) -> list[str]:
    return [column.removeprefix("mean_") for column in columns if column.startswith("mean_")]


def channel_of(marker: Marker, columns: Iterable[str]) -> str:
    """The name of its channel or its stain among a table's columns."""
    names = channels_of(columns)
    if marker.stain and marker.stain not in names:
        raise InputError(f"the table has no {marker.stain}; measure with stain='{marker.stain}'")
    return marker.stain or names[channel_index(str(marker.channel), names)]


def faint_levels(table: pd.DataFrame, marker: Marker) -> Array:
    """(n, 2) the noise of the marker's channel, and each ring's level above the background."""
    channel = channel_of(marker, table)
    glow = table[f"ring_{channel}"] - table[f"background_{channel}"]
    return np.column_stack([table[f"noise_{channel}"], glow])


def noise_and_glow(levels: Array) -> tuple[float, float]:
    """From `faint_levels`: the pixels' noise, and how much of the cells' glow it could hide.

    A glow that is fainter than the noise counts as background in a crowded field, though not in a
    sparse one.
    """
    known = levels[np.isfinite(levels).all(axis=1)]
    if not len(known):
        return 0.0, 0.0
    noise = float(np.median(known[:, 0]))
    return noise, float(np.clip(np.quantile(known[:, 1], 0.95), 0, noise))


def marker_values(table: pd.DataFrame, marker: Marker) -> Array:
    """(n,) mean intensity above the background, or a ratio of two. NaN where there are no pixels.

    Where the stain shows no cell, the nucleus stands for the cell and the ring for its cytoplasm.
    Leaving such objects out would leave out the negative ones, if that stain is the marker's.
    """
    channel = channel_of(marker, table)
    if marker.channel and _is_bright_field(table):
        raise InputError(
            "is a bright-field image, in which more stain is darker in every colour, so no marker"
            f" can take the channel '{marker.channel}'. For a brown stain, set 'stain: dab'"
        )

    def signal(kind: str) -> Array:
        if f"{kind}_{channel}" not in table:
            raise InputError(f"the table has no whole cells, which '{marker.measure}' needs")
        return np.asarray(table[f"{kind}_{channel}"] - table[f"background_{channel}"])

    if marker.measure == "ratio":
        inside = signal("mean").clip(0)
        least = np.maximum(LEAST_RING * table[f"noise_{channel}"].to_numpy(), 1e-3 * inside + 1e-30)
        return inside / np.maximum(signal("ring"), least)
    values = signal("ring" if marker.measure in ("ring", "cytoplasm") else "mean")
    if marker.measure in ("cell", "cytoplasm"):
        in_cell = signal(f"{marker.measure}_mean")
        return np.where(np.isnan(in_cell), values, in_cell)
    return values


def _is_bright_field(table: pd.DataFrame) -> bool:
    """Whether it is of a colour image whose objects are darker than their background."""
    colours = [name for name in channels_of(table) if name != "dab"]
    return len(colours) == 3 and all(
        (table[f"background_{c}"] - table[f"mean_{c}"] > table[f"noise_{c}"]).mean() > 0.5
        for c in colours
    )


def find_gate(
    marker: Marker, values: Array, noise: float, negative: Array, positive: Array, glow: float = 0
) -> Gate:
    """From all a dataset's finite `values`, those of its controls, and its `noise_and_glow`."""
    least_gap = RATIO_NOISE if marker.measure == "ratio" else DENSITY_NOISE if marker.stain else 0
    noise, glow = (least_gap, 0) if least_gap else (noise, glow)
    linear = _linear_below(values, noise)
    if marker.above is not None:
        gate = Gate(above=marker.above, source="as set")
    elif not marker.negative:
        gate = _between_populations(values, linear, has_zero=marker.measure != "ratio")
        if marker.stain and marker.measure != "ratio" and gate.above is None:
            source = f"where brown starts to show, since {gate.source}"
            gate = Gate(above=VISIBLE_DENSITY, source=source, is_doubtful=True)
    elif min(len(negative), len(positive if marker.positive else negative)) < FEWEST_CONTROLS:
        source = f"its controls hold under {FEWEST_CONTROLS} objects. Name more, or set 'above'"
        gate = Gate(above=None, source=source)
    elif marker.positive:
        gate = _between_controls(negative, positive)
    else:
        gate = _above_controls(negative, linear, least_gap, glow)
    return gate.model_copy(update={"linear_below": linear})


def _linear_below(values: Array, noise: float) -> float:
    """On a scale that were logarithmic near 0, noise about 0 would look like two populations."""
    below_zero = -values[values < 0]
    spread = 4 * np.median(below_zero) if len(below_zero) else 0.0
    return float(max(noise, spread, 1e-3 * np.abs(values).max(initial=0)) or 1.0)


def _above_controls(negative: Array, linear: float, least_gap: float, glow: float) -> Gate:
    """The bound that a further negative object stays under, given the bulk of the controls.

    Their highest values would be set by a fibre or a few rounded cells. The bound is Student's, so
    it is wider for few objects. It is raised by the `glow` that crowded controls may hide, and lies
    at least `least_gap` above their median.
    """
    scaled, count = np.arcsinh(negative / linear), len(negative)
    middle, upper = np.quantile(scaled, [0.5, SPREAD_QUANTILE])
    spread = (upper - middle) / special.ndtri(SPREAD_QUANTILE)
    factor = special.stdtrit(SPREAD_EFFICIENCY * count, NEGATIVE_SHARE) * math.sqrt(1 + 1 / count)
    above = max(np.sinh(middle + factor * spread) * linear + glow, np.median(negative) + least_gap)
    share = np.mean(negative > above)
    source = f"beyond the spread of {count:,} negative controls, of which {share:.1%} exceed it"
    return Gate(above=above, source=source)


def _between_controls(negative: Array, positive: Array) -> Gate:
    every = np.unique(np.concatenate([negative, positive]))
    below = [
        np.searchsorted(np.sort(one), every, "right") / len(one) for one in (negative, positive)
    ]
    separation = below[0] - below[1]
    if separation.max() < LEAST_SEPARATION:
        source = "its positive controls are hardly above its negative ones. Check the channel"
        return Gate(above=None, source=source)
    # The middle of all the gates that part them about as well as any.
    best = np.flatnonzero(separation >= separation.max() - (1 - NEGATIVE_SHARE) * 2)
    above = (every[best[0]] + every[min(best[-1] + 1, len(every) - 1)]) / 2
    source = f"between {len(negative):,} negative and {len(positive):,} positive controls"
    return Gate(above=above, source=source)


def _between_populations(values: Array, linear: float, has_zero: bool) -> Gate:
    """Of three populations or more, the dimmest is negative only if it lies at the background."""
    splits = np.sinh(population_splits(np.arcsinh(values / linear))) * linear
    # Groups within the noise about zero are fields whose backgrounds were judged a little apart.
    groups = np.split(np.sort(values), np.searchsorted(np.sort(values), splits))
    splits = splits[np.array([np.median(group) > linear for group in groups[1:]], bool)]
    advice = "Set its 'above', or name its 'negative' controls"
    if not len(splits):
        return Gate(above=None, source=f"the data show no two populations. {advice}")
    if len(splits) == 1:
        return Gate(above=splits[0], source="between the data's two populations")
    shares = " and ".join(f"{np.mean(values > split):.0%} above {split:.4g}" for split in splits)
    count = "three" if len(splits) == 2 else len(splits) + 1
    if has_zero and np.median(values[values <= splits[0]]) < linear:
        source = f"just above the dimmest of the data's {count} populations, with {shares}"
        return Gate(above=splits[0], source=source, is_doubtful=True)
    return Gate(above=None, source=f"the data show {count} populations, with {shares}. {advice}")


def population_splits(values: Array) -> list[float]:
    """The bottoms of the valleys in the values' histogram that are too deep for chance, in order.

    The first to be taken is the one that explains most variance, as in Otsu's method, which alone
    would split a single population too. Each side is then searched again.
    """
    if not len(values) or not np.ptp(limits := np.quantile(values, [0.001, 0.999])):
        return []
    edges = np.linspace(limits[0], limits[1], BINS + 1)
    middles = (edges[1:] + edges[:-1]) / 2

    def splits_in(part: Array, least_share: float) -> list[float]:
        counts = np.histogram(part, edges)[0]
        candidates = (float(middles[k]) for width in WIDTHS for k in _valleys(counts, width))
        explained = {}
        for split in candidates:
            low, high = part[part <= split], part[part > split]
            if min(len(low), len(high)) >= least_share * len(values):
                explained[split] = len(low) * len(high) * (high.mean() - low.mean()) ** 2
        if not explained:
            return []
        best = max(explained, key=explained.__getitem__)
        below, above = (
            splits_in(p, LEAST_FURTHER) for p in (part[part <= best], part[part > best])
        )
        return [*below, best, *above]

    return splits_in(values, LEAST_POPULATION)


def _valleys(counts: Array, width: int) -> Iterator[int]:
    near = np.convolve(counts, np.ones(width, int), "same")
    peak = np.minimum(np.maximum.accumulate(near), np.maximum.accumulate(near[::-1])[::-1])
    is_deep = near < DEEPEST_SHARE * peak
    # Narrow windows are many, so chance gives both a higher peak and a lower valley among them.
    surprise = math.sqrt(LEAST_SURPRISE**2 + 4 * math.log(max(WIDTHS[-2] / width, 1)))
    is_sure = peak - near > surprise * np.sqrt(peak + near)
    smooth = ndimage.gaussian_filter1d(near * 1.0, width / 2)
    for (span,) in ndimage.find_objects(ndimage.label(is_deep)[0]):
        if is_sure[span].any():
            lowest = np.flatnonzero(smooth[span] <= smooth[span].min() + 1e-9)
            yield span.start + int(lowest[len(lowest) // 2])
