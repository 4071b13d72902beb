"""The annotated images that a model may fairly be scored on."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from unclump.card import Card
from unclump.examples import Example
from unclump.io.examples import read_example
from unclump.io.files import content_digest
from unclump.objects import Objects
from unclump.samples import Sample
from unclump.steps.batches import Result
from unclump.steps.samples import parts_of

log = logging.getLogger(__name__)

OPTIMISTIC = "validation (optimistic)"


def held_out(results: Iterable[Result], card: Card) -> Iterator[tuple[Sample, Example, Objects]]:
    """Each scorable sample, with its annotation and the objects found in its scored part."""
    for sample, found, _ in results:
        if found is None:
            continue
        if _was_learned_from(sample, card):
            log.warning("%s is not scored, since the model learned from it", sample.files["image"])
            continue
        *_, example = parts_of(sample, read_example(sample)).values()
        yield sample, example, found.inside(example.region)


def split_label(samples: Sequence[Sample]) -> str:
    return "test" if all(sample.split == "test" for sample in samples) else OPTIMISTIC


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
