"""Measuring the training masks, and deriving from them everything that the network needs.

The two presets are two plans. All other code follows the plan, and knows no preset.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from unclump.core.arrays import Array
from unclump.core.card import OutlineSource
from unclump.core.examples import Example
from unclump.core.objects import class_names
from unclump.core.outlines import Outline, inner_centre, max_radius, principal_spreads, thickness
from unclump.core.settings import TrainingSettings
from unclump.imaging.cell_size import outline_diameter
from unclump.imaging.normalise import Normaliser
from unclump.imaging.tiles import round_up
from unclump.methods.isoo import ISOO
from unclump.methods.plan import Plan
from unclump.nets.architecture import Architecture, Schedule

VIEWS = 2  # that a new model averages
TILE = 768  # of a new model. Around a smaller one, the margins would cost as much as the tile
BOX_STEPS = 31  # R in section 3.1

# The default preset shrinks images until the largest objects reach this far from their reference
# points, or typical ones are this thin.
WORKING_REACH = 27.5
WORKING_THICKNESS = 4.0
WIDEST_WINDOW = 160
UNPAIRABLE = 1e12  # the cost of a landmark outside an object's mask
UNCERTAINTY = 0.4  # of an object's point, relative to its elongation


class IsooPlan(Plan, frozen=True):
    """Lengths are in working pixels, which are image pixels times `scale`.

    Attributes:
        largest: D_max, the longest box diagonal in training.
        window: the side of the square, around a reference point, that its mask is sought in.
        depth, slope: a volume's layers, and how many of them a mask climbs per pixel (tan γ).
        sigma: the projection's Gaussian, in layers; 0 reads the object's own plane alone.
        points: whether reference points are shown as Gaussian peaks or as 9-pixel disks.
        pivot: what masks are sheared about. Objects with no landmark use it as their point too.
        refiner: the small network that redraws each mask, if there is one.
        thresholds: chosen on validation images, or the paper's argmax and Otsu.
        stretch: the largest log stretch in augmentation.
        stacking: the share of crops that are laid over a second crop, to make new clumps.
        certain_only_steps: how long low-confidence objects are left out.
        loss_stride: volumes are compared with their targets at every n-th pixel.
        mirrors, views: a prediction is the mean over so many mirror images, itself included.
        degradation: the `share` for `degraded`. With 0, crops get the paper's random curve.
    """

    largest: float
    window: int
    depth: int
    slope: float
    sigma: float
    points: Literal["peaks", "disks"]
    pivot: Literal["reference", "box"]
    architecture: Architecture
    detection_widths: tuple[int, ...]
    segmentation_widths: tuple[int, ...]
    refiner: Architecture | None
    thresholds: Literal["validation", "otsu"]
    schedule: Schedule
    crop: int
    batch: int
    stretch: float
    stacking: float
    certain_only_steps: int
    loss_stride: int
    mirrors: bool = False
    views: int = 4
    degradation: float = 0.0


def make_plan(examples: Sequence[Example], settings: TrainingSettings) -> IsooPlan:
    outlines = [outline for example in examples for outline in example.truth.outlined]
    measured = outline_diameter(outlines)
    diameter = settings.diameter or measured
    diagonal = max(math.hypot(*outline.mask.shape) for outline in outlines)
    if settings.preset == "paper":
        scale = settings.scale or 1.0
        span = scale * diagonal
        recipe = _paper(settings, span)
    else:
        farthest = _usual_radius(examples)
        thick = np.median([thickness(outline) for outline in outlines])
        wanted = max(WORKING_REACH / farthest, WORKING_THICKNESS / thick) * measured / diameter
        scale = settings.scale or min(wanted, 1.0, WIDEST_WINDOW / (2 * farthest))
        recipe = _default(settings, scale * farthest)
        span = recipe["window"]
    angle = settings.shear_angle
    return IsooPlan(
        normaliser=Normaliser.fit(examples, diameter).with_outlined_background(examples),
        classes=class_names(example.truth for example in examples),
        patch_classes=_patch_classes(examples, settings),
        diameter=diameter,
        scale=scale,
        outlining=OutlineSource(source="drawn", outlines=len(outlines)),
        largest=scale * diagonal,
        slope=math.tan(math.radians(angle)) if angle else recipe["depth"] / span,
        **recipe,
    )


def _default(settings: TrainingSettings, farthest: float) -> dict:
    window = max(round_up(2 * farthest, 8), 24)
    crop = max(round_up(1.3 * window, 8), 64)
    return {
        "window": window,
        "depth": settings.depth or 24,
        "sigma": settings.sigma or 0,
        "points": "peaks",
        "pivot": "reference",
        "architecture": Architecture(widths=(24, 40, 64, 96), oversample=2, border_padding=8),
        "detection_widths": (16, 16, 32),
        "segmentation_widths": (24, 32, 48),
        "refiner": Architecture(widths=(24, 32, 48), oversample=2),
        "thresholds": "validation",
        "schedule": Schedule(steps=ISOO.steps_for(settings), learning_rate=7e-3, weight_decay=0.05),
        "crop": crop,
        "batch": max(2, round(40_000 / crop**2)),
        "stretch": 0.15,
        "stacking": 0.5,
        "certain_only_steps": 0,
        "loss_stride": 2,
        "mirrors": True,
        "views": VIEWS,
        "degradation": 0.25,
        "tile": TILE,
    }


def _paper(settings: TrainingSettings, largest: float) -> dict:
    """Sections 3.1 to 3.4. The depth and σ default to those of the duckweed experiment."""
    steps = ISOO.steps_for(settings)
    widths = (64, 128, 256, 512, 1024)
    return {
        "window": round_up(largest, 2),
        "depth": settings.depth or 64,
        "sigma": settings.sigma or 2,
        "points": "disks",
        "pivot": "box",
        "architecture": Architecture(
            widths=widths, padded=False, activation="elu", decoder_convolutions=2
        ),
        "detection_widths": widths[:-1],
        "segmentation_widths": widths[:-1],
        "refiner": None,
        "thresholds": "otsu",
        "schedule": Schedule(kind="stepped", steps=steps, learning_rate=1e-5, weight_decay=1e-5),
        "crop": 452,
        "batch": 1,
        "stretch": 0,
        "stacking": 0,
        "certain_only_steps": steps * 2 // 5,
        "loss_stride": 1,
        "tile": 448,
    }


def _usual_radius(examples: Sequence[Example]) -> float:
    """The distance from its reference point, in image pixels, that 98% of objects lie within."""
    radii = [
        max_radius(outline, point)
        for example in examples
        for outline, point in zip(
            example.objects.outlined, reference_points(example, "reference")[0], strict=True
        )
    ]
    return float(np.quantile(radii, 0.98)) + 1


def _patch_classes(examples: Sequence[Example], settings: TrainingSettings) -> dict[int, str]:
    images = [example.semantic for example in examples if example.semantic is not None]
    values = sorted({int(value) for image in images for value in np.unique(image)} - {0})
    return {value: settings.semantic_classes.get(value, f"patch_{value}") for value in values}


def reference_points(example: Example, pivot: str) -> tuple[Array, Array]:
    """(n, 2) x, y: each object's reference point (section 3.1): its landmark, or else its centre.

    Also (n,) how uncertain each point is, in pixels. Nothing marks the middle of a long object, and
    a detector that is asked for it exactly learns to find nothing.
    """
    outlines = example.objects.outlined
    centre = box_centre if pivot == "box" else inner_centre
    points = np.reshape([centre(outline) for outline in outlines], (-1, 2)).astype(float)
    uncertainty = UNCERTAINTY * np.array(
        [np.ptp(principal_spreads(outline)) for outline in outlines]
    )
    if example.landmarks is not None and len(points):
        objects, landmarks = pair_landmarks(outlines, example.landmarks)
        points[objects], uncertainty[objects] = example.landmarks[landmarks], 0
    return points, uncertainty


def pair_landmarks(outlines: list[Outline], landmarks: Array) -> tuple[Array, Array]:
    """Indices of objects and of their landmarks: one to one, inside the mask, and central."""
    cost = np.full((len(outlines), len(landmarks)), UNPAIRABLE)
    for row, outline in zip(cost, outlines, strict=True):
        inside = outline.holds(landmarks)
        row[inside] = np.square(landmarks[inside] - outline.centroid).sum(axis=1) / outline.area
    objects, chosen = linear_sum_assignment(cost)
    paired = cost[objects, chosen] < UNPAIRABLE
    return objects[paired], chosen[paired]


def box_centre(outline: Outline) -> Array:
    return np.array([outline.left + outline.right - 1, outline.top + outline.bottom - 1]) / 2
