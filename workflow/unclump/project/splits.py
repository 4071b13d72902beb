"""Which samples train, validate and score a model."""

from collections import Counter
from collections.abc import Sequence

from unclump.io.files import text_digest
from unclump.samples import VALIDATION_SHARE, Sample, Split

FEWEST_TO_SET_ASIDE_WHOLE = 10


def lot(name: str) -> float:
    """A number in [0, 1) that depends on this name alone, so that other rows cannot change it."""
    return int(text_digest(name)[:8], 16) / 16**8


def assign_splits(samples: Sequence[Sample], validated_elsewhere: bool = False) -> list[Sample]:
    """Give every annotated sample of a training dataset its part to play.

    With no validation rows, about a fifth of the training images are set aside. Where there are
    few, whole images are too dear, and each gives a strip instead.
    """
    names = learners(samples)
    drawn = {name for name in names if lot(name) < VALIDATION_SHARE}
    splits: dict[str, Split]
    if validated_elsewhere or has_validation_rows(samples):
        splits = dict.fromkeys(names, "train")
    elif len(names) >= FEWEST_TO_SET_ASIDE_WHOLE and 0 < len(drawn) <= len(names) / 2:
        splits = {name: "validation" if name in drawn else "train" for name in names}
    else:
        splits = dict.fromkeys(names, "parts")
    return [s.model_copy(update={"split": splits.get(s.name, s.split)}) for s in samples]


def learners(samples: Sequence[Sample]) -> set[str]:
    return {sample.name for sample in samples if sample.annotated and sample.split in ("", "train")}


def folds_of(samples: Sequence[Sample], folds: int | str) -> list[set[str]]:
    """Deal the training samples' names into even folds, or into one each for "leave_one_out"."""
    names = sorted(learners(samples), key=lot)
    count = min(folds, len(names)) if isinstance(folds, int) else len(names)
    return [set(names[start::count]) for start in range(count)]


def holding_out(samples: Sequence[Sample], fold: set[str]) -> list[Sample]:
    """The samples as one fold's model sees them: that fold is its only test."""
    kept = [sample for sample in samples if sample.split != "test"]
    return [s.model_copy(update={"split": "test"}) if s.name in fold else s for s in kept]


def limited(samples: list[Sample], limit: int | None) -> list[Sample]:
    seen: Counter[str] = Counter()
    kept = []
    for sample in samples:
        seen[sample.split] += 1
        kept += [sample] if seen[sample.split] <= (limit or len(samples)) else []
    return kept


def has_validation_rows(samples: Sequence[Sample]) -> bool:
    return any(sample.annotated and sample.split == "validation" for sample in samples)


def as_unseen(samples: Sequence[Sample]) -> list[Sample]:
    """In a dataset that a model does not learn from, an annotated row with no split tests it."""
    return [
        s.model_copy(update={"split": "test"}) if s.annotated and not s.split else s
        for s in samples
    ]


def to_learn_from(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.annotated and sample.split != "test"]


def to_score(samples: Sequence[Sample]) -> list[Sample]:
    """The test rows or, without any, the validation rows and strips."""
    annotated = [sample for sample in samples if sample.annotated]
    tests = [sample for sample in annotated if sample.split == "test"]
    return tests or [sample for sample in annotated if sample.split in ("validation", "parts")]
