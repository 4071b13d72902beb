"""The papers' experiments: their configuration, and what the figure steps are told of them."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from unclump import ROOT
from unclump.settings import Settings

CONFIGURATION = ROOT / "config/paper.yaml"
PAPER_PRESET = ROOT / "config/paper_preset.yaml"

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


def adjustments(settings: Settings) -> dict[str, Any]:
    """What the user's `paper:` settings change in the papers' configuration."""
    paper = settings.paper
    datasets: dict[str, dict[str, Any]] = {
        name: {"limit": paper.limit} for name in settings.datasets if name.startswith("paper_")
    }
    for key, radius in ORIGINALS.items():
        if sheet := getattr(paper, key):
            own = settings.datasets[f"paper_{key}"].match_radius or radius
            datasets[f"paper_{key}"] |= {"builtin": None, "samples": sheet, "match_radius": own}
    models = {f"paper_{key}": {"steps": paper.steps} for key in EXPERIMENTS["boehm2018"]}
    return {"datasets": datasets, "models": models if paper.steps else {}}


def is_paper_model(name: str) -> bool:
    return name.startswith("paper_") and any(name[6:] in keys for keys in EXPERIMENTS.values())
