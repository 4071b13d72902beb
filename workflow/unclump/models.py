"""Saving and loading model folders, for every method."""

import platform
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
from safetensors.numpy import load_file, save

from unclump.card import CARD, FORMAT_VERSION, WEIGHTS, Card, Source, read_card
from unclump.errors import InputError
from unclump.io.files import content_digest, replacing, write_text
from unclump.objects import Array, Objects
from unclump.scaling import zoom_between
from unclump.settings import Method, TrainingSettings

RECORDED_VERSIONS = ("unclump", "numpy", "scipy", "numba", "sklearn", "cvxpy", "torch")


class Model(Protocol):
    """What every method's `model.Model` offers. Its class method `restore` undoes `export`."""

    @property
    def plan(self) -> Any:
        """Has `classes` and `diameter`, and perhaps `patch_classes`."""

    def predict(self, image: Array) -> Objects:
        """Find the objects in a 2D or channels-last image."""

    def zoomed(self, zoom: float) -> "Model":
        """The model for images that must be resized by `zoom` to match its training images."""

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Plain values for model.json, and named arrays for the weights file."""


def load(folder: str | Path, pixel_size_um: float | None = None) -> Model:
    """Open a model folder. Only its own method's libraries are imported.

    `pixel_size_um` is that of the images to come, if it may differ from the training images'.
    """
    folder = Path(folder)
    card = read_card(folder)
    kind = import_module(f"unclump.{card.method}.model").Model
    try:
        model = kind.restore(card.model, load_file(folder / WEIGHTS))
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder / CARD}: is damaged; copy or train the model again") from error
    return model.zoomed(zoom_between(pixel_size_um, card.pixel_size_um))


def save_model(
    folder: Path,
    model: Model,
    settings: TrainingSettings,
    training: Sequence[Source],
    pixel_size_um: float | None,
) -> None:
    """The card is written last, so that a folder with a card is whole."""
    description, weights = model.export()
    with replacing(folder / WEIGHTS) as partial:
        partial.write_bytes(save({k: np.asarray(v, order="C") for k, v in weights.items()}))
    loaded = [sys.modules[name] for name in RECORDED_VERSIONS if name in sys.modules]
    card = Card(
        format_version=FORMAT_VERSION,
        method=cast(Method, settings.method),
        classes=model.plan.classes,
        patch_classes=getattr(model.plan, "patch_classes", {}),
        diameter=model.plan.diameter,
        pixel_size_um=pixel_size_um,
        settings=settings.model_dump(),
        model=description,
        versions={"python": platform.python_version()}
        | {module.__name__: module.__version__ for module in loaded},
        training=list(training),
        weights_sha256=content_digest(folder / WEIGHTS),
    )
    write_text(folder / CARD, card.model_dump_json(indent=2) + "\n")
