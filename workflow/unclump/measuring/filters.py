"""Leaving out objects by their size, shape or brightness, or because the image's edge cuts them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.core.settings import SIZES, Filters
from unclump.imaging.channels import channel_index
from unclump.io.config import parse_arguments
from unclump.measuring.gates import channels_of

REASONS = {"border": "at the border", "small": "too small", "large": "too large"}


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
