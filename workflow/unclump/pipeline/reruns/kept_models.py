"""Whether a trained model is kept, or trained again.

Snakemake would rerun training for a new version, environment or path. So the model's card decides
instead, and no training rule matches a model that is current.
"""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from unclump.core.card import Card, CellSizeEstimate
from unclump.core.errors import InputError
from unclump.core.samples import Sample, images_digest, read_manifest
from unclump.core.settings import ModelSettings, TrainingSettings
from unclump.io.files import content_digest
from unclump.io.model_folders import WEIGHTS, NewerFormat, read_card
from unclump.project.paths import MODELS, REPLACED_MODELS, WORK

# Forcing the rule that saves a method's models retrains them. Its name is METHOD_train, or this.
SAVING_RULES = {"mser": "mser_structured_svm"}
SIZING_RULE = "find_cell_size"  # which saves a pretrained model


class Recipe(BaseModel, frozen=True):
    """All that determines a model, except the weights that it starts from."""

    settings: TrainingSettings
    rows: list[Sample]


def decide_retraining(
    models: Mapping[str, ModelSettings], forced: Collection[str], force_all: bool
) -> None:
    """Record for the jobs which `models` the user asked for, by forcing a rule or a file."""
    folders = {Path(target).resolve().parent for target in forced}
    asked = []
    for name, model in models.items():
        rule = SAVING_RULES.get(str(model.method), f"{model.method}_train")
        is_forced = force_all or (SIZING_RULE if model.pretrained else rule) in forced
        if is_forced or (MODELS / name).resolve() in folders:
            asked.append(name)
    for folder in folders - {(MODELS / name).resolve() for name in models}:
        if folder.parent == MODELS.resolve():
            raise InputError(f"'{folder.name}' is not a model that this configuration trains")
    os.environ["UNCLUMP_RETRAIN"] = " ".join(asked)


def is_asked_again(model: str) -> bool:
    """A model's cross-validation folds are retrained with it, since they give its scores."""
    asked = os.environ.get("UNCLUMP_RETRAIN", "").split()
    return model in asked or model.partition(".")[0] in asked


def intact_card(folder: Path) -> Card | None:
    """None if the folder holds no model, or a damaged one, and so may be overwritten."""
    try:
        return read_card(folder)
    except NewerFormat:
        raise
    except InputError:
        return None


def is_current(folder: Path, recipe: Recipe, start: Path | None) -> bool:
    """Whether `folder` holds an intact model that was trained by this recipe, from `start`."""
    if not (card := intact_card(folder)):
        return False
    if start and card.started_from:  # known by its weights, wherever it is now
        same_start = card.started_from == read_card(start).weights_sha256
    else:
        same_start = card.settings.start_from == recipe.settings.start_from
    old, new = (s.model_dump(exclude={"start_from"}) for s in (card.settings, recipe.settings))
    return same_start and old == new and _trained_on(card) == _row_keys(recipe.rows)


def kept_sizings(
    card: Card | None, diameter: float | None, datasets: Mapping[str, list[Sample]]
) -> dict[str, CellSizeEstimate]:
    """A dataset keeps its cell size while it is read the same way, and has an image that gave it.

    An unsure size may come from blank wells, so it is kept only while the images are the same.
    """
    if not card or card.settings.diameter != diameter:
        return {}
    return {
        name: sizing
        for name, rows in datasets.items()
        if (sizing := card.sizings.get(name))
        and (sizing.is_trusted or sizing.dataset_sha256 == images_digest(rows))
        and any(
            row.fingerprints["image"] in sizing.images.values()
            and row.reading.settings == sizing.settings
            for row in rows
        )
    }


def back_up(name: str) -> Path | None:
    """Copy a model that is about to be replaced, since counts may have been published from it."""
    folder = MODELS / name
    if not (folder / WEIGHTS).is_file():
        return None
    copy = REPLACED_MODELS / f"{name}_{content_digest(folder)[:8]}"
    return shutil.copytree(folder, copy, dirs_exist_ok=True)


def _trained_on(card: Card) -> list[tuple[Any, ...]]:
    """A format 1 card does not say how its images were read. Version 0.2.0 noted that beside it."""
    if (noted := WORK / "models" / f"{card.weights_sha256}.json").exists():
        return _row_keys(read_manifest(noted))
    return [(s.sample, s.split, s.digests, s.reading) for s in card.training if not s.inherited]


def _row_keys(rows: Sequence[Sample]) -> list[tuple[Any, ...]]:
    return [(row.name, row.split, row.fingerprints, row.reading) for row in rows]
