"""The papers' tables, as CSV, Markdown and LaTeX. Published and computed rows stay apart."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from unclump import ROOT
from unclump.io.tables import write_table
from unclump.paper.experiments import EXPERIMENTS, Experiment, Experiments

Row = dict[str, Any]

RELEASED_CODE_RADIUS = 8  # the authors' code matches HeLa cells within this; their paper says 5
MASK_SCORES = ["DC", "FNo", "TPp", "FPp", "object_F1"]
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


@dataclass(frozen=True)
class Table:
    """Each row also has `source`, `dataset` and `stand_in`, which together name its block."""

    columns: list[str]
    rows: list[Row]

    @property
    def headings(self) -> list[str]:
        return [HEADINGS.get(column, column) for column in self.columns]

    def blocks(self, escape: Callable[[str], str] = str) -> Iterator[tuple[str, list[list[str]]]]:
        """Each block's title, and the text of its cells."""
        for title, rows in groupby(self.rows, _block_title):
            cells = [[escape(_cell(row, name)) for name in self.columns] for row in rows]
            yield escape(title), cells


def scores(experiment: Experiment, name: str) -> list[Row]:
    """One of an experiment's evaluation tables."""
    path = experiment.evaluation / f"{name}.csv"
    return pd.read_csv(path, dtype={"class": str}, keep_default_na=False, na_values=[""]).to_dict(
        "records"
    )


def arteta_table1(experiments: Experiments) -> Table:
    rows = _published("arteta2012_table1", experiments["histopathology"], "method")
    for key in EXPERIMENTS["arteta2012"]:
        experiment = experiments[key]
        rows += [
            _computed(experiment, row, method=f"unclump {row['variant']}")
            for row in scores(experiment, "variants")
        ]
        rows += [
            _computed(experiment, row, method="unclump S+I")
            for row in scores(experiment, "tolerance")
            if key == "hela" and row["match_radius"] == RELEASED_CODE_RADIUS
        ]
    columns = ["precision", "recall", "F1", "distance", "count_error"]
    return Table(["method", "match_radius", *columns], rows)


def boehm_table1(experiments: Experiments) -> Table:
    duckweed = experiments["duckweed"]
    usual = [row | {"dice_above": 0.7} for row in scores(duckweed, "summary")]
    lenient = [row for row in scores(duckweed, "tolerance") if row["dice_above"] == 0.5]
    ordered = sorted(
        usual + lenient, key=lambda r: (r["class"] == "all", r["class"], -r["dice_above"])
    )
    rows = _published("boehm2018_table1", duckweed, "class") + [
        _computed(duckweed, row, **duckweed.training)
        | {"class": f"{row['class']}@0.5" if row["dice_above"] == 0.5 else row["class"]}
        for row in ordered
    ]
    return Table(["class", *MASK_SCORES, "preset", "steps"], rows)


def boehm_table2(experiments: Experiments) -> Table:
    rows = _published("boehm2018_table2", experiments["isbi2015"], "method")
    for key, method in (("isbi2015", "unclump"), ("isbi2015_plus", "unclump, plus")):
        experiment = experiments[key]
        overall = scores(experiment, "summary")[0]
        rows.append(_computed(experiment, overall, method=method, **experiment.training))
    return Table(["method", *MASK_SCORES, "preset", "steps"], rows)


TABLE_BUILDERS = {
    ("arteta2012", "table1"): arteta_table1,
    ("boehm2018", "table1"): boehm_table1,
    ("boehm2018", "table2"): boehm_table2,
}


def _published(table: str, experiment: Experiment, label: str) -> list[Row]:
    source, rows = published(table)
    block = {"source": "published", "dataset": experiment.original, "stand_in": False}
    return [block | {label: name, "reference": source} | row for name, row in rows.items()]


def _computed(experiment: Experiment, row: Row, **labels: Any) -> Row:
    block = {
        "source": "computed",
        "dataset": experiment.title,
        "stand_in": bool(experiment.stand_in),
    }
    return block | row | labels


def published(table: str) -> tuple[str, dict[str, dict[str, Any]]]:
    """A table's source, and its rows by name. A pair becomes a column and its `_sd` column."""
    content = yaml.safe_load((ROOT / "resources/published.yaml").read_text(encoding="utf-8"))[table]
    rows: dict[str, dict[str, Any]] = {name: {} for name in content["rows"]}
    for name, values in content["rows"].items():
        for column, value in zip(content["columns"], values, strict=True):
            if isinstance(value, list):
                rows[name][column], rows[name][f"{column}_sd"] = value
            elif value is not None:
                rows[name][column] = value
    return content["source"], rows


def write_csv(path: Path, table: Table) -> None:
    present = {name for row in table.rows for name in row}
    values = [n for column in table.columns for n in (column, f"{column}_sd") if n in present]
    write_table(path, ["source", "dataset", "stand_in", *values, "split", "reference"], table.rows)


def markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def escape(text: str) -> str:
        return re.sub(r"([\\|*<\[`])", r"\\\1", text)

    lines = [line(table.headings), line(["---"] * len(table.columns))]
    for title, rows in table.blocks(escape):
        lines += [line([f"**{title}**"] + [""] * (len(table.columns) - 1)), *map(line, rows)]
    return "\n".join(lines) + "\n"


def latex(table: Table) -> str:
    """A `tabular` that needs no package."""

    def escape(text: str) -> str:
        return re.sub("([μσ])([dn])", _greek, text.translate(str.maketrans(TEX)))

    count = len(table.columns)
    lines = [rf"\begin{{tabular}}{{l{'r' * (count - 1)}}}", r"\hline"]
    lines.append(" & ".join(map(escape, table.headings)) + r" \\")
    for title, rows in table.blocks(escape):
        lines += [r"\hline", rf"\multicolumn{{{count}}}{{l}}{{\emph{{{title}}}}} \\"]
        lines += [" & ".join(cells) + r" \\" for cells in rows]
    return "\n".join([*lines, r"\hline", r"\end{tabular}"]) + "\n"


def _greek(match: re.Match[str]) -> str:
    return ("$\\mu_" if match[1] == "μ" else "$\\sigma_") + f"{match[2]}$"


def _block_title(row: Row) -> str:
    if row["source"] == "published":
        return f"Published: {row['dataset']} ({row['reference']})"
    return f"Computed: {row['dataset']}, {row['split']} images"


def _cell(row: Row, column: str) -> str:
    value, spread = row.get(column, math.nan), row.get(f"{column}_sd", math.nan)
    if isinstance(value, str):
        return value
    style = FORMATS.get(column, ".3f")
    return " ± ".join(format(v, style) for v in (value, spread) if not math.isnan(v)) or "–"
