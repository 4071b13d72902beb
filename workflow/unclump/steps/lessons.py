"""What a model learns from, once its samples have been read and split."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

from unclump.card import Source
from unclump.errors import InputError
from unclump.examples import Example, at_pixel_size, split_off_strip
from unclump.io.archives import read_records, unpack_example
from unclump.project.splits import lot
from unclump.samples import Sample
from unclump.settings import TrainingSettings


@dataclass(frozen=True)
class Lesson:
    """Everything that a training step is given. The examples share one pixel size."""

    settings: TrainingSettings
    training: list[Example]
    validation: list[Example]
    sources: list[Source]
    pixel_size_um: float | None

    @property
    def examples(self) -> list[Example]:
        return [*self.training, *self.validation]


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
    sizes = [example.pixel_size_um for example in by_split["train"] if example.pixel_size_um]
    size = float(median_low(sizes)) if sizes else None
    return Lesson(
        settings=TrainingSettings.model_validate_json(settings.read_bytes()),
        training=[at_pixel_size(example, size) for example in by_split["train"]],
        validation=[at_pixel_size(example, size) for example in by_split["validation"]],
        sources=list(sources.values()),
        pixel_size_um=size,
    )
