"""Checking annotated images, and dividing them between training and validation."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from unclump.core.card import ImageRecord
from unclump.core.errors import InputError, Problems
from unclump.core.examples import Example, TrainingSet, split_example
from unclump.core.objects import DEFAULT_CLASS, class_names
from unclump.core.samples import SIDES, HeldOut, Sample
from unclump.imaging.channels import distinct_channels
from unclump.imaging.pixel_size import (
    at_common_pixel_size,
    median_pixel_size,
    median_z_step_um,
    zoom_between,
)
from unclump.io.files import IMAGE_SUFFIXES
from unclump.quality.completeness import Gap, find_gaps
from unclump.training.leakage import image_record

log = logging.getLogger(__name__)
ON_OMISSIONS = (
    "If only a part was annotated, draw an outline around that part in the annotation, or name one"
    " in the sheet's 'region' column. If nothing is missing, set 'complete: true' for the dataset."
)
ON_UNITS = (
    "The dots fill just the top left corner, as they would if they were in µm. If so, name their"
    " columns x_um and y_um, and set the dataset's 'pixel_size_um'. If only that corner was"
    " annotated, draw an outline around it in the annotation."
)

# Shows the user where objects seem to be left out, and returns a sentence on where to look.
ShowGap = Callable[[Sample, Example, Gap], str]


class AnnotatedImage(NamedTuple):
    record: ImageRecord
    example: Example

    def with_held_out(self, held_out: HeldOut) -> "AnnotatedImage":
        return self._replace(record=self.record.model_copy(update={"held_out": held_out}))

    @property
    def parts(self) -> tuple[Example | None, Example | None]:
        """The part to train on, and the part to validate on."""
        return split_example(self.example, self.record.held_out)


def keeping_every_class(images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
    """Hold out other strips, or none, until at least half of each class is left to learn from."""
    images = list(images)
    every = _class_counts(image.example for image in images)
    held = [_class_counts(image.parts[1:]) for image in images]
    for index, image in enumerate(images):
        others = sum(held[:index] + held[index + 1 :], Counter())
        for side in (image.record.held_out, *SIDES, "none"):
            images[index] = image.with_held_out(side)
            held[index] = _class_counts(images[index].parts[1:])
            if all(2 * (others[name] + n) <= every[name] for name, n in held[index].items()):
                break
        if image.record.held_out == "all" != side:
            log.warning("%s is trained on after all, as it holds a rare class", image.record.sample)
    return images


def training_set_of(images: Sequence[AnnotatedImage]) -> TrainingSet:
    parts = [image.parts for image in images]
    training = [part for part, _ in parts if part]
    validation = [part for _, part in parts if part]
    if not any(len(example.truth) for example in training):
        raise InputError("the training images have no annotated object to learn from")
    size = median_pixel_size(training)
    for record, example in images:
        if (zoom := zoom_between(example.pixel_size_um, size)) != 1:
            log.info("%s is resized %.3g times, to %g µm per pixel", record.sample, zoom, size)
    training = at_common_pixel_size(training)
    return TrainingSet(
        training, at_common_pixel_size(validation, training), size, median_z_step_um(training)
    )


def _class_counts(examples: Iterable[Example | None]) -> Counter[str]:
    return Counter(name for e in examples if e for name in e.truth.classes.tolist())


def checked_images(
    samples: Sequence[Sample], examples: Sequence[Example], show_gap: ShowGap | None = None
) -> list[AnnotatedImage]:
    """The images, each with the part of it that is held out. The samples' splits are assigned."""
    _check_axes(samples, examples)
    _check_channels(samples, examples)
    _check_pixel_sizes(samples, examples)
    _check_class_masks(samples, examples)
    _check_complete(samples, examples, show_gap)
    pairs = zip(samples, examples, strict=True)
    return keeping_every_class([AnnotatedImage(image_record(s, e), e) for s, e in pairs])


def _check_axes(samples: Sequence[Sample], examples: Sequence[Example]) -> None:
    if any(example.objects.is_volume for example in examples):
        Problems(
            f"{sample.shown_as}: is flat, but other training images are volumes"
            for sample, example in zip(samples, examples, strict=True)
            if not example.objects.is_volume
        ).raise_any()


def _check_channels(samples: Sequence[Sample], examples: Sequence[Example]) -> None:
    most = max(distinct_channels(example.image) for example in examples)
    Problems(
        f"{sample.shown_as}: has {count} channel(s), but other training images have {most}"
        for sample, example in zip(samples, examples, strict=True)
        if 1 < most != (count := example.image.shape[-1])
    ).raise_any()


def _check_pixel_sizes(samples: Sequence[Sample], examples: Sequence[Example]) -> None:
    usual = median_pixel_size(examples)
    problems = Problems()
    for sample, example in zip(samples, examples, strict=True):
        with problems.gathering(sample.shown_as):
            zoom_between(example.pixel_size_um, usual)
    problems.raise_any()


def _check_class_masks(samples: Sequence[Sample], examples: Sequence[Example]) -> None:
    """A mask of classes in which only one occurs cannot be told from a black and white one."""
    masks = {
        path: class_names([example.objects])
        for sample, example in zip(samples, examples, strict=True)
        if (path := sample.files.get("annotation")) and path.suffix.lower() in IMAGE_SUFFIXES
    }
    if any(len(names) > 1 for names in masks.values()):
        Problems(
            f"{path}: shows no classes, though other masks do; if its objects are all of one class,"
            " save them as ROIs that name it"
            for path, names in masks.items()
            if names == [DEFAULT_CLASS]
        ).raise_any()


def _check_complete(
    samples: Sequence[Sample], examples: Sequence[Example], show_gap: ShowGap | None
) -> None:
    """Whatever is not annotated is learned as background, so a half-clicked image does harm."""
    if all(sample.complete for sample in samples):
        return
    examples = at_common_pixel_size(examples)
    problems, advice = Problems(), []
    for index, gap in find_gaps(examples).items():
        sample, example = samples[index], examples[index]
        if not sample.complete:
            where = f". {show_gap(sample, example, gap)}" if show_gap else ""
            problems.append(
                f"{sample.shown_as}: {len(example.truth)} objects are annotated, but about"
                f" {gap.missing} more seem not to be{where}"
            )
            advice.append(ON_UNITS if _is_shrunk(example) else ON_OMISSIONS)
    if problems:
        raise InputError(*problems, *dict.fromkeys(advice))


def _is_shrunk(example: Example) -> bool:
    """Whether the dots fill a corner with the image's proportions, as those in µm would."""
    if not len(example.objects) or example.objects.outlined:
        return False
    shares = (example.objects.points / example.objects.shape[::-1])[:, :2]
    low, high = shares.min(axis=0), shares.max(axis=0)
    return bool((high < 0.85).all() and (low < high / 3).all() and high.min() > 0.7 * high.max())
