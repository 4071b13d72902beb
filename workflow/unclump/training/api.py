"""`unclump.train`: training from arrays or files, with no project and no Snakemake."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from unclump.core.errors import InputError, Problems
from unclump.core.runs import Progress, TrainingRun
from unclump.core.samples import ReadOptions, Sample, assigned_splits
from unclump.core.settings import ImageSettings, TrainingSettings, is_volume
from unclump.io.config import parse_arguments
from unclump.io.examples import (
    Annotation,
    Image,
    as_list,
    check_class_names,
    is_in_3d,
    make_example,
    make_sample,
)
from unclump.io.images.listing import default_names
from unclump.io.images.loading import read_info
from unclump.io.model_folders import read_card
from unclump.io.sam2 import check_installed, named_folder
from unclump.io.tables.sheets import SPLITS
from unclump.methods import check_settings, check_start, check_volumes, method_of
from unclump.models import Model
from unclump.training.fitting import fit
from unclump.training.sets import checked_images

Kind = TypeVar("Kind", bound=TrainingSettings)


def train(
    images: Sequence[Image],
    annotations: Sequence[Annotation],
    method: str = "heatmap",
    seed: int = 0,
    *,
    progress: Callable[[Progress], object] | None = None,
    names: Sequence[str] | None = None,
    splits: Sequence[str] | None = None,
    **settings: Any,
) -> Model:
    """Learn from each image and its annotation.

    Args:
        images: 2D or channels-last arrays, or paths. With stack="volume", arrays are z, y, x.
        annotations: paths, `Objects`, (n, 2) arrays of x, y, or label images. In 3D,
            (n, 3) arrays of x, y, z, or label volumes.
        progress: is called often with a stage, and how much of it is `done` of a `total`.
            Returning False raises `Cancelled`.
        names: as in a sheet's `sample` column. They decide what is held out for validation.
        splits: as in a sheet's `split` column.
        settings: any of a model's, and a dataset's `channels`, `pixel_size_um`, `stack`,
            `z_step_um` and `complete`.
    """
    if not settings.get("stack") and any(map(is_in_3d, as_list(annotations))):
        settings["stack"] = "volume"
    training, dataset = _settings({"method": method, "seed": seed, **settings})
    start = _start(training)
    axes = 3 if is_volume(dataset.stack) else 2
    if axes == 3:
        check_volumes(training)
    images = as_list(images, axes=axes)
    annotations = as_list(annotations, len(images) == 1, axes)
    names = list(map(str, names_of(images) if names is None else names))
    splits = [""] * len(images) if splits is None else list(splits)
    _check_lists(images, annotations=annotations, names=names, splits=splits)
    asked = {name: SPLITS[split.lower()] for name, split in zip(names, splits, strict=True)}
    assigned = assigned_splits(asked, method_of(training).needs_validation(training))

    # In the order of their names, as in the workflow.
    order = sorted((k for k, n in enumerate(names) if assigned[n] != "test"), key=names.__getitem__)
    run = TrainingRun(progress=progress)
    problems = Problems()
    samples: list[Sample] = []
    examples = []
    spellings: dict[str, str] = {}
    for done, k in enumerate(order, 1):
        with problems.gathering():
            sample = make_sample(names[k], assigned[names[k]], images[k], annotations[k], dataset)
            samples.append(sample)
            examples.append(make_example(sample, images[k], annotations[k]))
            check_class_names(examples[-1].objects, spellings, f"the annotation of {names[k]}")
        run.report("Reading", done, len(order))
    problems.raise_any()
    stacks = [
        read_info(sample).axes.keys() - {"C"} for sample in samples if "image" in sample.files
    ]
    if (stacks or axes == 2) and (problem := ReadOptions.of(dataset).unused_stack_problem(stacks)):
        raise InputError(problem)
    if not samples:
        raise InputError("every image is a test image, so there is none to learn from")
    return fit(checked_images(samples, examples), training, run, start)


def parse_settings(kind: type[Kind], given: dict[str, Any]) -> tuple[Kind, ImageSettings]:
    """A call's keywords, as a model's settings and a dataset's."""
    given = {
        k: os.fspath(v) if isinstance(v, Path) else v for k, v in given.items() if v is not None
    }
    of_images = {name: given.pop(name) for name in ImageSettings.model_fields if name in given}
    settings = parse_arguments(kind, given, also=ImageSettings.model_fields)
    return settings, parse_arguments(ImageSettings, of_images)


def _settings(given: dict[str, Any]) -> tuple[TrainingSettings, ImageSettings]:
    training, dataset = parse_settings(TrainingSettings, given)
    if not training.method:
        raise InputError("method: is needed")
    check_settings(training)
    named_folder(training.teacher)
    check_installed(training.teacher)
    return training, dataset


def _start(settings: TrainingSettings) -> Path | None:
    if not settings.earlier_model:
        return None
    folder = Path(settings.earlier_model).expanduser()
    problems = Problems()
    with problems.gathering("start_from"):
        card = read_card(folder)
        check_start(settings, card.settings, bool(card.sizing))
    problems.raise_any()
    return folder


def names_of(images: Sequence[Image]) -> list[str]:
    """Each file's path from the folder that they share, as `unclump init` names it."""
    paths = [Path(image).absolute() for image in images if isinstance(image, str | Path)]
    if not images or len(set(paths)) < len(images):
        return [f"image {number}" for number in range(1, len(images) + 1)]
    folder = os.path.commonpath([path.parent for path in paths])
    return default_names([path.relative_to(folder).as_posix() for path in paths])


def _check_lists(images: Sequence[Image], **others: Sequence[Any]) -> None:
    if not images:
        raise InputError("there are no images to learn from")
    problems = Problems(
        f"there are {len(images)} images but {len(other)} {name}; give a list of each"
        for name, other in others.items()
        if len(other) != len(images)
    )
    if len(set(others["names"])) < len(others["names"]):
        problems.append("two images have the same name")
    problems.extend(
        f"a split is '{split}', not train, validation or test"
        for split in others["splits"]
        if str(split).lower() not in SPLITS
    )
    problems.raise_any()
