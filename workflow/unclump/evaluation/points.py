"""Scores for detections as points (Arteta et al. 2012, section 3)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from unclump.core.arrays import Array, spacing
from unclump.core.objects import Objects
from unclump.evaluation.counts import Scores, Tally, count_scores, matched, mean_and_sd


def tally_points(truth: Array, found: Array, radius: float) -> Tally:
    """Match (n, axes) true and (m, axes) found positions one to one, within `radius` pixels."""
    return Tally(len(truth), len(found), matched(*near_pairs(truth, found, radius)))


def positions_of(truth: Objects, found: Objects) -> tuple[Array, Array]:
    """In pixels along every axis. An annotation seldom knows its z step, and a prediction does."""
    steps = spacing(len(truth.shape), truth.z_step or found.z_step)
    return truth.points * steps, found.points * steps


def near_pairs(truth: Array, found: Array, radius: float) -> tuple[Array, Array]:
    pairs = KDTree(truth).sparse_distance_matrix(KDTree(found), radius, output_type="ndarray")
    return pairs["i"], pairs["j"]


def point_scores(pairs: Sequence[tuple[Objects, Objects]], radius: float) -> Scores:
    """Scores pooled over (truth, found) pairs, one pair per image.

    `distance` runs from each detection to the nearest dot, in pixels.
    """
    placed = [positions_of(*pair) for pair in pairs]
    distances = [KDTree(t).query(f)[0] for t, f in placed if len(t) and len(f)]
    return {
        **count_scores([tally_points(*pair, radius) for pair in placed], "F1"),
        **mean_and_sd("distance", np.concatenate([[], *distances])),
        "match_radius": float(radius),
    }
