"""What every contender is given: the same images, split in the same way."""

from dataclasses import dataclass, replace

import numpy as np

from unclump.core.examples import Example
from unclump.core.objects import Objects, Outline
from unclump.imaging.channels import distinct_channels
from unclump.imaging.pixel_size import at_pixel_size
from unclump.io.archives import read_records, unpack_example


@dataclass(frozen=True)
class Contest:
    """`scale` is the working size that unclump chose. `radius` is 0 where outlines are learned."""

    training: list[Example]
    validation: list[Example]
    scale: float
    radius: float

    @classmethod
    def read(cls, path):
        records = list(read_records(path))
        training, validation = (
            [unpack_example(record) for record in records if record["split"] == split]
            for split in ("train", "validation")
        )
        return cls(training, validation, float(records[0]["scale"]), float(records[0]["radius"]))

    def validation_pairs(self, predict):
        return [(e.truth, predict(e.image).inside(e.region)) for e in self.validation]


def stretched(image):
    """(h, w, c) -> float32 with its 1st and 99.8th percentiles at 0 and 1, as Spotiflow has it."""
    image = image[..., : distinct_channels(image)].astype(np.float32)
    low, high = np.percentile(image[::2, ::2], [1, 99.8]).astype(np.float32)
    return (image - low) / (high - low)


def cut_to_region(example, scale):
    """The stretched image and the objects of a rectangular region, resized by `scale`.

    The peers cannot be told to ignore a part of an image.
    """
    example = replace(example, image=stretched(example.image), pixel_size_um=scale)
    example = at_pixel_size(example, 1.0)
    if example.region is None:
        return example.image, example.objects
    box, objects = Outline.around(example.region), example.objects
    if not objects.outlined:
        points = example.truth.points - (box.left, box.top)
        return example.image[box.slices], Objects.of(box.mask.shape, points)
    cut = (Outline.around(objects.mask(k)[box.slices]) for k in range(len(objects)))
    return example.image[box.slices], Objects.of(box.mask.shape, outlines=list(filter(None, cut)))
