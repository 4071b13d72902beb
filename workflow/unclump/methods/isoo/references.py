"""Giving every training object one reference point (section 3.1)."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from unclump.core.arrays import Array
from unclump.core.examples import Example
from unclump.core.outlines import Outline
from unclump.imaging.shapes import elongation, inner_centre

UNPAIRABLE = 1e12
VAGUENESS = 0.4


def reference_points(example: Example, pivot: str) -> tuple[Array, Array]:
    """(n, 2) x, y: each object's landmark or, where it has none, a centre of its own.

    Also (n,) how vague each point is, in pixels. Nothing marks the middle of a long object, and
    a detector that is asked for it exactly learns to find nothing.
    """
    outlines = example.objects.outlined
    centre = box_centre if pivot == "box" else inner_centre
    points = np.reshape([centre(outline) for outline in outlines], (-1, 2)).astype(float)
    vagueness = VAGUENESS * np.array([elongation(outline) for outline in outlines])
    if example.landmarks is not None and len(points):
        objects, landmarks = pair_landmarks(outlines, example.landmarks)
        points[objects], vagueness[objects] = example.landmarks[landmarks], 0
    return points, vagueness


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
