"""The base's training images at its working scale, and the files that hold them between rules."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from unclump.core.examples import Example, crop_annotations
from unclump.core.outlines import inner_centre
from unclump.imaging.cell_size import outline_diameter
from unclump.imaging.degradations import log_uniform
from unclump.imaging.empty_fields import quantised
from unclump.io.archives import read_records, write_records
from unclump.methods.heatmap.crops import TrainingImage
from unclump.methods.heatmap.plan import HeatmapPlan
from unclump.methods.heatmap.targets import MaskAtlas
from unclump.pretraining.generated import generated_field
from unclump.pretraining.sources import Source
from unclump.pretraining.stacks import generated_stack

# By the number of axes.
GENERATED_FIELDS, EMPTY_FIELDS = {2: 1300, 3: 420}, {2: 420, 3: 35}
GENERATORS = {2: generated_field, 3: generated_stack}
EMPTY_DIAMETERS = (7, 9, 12, 15, 18, 24, 36)
SIDES = {2: 112, 3: 36}  # of a generated field, in working pixels
DIAMETERS = {2: (10, 22), 3: (8, 16)}  # in pixels, as a camera may have fewer than the network
# Some images are shown a second time, with cells of the wrong size: much larger, or smaller.
RESIZED_SHARE, LARGE_SIZES, SMALL_SIZES = 0.3, (1.4, 3.5), (0.55, 0.75)


def real_images(source: Source, folder: Path, plan: HeatmapPlan) -> Iterator[TrainingImage]:
    """Each is scaled by the median size of its own cells."""
    rng = np.random.default_rng(0)
    for example in source.read(folder):
        if len(example.objects):
            diameter = outline_diameter(example.objects.outlined)
            yield _prepared(example, diameter / source.size, plan)
            if rng.random() < RESIZED_SHARE:
                diameter /= _wrong_size(rng)
                part = _part(example, 2 * _side(diameter, plan), rng)
                yield _prepared(part, diameter, plan)


def generated_images(plan: HeatmapPlan) -> Iterator[TrainingImage]:
    for seed in range(GENERATED_FIELDS[plan.axes]):
        rng = np.random.default_rng(seed)
        diameter = log_uniform(*DIAMETERS[plan.axes], rng)
        size = _wrong_size(rng) if rng.random() < RESIZED_SHARE / 2 else 1
        field = GENERATORS[plan.axes](_side(diameter, plan), size * diameter, rng)
        yield _prepared(field, diameter, plan)


def empty_images(plan: HeatmapPlan) -> Iterator[TrainingImage]:
    """As they look to the network for each size of cell that it may expect."""
    rng = np.random.default_rng(0)
    count = EMPTY_FIELDS[plan.axes] // len(EMPTY_DIAMETERS)
    for diameter in EMPTY_DIAMETERS:
        sized = plan.rescaled(plan.diameter / diameter)
        for field in sized.empty_fields(count, SIDES[plan.axes] * 2 // 3):
            yield _prepared(quantised(field, rng), diameter, plan)


def write_corpus(path: Path, images: Iterable[TrainingImage]) -> None:
    parts = (image._asdict() | image.masks._asdict() | {"masks": None} for image in images)
    write_records(path, parts)


def read_corpus(path: Path) -> list[TrainingImage]:
    images = []
    for record in read_records(path):
        parts = {name: torch.from_numpy(values) for name, values in record.items()}
        masks = MaskAtlas(*(parts.pop(name) for name in MaskAtlas._fields))
        images.append(TrainingImage(**parts, masks=masks))
    return images


def _side(diameter: float, plan: HeatmapPlan) -> int:
    return round(SIDES[plan.axes] * diameter / plan.diameter / plan.scale)


def _wrong_size(rng: Generator) -> float:
    return log_uniform(*(LARGE_SIZES if rng.random() < 0.75 else SMALL_SIZES), rng)


def _part(example: Example, side: int, rng: Generator) -> Example:
    """A square around one of its cells, since a whole image would be huge once magnified."""
    middle = rng.choice(example.objects.points)[::-1].astype(int)
    corner = (middle - side // 2).clip(max=np.subtract(example.objects.shape, side)).clip(0)
    box = tuple(
        map(slice, corner.tolist(), np.minimum(corner + side, example.objects.shape).tolist())
    )
    return crop_annotations(replace(example, image=example.image[box]), box)


def _prepared(example: Example, diameter: float, plan: HeatmapPlan) -> TrainingImage:
    """With cells of this `diameter` brought to the working size."""
    z_step = example.objects.z_step
    points = [inner_centre(o.outline, z_step) if o.outline else o.point for o in example.objects]
    objects = replace(example.objects, points=np.array(points).reshape(-1, plan.axes))
    return TrainingImage.of(
        replace(example, objects=objects), plan.rescaled(plan.diameter / diameter, z_step)
    )
