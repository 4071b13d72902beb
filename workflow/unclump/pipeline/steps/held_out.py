"""The annotated images that a model may fairly be scored on: those that it did not learn from."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from unclump.core.card import Card, ImageRecord
from unclump.core.errors import InputError
from unclump.core.examples import Example, split_example
from unclump.core.objects import Objects
from unclump.core.outlines import connected_outlines
from unclump.core.samples import Sample, read_manifest
from unclump.evaluation.points import MatchRadius
from unclump.io.examples import read_annotated_part, read_example
from unclump.io.files import content_digest
from unclump.io.images.loading import detection_image, load_image
from unclump.io.model_folders import read_card
from unclump.pipeline.reruns.records import model_folder
from unclump.pipeline.steps.batches import read_found
from unclump.project.paths import ANNOTATED
from unclump.training.leakage import image_record, pixel_digests, was_learned_from

log = logging.getLogger(__name__)


OPTIMISTIC = "validation (optimistic)"


@dataclass(frozen=True)
class Evaluation:
    """A model, the samples to score it on, and the batches that hold what it found."""

    folder: Path
    card: Card
    samples: list[Sample]
    batches: list[Path]

    def held_out(self) -> Iterator[tuple[Sample, Example, Objects]]:
        """Each scorable sample, with its annotation and the objects found in its scored part."""
        sources = _with_pixels(self.card.training)
        for sample, found in read_found(self.samples, self.batches):
            example = read_example(sample)
            image = image_record(sample, example)
            if source := self.card.record_for(sample):
                image = image.model_copy(update={"held_out": source.held_out})
            part = example if sample.split == "test" else split_example(example, image.held_out)[1]
            if part and was_learned_from(image, example, sources):
                log.warning("%s is not scored, since the model learned from it", sample.name)
            elif part:
                yield sample, part, found.inside(part.region)


def read_evaluations(
    models: list[Path], manifests: list[Path], found: list[Path]
) -> list[Evaluation]:
    """One evaluation or, in cross-validation, one per fold, each with one batch."""
    folders = list(map(model_folder, models))
    batches = [found] if len(models) == 1 else [[batch] for batch in found]
    return list(
        map(Evaluation, folders, map(read_card, folders), map(read_manifest, manifests), batches)
    )


def split_label(evaluations: Sequence[Evaluation]) -> str:
    if len(evaluations) > 1:
        return "cross-validation"
    return (
        "test" if all(sample.split == "test" for sample in evaluations[0].samples) else OPTIMISTIC
    )


def match_radius(given: float | None, manifest: Path) -> MatchRadius:
    """Unless it is `given`, it is measured on the manifest's samples."""
    return (
        MatchRadius(given)
        if given
        else MatchRadius.measure(list(_readable(read_manifest(manifest))))
    )


def truth_of(example: Example, card: Card) -> Objects:
    """The annotated objects that count, with the connected patches of each semantic class."""
    truth = replace(example.truth, region=example.region)
    if example.semantic is None:
        return truth
    patches = [
        (outline, name)
        for value, name in card.patch_classes.items()
        for outline in connected_outlines(example.semantic == value)
    ]
    outlines, classes = [outline for outline, _ in patches], [name for _, name in patches]
    whole = Objects.of(example.objects.shape, outlines=outlines, classes=classes)
    return replace(truth, patches=whole.inside(example.region))


def _readable(samples: Iterable[Sample]) -> Iterator[Example]:
    for sample in samples:
        with suppress(InputError):  # which another job reports
            yield read_annotated_part(sample)


def _with_pixels(sources: list[ImageRecord]) -> list[ImageRecord]:
    """A format 1 card has no digests of pixels. Add them, for files that the project still has."""
    missing = {source.digests["image"] for source in sources if source.pixels is None}
    pixels = {}
    for sample in read_manifest(ANNOTATED) if missing and ANNOTATED.exists() else []:
        with suppress(InputError, OSError):
            if (digest := content_digest(sample.files["image"])) in missing:
                pixels[digest] = pixel_digests(detection_image(sample, load_image(sample)))
    return [
        source.model_copy(
            update={"pixels": source.pixels or pixels.get(source.digests.get("image", ""))}
        )
        for source in sources
    ]
