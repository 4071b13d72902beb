"""The columns of counts.csv, and its counts added up by each of the sheet's own columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from unclump.core.text import natural_order
from unclump.evaluation.counts import mean_and_sd

CountRow = Mapping[str, Any]


def count_columns(classes: Iterable[str]) -> list[str]:
    return ["count", *(f"count_{name}" for name in classes)]


def totals(
    rows: Sequence[CountRow], by: Sequence[str], counts: Sequence[str]
) -> list[dict[str, Any]]:
    """The sums of the columns `counts`, for each value of each column of `by`."""
    result = []
    for column in by:
        groups = defaultdict(list)
        for row in rows:
            groups[row.get(column, "")].append(row)
        result += [
            {"column": column, "value": value, **_total(groups[value], counts)}
            for value in sorted(groups, key=natural_order)
        ]
    return result


def _total(group: list[CountRow], counts: Sequence[str]) -> dict[str, Any]:
    """An unreadable image is no part of any sum or mean. One with a warning is."""
    counted = [row for row in group if not row["problem"]]
    sums = {name: sum(row[name] for row in counted) if counted else None for name in counts}
    sizes = {"images": len(counted), "unreadable_images": len(group) - len(counted)}
    per_image = mean_and_sd("count_per_image", [row["count"] for row in counted])
    marked = sum(bool(row.get("warning")) for row in counted)
    return sizes | sums | per_image | {"marked_images": marked}
