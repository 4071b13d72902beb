"""Reading and splitting the samples that a model learns from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unclump.card import Source
from unclump.completeness import find_gaps
from unclump.errors import InputError, Problems
from unclump.examples import Example, at_pixel_size
from unclump.figures.overlays import draw_overlay, ring
from unclump.io.archives import pack_example, write_records
from unclump.io.examples import check_annotated, read_example
from unclump.io.files import safe_file_name
from unclump.io.guarded import GuardedFolder
from unclump.normalise import distinct_channels
from unclump.objects import class_names
from unclump.samples import Sample, read_manifest
from unclump.steps.lessons import parts_of

GAPS = Path("results/unannotated")


def read_and_split(manifest: Path, annotated: Path, out: Path) -> None:
    """`annotated` lists the whole project's annotated rows, so that any fault stops training."""
    check_annotated(read_manifest(annotated))
    samples = read_manifest(manifest)
    examples = [read_example(sample) for sample in samples]
    _check_channels(samples, examples)
    _check_complete(samples, examples)
    write_records(out, (r for pair in zip(samples, examples, strict=True) for r in _records(*pair)))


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


def _check_complete(samples: list[Sample], examples: list[Example]) -> None:
    """Whatever is not annotated is learned as background, so a half-clicked image does harm."""
    if all(sample.complete for sample in samples):
        return
    problems, size = Problems(), examples[0].pixel_size_um
    examples = [at_pixel_size(example, size) for example in examples]
    for index, gap in find_gaps(examples).items():
        sample, example = samples[index], examples[index]
        if sample.complete:
            continue
        name, objects = f"{safe_file_name(sample.name)}.png", example.objects
        picture = draw_overlay(example.image, objects, class_names([objects]), example.region)
        GuardedFolder(GAPS, "pictures").write(name, ring(picture, gap.points, objects.shape).save)
        problems.append(
            f"{sample.files['image']}: {len(example.truth)} objects are annotated, but about"
            f" {gap.missing} more seem not to be. They are ringed in {GAPS / name}"
        )
    if problems:
        raise InputError(
            *problems,
            "If only a part was annotated, draw an outline around that part in the annotation, or"
            " name one in the sheet's 'region' column. If the dots are bunched in a corner, they"
            " may be in µm. If nothing is missing, set 'complete: true' for the dataset.",
        )
