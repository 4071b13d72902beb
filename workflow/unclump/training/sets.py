"""Dividing annotated images between training and validation, at one pixel size."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from unclump.core.card import Source
from unclump.core.errors import InputError
from unclump.core.examples import Example, TrainingSet, divided
from unclump.core.holding_out import SIDES, HeldOut
from unclump.imaging.pixel_size import at_one_size, usual_pixel_size, usual_z_step_um, zoom_between

log = logging.getLogger(__name__)


class AnnotatedImage(NamedTuple):
    source: Source
    example: Example

    def holding_out(self, held_out: HeldOut) -> "AnnotatedImage":
        return self._replace(source=self.source.model_copy(update={"held_out": held_out}))

    @property
    def parts(self) -> tuple[Example | None, Example | None]:
        """To train on, and to validate on."""
        return divided(self.example, self.source.held_out)


def keeping_every_class(images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
    """Hold out other strips, or none, until at least half of each class is left to learn from."""
    images = list(images)
    every = _class_counts(image.example for image in images)
    held = [_class_counts(image.parts[1:]) for image in images]
    for index, image in enumerate(images):
        others = sum(held[:index] + held[index + 1 :], Counter())
        if all(2 * (others[name] + count) <= every[name] for name, count in held[index].items()):
            continue
        for side in (*SIDES, "none"):
            images[index] = image.holding_out(side)
            held[index] = _class_counts(images[index].parts[1:])
            if all(2 * (others[name] + n) <= every[name] for name, n in held[index].items()):
                break
        if image.source.held_out == "all":
            log.warning("%s is trained on after all, as it holds a rare class", image.source.sample)
    return images


def training_set_of(images: Sequence[AnnotatedImage]) -> TrainingSet:
    parts = [image.parts for image in images]
    training = [part for part, _ in parts if part]
    validation = [part for _, part in parts if part]
    if not any(len(example.truth) for example in training):
        raise InputError("the training images have no annotated object to learn from")
    size = usual_pixel_size(training)
    for source, example in images:
        if (zoom := zoom_between(example.pixel_size_um, size)) != 1:
            log.info("%s is resized %.3g times, to %g µm per pixel", source.sample, zoom, size)
    training = at_one_size(training)
    return TrainingSet(training, at_one_size(validation, training), size, usual_z_step_um(training))


def _class_counts(examples: Iterable[Example | None]) -> Counter[str]:
    return Counter(name for e in examples if e for name in e.truth.classes.tolist())
