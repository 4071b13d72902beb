"""What every contender is given: the same images, split in the same way."""

import math
import os
import time
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from unclump.core.arrays import box_of
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.imaging.channels import distinct_channels
from unclump.imaging.scaling import outline_above, rescale_points, resize, scaled_shape
from unclump.io.archives import read_records, unpack_example

OVERSAMPLE = 2  # unclump's networks look at their input at twice the working scale
PRETRAINED = bool(os.environ.get("PEERS_PRETRAINED"))


@dataclass(frozen=True)
class Contest:
    """`scale` is the working size that unclump chose. `radius` is 0 if no dots are scored."""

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

    @property
    def z_step(self):
        return self.training[0].objects.z_step


class Clock:
    """Warms a learning rate up, and anneals it as the CPU time runs out, as suits a short run."""

    def __init__(self, seconds):
        self.started, self.seconds = time.process_time(), seconds

    @property
    def done(self):
        return min((time.process_time() - self.started) / self.seconds, 1)

    def rate(self, highest):
        return highest * min(1, 20 * self.done) * (1 + math.cos(math.pi * self.done)) / 2


def stretched(image):
    """(..., c) -> float32 with its 1st and 99.8th percentiles at 0 and 1, as is usual."""
    image = image[..., : distinct_channels(image)].astype(np.float32)
    low, high = np.percentile(image[::2, ::2], [1, 99.8]).astype(np.float32)
    return (image - low) / (high - low)


def cut_to_region(example, scale):
    """The stretched image and the objects of a rectangular region, resized by `scale`.

    The peers cannot be told to ignore a part of an image.
    """
    box = box_of(np.ones(example.objects.shape) if example.region is None else example.region)
    objects = example.objects.seen_in(box)
    seen = objects[np.array(list(map(bool, objects.outlines)), bool)]
    objects = seen if objects.outlined else example.truth.seen_in(box)
    full, shape = objects.shape, scaled_shape(objects.shape, scale, objects.z_step)
    outlines = [o and outline_above(0.5, o.mask, o.origin, full, shape) for o in objects.outlines]
    resized = Objects.of(shape, rescale_points(objects.points, full, shape), outlines)
    kept = resized[np.array(list(map(bool, outlines)), bool)] if objects.outlined else resized
    return resize(stretched(example.image)[box], shape), kept


def labels_of(objects):
    labels = np.zeros(objects.shape, np.int32)
    for number, outline in enumerate(objects.outlined, 1):
        labels[outline.slices][outline.mask] = number
    return labels


def objects_in(labels, full, scores=None):
    """From labels at a working size, for an image of the `full` shape. `scores` go by label."""
    outlines = {
        k: outline_above(0.5, labels[box] == k + 1, [s.start for s in box], labels.shape, full)
        for k, box in enumerate(ndimage.find_objects(labels))
        if box
    }
    kept = [k for k, outline in outlines.items() if outline]
    own = None if scores is None else scores[kept]
    return Objects.of(full, outlines=[outlines[k] for k in kept], scores=own)
