"""Reading and splitting the samples that a model learns from."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unclump.card import Source
from unclump.errors import InputError, Problems
from unclump.examples import Example, split_off_strip
from unclump.io.archives import pack_example, read_records, unpack_example, write_records
from unclump.io.examples import check_annotated, read_example
from unclump.normalise import distinct_channels
from unclump.project.splits import lot
from unclump.samples import Sample, read_manifest
from unclump.settings import TrainingSettings


@dataclass(frozen=True)
class Lesson:
    """Everything that a training step is given."""

    settings: TrainingSettings
    training: list[Example]
    validation: list[Example]
    sources: list[Source]

    @property
    def examples(self) -> list[Example]:
        return [*self.training, *self.validation]


def read_and_split(manifest: Path, annotated: Path, out: Path) -> None:
    """`annotated` lists the whole project's annotated rows, so that any fault stops training."""
    check_annotated(read_manifest(annotated))
    samples = read_manifest(manifest)
    examples = [read_example(sample) for sample in samples]
    _check_channels(samples, examples)
    write_records(out, (r for pair in zip(samples, examples, strict=True) for r in _records(*pair)))


def parts_of(sample: Sample, example: Example) -> dict[str, Example]:
    """The example under its split's name, or its two parts under theirs."""
    if sample.split != "parts":
        return {sample.split: example}
    parts = split_off_strip(example, side=int(4 * lot(f"side of {sample.name}")))
    return dict(zip(("train", "validation"), parts, strict=True))


def read_lesson(examples: Path, settings: Path) -> Lesson:
    by_split: dict[str, list[Example]] = {"train": [], "validation": []}
    sources = {}
    for record in read_records(examples):
        by_split[str(record["split"])].append(unpack_example(record))
        sources[str(record["source"])] = Source.model_validate_json(str(record["source"]))
    if not any(len(example.truth) for example in by_split["train"]):
        raise InputError("the training images have no annotated object to learn from")
    training_settings = TrainingSettings.model_validate_json(settings.read_bytes())
    return Lesson(
        training_settings, by_split["train"], by_split["validation"], list(sources.values())
    )


def _records(sample: Sample, example: Example) -> Iterator[dict[str, Any]]:
    source = Source(sample=sample.name, split=sample.split, digests=sample.fingerprints)
    for split, part in parts_of(sample, example).items():
        yield {"split": split, "source": source.model_dump_json(), **pack_example(part)}


def _check_channels(samples: list[Sample], examples: list[Example]) -> None:
    most = max(distinct_channels(example.image) for example in examples)
    Problems(
        f"{sample.files['image']}: has {count} channel(s), but other training images have {most}"
        for sample, example in zip(samples, examples, strict=True)
        if 1 < most != (count := example.image.shape[2])
    ).raise_any()
