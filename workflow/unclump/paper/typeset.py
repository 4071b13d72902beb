"""A table as CSV, Markdown, LaTeX or HTML."""

import html
import math
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

from unclump.io.tables.delimited import write_table
from unclump.paper.comparisons import ComparisonRow, Table

HEADINGS = {
    "match_radius": "Radius (px)",
    "distance": "μd ± σd",
    "count_error": "μn ± σn",
    "object_F1": "Object F1",
    **{
        name: name.capitalize()
        for name in ("method", "class", "precision", "recall", "preset", "steps")
    },
}
FORMATS = {"distance": ".2f", "count_error": ".2f", "match_radius": "g", "steps": ",.0f"}
TEX = {"±": r"$\pm$", "–": "--", "ö": r"\"o", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
TEX |= {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}


def write_csv(path: Path, table: Table) -> None:
    present = {name for row in table.rows for name in row}
    values = [n for column in table.columns for n in (column, f"{column}_sd") if n in present]
    write_table(path, ["source", "dataset", "stand_in", *values, "split", "reference"], table.rows)


def markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def escape(text: str) -> str:
        return re.sub(r"([\\|*<\[`])", r"\\\1", text)

    lines = [line(_headings(table)), line(["---"] * len(table.columns))]
    for title, rows in _blocks(table, escape):
        lines += [line([f"**{title}**"] + [""] * (len(table.columns) - 1)), *map(line, rows)]
    return "\n".join(lines) + "\n"


def latex(table: Table) -> str:
    """A `tabular` that needs no package."""

    def escape(text: str) -> str:
        return re.sub("([μσ])([dn])", _greek, text.translate(str.maketrans(TEX)))

    count = len(table.columns)
    lines = [rf"\begin{{tabular}}{{l{'r' * (count - 1)}}}", r"\hline"]
    lines.append(" & ".join(map(escape, _headings(table))) + r" \\")
    for title, rows in _blocks(table, escape):
        lines += [r"\hline", rf"\multicolumn{{{count}}}{{l}}{{\emph{{{title}}}}} \\"]
        lines += [" & ".join(cells) + r" \\" for cells in rows]
    return "\n".join([*lines, r"\hline", r"\end{tabular}"]) + "\n"


def as_html(table: Table) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"

    lines = ["<table>", line("th", _headings(table))]
    for title, rows in _blocks(table, html.escape):
        lines.append(f'<tr class="block"><th colspan="{len(table.columns)}">{title}</th></tr>')
        lines += [line("td", cells) for cells in rows]
    return "\n".join([*lines, "</table>"]) + "\n"


def _greek(match: re.Match[str]) -> str:
    return ("$\\mu_" if match[1] == "μ" else "$\\sigma_") + f"{match[2]}$"


def _headings(table: Table) -> list[str]:
    return [HEADINGS.get(column, column) for column in table.columns]


def _blocks(table: Table, escape: Callable[[str], str]) -> Iterator[tuple[str, list[list[str]]]]:
    for title, rows in groupby(table.rows, _block_title):
        yield escape(title), [[escape(_cell(row, name)) for name in table.columns] for row in rows]


def _block_title(row: ComparisonRow) -> str:
    if row["source"] == "published":
        return f"Published: {row['dataset']} ({row['reference']})"
    return f"Computed: {row['dataset']}, {row['split']} images"


def _cell(row: ComparisonRow, column: str) -> str:
    value, spread = row.get(column, math.nan), row.get(f"{column}_sd", math.nan)
    if isinstance(value, str):
        return value
    style = FORMATS.get(column, ".3f")
    return " ± ".join(format(v, style) for v in (value, spread) if not math.isnan(v)) or "–"
