"""A project as the window sees it: one model's samples, and the settings that they lack."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from unclump.core.errors import InputError, Problems
from unclump.core.samples import TILE_SIDE, Sample
from unclump.core.settings import ModelSettings, Settings
from unclump.imaging.channels import channel_setting, distinct_channels
from unclump.io.config import change_settings, read_configuration
from unclump.io.files import as_path
from unclump.io.images.loading import load_image, open_sample
from unclump.project.configuration import DEFAULT_CONFIGURATION, list_datasets
from unclump.project.init import CORNER, start
from unclump.project.samples import Headers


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
        return (
            self.sample.files["image"].resolve(),
            reading.scene,
            f"{reading.plane} {reading.window}",
        )

    @property
    def opens_as_overview(self) -> bool:
        """A slide is too large to annotate or count here, so the user chooses windows of it."""
        slide = self.sample.slide
        return bool(slide and math.prod(slide.shape) > TILE_SIDE**2 and not self.sample.annotated)


def open_project(folder: Path) -> list[str]:
    """Go to a project, whose paths all start from its folder. A folder of images becomes one."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder")
    is_new = not (folder / DEFAULT_CONFIGURATION).exists()
    lines = start(folder, folder, None, None) if is_new else []
    os.chdir(folder)
    return [line for line in lines if line.startswith(("Wrote", "To fix", "Not used"))]


@dataclass(frozen=True)
class Workspace:
    """The samples of the first model that trains on a sheet, or else of a pretrained one.

    `problems` explain the rows that could not be listed.
    """

    settings: Settings
    model_name: str
    entries: list[Entry]
    problems: list[str]

    @classmethod
    def read(cls) -> Self:
        configuration = read_configuration([DEFAULT_CONFIGURATION], {})
        problems = Problems(configuration.repeats)
        settings = configuration.valid_settings(problems)
        problems.raise_any()
        sheets = {name for name, dataset in settings.datasets.items() if dataset.samples}
        models = settings.models.items()
        learners = [name for name, model in models if sheets & set(model.train)]
        learners += [n for n, m in models if m.pretrained and sheets & set(m.datasets_to_predict)]
        if not learners:
            raise InputError(
                f"{DEFAULT_CONFIGURATION}: has no model that trains on a dataset with 'samples', or"
                " is pretrained and counts one, so there is no sheet to keep annotations in"
            )
        model = settings.models[learners[0]]
        listings = list_datasets(settings, configuration, Headers(), problems)
        entries: list[Entry] = []
        for name in filter(listings.get, dict.fromkeys([*model.train, *model.datasets_to_predict])):
            known = {entry.identity for entry in entries}
            listed = (Entry(name, sample) for sample in listings[name].samples)
            entries += [entry for entry in listed if entry.identity not in known]
        return cls(settings, learners[0], entries, list(problems))

    @property
    def model(self) -> ModelSettings:
        return self.settings.models[self.model_name]

    @property
    def training_datasets(self) -> list[str]:
        """Those that the model learns from, or will once it is no longer the pretrained base."""
        return self.model.train or list(filter(self.sheet_of, self.model.datasets_to_predict))

    @property
    def training_dataset(self) -> str:
        return next(filter(self.sheet_of, self.training_datasets))

    def sheet_of(self, dataset: str) -> Path | None:
        settings = self.settings.datasets.get(dataset)
        return as_path(settings.samples) if settings and settings.samples else None

    def find(self, entry: Entry) -> Entry:
        """The same sample as the sheets now have it, which may be in another dataset."""
        same = [other for other in self.entries if other.identity == entry.identity]
        if not same:
            raise InputError(f"{entry.sample.shown_as}: is no longer in the project")
        return next((other for other in same if other.key == entry.key), same[0])

    def add_setting(self, dataset: str, name: str, value: str) -> None:
        change_settings(DEFAULT_CONFIGURATION, ("datasets", dataset), {name: value})

    def stop_using_base(self) -> None:
        """Have a pretrained model learn from the sheet, when the workflow is next run."""
        train = json.dumps(self.training_datasets)
        changes = {"pretrained": None, "method": "heatmap", "train": train}
        change_settings(DEFAULT_CONFIGURATION, ("models", self.model_name), changes)


class Question(NamedTuple):
    """A setting that only the user can choose. Each answer gives its name and YAML value."""

    text: str
    answers: dict[str, tuple[str, str]]


def question_about(sample: Sample) -> Question | None:
    reading = sample.reading
    with open_sample(sample) as scene:
        axes = dict(scene.axes)
    if axes and not reading.stack and not reading.takes_pages_for_channels(axes):
        return Question("This is a stack. How should its cells be counted?", _for_stack(axes))
    if reading.channels:
        return None
    picture = load_image(sample, CORNER)
    if picture.is_colour or distinct_channels(picture.pixels) == 1:
        return None
    answers = {
        f"Channel {name}": ("channels", f"[{channel_setting(k, picture.names)}]")
        for k, name in enumerate(picture.names)
    }
    return Question("Which channel shows every cell?", answers)


def _for_stack(axes: dict[str, int]) -> dict[str, tuple[str, str]]:
    if list(axes) == ["T"]:
        return {"Frame by frame": ("stack", "split")}
    if "T" in axes:
        return {
            "In 3D, frame by frame": ("stack", "{Z: volume, T: split}"),
            "In each frame's projection": ("stack", "{Z: max, T: split}"),
        }
    return {
        "In 3D": ("stack", "volume"),
        "In its projection": ("stack", "max"),
        "Each plane as an image of its own": ("stack", "split"),
    }
