"""Leaving out objects by their area, or because the image's edge cuts them."""

from collections.abc import Mapping

import numpy as np

from unclump.core.errors import InputError
from unclump.core.objects import Array
from unclump.core.settings import Filters

REASONS = {"border": "at the border", "small": "too small", "large": "too large"}


def left_out(measured: Mapping[str, Array], filters: Filters) -> dict[str, Array]:
    """For each of the REASONS that is in use, (n,) True for the objects that it is the first for.

    An object with no outline has no area, so only the border can leave it out.
    """
    tests = {"border": measured["touches_border"] == 1} if filters.exclude_border else {}
    limits = [
        ("small", np.less, "area", filters.min_area),
        ("small", np.less, "area_um2", filters.min_area_um2),
        ("large", np.greater, "area", filters.max_area),
        ("large", np.greater, "area_um2", filters.max_area_um2),
    ]
    for reason, is_beyond, column, limit in limits:
        if limit and column not in measured:
            raise InputError("has no pixel size, which a limit in µm² needs; set 'pixel_size_um'")
        if limit:
            tests[reason] = tests.get(reason, False) | is_beyond(measured[column], limit)
    taken = np.zeros(len(measured["area"]), bool)
    for reason, fails in tests.items():
        tests[reason], taken = fails & ~taken, taken | fails
    return tests
