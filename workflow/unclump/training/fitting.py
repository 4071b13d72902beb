"""Fitting any method to checked images, and recording how the model came to be."""

import platform
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from safetensors.numpy import load_file

from unclump.core.card import Provenance, Source
from unclump.core.errors import InputError
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.io.model_folders import WEIGHTS, read_card
from unclump.methods import method_of
from unclump.models import Model
from unclump.training.sets import AnnotatedImage, training_set_of

RECORDED_VERSIONS = ("unclump", "numpy", "scipy", "numba", "sklearn", "cvxpy", "torch")


def fit(
    images: Sequence[AnnotatedImage], settings: TrainingSettings, run: Run, start: Path | None
) -> Model:
    """`start` is the folder of the earlier model to go on from, if any."""
    method = method_of(settings)
    for source, example in images:
        if method.learns_outlines and len(example.objects.outlined) < len(example.objects):
            raise InputError(f"{source.sample}: has dots, but {method.name} learns from outlines")
    training_set = training_set_of(images)
    run = replace(run, seed=settings.seed, start=load_file(start / WEIGHTS) if start else {})
    train = import_module(f"unclump.methods.{method.name}.train").train
    detector = train(training_set, settings, run)
    return Model(detector, provenance_of(images, settings, training_set.pixel_size_um, start))


def provenance_of(
    images: Sequence[AnnotatedImage],
    settings: TrainingSettings,
    pixel_size_um: float | None,
    start: Path | None = None,
) -> Provenance:
    sources = [image.source for image in images]
    earlier = read_card(start) if start else None
    loaded = [sys.modules[name] for name in RECORDED_VERSIONS if name in sys.modules]
    return Provenance(
        method=method_of(settings).name,
        pixel_size_um=pixel_size_um,
        settings=settings,
        versions={"python": platform.python_version()}
        | {module.__name__: module.__version__ for module in loaded},
        training=sources + (_inherited(earlier.training, sources) if earlier else []),
        started_from=earlier.weights_sha256 if earlier else None,
    )


def _inherited(earlier: list[Source], own: list[Source]) -> list[Source]:
    """What the earlier model saw, this one has seen, and must not be scored on."""
    return [s.model_copy(update={"inherited": True}) for s in earlier if s not in own]
