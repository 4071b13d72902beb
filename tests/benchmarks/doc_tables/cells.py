"""The kept figures, as the text of a table's cells."""

import re
from functools import cache

from figures import read_figures


@cache
def figures():
    return {(row.benchmark, row.entry, row.figure): row for row in read_figures().itertuples()}


def entries(benchmark):
    return list(dict.fromkeys(entry for name, entry, _ in figures() if name == benchmark))


def cell(benchmark, entry, figure, style=".3f", spread=False):
    """A figure as text, with its range over the seeds if asked. Empty if it was never measured."""
    if not (row := figures().get((benchmark, entry, figure))):
        return ""
    style = re.sub(r"^\+?", r"\g<0>z", style)  # which prints no negative zero
    text = f"{row.mean:{style}}"
    if spread and row.runs > 1:
        text += f" ({row.low:{style}} to {row.high:{style}})"
    return text.replace("-", "−")


def ranged(benchmark, entry, figure, style=".3f"):
    return cell(benchmark, entry, figure, style, spread=True)


def code(entry):
    return ", ".join(f"`{part}`" for part in entry.split("/"))


def plain(benchmark, first, columns):
    """A row for each entry that has the `columns`, which give each figure's title and style."""
    yield first, *(title for title, _ in columns.values())
    for entry in entries(benchmark):
        row = [cell(benchmark, entry, name, style) for name, (_, style) in columns.items()]
        if all(row):
            yield entry.rpartition("/")[2], *row
