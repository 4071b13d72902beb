"""A structured SVM solver that knows nothing of the problem but its loss-augmented oracles."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from unclump.core.arrays import Array

# Given w, an example's most violated labelling y, as (Ψ(y) - Ψ(truth), loss(y)).
Oracle = Callable[[Array], tuple[Array, float]]

MOST_ROUNDS = 500
IDLE_ROUNDS = 10


class Plane(NamedTuple):
    example: int
    direction: Array
    loss: float


class Solution(NamedTuple):
    """The weights, and each round's (lower, upper) bounds on the objective."""

    weights: Array
    bounds: list[tuple[float, float]]


def minimise(
    oracles: Sequence[Oracle],
    start: Array,
    cost: float,
    gap: float = 0.01,
    on_round: Callable[[float], None] | None = None,
) -> Solution:
    """Minimise ½‖w‖² + cost · Σ_j max_y (w · direction + loss): equation 3, with cost = C / M.

    The QP over the planes so far bounds the optimum from below, and the true objective at any w
    from above. It stops once the two are within the share `gap` of each other. `on_round` is
    told how far they have closed, from 0 to 1 on a logarithmic scale.
    """
    weights = best = start
    lower, upper = 0.0, np.inf
    planes: list[Plane] = []
    idle = np.zeros(0, int)
    bounds = []
    for _ in range(MOST_ROUNDS):
        new = [Plane(j, *oracle(weights)) for j, oracle in enumerate(oracles)]
        slacks = [max(0.0, weights @ plane.direction + plane.loss) for plane in new]
        if (objective := weights @ weights / 2 + cost * sum(slacks)) < upper:
            best, upper = weights, objective
        bounds.append((lower, float(upper)))
        if upper - lower <= gap * upper + 1e-9:
            break
        if on_round:
            on_round(np.log(1 - max(lower, 0) / upper) / np.log(gap))
        # Planes that have long been slack only slow the QP.
        planes = [p for p, rounds in zip(planes, idle, strict=True) if rounds < IDLE_ROUNDS] + new
        weights, lower, binding = _solve_planes(planes, len(oracles), cost)
        idle = np.where(binding, 0, np.append(idle[idle < IDLE_ROUNDS], [0] * len(new)) + 1)
    return Solution(best, bounds)


def _solve_planes(planes: list[Plane], examples: int, cost: float) -> tuple[Array, float, Array]:
    """The best weights under these planes, their objective, and which planes bind."""
    example, directions, losses = map(np.array, zip(*planes, strict=True))
    weights, slack = cp.Variable(directions.shape[1]), cp.Variable(examples, nonneg=True)
    margins = directions @ weights + losses <= slack[example]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(weights) / 2 + cost * cp.sum(slack)), [margins])
    problem.solve(solver=cp.CLARABEL)
    return weights.value, float(problem.value), margins.dual_value > 1e-5 * cost
