"""Copy-paste augmentation (Ghiasi et al. 2021): a confluent field, made of an image's own cells.

A network that sees only sparse fields and noise would take a sheet of cells for noise.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array, Box
from unclump.core.examples import Example, cut_out
from unclump.core.objects import Objects
from unclump.core.outlines import Outline

RIM = 0.15  # in diameters: how far a cell's blur and halo reach beyond its outline
TRIES = 150  # places for each copy
MOST_FAILURES = 4  # after which the field is full. Going on would fill it with the smallest cells


def packed_field(example: Example, side: int, diameter: float, rng: np.random.Generator) -> Example:
    """A square of a flat image, with copies of its outlined cells wherever they fit.

    Its cells stay where they are. The copies may touch them and each other, but never overlap.
    """
    shape, rim = example.objects.shape, max(round(RIM * diameter), 1)
    corner = (rng.choice(example.truth.points)[::-1] - side / 2).astype(int)
    corner = corner.clip(max=np.subtract(shape, side)).clip(0)
    end = np.minimum(corner + side, shape)
    field = cut_out(example, corner, end, round(diameter / 2))
    field = replace(field, image=field.image.astype(np.float32))
    is_cell = _covered(example.objects, diameter)
    is_taken = is_cell[*map(slice, corner, end)].copy()
    sources = [
        (cell, cell.outline)
        for cell in example.truth
        if cell.outline and min(*cell.outline.origin, *np.subtract(shape, cell.outline.end)) >= rim
    ]
    cells, failures = list(field.objects), 0
    while sources and failures < MOST_FAILURES:
        cell, source = sources[rng.integers(len(sources))]
        if not (copy := _in_free_place(source, is_taken, rim, rng)):
            failures += 1
            continue
        field.image[_widened(copy, rim)] += _halo(example.image, is_cell, source, rim)
        field.image[copy.slices][copy.mask] = example.image[source.slices][source.mask]
        is_taken[copy.slices] |= copy.mask
        x, y = cell.x + copy.left - source.left, cell.y + copy.top - source.top
        cells.append(replace(cell, x=x, y=y, outline=copy))
    points, classes = [cell.point for cell in cells], [cell.class_name for cell in cells]
    objects = Objects.of(is_taken.shape, np.reshape(points, (-1, 2)), classes=classes)
    outlines = tuple(cell.outline for cell in cells)
    return Example(field.image, replace(objects, outlines=outlines), field.region)


def _covered(objects: Objects, diameter: float) -> Array:
    """The pixels that cells cover. A dot covers a square of one diameter."""
    covered = np.zeros(objects.shape, bool)
    for cell in objects:
        if cell.outline:
            covered[cell.outline.slices] |= cell.outline.mask
        else:
            top, left = np.subtract((cell.y, cell.x), diameter / 2).astype(int).clip(0)
            covered[top : top + round(diameter), left : left + round(diameter)] = True
    return covered


def _in_free_place(
    outline: Outline, is_taken: Array, margin: int, rng: np.random.Generator
) -> Outline | None:
    room = np.subtract(is_taken.shape, outline.mask.shape) - 2 * margin
    if room.min() < 0:
        return None
    origins = margin + rng.integers(room + 1, size=(TRIES, 2))
    copies = (Outline((int(top), int(left)), outline.mask) for top, left in origins)
    return next((copy for copy in copies if not is_taken[copy.slices][copy.mask].any()), None)


def _widened(outline: Outline, margin: int) -> Box:
    return tuple(slice(max(span.start - margin, 0), span.stop + margin) for span in outline.slices)


def _halo(image: Array, is_cell: Array, outline: Outline, rim: int) -> Array:
    """The light that a cell adds around itself, fading to 0 across its rim."""
    box, around = _widened(outline, rim), _widened(outline, 5 * rim)
    is_free = ~is_cell[around]
    background = np.nanmedian(image[around][is_free | ~is_free.any()], axis=0)
    distances = ndimage.distance_transform_edt(~np.pad(outline.mask, rim))
    weight = (2 - 2 * distances / (rim + 1)).clip(0, 1) * ~is_cell[box]
    return np.nan_to_num(weight[..., None] * (image[box] - background))
