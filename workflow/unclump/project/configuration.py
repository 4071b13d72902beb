"""Reading a project's configuration and sheets, and checking them against each other."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample, folds_of, training_names
from unclump.core.settings import Settings, is_volume
from unclump.datasets.registry import builtin_names
from unclump.io.config import Configuration, read_configuration
from unclump.io.files import as_path
from unclump.io.images.listing import Listing, list_images
from unclump.io.model_folders import read_card
from unclump.io.sam2 import named_folder
from unclump.io.tables.sheets import read_sheet
from unclump.methods import check_settings, check_start, check_volumes, method_of
from unclump.project.paths import GENERATED_FOLDERS, MODELS
from unclump.project.samples import Headers, as_configured

DEFAULT_CONFIGURATION = Path("config/config.yaml")


def users_configuration(files: Sequence[Path], overrides: Mapping[str, Any]) -> Configuration:
    """`files` and `overrides` come from --configfile and --config.

    The default file is read only if they name no models, so that the demo never leaks into a
    user's configuration.
    """
    if "models" not in overrides and DEFAULT_CONFIGURATION.exists():
        files = [DEFAULT_CONFIGURATION, *files]
    return read_configuration(files, overrides)


def load_project(configuration: Configuration) -> tuple[Settings, dict[str, Listing], Headers]:
    """The settings and each dataset's samples. An InputError lists every problem at once."""
    problems = Problems(configuration.repeats)
    settings = configuration.valid_settings(problems)
    headers = Headers()
    listings = list_datasets(settings, configuration, headers, problems)
    samples = {name: listing.samples for name, listing in listings.items()}
    if not problems:  # or else a faulty row might be the one that seems to be missing
        problems += _lacking_training_rows(settings, configuration, samples)
    for kind, folder in (("models", MODELS), ("datasets", "results")):
        names = [name.lower() for name in getattr(settings, kind)]
        if len(set(names)) < len(names):
            problems.append(f"two {kind} differ only in case, and could share a folder in {folder}")
    for name in settings.models:
        _check_model(name, settings, configuration, problems)
    if problems:
        # A job normally checks the files' contents. No job will run, so check here if possible.
        with suppress(ImportError), problems.gathering():
            import_module("unclump.io.examples").check_annotated(annotated_rows(settings, samples))
    problems.raise_any()
    return settings, listings, headers


def list_datasets(
    settings: Settings, configuration: Configuration, headers: Headers, problems: Problems
) -> dict[str, Listing]:
    listings = {}
    for name, dataset in settings.datasets.items():
        place = partial(configuration.place, "datasets", name)
        listing = None
        if dataset.builtin and dataset.builtin not in builtin_names():
            problems.append(f"{place('builtin')}: should be one of {', '.join(builtin_names())}")
        elif dataset.images:
            with problems.gathering(place("images")):
                listing = list_images(dataset.images, outside=GENERATED_FOLDERS)
        elif dataset.samples and not as_path(dataset.samples).is_file():
            problems.append(f"{place('samples')}: there is no file '{dataset.samples}'")
        elif dataset.samples:
            with problems.gathering():
                listing = Listing(read_sheet(as_path(dataset.samples), problems), {})
        if listing and listing.samples:
            with problems.gathering():
                samples = as_configured(listing.samples, dataset, headers, place("stack"))
                listings[name] = listing._replace(samples=samples)
    return listings


def _lacking_training_rows(
    settings: Settings, configuration: Configuration, samples: dict[str, list[Sample]]
) -> Iterator[str]:
    for name, model in settings.models.items():
        if not model.train or any(dataset not in samples for dataset in model.train):
            continue
        if not any(training_names(samples[dataset]) for dataset in model.train):
            yield (
                f"{configuration.place('models', name, 'train')}: has no training row with an"
                " annotation; to count without one, put 'pretrained: true' in place of 'method'"
                " and 'train'"
            )
        first = model.train[0]
        folds = settings.datasets[first].cross_validation
        if folds and len(folds_of(samples[first], folds)) < 2:
            place = configuration.place("datasets", first, "cross_validation")
            yield f"{place}: needs at least two training rows"


def _check_model(
    name: str, settings: Settings, configuration: Configuration, problems: Problems
) -> None:
    model, place = settings.models[name], partial(configuration.place, "models", name)
    # A faulty dataset is missing from the settings, but it has been reported already.
    declared = configuration.values.get("datasets", {})
    for key, datasets in (("train", model.train), ("predict", model.predict or [])):
        unknown = [one for one in datasets if isinstance(declared, dict) and one not in declared]
        problems.extend(f"{place(key)}: there is no dataset '{one}'" for one in unknown)
    if model.method:
        with problems.gathering(place()):
            check_settings(model)
    with problems.gathering(place("teacher")):
        named_folder(model.teacher)
    if model.load and not trained_here(as_path(model.load), settings):
        with problems.gathering(place("load")):
            read_card(as_path(model.load))
    if model.earlier_model:
        with problems.gathering(place("start_from")):
            _check_start(name, settings)
    if not problems:
        with problems.gathering(place()):
            _check_axes(name, settings)


def _check_axes(name: str, settings: Settings) -> None:
    """A model is either 2D or 3D, and so are all its datasets."""
    model = settings.models[name]
    is_3d = _learned_in_3d(name, settings)
    used = [d for d in (*model.train, *model.datasets_to_predict) if d in settings.datasets]
    volumes = [dataset for dataset in used if is_volume(settings.datasets[dataset].stack)]
    if volumes and model.method:
        check_volumes(model)
    if wrong := [dataset for dataset in used if (dataset in volumes) != is_3d]:
        raise InputError(
            f"is a 3D model, but the dataset '{wrong[0]}' lacks 'stack: volume'"
            if is_3d
            else f"is a 2D model, but the dataset '{wrong[0]}' has 'stack: volume'"
        )


def _learned_in_3d(name: str, settings: Settings) -> bool:
    model = settings.models[name]
    if not model.load:
        first = settings.datasets.get([*model.train, *model.datasets_to_predict][0])
        return bool(first and is_volume(first.stack))
    source = trained_here(folder := as_path(model.load), settings)
    return _learned_in_3d(source, settings) if source else bool(read_card(folder).z_step)


def _check_start(name: str, settings: Settings) -> None:
    model = settings.models[name]
    folder = as_path(str(model.earlier_model))
    source = trained_here(folder, settings)
    if source == name:
        raise InputError(
            "is this model's own folder, which training would replace; keep start_from,"
            f" and give the model a new name, such as '{name}_2'"
        )
    if source:
        check_start(model, settings.models[source], settings.models[source].pretrained)
    else:
        card = read_card(folder)
        check_start(model, card.settings, bool(card.sizing))
    chain = [name]
    while source and source not in chain:
        chain.append(source)
        earlier = settings.models[source].earlier_model
        source = trained_here(as_path(earlier), settings) if earlier else None
    if source:
        raise InputError(f"goes round in a circle, through {' and '.join(chain)}")


def trained_here(folder: Path, settings: Settings) -> str | None:
    """The model of this configuration that is kept in `folder`, if any."""
    trained = (name for name, model in settings.models.items() if not model.load)
    return next((name for name in trained if (MODELS / name).resolve() == folder.resolve()), None)


def annotated_rows(settings: Settings, samples: dict[str, list[Sample]]) -> list[Sample]:
    """Every annotated row, marked with whether it must have outlines."""
    trained = [model for model in settings.models.values() if model.method]
    outlined = {name for m in trained if method_of(m).learns_outlines for name in m.train}
    return [
        sample.changed(needs_outlines=dataset in outlined and sample.split != "test")
        for dataset, listed in samples.items()
        for sample in listed
        if sample.annotated
    ]
