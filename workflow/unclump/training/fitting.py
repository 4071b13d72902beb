"""Fitting any method to checked images, and recording how the model came to be."""

import platform
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from unclump import BASE_FOLDERS
from unclump.core.card import BrightnessClassifier, ImageRecord, Provenance, ReferenceFeatures
from unclump.core.errors import InputError
from unclump.core.examples import Example, annotated_part
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings
from unclump.imaging.channels import with_channels
from unclump.imaging.pixel_size import at_pixel_size, median_z_step_um
from unclump.io.model_folders import WEIGHTS, read_card
from unclump.io.sam2 import sam2_folder
from unclump.methods import check_volumes, method_of
from unclump.methods.brightness import fit_classifier
from unclump.methods.plan import Detector
from unclump.models import Model
from unclump.quality.warnings import reference_features
from unclump.training.sets import AnnotatedImage, training_set_of

RECORDED_VERSIONS = ("unclump", "numpy", "scipy", "numba", "sklearn", "cvxpy", "torch")
MOST_REFERENCES = 40


def fit(
    images: Sequence[AnnotatedImage],
    settings: TrainingSettings,
    run: TrainingRun,
    start: Path | None,
    teacher_store: Path | None = None,
) -> Model:
    """`start` is the folder of the earlier model to go on from, if any.

    A pretrained teacher is downloaded to the `teacher_store`, or else to the user's cache.
    """
    method = method_of(settings)
    if any(image.example.objects.is_volume for image in images):
        check_volumes(settings)
    for record, example in images:
        if method.learns_outlines and len(example.objects.outlined) < len(example.objects):
            raise InputError(f"{record.sample}: has dots, but {method.name} learns from outlines")
    training_set = training_set_of(images)
    run = replace(
        run,
        seed=settings.seed,
        start=load_file(start / WEIGHTS) if start else {},
        sam2_folder=partial(sam2_folder, settings.teacher, teacher_store),
    )
    train = import_module(f"unclump.methods.{method.name}.train").train
    detector = train(training_set, settings, run)
    return model_of(detector, images, settings, training_set.pixel_size_um, start)


def model_of(
    detector: Detector,
    images: Sequence[AnnotatedImage],
    settings: TrainingSettings,
    pixel_size_um: float | None,
    start: Path | None = None,
) -> Model:
    records = [image.record for image in images]
    earlier = read_card(start) if start else None
    z_step_um = median_z_step_um(part for image in images if (part := image.parts[0]))
    references, brightness = _calibration(detector, images, pixel_size_um, z_step_um)
    provenance = Provenance(
        method=method_of(settings).name,
        pixel_size_um=pixel_size_um,
        z_step_um=z_step_um,
        settings=settings,
        versions=versions_in_use(),
        training=records + (_inherited(earlier.training, records) if earlier else []),
        started_from=earlier.weights_sha256 if earlier else None,
        base_sha256=earlier.base_sha256 if earlier else _base_digest(detector, settings),
        references=references,
        brightness=brightness,
    )
    return Model(detector, provenance)


def versions_in_use() -> dict[str, str]:
    loaded = [sys.modules[name] for name in RECORDED_VERSIONS if name in sys.modules]
    return {"python": platform.python_version()} | {m.__name__: m.__version__ for m in loaded}


def _base_digest(detector: Detector, settings: TrainingSettings) -> str | None:
    """The pretrained weights' digest, if a new model with these settings starts from them."""
    if settings.method != "heatmap" or settings.starts_from_scratch:
        return None
    return read_card(BASE_FOLDERS[detector.plan.axes]).weights_sha256


def _calibration(
    detector: Detector,
    images: Sequence[AnnotatedImage],
    pixel_size_um: float | None,
    z_step_um: float | None,
) -> tuple[ReferenceFeatures | None, BrightnessClassifier | None]:
    """The reference features and brightness classifier, from predictions on training images."""
    plan = detector.plan
    annotated = [image.example for image in images if len(image.example.truth)]
    examples, seen = [], []
    for example in representatives(annotated, plan.classes):
        sized = annotated_part(at_pixel_size(example, pixel_size_um, z_step_um), plan.diameter)
        normalised = plan.normalise(sized.image)
        raw = with_channels(sized.image, normalised.shape[-1], plan.axes)
        examples.append(replace(sized, image=raw))
        seen.append((raw, normalised, detector.find(normalised)))
    if not seen:
        return None, None
    brightness = fit_classifier(examples, [found for *_, found in seen], detector.predict, plan)
    return reference_features(seen, plan.diameter), brightness


def representatives(examples: Sequence[Example], classes: Sequence[str]) -> list[Example]:
    """At most MOST_REFERENCES examples: the richest in each class, and an even spread of others."""
    if len(examples) <= MOST_REFERENCES:
        return list(examples)
    chosen: set[int] = set()
    for name in classes if len(classes) > 1 else ():
        counts = np.array([np.count_nonzero(e.truth.classes == name) for e in examples])
        richest = np.argsort(-counts, kind="stable")[: max(MOST_REFERENCES // 2 // len(classes), 1)]
        chosen.update(richest[counts[richest] > 0].tolist())
    others = [k for k in range(len(examples)) if k not in chosen]
    room = max(MOST_REFERENCES - len(chosen), 0)
    chosen.update(others[k * len(others) // room] for k in range(room))
    return [examples[k] for k in sorted(chosen)]


def _inherited(earlier: list[ImageRecord], current: list[ImageRecord]) -> list[ImageRecord]:
    """What the earlier model saw, this one has seen, and must not be scored on."""
    return [s.model_copy(update={"inherited": True}) for s in earlier if s not in current]
