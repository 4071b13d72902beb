"""A project as the window sees it: one model's samples, and what is known of each."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.core.settings import ModelSettings, Settings
from unclump.io.config import Configuration, read_configuration
from unclump.io.files import write_text
from unclump.io.tables.delimited import read_table, read_text
from unclump.io.tables.sheets import as_path
from unclump.project.headers import Headers
from unclump.project.opening import DEFAULT_CONFIGURATION, list_datasets
from unclump.project.paths import PREDICTIONS
from unclump.project.starter import start


class Entry(NamedTuple):
    dataset: str
    sample: Sample

    @property
    def key(self) -> str:
        return f"{self.dataset}/{self.sample.name}"

    @property
    def identity(self) -> tuple[Path, int | None, str]:
        """Equal for the same pixels in two datasets."""
        reading = self.sample.reading
        return self.sample.files["image"].resolve(), reading.scene, str(reading.plane)


class Count(NamedTuple):
    objects: int
    warning: str


def enter(folder: Path) -> list[str]:
    """Go to a project, whose paths all start from its folder. A folder of images becomes one."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder")
    is_new = not (folder / DEFAULT_CONFIGURATION).exists()
    lines = start(folder, folder, None, None) if is_new else []
    os.chdir(folder)
    return [line for line in lines if line.startswith(("Wrote", "To fix", "Not used"))]


@dataclass(frozen=True)
class Workspace:
    """For the first model that learns from a sheet. `problems` are those of rows that it lacks."""

    configuration: Configuration
    settings: Settings
    model_name: str
    entries: list[Entry]
    problems: list[str]

    @classmethod
    def read(cls) -> Self:
        configuration = read_configuration([DEFAULT_CONFIGURATION], {})
        problems = Problems(configuration.repeats)
        settings = configuration.sound_settings(problems)
        problems.raise_any()
        sheets = {name for name, dataset in settings.datasets.items() if dataset.samples}
        learners = [name for name, model in settings.models.items() if sheets & set(model.train)]
        if not learners:
            raise InputError(
                f"{DEFAULT_CONFIGURATION}: has no model that trains on a dataset with 'samples',"
                " so there is no sheet to keep annotations in"
            )
        model = settings.models[learners[0]]
        listings = list_datasets(settings, configuration, Headers(), problems)
        entries: list[Entry] = []
        for name in filter(listings.get, dict.fromkeys([*model.train, *model.datasets_to_predict])):
            known = {entry.identity for entry in entries}
            own = (Entry(name, sample) for sample in listings[name].samples)
            entries += [entry for entry in own if entry.identity not in known]
        return cls(configuration, settings, learners[0], entries, list(problems))

    @property
    def model(self) -> ModelSettings:
        return self.settings.models[self.model_name]

    @property
    def training_dataset(self) -> str:
        return next(name for name in self.model.train if self.sheet_of(name))

    def sheet_of(self, dataset: str) -> Path | None:
        own = self.settings.datasets.get(dataset)
        return as_path(own.samples) if own and own.samples else None

    def find(self, entry: Entry) -> Entry:
        """The same sample as the sheets now have it, which may be in another dataset."""
        same = [own for own in self.entries if own.identity == entry.identity]
        if not same:
            raise InputError(f"{entry.sample.shown_as}: is no longer in the project")
        return next((own for own in same if own.key == entry.key), same[0])

    def counts(self) -> dict[str, Count]:
        """By key, from the workflow's last run."""
        return {
            f"{dataset}/{row['sample']}": Count(int(row["count"]), row.get("warning", ""))
            for dataset, row in self._results("counts.csv")
            if row.get("count", "").isdecimal()
        }

    def to_annotate(self) -> list[str]:
        """The keys that the workflow's last run suggested."""
        return [f"{dataset}/{row['sample']}" for dataset, row in self._results("annotate_next.csv")]

    def _results(self, name: str) -> list[tuple[str, dict[str, str]]]:
        tables = {
            d: PREDICTIONS / self.model_name / d / name for d in self.model.datasets_to_predict
        }
        return [
            (dataset, row.cells)
            for dataset, path in tables.items()
            if path.exists()
            for row in read_table(path, required=("sample",))
        ]

    def add_setting(self, dataset: str, name: str, value: str) -> None:
        """Write a line under a dataset's source, so that the file keeps its comments."""
        text, places = read_text(DEFAULT_CONFIGURATION), self.configuration.places
        source = "samples" if self.sheet_of(dataset) else "images"
        lines = text.splitlines()
        number = int(places.get(("datasets", dataset, source), "1").rpartition(" ")[2])
        indent, found, _ = lines[number - 1].partition(f"{source}:")
        if indent.strip() or not found or ("datasets", dataset, name) in places:
            raise InputError(f"{DEFAULT_CONFIGURATION}: set '{name}: {value}' for {dataset} there")
        lines.insert(number, f"{indent}{name}: {value}")
        write_text(DEFAULT_CONFIGURATION.resolve(), "\n".join(lines) + "\n")
