"""What each job is given. The rules' input functions are thin calls to `Project`."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from unclump.card import CARD, read_card
from unclump.errors import Problems
from unclump.io.files import content_digest, write_text
from unclump.io.sheets import as_path, read_sheet
from unclump.project.manifests import (
    WORK,
    lasting_batches,
    stamp,
    store,
    store_samples,
    with_fingerprints,
)
from unclump.project.splits import (
    as_unseen,
    assign_splits,
    has_validation_rows,
    lot,
    to_learn_from,
    to_score,
)
from unclump.samples import SAMPLES, Sample
from unclump.settings import Settings

MODELS = Path("results/models")
# Read by the job that precedes any training, though not as an input: a new test row must be
# checked before training starts, but must not cause it.
ANNOTATED = WORK / "annotated.json"


def trained_here(folder: Path, settings: Settings) -> str | None:
    """The model of this configuration that is trained into `folder`, if any."""
    trained = (name for name, model in settings.models.items() if not model.load)
    return next((name for name in trained if (MODELS / name).resolve() == folder.resolve()), None)


def annotated(settings: Settings, samples: dict[str, list[Sample]]) -> list[Sample]:
    """Every annotated row, marked with whether it must have outlines."""
    outlined = {name for m in settings.models.values() if m.method == "isoo" for name in m.train}
    return [
        sample.model_copy(update={"needs_outlines": dataset in outlined and sample.split != "test"})
        for dataset, listed in samples.items()
        for sample in listed
        if sample.annotated
    ]


class Project:
    """A sound configuration and its samples.

    `builtin_sheet` gives the sheet of a dataset that a rule makes. The Snakefile supplies it,
    because asking for one before it exists is how Snakemake learns to make it first.
    """

    builtin_sheet: Callable[[str], str]

    def __init__(self, settings: Settings, samples: dict[str, list[Sample]]) -> None:
        self.settings, self._listed = settings, samples
        for name in ("method", "rows", "batches", "training_manifest"):
            setattr(self, name, cache(getattr(self, name)))

    def record_annotated(self) -> None:
        write_text(ANNOTATED, SAMPLES.dump_json(annotated(self.settings, self._listed)).decode())

    def samples(self, dataset: str) -> list[Sample]:
        if dataset not in self._listed:
            sheet = self.builtin_sheet(str(self.settings.datasets[dataset].builtin))
            problems = Problems()
            samples = read_sheet(Path(sheet), problems)
            problems.raise_any()
            self._listed[dataset] = samples
        return self._listed[dataset]

    # Models

    def method(self, model: str) -> str:
        settings = self.settings.models[model]
        if settings.method:
            return settings.method
        folder = as_path(str(settings.load))
        source = trained_here(folder, self.settings)
        return self.method(source) if source else read_card(folder).method

    def models_of(self, *methods: str) -> list[str]:
        return [model for model in self.settings.models if self.method(model) in methods]

    def trained(self, *methods: str) -> list[str]:
        return [model for model in self.models_of(*methods) if not self.settings.models[model].load]

    def model_file(self, model: str) -> Path:
        load = self.settings.models[model].load
        return self.folder_file(as_path(load)) if load else MODELS / model / CARD

    def folder_file(self, folder: Path) -> Path:
        """The input that stands for a model folder: its card, or a manifest that points to it."""
        if source := trained_here(folder, self.settings):
            return MODELS / source / CARD
        return store(json.dumps({"folder": str(folder), "digest": content_digest(folder / CARD)}))

    def settings_manifest(self, model: str) -> Path:
        return store(self.settings.models[model].training.model_dump_json(exclude_defaults=True))

    def training_manifest(self, model: str) -> Path:
        """The training and validation rows alone, in an order that a sheet's cannot change."""
        rows = [
            with_fingerprints(sample, content_digest)
            for dataset in self.settings.models[model].train
            for sample in sorted(to_learn_from(self.rows(model, dataset)), key=lambda s: s.name)
        ]
        return store_samples(rows)

    # Predictions

    def pairs(self) -> list[tuple[str, str]]:
        """Every (model, dataset) to predict."""
        models = self.settings.models.items()
        return [(name, dataset) for name, model in models for dataset in model.datasets_to_predict]

    def rows(self, model: str, dataset: str) -> list[Sample]:
        """The dataset's samples, with the split that each has for this model."""
        train = self.settings.models[model].train
        if dataset not in train:
            return as_unseen(self.samples(dataset))
        validated = any(has_validation_rows(self.samples(other)) for other in train)
        return assign_splits(self.samples(dataset), validated)

    def batches(self, dataset: str) -> dict[str, set[str]]:
        """The name of each batch's manifest, and the samples in it."""
        samples = {sample.name: sample for sample in self.samples(dataset)}
        ledger = WORK / "batches" / f"{dataset}.json"
        return {
            store_samples(
                [with_fingerprints(samples[name], stamp, ("image", "region")) for name in names]
            ).stem: set(names)
            for names in lasting_batches(list(samples), self.settings.batch_size, ledger)
        }

    def predictions(self, model: str, dataset: str, rows: Iterable[Sample]) -> list[Path]:
        """The files that hold the objects found in these rows."""
        names = {sample.name for sample in rows}
        return [
            WORK / "found" / self.method(model) / model / f"{batch}.zip"
            for batch, members in self.batches(dataset).items()
            if members & names
        ]

    def table_manifest(self, model: str, dataset: str) -> Path:
        rows = self.rows(model, dataset)
        return store_samples([sample.model_copy(update={"place": ""}) for sample in rows])

    def scored(self, model: str, dataset: str) -> list[Sample]:
        return to_score(self.rows(model, dataset))

    def scoring_manifest(self, model: str, dataset: str) -> Path:
        return store_samples(
            [
                with_fingerprints(sample, stamp).model_copy(update={"label": sample.label})
                for sample in self.scored(model, dataset)
            ]
        )

    def drawn(self, model: str, dataset: str) -> list[Sample]:
        """The samples that get an overlay: scored ones first, and then a steady random choice."""
        scored = {sample.name for sample in self.scored(model, dataset)}
        rows = sorted(self.samples(dataset), key=lambda s: (s.name not in scored, lot(s.name)))
        rows = rows[: self.settings.overlays]
        return [with_fingerprints(sample, stamp, ("image",)) for sample in rows]
