"""Fields of nuclei with a known cover and a known share of bright ones.

They are drawn in another way than the fields that the base was pretrained on.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.outlines import Outline

DIAMETER = 16


def nuclei(cover, seed, side=256, bright_share=None):
    """Ovals on a shaken hexagonal grid. Bright ones are three times as bright, and a class."""
    rng = np.random.default_rng(seed)
    spacing = DIAMETER * np.sqrt(0.907 / cover)
    rows, columns = np.indices((int(side / spacing / 0.866) + 1, int(side / spacing) + 1))
    points = spacing * np.column_stack([(columns + rows % 2 / 2).ravel(), 0.866 * rows.ravel()])
    points += spacing / 3 + rng.uniform(-0.5, 0.5, points.shape) * (spacing - 1.1 * DIAMETER)
    points = points[((points > DIAMETER / 2) & (points < side - DIAMETER / 2)).all(axis=1)]
    is_bright = rng.permutation(len(points)) < round((bright_share or 0) * len(points))
    y, x = np.indices((side, side))
    light, outlines = np.zeros((side, side)), []
    for (left, top), bright in zip(points, is_bright, strict=True):
        turned = (x - left + 1j * (y - top)) * np.exp(1j * rng.uniform(0, np.pi))
        radius, ratio = DIAMETER / 2 * rng.lognormal(0, 0.06), rng.uniform(1, 1.2)
        mask = np.hypot(turned.real / ratio, turned.imag * ratio) < radius
        light[mask] = rng.lognormal(0, 0.12) * (3 if bright else 1)
        outlines.append(Outline.around(mask))
    grain = ndimage.gaussian_filter(rng.normal(size=light.shape), 1.2)
    light = ndimage.gaussian_filter(light * (1 + 0.1 * grain / grain.std()), 1)
    image = 100 + 4 * rng.poisson(10 + 150 * light)
    classes = None if bright_share is None else np.where(is_bright, "bright", "dim")
    objects = Objects.of((side, side), outlines=outlines, classes=classes)
    return Example(image.astype(np.uint16)[..., None], objects)


def dots_of(example):
    return replace(example.objects, outlines=(None,) * len(example.objects))


def count_and_area(model, examples):
    """Both as a share of the truth."""
    found = [model.predict(example.image) for example in examples]
    true, drawn = (
        [outline.area for objects in side for outline in objects.outlined]
        for side in ([example.objects for example in examples], found)
    )
    return sum(map(len, found)) / len(true), np.mean(drawn) / np.mean(true)
