"""Whole generated fields, for the kinds of cell that open data lacks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unclump.core.arrays import Array
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.imaging.degradations import log_uniform
from unclump.pretraining import optics, shapes
from unclump.pretraining.optics import Specimen
from unclump.pretraining.shapes import Layout

Modality = Callable[[Specimen, Generator], Array]

SMALLEST_SLIVER = 0.02  # in square diameters
LABEL_FREE = (optics.phase_contrast, optics.phase_contrast, optics.dic, optics.bright_field)
WHOLE_CELLS = (optics.cytoplasmic_stain, *LABEL_FREE)


class Kind(NamedTuple):
    """`odds` is its share of the fields. `changes` draws what it does not leave to `_layout`."""

    odds: float
    looks: tuple[Modality, ...]
    changes: Callable[[Generator], dict]


KINDS = {
    "nuclei": Kind(0.21, (optics.nuclear_stain,), lambda rng: {}),
    "tissue": Kind(0.05, (optics.histology,), lambda rng: {"cover": rng.uniform(0.08, 0.5)}),
    "round cells": Kind(0.13, WHOLE_CELLS, lambda rng: {}),
    "yeast": Kind(
        0.06,
        (*LABEL_FREE, optics.bright_field, optics.walls),
        lambda rng: {"budding": 0.35, "clumping": 0.85, "elongation": 0.4, "squeeze": 0.08},
    ),
    "rods": Kind(
        0.09,
        (optics.nuclear_stain, optics.phase_contrast, optics.phase_contrast, *LABEL_FREE),
        lambda rng: {"shape": shapes.rod, "variety": 0.04, "disorder": 0.25, "squeeze": 0.1},
    ),
    "microcolonies": Kind(
        0.1,
        (optics.nuclear_stain, optics.bright_field, *[optics.packed_phase_contrast] * 4),
        lambda rng: {
            "shape": shapes.rod,
            "variety": 0.04,
            "cover": rng.uniform(0.2, 0.8),
            "clumping": 0.99,
            "disorder": rng.uniform(0.03, 0.15),
            "squeeze": 0.2,
            "swelling": rng.uniform(0.02, 0.07),
        },
    ),
    "long cells": Kind(
        0.06,
        WHOLE_CELLS,
        lambda rng: {"shape": shapes.spindle, "cover": rng.uniform(0.04, 0.35), "squeeze": 0.1},
    ),
    "flat cells": Kind(
        0.07, WHOLE_CELLS, lambda rng: {"shape": shapes.spread, "swelling": rng.uniform(0, 0.1)}
    ),
    "sheets": Kind(
        0.12,
        (*[optics.walls] * 3, optics.cytoplasmic_stain, optics.packed_phase_contrast),
        lambda rng: {
            "cover": rng.uniform(0.4, 1),
            "clumping": 0.97,
            "swelling": rng.uniform(0.05, 0.45),
            "variety": rng.uniform(0.1, 0.5),
        },
    ),
    "overlapping": Kind(
        0.11,
        (optics.nuclear_stain, optics.nuclear_stain, optics.nuclear_stain, optics.histology),
        lambda rng: {
            "overlap": True,
            "squeeze": rng.uniform(0.4, 1.1),
            "variety": rng.uniform(0.02, 0.15),
            "elongation": 0.5 * rng.random(),
            "clumping": rng.uniform(0, 0.5),
            "cover": rng.uniform(0.08, 0.4),
        },
    ),
}


def generated_field(side: int, diameter: float, rng: Generator) -> Example:
    """A square field of a random kind, with cells that are about `diameter` pixels wide.

    It is cut from a larger one, so that its edges leave slivers of cells, as a camera's do.
    """
    kinds = list(KINDS.values())
    kind = kinds[rng.choice(len(kinds), p=[kind.odds for kind in kinds])]
    layout, margin = _layout(rng)._replace(**kind.changes(rng)), round(diameter / 2)
    outlines = shapes.outlines_of(layout, side + 2 * margin, diameter, rng)
    look = kind.looks[rng.integers(len(kind.looks))]
    image = look(Specimen.of(outlines, side + 2 * margin, diameter, rng), rng)
    image = ndimage.gaussian_filter(image, log_uniform(0.02, 0.08, rng) * diameter, axes=(0, 1))
    image += log_uniform(0.005, 0.08, rng) * rng.standard_normal(image.shape)
    parts = (outline.within((side, side), (margin, margin)) for outline in outlines)
    seen = [part for part in parts if part and part.area > SMALLEST_SLIVER * diameter**2]
    image = image[margin:-margin, margin:-margin].astype(np.float32)
    return Example(image, Objects.of((side, side), outlines=seen))


def _layout(rng: Generator) -> Layout:
    return Layout(
        shape=shapes.oval,
        elongation=rng.random(),
        variety=log_uniform(0.06, 0.45, rng),
        cover=log_uniform(0.03, 0.3, rng) if rng.random() < 0.55 else rng.uniform(0.3, 0.9),
        clumping=rng.choice([0.1, 0.4, 0.8, 0.97]),
        disorder=log_uniform(0.3, 3, rng),
        squeeze=rng.uniform(-0.1, 0.3),
    )
