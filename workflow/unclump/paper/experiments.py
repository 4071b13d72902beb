"""The papers' experiments: their configuration, and what the figure steps are told of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

# Each paper's experiments, with the dataset as that paper names it. The model is "paper_" + key.
EXPERIMENTS = {
    "arteta2012": {"histopathology": "ICPR 2010", "hek": "HEK", "hela": "HeLa"},
    "boehm2018": {"duckweed": "duckweed", "isbi2015": "ISBI 2015", "isbi2015_plus": "ISBI 2015"},
}
# The sets that are not public. A match radius is that of the smallest cell in the paper's figure 1.
ORIGINALS = {"histopathology": 3, "hek": 5, "duckweed": None}

FIGURES = {"arteta2012": ("fig1", "fig2", "fig3", "fig4"), "boehm2018": ("fig1", "fig2", "fig3")}
TABLES = {"arteta2012": ("table1",), "boehm2018": ("table1", "table2")}


class Experiment(BaseModel):
    """Where one experiment's results are. With cross-validation, the lists cover every fold.

    `stand_in` names the public dataset that takes the place of `original`, if one does.
    """

    original: str
    stand_in: str | None
    credits: list[str]
    models: list[Path]
    manifests: list[Path]
    found: list[Path]
    evaluation: Path

    @property
    def title(self) -> str:
        return f"{self.stand_in} (stand-in for {self.original})" if self.stand_in else self.original


EXPERIMENT_FILE = TypeAdapter(dict[str, Experiment])


def paper_files(items: Mapping[str, Sequence[str]], endings: Sequence[str]) -> list[str]:
    return [
        f"results/paper/{paper}/{item}.{ending}"
        for paper, names in items.items()
        for item in names
        for ending in endings
    ]
