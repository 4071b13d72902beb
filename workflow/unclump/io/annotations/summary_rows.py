"""Telling a table's summary rows, such as "Total" or Fiji's "Mean", from its dots."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from unclump.io.tables.delimited import NUMBER, TableRow

log = logging.getLogger(__name__)

SUMS = ("total", "totals", "sum", "grand total")
MEANS = ("mean", "average")
SUMMARIES = (*SUMS, *MEANS, "sd", "min", "max", "median")


def without_summaries(
    rows: list[TableRow], axes: Sequence[str], path: Path, label_column: str | None = None
) -> list[TableRow]:
    """Max may be an annotator, so such a word makes a summary only if it is the row's own label.

    It is that in `label_column`, or in place of the row's number or position. Elsewhere, the
    row's position must be missing, or be the sum or mean that the word says.
    """
    named = {row.number: row for row in rows if any(map(_is_summary_word, row.cells.values()))}
    if not named:
        return rows
    plain = [row for row in rows if row.number not in named]
    first = next(iter(rows[0].cells))
    is_numbered = bool(plain) and all(NUMBER.fullmatch(row.cells[first]) for row in plain)
    own = [*axes, label_column or axes[0], first if is_numbered else axes[0]]
    sums = [sum(_value(row.cells[axis]) for row in plain) for axis in axes]
    summaries = {
        number
        for number, row in named.items()
        if any(_is_summary_word(row.cells[column]) for column in own)
        or not any(row.cells[axis] for axis in axes)
        or _adds_up(row, axes, sums, len(plain))
    }
    if summaries:
        log.info("%s: %d summary row(s) are passed over", path, len(summaries))
    return [row for row in rows if row.number not in summaries]


def _word(text: str) -> str:
    return text.lower().rstrip(":")


def _is_summary_word(text: str) -> bool:
    return _word(text) in SUMMARIES


def _value(text: str) -> float:
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else 0


def _adds_up(row: TableRow, axes: Sequence[str], sums: list[float], count: int) -> bool:
    words = set(map(_word, row.cells.values()))
    if count < 2 or words.isdisjoint((*SUMS, *MEANS)):
        return False
    divisor = count if words.isdisjoint(SUMS) else 1
    return all(
        math.isclose(_value(row.cells[axis]), total / divisor, rel_tol=0.005)
        for axis, total in zip(axes, sums, strict=True)
    )
