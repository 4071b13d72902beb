"""What a project holds: its datasets' rows, its models, and which are run and scored on which."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path

from unclump.core.errors import Problems
from unclump.core.samples import (
    Sample,
    Slide,
    assign_splits,
    folds_of,
    has_validation_rows,
    hold_out_fold,
    mark_as_test,
    to_learn_from,
    to_score,
)
from unclump.core.settings import Export, ModelSettings, Settings
from unclump.datasets.registry import public_datasets
from unclump.io.files import as_path
from unclump.io.model_folders import read_card
from unclump.io.tables.sheets import read_sheet
from unclump.methods import METHODS, method_of
from unclump.methods.declaration import Method
from unclump.pipeline.reruns.digests import FileDigests
from unclump.pipeline.reruns.kept_models import Recipe
from unclump.pipeline.reruns.records import stable_batches, store_batch
from unclump.pipeline.resources import jobs_at_once
from unclump.project.configuration import trained_here
from unclump.project.design import Designed, designed
from unclump.project.paths import CROSS_VALIDATION, DATASETS, DOWNLOADS, WORK
from unclump.project.samples import FileNotes, Headers, as_configured

LARGEST_ROI_COORDINATE = 2**15 - 1  # Fiji keeps each in 16 bits


def builtin_files(name: str) -> list[Path]:
    """A built-in dataset's sheet, and the download that it points into, if any."""
    entry = public_datasets().get(name)
    return [DATASETS / name / "samples.csv", *([DOWNLOADS / entry.name] if entry else [])]


class Project:
    """A valid configuration and its samples.

    Attributes:
        listed: the samples of each dataset that has been read so far.
        on_request: models that are run only if a target needs them, such as the papers'.
        made: the built-in datasets that are there already, and are never made again.
        await_builtin: raises until a built-in dataset is made. The Snakefile supplies it, because
            that is how Snakemake learns to make it first.
        cores: how many this run has, if its jobs run on this machine.
    """

    await_builtin: Callable[[str], object]
    cores = 1

    def __init__(
        self,
        settings: Settings,
        listed: dict[str, list[Sample]],
        on_request: Collection[str],
        headers: Headers,
        notes: FileNotes,
    ) -> None:
        self.settings = settings
        self.listed = listed
        self.on_request = on_request
        self.headers = headers
        self.notes = notes
        builtins = {dataset.builtin for dataset in settings.datasets.values() if dataset.builtin}
        self.made = {name for name in builtins if all(map(Path.exists, builtin_files(name)))}
        self.fingerprints = FileDigests()
        for name in ("method", "rows", "batches", "slides", "recipe", "design", "to_size"):
            setattr(self, name, cache(getattr(self, name)))

    def datasets_of(self, models: Iterable[str]) -> list[str]:
        return sorted(
            {d for m in map(self.model, models) for d in (*m.train, *m.datasets_to_predict)}
        )

    def exists(self, dataset: str) -> bool:
        """Whether its samples can be listed before any job has run."""
        return dataset in self.listed or self.settings.datasets[dataset].builtin in self.made

    def samples(self, dataset: str) -> list[Sample]:
        if dataset not in self.listed:
            settings = self.settings.datasets[dataset]
            if not self.exists(dataset):
                self.await_builtin(str(settings.builtin))
            problems = Problems()
            samples = read_sheet(builtin_files(str(settings.builtin))[0], problems)
            problems.raise_any()
            self.listed[dataset] = as_configured(
                samples, settings, self.headers, f"datasets.{dataset}"
            )
        return self.listed[dataset]

    # Models. "name.fold3" is the model that cross-validation trains without its third fold.

    def model(self, model: str) -> ModelSettings:
        return self.settings.models[model.partition(".")[0]]

    def default_models(self) -> list[str]:
        return [name for name in self.settings.models if name not in self.on_request]

    def method(self, model: str) -> Method:
        settings = self.model(model)
        if settings.method:
            return method_of(settings)
        if settings.pretrained:
            return METHODS["heatmap"]
        folder = as_path(str(settings.load))
        source = trained_here(folder, self.settings)
        return self.method(source) if source else METHODS[read_card(folder).method]

    def trained(self, method: str) -> list[str]:
        return [name for name, model in self.settings.models.items() if model.method == method]

    def pretrained(self) -> list[str]:
        return [name for name, model in self.settings.models.items() if model.pretrained]

    def to_size(self, model: str) -> dict[str, list[Sample]]:
        """The images of each dataset that a pretrained model finds the cells' size for."""
        datasets = self.model(model).datasets_to_predict
        return {dataset: self.to_predict(self.samples(dataset)) for dataset in datasets}

    def fold_models(self, model: str) -> list[str]:
        folds = self._folds(self.model(model).train[0])
        return [f"{model}.fold{number}" for number in range(1, len(folds) + 1)]

    def saved_models(self) -> list[str]:
        """Those that go in results/models, with the folds that can be listed yet."""
        models = [name for name, model in self.settings.models.items() if not model.load]
        listed = [model for model in models if any(map(self.exists, self.model(model).train[:1]))]
        return models + [fold for model in listed for fold in self.fold_models(model)]

    def recipe(self, model: str) -> Recipe:
        """The training and validation rows alone, in an order that a sheet's cannot change."""
        rows = [
            sample
            for dataset in self.model(model).train
            for sample in sorted(to_learn_from(self.rows(model, dataset)), key=lambda s: s.name)
        ]
        return Recipe(settings=self.model(model).training, rows=self.fingerprints.added_to(rows))

    # Predictions

    def pairs(self) -> list[tuple[str, str]]:
        """Every (model, dataset) to predict."""
        return [
            (m, dataset)
            for m in self.default_models()
            for dataset in self.model(m).datasets_to_predict
        ]

    def rows(self, model: str, dataset: str) -> list[Sample]:
        """The dataset's samples, with the split that each has for this model."""
        settings = self.model(model)
        samples = self.samples(dataset)
        if dataset not in settings.train:
            return mark_as_test(samples)
        if dataset != settings.train[0]:
            return assign_splits(samples, hold_out=False)
        if fold := model.partition(".fold")[2]:
            samples = hold_out_fold(samples, self._folds(dataset)[int(fold) - 1])
        named = any(has_validation_rows(self.samples(other)) for other in settings.train)
        return assign_splits(samples, method_of(settings).needs_validation(settings) and not named)

    def _folds(self, dataset: str) -> list[set[str]]:
        folds = self.settings.datasets[dataset].cross_validation
        return folds_of(self.samples(dataset), folds) if folds else []

    def batches(self, dataset: str) -> dict[str, set[str]]:
        """The name of each batch's manifest, and the samples in it."""
        samples = {sample.name: sample for sample in self.to_predict(self.samples(dataset))}
        ledger = WORK / "batches" / f"{dataset}.json"
        images = [name for name, sample in samples.items() if not sample.slide]

        def jobs_for(names: list[str]) -> int:
            return jobs_at_once([samples[name] for name in names], self.cores)

        batches = stable_batches(images, self.settings.batch_size, ledger, jobs_for)
        batches += [[name] for name, sample in samples.items() if sample.slide]
        return {store_batch([samples[n] for n in names]): set(names) for names in batches}

    def slides(self, dataset: str) -> dict[str, Slide]:
        """By batch. Each slide is a batch by itself."""
        rows = self.to_predict(sample for sample in self.samples(dataset) if sample.slide)
        return {store_batch([row]): row.slide for row in rows if row.slide}

    def exports(self, dataset: str, batch: str) -> set[Export]:
        """A slide always gets GeoJSON, and nothing else if it is too large for the other tools."""
        asked = self.settings.exports_of(dataset)
        if not (slide := self.slides(dataset).get(batch)):
            return asked
        return {"qupath", *(asked if max(slide.shape) <= LARGEST_ROI_COORDINATE else ())}

    def to_predict(self, rows: Iterable[Sample]) -> list[Sample]:
        rows = list(rows)
        result = self.fingerprints.added_to(rows, ("image", "region"))
        for k, row in enumerate(rows):
            is_both = row.annotated and row.files["annotation"] == row.files.get("region")
            if row.slide or is_both:
                update = {"slide": row.slide, "region_is_annotation": is_both}
                result[k] = result[k].model_copy(update=update)
        return result

    def design(self, dataset: str) -> Designed:
        """Only tables and pictures take this, so that a new gate or layout reruns no network."""
        samples = self.samples(dataset)
        # A window's cells are among those of its whole image, and must not be counted twice.
        whole = {sample.files["image"] for sample in samples if not sample.reading.window}
        counted = [s for s in samples if not (s.reading.window and s.files["image"] in whole)]
        return designed(counted, self.settings.datasets[dataset])

    # Scores

    def scored(self, model: str, dataset: str) -> list[Sample]:
        return to_score(self.rows(model, dataset))

    def schemes(self, model: str, dataset: str) -> list[str]:
        """The ways in which the model is scored here, as suffixes of the results folder."""
        schemes = [""] if self.scored(model, dataset) else []
        if self.model(model).train[:1] == [dataset] and self._folds(dataset):
            schemes.append(CROSS_VALIDATION)
        return schemes

    def scored_models(self, dataset: str) -> list[str]:
        """The models that are scored on a dataset."""
        return [m for m, d in self.pairs() if d == dataset and self.scored(m, dataset)]
