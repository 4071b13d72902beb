"""The annotated images that a model may fairly be scored on."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from unclump.card import Card, read_card
from unclump.examples import Example
from unclump.io.examples import read_example
from unclump.io.files import content_digest
from unclump.objects import Objects, connected_outlines
from unclump.samples import Sample, read_manifest
from unclump.steps.batches import model_folder, read_results
from unclump.steps.lessons import parts_of

log = logging.getLogger(__name__)

OPTIMISTIC = "validation (optimistic)"


@dataclass(frozen=True)
class Trial:
    """A model, the samples to score it on, and the batches that hold what it found."""

    folder: Path
    card: Card
    samples: list[Sample]
    batches: list[Path]

    def held_out(self) -> Iterator[tuple[Sample, Example, Objects]]:
        """Each scorable sample, with its annotation and the objects found in its scored part."""
        for sample, found, *_ in read_results(self.samples, self.batches):
            if found is None:
                continue
            if _was_learned_from(sample, self.card):
                log.warning("%s is not scored, since the model learned from it", sample.name)
                continue
            *_, example = parts_of(sample, read_example(sample)).values()
            yield sample, example, found.inside(example.region)


def read_trials(models: list[Path], manifests: list[Path], found: list[Path]) -> list[Trial]:
    """One trial or, in cross-validation, one per fold, each with a batch of its own."""
    folders = list(map(model_folder, models))
    batches = [found] if len(models) == 1 else [[batch] for batch in found]
    return list(
        map(Trial, folders, map(read_card, folders), map(read_manifest, manifests), batches)
    )


def split_label(trials: Sequence[Trial]) -> str:
    if len(trials) > 1:
        return "cross-validation"
    return "test" if all(sample.split == "test" for sample in trials[0].samples) else OPTIMISTIC


def default_radius(trials: Sequence[Trial]) -> float:
    return median(trial.card.diameter for trial in trials) / 2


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


def _was_learned_from(sample: Sample, card: Card) -> bool:
    """Images are known by their bytes, whatever they are called. Other regions of one are new."""
    own = {c: content_digest(sample.files[c]) for c in ("image", "region") if c in sample.files}
    for source in card.training:
        regions = {own.get("region"), source.digests.get("region")}
        same = source.digests["image"] == own["image"] and (None in regions or len(regions) == 1)
        its_own_role = (source.sample, source.split) == (sample.name, sample.split)
        if same and not its_own_role:
            return True
    return False
