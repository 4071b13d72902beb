"""Applying a dataset's settings to its samples."""

from importlib import import_module
from itertools import product

from unclump.core.errors import InputError
from unclump.core.samples import Reading, Sample
from unclump.core.settings import DatasetSettings
from unclump.core.text import natural_order
from unclump.project.splits import limited


def as_configured(samples: list[Sample], dataset: DatasetSettings) -> list[Sample]:
    joined = {name for sample in samples for name in sample.reading.channel_files}
    reading = Reading.of(dataset)
    with_files = reading.model_copy(update={"channel_files": sorted(joined, key=natural_order)})
    rows = [
        sample.model_copy(
            update={
                "reading": with_files if sample.reading.channel_files else reading,
                "complete": dataset.complete,
            }
        )
        for sample in limited(samples, dataset.limit)
    ]
    rules = dataset.stack.values() if isinstance(dataset.stack, dict) else [dataset.stack]
    return [plane for row in rows for plane in _planes(row)] if "split" in rules else rows


def _planes(sample: Sample) -> list[Sample]:
    """A sample for each plane of a stack. Counting them is parsing's one need of tifffile."""
    try:
        axes = import_module("unclump.io.images.decoding").stack_axes(sample.files["image"])
    except InputError:
        return [sample]  # its batch will meet the same problem, and record it
    axes = {axis: size for axis, size in axes.items() if sample.reading.rule_for(axis) == "split"}
    if axes and sample.annotated:
        raise InputError(f"{sample.place}: one annotation cannot serve the planes of a split stack")
    planes = []
    for indices in product(*map(range, axes.values())):
        plane = dict(zip(axes, indices, strict=True))
        columns = {
            axis.lower() if axis in "ZT" else "page": str(k + 1) for axis, k in plane.items()
        }
        update = {
            "name": sample.name + "".join(f"_{column}{k}" for column, k in columns.items()),
            "extra": sample.extra | columns,
            "reading": sample.reading.model_copy(update={"plane": plane}),
        }
        planes.append(sample.model_copy(update=update))
    return planes
