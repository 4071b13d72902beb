"""What each job is given. The rules' input functions are thin calls to `Project`."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from unclump.card import CARD, read_card
from unclump.datasets.registry import public_datasets
from unclump.errors import Problems
from unclump.io.files import content_digest, write_text
from unclump.io.sheets import as_path, read_sheet
from unclump.paper.experiments import is_paper_model
from unclump.project.manifests import (
    WORK,
    digest,
    lasting_batches,
    stamp,
    store,
    store_samples,
    with_fingerprints,
)
from unclump.project.reading import as_configured
from unclump.project.splits import (
    as_unseen,
    assign_splits,
    folds_of,
    has_validation_rows,
    holding_out,
    lot,
    to_learn_from,
    to_score,
)
from unclump.samples import SAMPLES, Sample
from unclump.settings import ModelSettings, Settings

MODELS = Path("results/models")
CROSS_VALIDATION = "/cross_validation"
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

    def builtin_sheets(self, models: Iterable[str]) -> list[str]:
        """Asked for up front, so that a failed download stops a run before it has trained."""
        used = [d for m in map(self.model, models) for d in (*m.train, *m.datasets_to_predict)]
        names = {self.settings.datasets[dataset].builtin for dataset in used}
        return sorted(f"resources/datasets/{name}/samples.csv" for name in names if name)

    def record_annotated(self) -> None:
        write_text(ANNOTATED, SAMPLES.dump_json(annotated(self.settings, self._listed)).decode())

    def samples(self, dataset: str) -> list[Sample]:
        if dataset not in self._listed:
            sheet = self.builtin_sheet(str(self.settings.datasets[dataset].builtin))
            problems = Problems()
            samples = read_sheet(Path(sheet), problems)
            problems.raise_any()
            self._listed[dataset] = as_configured(samples, self.settings.datasets[dataset])
        return self._listed[dataset]

    # Models. "name.fold3" is the model that cross-validation trains without its third fold.

    def model(self, model: str) -> ModelSettings:
        return self.settings.models[model.partition(".")[0]]

    def own_models(self) -> list[str]:
        return [name for name in self.settings.models if not is_paper_model(name)]

    def method(self, model: str) -> str:
        settings = self.model(model)
        if settings.method:
            return settings.method
        folder = as_path(str(settings.load))
        source = trained_here(folder, self.settings)
        return self.method(source) if source else read_card(folder).method

    def models_of(self, *methods: str) -> list[str]:
        return [model for model in self.settings.models if self.method(model) in methods]

    def trained(self, *methods: str) -> list[str]:
        return [model for model in self.models_of(*methods) if not self.model(model).load]

    def model_file(self, model: str) -> Path:
        load = self.model(model).load
        return self.folder_file(as_path(load)) if load else MODELS / model / CARD

    def folder_file(self, folder: Path) -> Path:
        """The input that stands for a model folder: its card, or a manifest that points to it."""
        if source := trained_here(folder, self.settings):
            return MODELS / source / CARD
        return store(json.dumps({"folder": str(folder), "digest": content_digest(folder / CARD)}))

    def settings_manifest(self, model: str) -> Path:
        return store(self.model(model).training.model_dump_json(exclude_defaults=True))

    def training_manifest(self, model: str) -> Path:
        """The training and validation rows alone, in an order that a sheet's cannot change."""
        rows = [
            with_fingerprints(sample, digest)
            for dataset in self.model(model).train
            for sample in sorted(to_learn_from(self.rows(model, dataset)), key=lambda s: s.name)
        ]
        return store_samples(rows)

    # Predictions

    def pairs(self) -> list[tuple[str, str]]:
        """Every (model, dataset) to predict."""
        return [
            (m, dataset) for m in self.own_models() for dataset in self.model(m).datasets_to_predict
        ]

    def rows(self, model: str, dataset: str) -> list[Sample]:
        """The dataset's samples, with the split that each has for this model."""
        settings, samples = self.model(model), self.samples(dataset)
        if dataset not in settings.train:
            return as_unseen(samples)
        if dataset != settings.train[0]:
            return assign_splits(samples, validated_elsewhere=True)
        if fold := model.partition(".fold")[2]:
            samples = holding_out(samples, self._folds(dataset)[int(fold) - 1])
        needless = settings.preset == "paper"  # which tunes nothing, and learns from every image
        named = any(has_validation_rows(self.samples(other)) for other in settings.train)
        return assign_splits(samples, validated_elsewhere=named or needless)

    def _folds(self, dataset: str) -> list[set[str]]:
        folds = self.settings.datasets[dataset].cross_validation
        return folds_of(self.samples(dataset), folds) if folds else []

    def batches(self, dataset: str) -> dict[str, set[str]]:
        """The name of each batch's manifest, and the samples in it."""
        samples = {sample.name: sample for sample in self.samples(dataset)}
        ledger = WORK / "batches" / f"{dataset}.json"
        batches = lasting_batches(list(samples), self.settings.batch_size, ledger)
        return {_batch_name(samples[name] for name in names): set(names) for names in batches}

    def predictions(self, model: str, dataset: str, rows: list[Sample]) -> list[Path]:
        """The files that hold the objects found in these rows."""
        names = {sample.name for sample in rows}
        if "." in model:  # a fold's model looks at its own fold alone
            batches = [_batch_name(rows)]
        else:
            batches = [batch for batch, members in self.batches(dataset).items() if members & names]
        return [WORK / "found" / self.method(model) / model / f"{batch}.zip" for batch in batches]

    def table_manifest(self, model: str, dataset: str) -> Path:
        rows = self.rows(model, dataset)
        return store_samples([sample.model_copy(update={"place": ""}) for sample in rows])

    def scored(self, model: str, dataset: str) -> list[Sample]:
        return to_score(self.rows(model, dataset))

    def schemes(self, model: str, dataset: str) -> list[str]:
        """The ways in which the model is scored here, as endings of the results folder."""
        crossed = self.model(model).train[:1] == [dataset] and self._folds(dataset)
        return [""] * bool(self.scored(model, dataset)) + [CROSS_VALIDATION] * bool(crossed)

    def scoring_inputs(self, model: str, dataset: str, scheme: str) -> dict[str, list[Path]]:
        """The model or each fold's, the samples that each is scored on, and what they found."""
        folds = range(1, len(self._folds(dataset)) + 1)
        models = [f"{model}.fold{fold}" for fold in folds] if scheme else [model]
        scored = {name: self.scored(name, dataset) for name in models}
        return {
            "models": [self.model_file(name) for name in models],
            "manifests": [store_samples(list(map(_to_score, rows))) for rows in scored.values()],
            "found": [p for m, rows in scored.items() for p in self.predictions(m, dataset, rows)],
        }

    def match_radius(self, dataset: str) -> float | None:
        settings = self.settings.datasets[dataset]
        entry = public_datasets().get(settings.builtin or "")
        return settings.match_radius or (entry.match_radius if entry else None)

    def drawn(self, model: str, dataset: str) -> list[Sample]:
        """The samples that get an overlay: scored ones first, and then a steady random choice."""
        scored = {sample.name for sample in self.scored(model, dataset)}
        rows = sorted(self.samples(dataset), key=lambda s: (s.name not in scored, lot(s.name)))
        rows = rows[: self.settings.overlays]
        return [with_fingerprints(sample, stamp, ("image",)) for sample in rows]

    def annotation_manifest(self, dataset: str) -> Path:
        rows = [sample for sample in self.samples(dataset) if sample.annotated]
        return store_samples([with_fingerprints(sample, stamp) for sample in rows])


def _batch_name(rows: Iterable[Sample]) -> str:
    return store_samples([with_fingerprints(row, stamp, ("image", "region")) for row in rows]).stem


def _to_score(row: Sample) -> Sample:
    return with_fingerprints(row, stamp).model_copy(update={"label": row.label})
