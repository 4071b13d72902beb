"""Writes the tables of docs/benchmarks.md, and its plot, from docs/benchmarks.csv.

A line `<!-- NAME -->` on the page is followed by the table that the function of that name gives.
"""

import re

from doc_tables import accuracy, comparison, costs, measuring
from unclump import ROOT

PAGE = ROOT / "docs/benchmarks.md"
TABLES = vars(accuracy) | vars(comparison) | vars(costs) | vars(measuring)


def markdown(header, *rows):
    lines = ["| " + " | ".join(row) + " |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


def with_tables(page):
    def table(match):
        return f"<!-- {match[1]} -->\n" + markdown(*TABLES[match[1]]())

    return re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", table, page)


def main():
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    comparison.peers_plot().savefig(PAGE.with_name("peers.png"), dpi=110)
