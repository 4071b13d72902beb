"""Pooling objects or images into replicates, and each condition's mean over its replicates.

A table of replicates has a column for each measure. Its index has a level for each factor, and
then the replicate's name. Every other function in this package starts from such a table.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit  # Student's quantile, without scipy.stats' slow import

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.core.text import value_order

CONFIDENCE = 0.95
SIZES = ["images", "marked_images"]
GROUP_COLUMNS = ["by", "value", "measure", "n", "mean", "low", "high", *SIZES]
Columns = str | Sequence[str]


def pool_replicates(
    table: pd.DataFrame,
    measures: Columns,
    by: Columns = (),
    replicate: Columns = "sample",
    denominators: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Each measure's mean over the rows of each replicate, within each condition.

    Args:
        table: a row for each object, or for each image. Missing values are skipped.
        by: the factors. Each combination of their values that occurs is a condition.
        replicate: the columns that together name the unit that was treated on its own.
        denominators: like `table[measures]`, which then holds numerators. Both are added up, so
            that a field of five cells does not weigh as much as one of five hundred.

    Returns:
        A column for each measure, indexed by `by` and then "replicate", in the values' order.
    """
    measures, by, replicate = map(_listed, (measures, by, replicate))
    if absent := [name for name in (*measures, *by, *replicate) if name not in table]:
        raise InputError(f"the table has no column '{absent[0]}'")
    if lacking := table[replicate].isna().any(axis="columns").sum():
        raise InputError(f"{lacking:,} rows have no {' or '.join(replicate)}")
    first, *others = (table[column].astype(str) for column in replicate)
    names = first.str.cat([other.to_numpy() for other in others], sep=" / ") if others else first
    labels = [table[column].astype(object).where(table[column].notna(), "") for column in by]
    keys = pd.MultiIndex.from_arrays([*labels, names], names=[*by, "replicate"])
    values = table[measures].astype(float)
    sides = values, values.notna() if denominators is None else denominators[measures]
    top, under = (sum_by(side, keys) for side in sides)
    return top / under.where(under > 0)


def sum_by(table: pd.DataFrame, keys: pd.MultiIndex) -> pd.DataFrame:
    """The sum of the rows that have each key, in the order of the keys' values."""
    numbers, _ = keys.factorize()
    sums = table.groupby(numbers).sum()
    sums.index = keys[np.unique(numbers, return_index=True)[1]]
    return _in_order(sums)


def condition_means(replicates: pd.DataFrame) -> pd.DataFrame:
    """A row for each condition and measure: `n` replicates, and their `mean`.

    `low` and `high` are Student's 95% interval. One replicate gives none.
    """
    factors = replicates.index.names[:-1]
    values = replicates.rename_axis(columns="measure").stack(future_stack=True)
    groups = values.groupby(level=[*factors, "measure"], sort=False)
    table = groups.agg(n="count", mean="mean", sd="std", least="min").reset_index()
    half = margin(table.pop("sd") / np.sqrt(table["n"]), table["n"] - 1)
    # Counts, sizes and shares cannot be negative. An intensity above its background can.
    is_signed = table["measure"].str.endswith("_value") | (table.pop("least") < 0)
    limits = (
        np.where(is_signed, -np.inf, 0),
        np.where(table["measure"].str.startswith("percent_"), 100, np.inf),
    )
    low, high = (np.clip(table["mean"] + side, *limits) for side in (-half, half))
    return table.assign(low=low, high=high)


def summarise(replicates: pd.DataFrame) -> pd.DataFrame:
    """`condition_means` of a table that starts with the columns SIZES, which are added up."""
    factors = list(replicates.index.names[:-1])
    means = condition_means(replicates.drop(columns=SIZES))
    if not factors:
        return means.assign(**replicates[SIZES].sum())
    return means.merge(replicates[SIZES].groupby(level=factors).sum().reset_index(), on=factors)


def by_one_column(
    replicates: pd.DataFrame, others: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The replicates and the means for each value of the first level, over the `others`.

    A name may recur in several conditions. Nothing tells whether that is one mouse or two, so they
    are neither pooled nor given an interval, and their names say which condition each is of.
    """
    keys = replicates.index.to_frame(index=False)
    values, names = keys.iloc[:, 0].rename("value"), keys.iloc[:, -1]
    is_repeat = pd.concat([values, names], axis="columns").duplicated(keep=False)
    pools: dict[str, list[str]] = {value: [] for value in values.unique()}
    for factor, (_, column) in zip(others, keys.iloc[:, 1:-1].items(), strict=True):
        varies = column.groupby(values).transform("nunique") > 1
        names = names.mask(is_repeat & varies, names + " / " + column)
        for value in values[varies].unique():
            pools[value].append(factor)
    index = pd.MultiIndex.from_arrays([values, names], names=["value", "replicate"])
    replicates = _in_order(replicates.set_axis(index))
    means = summarise(replicates)
    means.loc[means["value"].isin(values[is_repeat]), ["low", "high"]] = float("nan")
    return replicates, means.assign(pools=[", ".join(pools[value]) for value in means["value"]])


def totals(
    counts: pd.DataFrame, values: pd.Series, is_marked: pd.Series, stacks: pd.Series
) -> pd.DataFrame:
    """The sums of the columns of `counts`, which has a row for each image, for each of `values`.

    An unreadable image, whose counts are missing, is no part of any sum or mean. Planes of one of
    the `stacks` share their cells, and have no sum.
    """
    is_read = counts["count"].notna()
    sums = counts.groupby(values).sum(min_count=1).astype("Int64")
    is_repeat = pd.concat([values, stacks], axis="columns")[is_read & (stacks != "")].duplicated()
    sums.loc[values[is_repeat.index[is_repeat]].unique()] = pd.NA
    per_image = counts["count"].groupby(values)
    table = pd.DataFrame(
        {
            "images": is_read.groupby(values).sum(),
            "unreadable_images": (~is_read).groupby(values).sum(),
            **dict(sums.items()),
            "count_per_image": per_image.mean(),
            "count_per_image_sd": per_image.std(),
            "marked_images": (is_marked & is_read).groupby(values).sum(),
        }
    )
    return table.loc[sorted(table.index, key=value_order)].rename_axis("value")


def margin(standard_error: ArrayLike, degrees_of_freedom: ArrayLike) -> Array:
    """Half the width of Student's interval. NaN where there are no degrees of freedom."""
    quantile = stdtrit(np.asarray(degrees_of_freedom, float), (1 + CONFIDENCE) / 2)
    return np.asarray(quantile * np.asarray(standard_error, float))


def rows_by_condition(index: pd.MultiIndex, factors: Sequence[str]) -> Mapping[tuple, list[int]]:
    """The positions in `index` of each combination of the `factors`' values."""
    rows: dict[tuple, list[int]] = {}
    levels = [index.names.index(name) for name in factors]
    for position, key in enumerate(index):
        rows.setdefault(tuple(key[level] for level in levels), []).append(position)
    return rows


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sorted by the levels of its index, with numbers by their size."""
    keys = [tuple(map(value_order, key)) for key in table.index]
    return table.iloc[sorted(range(len(table)), key=keys.__getitem__)]


def _listed(columns: Columns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)
