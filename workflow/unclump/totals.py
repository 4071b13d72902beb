"""Counts added up by each of the sheet's own columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from unclump.evaluation.counts import mean_and_sd
from unclump.io.files import natural_order

Row = Mapping[str, Any]


def own_columns(count_row: Row) -> list[str]:
    """The columns of counts.csv that came from the sheet."""
    names = list(count_row)
    return names[names.index("problem") + 1 :]


def totals(count_rows: Sequence[Row]) -> list[dict[str, Any]]:
    """A row for each value of each column. An unreadable image is no part of any sum or mean."""
    rows = []
    for column in own_columns(count_rows[0]):
        groups = defaultdict(list)
        for row in count_rows:
            groups[row.get(column, "")].append(row)
        rows += [
            {"column": column, "value": value, **_total(groups[value])}
            for value in sorted(groups, key=natural_order)
        ]
    return rows


def _total(group: list[Row]) -> dict[str, Any]:
    counted, names = [row for row in group if not row["problem"]], list(group[0])
    sums = {
        name: sum(row[name] for row in counted) if counted else None
        for name in names[names.index("count") : names.index("problem")]
    }
    sizes = {"images": len(counted), "unreadable_images": len(group) - len(counted)}
    return sizes | sums | mean_and_sd("count_per_image", [row["count"] for row in counted])
