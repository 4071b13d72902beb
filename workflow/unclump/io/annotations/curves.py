"""ImageJ's curved outlines, as rings of many short edges."""

import math

import numpy as np

from unclump.core.arrays import Array

# The steps of a composite's path, which are those of Java's PathIterator.
MOVE, LINE, QUADRATIC, CUBIC, CLOSE = range(5)
POINTS_OF_STEP = {MOVE: 1, LINE: 1, QUADRATIC: 2, CUBIC: 3, CLOSE: 0}
EDGES_PER_CURVE = 32


def closed_spline(nodes: Array) -> Array:
    """ "Fit Spline": a periodic cubic whose parameter grows by the root of each edge's length."""
    closed = np.vstack([nodes, nodes[:1]]).astype(float)
    steps = np.sqrt(np.hypot(*np.diff(closed, axis=0).T)).clip(min=0.001)  # nodes may coincide
    knots = np.concatenate([[0], np.cumsum(steps)])
    along = np.linspace(0, knots[-1], EDGES_PER_CURVE * len(nodes), endpoint=False)
    from scipy.interpolate import CubicSpline  # slow to import, and seldom needed

    return np.asarray(CubicSpline(knots, closed, bc_type="periodic")(along))


def rounded_box(corner: Array, size: Array, diameter: float) -> Array:
    """A rectangle whose corners are quarters of a circle, or of an ellipse where it is narrow."""
    radii = np.minimum(diameter, size) / 2
    quarter = np.linspace(0, np.pi / 2, EDGES_PER_CURVE)
    arcs = []
    for turn, side in enumerate([(1, 1), (0, 1), (0, 0), (1, 0)]):
        angles = quarter + turn * np.pi / 2
        centre = corner + radii + np.multiply(side, size - 2 * radii)
        arcs.append(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)]))
    return np.concatenate(arcs)


def rings_of_path(path: Array) -> list[Array]:
    """`path` is a flat list in which each step is followed by the x, y of its points."""
    rings: list[list[Array]] = []
    at = 0
    while at < len(path):
        step = int(path[at])
        end = at + 1 + 2 * POINTS_OF_STEP[step]
        points = path[at + 1 : end].astype(float).reshape(-1, 2)
        if step == MOVE:
            rings.append([points])
        elif step == LINE:
            rings[-1].append(points)
        elif step != CLOSE:
            rings[-1].append(_bezier(np.vstack([rings[-1][-1][-1], points])))
        at = end
    return [np.concatenate(ring) for ring in rings]


def _bezier(controls: Array) -> Array:
    degree = len(controls) - 1
    t = np.linspace(0, 1, EDGES_PER_CURVE + 1)[1:]
    weights = [math.comb(degree, k) * t**k * (1 - t) ** (degree - k) for k in range(degree + 1)]
    return np.column_stack(weights) @ controls
