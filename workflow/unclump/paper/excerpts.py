"""Choosing which part of which held-out image a figure shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from unclump.core.arrays import Array
from unclump.core.examples import Example
from unclump.core.objects import Objects


class Excerpt(NamedTuple):
    """A held-out image, what was found in it, and a square (left, top, side) to show."""

    example: Example
    found: Objects
    view: tuple[int, int, int]


def busiest_view(truth: Objects, side: float) -> tuple[int, int, int]:
    """The square with the most annotated objects. How well they were found plays no part."""
    side = int(min(side, *truth.shape))
    if not len(truth):
        return 0, 0, side
    near = KDTree(truth.points).query_ball_point(truth.points, 0.4 * side, p=np.inf)
    centre: Array = truth.points[max(near, key=len)].mean(axis=0)
    left, top = (centre - side / 2).clip(0, np.subtract(truth.shape[::-1], side)).astype(int)
    return int(left), int(top), side


def median_excerpt(pairs: Sequence[tuple[Example, Objects]], side: float) -> Excerpt:
    """Of (annotation, prediction) pairs, the one with the median number of annotated objects."""
    example, found = sorted(pairs, key=lambda pair: len(pair[0].truth))[len(pairs) // 2]
    return Excerpt(example, found, busiest_view(example.truth, side))
