"""Finished results, read back for the plots, the summary and the report."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from unclump.core.card import Card
from unclump.core.design import Analysis, ExperimentSummary
from unclump.core.settings import SIZES
from unclump.io.tables import lines_from_header

Condition = tuple[str, ...]  # a value of each factor
CELL_SIZES = ("cell_area_um2", "cell_area")
TEXT_COLUMNS = (
    *("sample", "replicate", "measure", "control", "comparison", "unit", "problem", "plate"),
    *("by", "value", "pools", "column", "model", "class", "split"),
)


class PlotEntry(NamedTuple):
    """A plot's files are `name` with each ending."""

    kind: Literal["conditions", "effects", "curves", "distribution", "plate", "gate"]
    name: str
    caption: str
    measure: str = ""


PLOT_INDEX = TypeAdapter(list[PlotEntry])


def read_text_table(path: Path) -> pd.DataFrame:
    """Users' values stay text, even where they look like numbers or like NA."""
    header, *rows = (cells for _, cells in lines_from_header(path, any))
    return pd.DataFrame(rows, columns=header)


def read_result_table(path: Path, factors: Sequence[str] = ()) -> pd.DataFrame:
    """With numbers in every column that holds nothing else, but for the factors and labels."""
    table = read_text_table(path)
    for column in table.columns.difference([*TEXT_COLUMNS, *factors]):
        with suppress(ValueError):
            table[column] = pd.to_numeric(table[column])
    return table


def by_condition(table: pd.DataFrame, factors: Sequence[str]) -> dict[Condition, pd.DataFrame]:
    """In the table's order. With no factor, all the rows are one condition."""
    if not factors:
        return {(): table}
    return dict(iter(table.groupby(list(factors), sort=False, observed=True)))


@dataclass(frozen=True)
class DatasetTables:
    """One model's tables of one dataset, which are in `folder`, and its files in `work`."""

    folder: Path
    work: Path

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis.model_validate_json((self.work / "analysis.json").read_bytes())

    @cached_property
    def experiment(self) -> ExperimentSummary:
        return ExperimentSummary.model_validate_json((self.work / "experiment.json").read_bytes())

    @property
    def factors(self) -> list[str]:
        return self.experiment.factors

    @cached_property
    def images(self) -> pd.DataFrame:
        """counts.csv, as text."""
        return read_text_table(self.folder / "counts.csv")

    @cached_property
    def counted(self) -> pd.DataFrame:
        """The images that could be read, with `count` as a number."""
        return self.images.query("count != ''").astype({"count": int})

    @cached_property
    def controls(self) -> list[Condition]:
        given = self.experiment.control_conditions
        return [tuple(values[name] for name in self.factors) for values in given]

    @cached_property
    def _conditions(self) -> pd.DataFrame:
        """conditions.csv with each group's control first, after any group of controls alone."""
        table = read_result_table(self.folder / "conditions.csv", self.factors)
        if not self.controls:
            return table
        is_treated = ~pd.MultiIndex.from_frame(table[self.factors]).isin(self.controls)
        others = self.factors[:-1]
        group = table.groupby(others, sort=False).ngroup() if others else np.zeros(len(table))
        has_treated = np.isin(group, group[is_treated])
        return table.iloc[np.lexsort((is_treated, group, has_treated))]

    def table(self, name: str, measure: str = "") -> pd.DataFrame:
        """All of `name`.csv, or its rows of one measure."""
        if name == "conditions":
            table = self._conditions
        else:
            table = read_result_table(self.folder / f"{name}.csv", self.factors)
        return table[table["measure"] == measure] if measure else table

    @cached_property
    def measures(self) -> list[str]:
        """Those that are shown: the `main_measures`, then density, sizes and intensities."""
        sizes = [self._first_known(reversed(SIZES)), self._first_known(CELL_SIZES)]
        values = [f"{name}_value" for name in self.analysis.design.markers]
        shares = [f"percent_foci_{name}" for name in self.analysis.design.foci]
        others = (*shares, "per_mm2", *sizes, *values)
        return [*self.main_measures, *(name for name in others if name in self._known)]

    @cached_property
    def main_measures(self) -> list[str]:
        """Those that get an answer in words, with the likeliest question first."""
        design = self.analysis.design
        markers = [f"percent_{name}" for name in design.markers]
        foci = [f"foci_{name}" for name in design.foci]
        classes = [
            name.replace("count", "percent", 1) for name in self._known if name.startswith("count_")
        ]
        return [name for name in (*markers, *foci, *classes, "count") if name in self._known]

    @cached_property
    def _known(self) -> list[str]:
        return list(self.table("conditions").dropna(subset="mean")["measure"].unique())

    def _first_known(self, measures: Iterable[str]) -> str:
        return next((name for name in measures if name in self._known), "")


@dataclass(frozen=True)
class ModelResults:
    """`score_files` has each dataset's summary.csv and, after it, any of cross-validation."""

    name: str
    folder: Path
    card: Card
    is_loaded: bool
    score_files: dict[str, list[Path]]

    @cached_property
    def scores(self) -> list[pd.Series]:
        return [overall_score(path) for paths in self.score_files.values() for path in paths]


@dataclass(frozen=True)
class Results(DatasetTables):
    """All there is to say of one model on one dataset."""

    model: ModelResults
    dataset: str

    @property
    def title(self) -> str:
        return f"{self.model.name} on {self.dataset}"

    @property
    def card(self) -> Card:
        """A pretrained model's has this dataset's cell size in force, unless it was loaded."""
        card = self.model.card
        return card if self.model.is_loaded else card.for_dataset(self.dataset)

    @property
    def score_files(self) -> list[Path]:
        return self.model.score_files[self.dataset]

    @cached_property
    def scores(self) -> list[pd.Series]:
        return list(map(overall_score, self.score_files))

    @property
    def best_score(self) -> pd.Series | None:
        """To quote: on this dataset if it has any, and on test images if there are some."""
        scores = self.scores or self.model.scores
        return min(scores, key=lambda row: "optimistic" in row["split"], default=None)

    @cached_property
    def plots(self) -> list[PlotEntry]:
        return PLOT_INDEX.validate_json((self.work / "plots.json").read_bytes())


def overall_score(summary: Path) -> pd.Series:
    """The row of summary.csv for all classes together, without its empty cells."""
    return read_result_table(summary).iloc[0].dropna()
