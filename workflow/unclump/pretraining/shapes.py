"""Generated cells' shapes, and how they lie in a field: from sparse to confluent.

A shape is a union of disks, (n, 3) of x, y and radius, and has about the area of a unit diameter.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unclump.core.arrays import Array
from unclump.core.outlines import Outline
from unclump.imaging.degradations import log_uniform, smooth_noise

FAR = -1e3  # the depth of a pixel that no cell is near


def oval(elongation: float, rng: Generator) -> Array:
    """An ellipse, which its disks trace exactly. Some are bent like a bean."""
    ratio = 1.01 + elongation * rng.exponential(0.5)
    long, short = math.sqrt(ratio) / 2, 1 / math.sqrt(ratio) / 2
    focus = math.sqrt(long**2 - short**2)
    x = np.linspace(-1, 1, 9) * focus**2 / long
    bend = rng.normal(0, 1.2) * (rng.random() < 0.25)
    return np.column_stack([x, bend * x**2, short * np.sqrt(1 - (x / focus) ** 2)])


def rod(elongation: float, rng: Generator) -> Array:
    """Rods of one strain are equally thick, and differ twofold in length."""
    usual = 2 + 4 * elongation
    radius = math.sqrt(math.pi / 4 / usual) / 2
    length = 2 * radius * (usual * log_uniform(0.6, 1.6, rng) - 1)
    spine = _spine(length, 0.15 * elongation, rng)
    return np.column_stack([spine, np.full(len(spine), radius)])


def spindle(elongation: float, rng: Generator) -> Array:
    """A fibroblast or a worm: thick in the middle, and winding to a point at each end."""
    ratio = (2.5 + 8 * elongation) * log_uniform(0.5, 1.5, rng)
    along = np.linspace(0, 1, len(spine := _spine(math.sqrt(ratio), 0.7 * elongation, rng)))
    profile = np.sin(np.pi * along ** log_uniform(0.6, 1.6, rng)).clip(0) ** rng.uniform(0.4, 2.5)
    return np.column_stack([spine, 0.07 + 0.5 / math.sqrt(ratio) * profile])


def spread(elongation: float, rng: Generator) -> Array:
    """A flat cell: a body with a few tapering lobes."""
    along = np.linspace(0, 1, 7)[:, None]
    lobes = []
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(2, 6)):
        length = rng.uniform(0.3, 0.6 + 0.6 * elongation)
        tip = length * math.cos(angle), length * math.sin(angle), rng.uniform(0.05, 0.25)
        lobes.append((1 - along) * (0, 0, 0.35) + along * tip)
    return np.concatenate(lobes)


class Layout(NamedTuple):
    """How one field's cells are made and placed. Lengths are in diameters.

    Attributes:
        variety: the standard deviation of the logarithm of their sizes.
        cover: the share of the field that they take up, if there is room.
        clumping: the share of cells that are put right beside another.
        disorder: how far such a cell is turned from its neighbour, in radians.
        squeeze: how deeply neighbours may press into each other.
        swelling: how far each grows once all are placed, which turns ovals into polygons.
        budding: the share of cells that are small buds.
        overlap: neighbours lie over each other, in place of sharing out the pixels.
    """

    shape: Callable[[float, Generator], Array]
    elongation: float
    variety: float
    cover: float
    clumping: float
    disorder: float
    squeeze: float
    swelling: float = 0.0
    budding: float = 0.0
    overlap: bool = False


def outlines_of(layout: Layout, side: int, diameter: float, rng: Generator) -> list[Outline]:
    """The cells of a square field."""
    wobble = rng.uniform(0, 0.05) * diameter * smooth_noise((2, side, side), diameter / 4, rng)
    places = (np.indices((side, side))[::-1] + wobble).astype(np.float32)
    deepest, owner = np.full((side, side), FAR, np.float32), np.full((side, side), -1)
    placed: list[tuple[Array, float]] = []
    cells: list[tuple[tuple[slice, ...], Array]] = []
    area, wanted = 0, layout.cover * side**2
    for _ in range(round(2 * wanted / diameter**2) + 3):
        if not (found := _placed(layout, placed, deepest, diameter, rng)):
            continue
        disks, pose = found
        box, depth = _depths(disks, places, diameter)
        owner[box][depth > deepest[box]] = len(cells)
        deepest[box] = np.maximum(deepest[box], depth)
        placed.append(pose)
        cells.append((box, depth > -layout.swelling * diameter))
        if (area := area + int(np.sum(depth > 0))) > wanted:
            break
    outlines = (
        Outline.around(mask if layout.overlap else mask & (owner[box] == k), [s.start for s in box])
        for k, (box, mask) in enumerate(cells)
    )
    return [outline for outline in outlines if outline and outline.area > 0.04 * diameter**2]


def _placed(
    layout: Layout,
    others: list[tuple[Array, float]],
    deepest: Array,
    diameter: float,
    rng: Generator,
) -> tuple[Array, tuple[Array, float]] | None:
    """A new cell's disks, with its centre and angle, at the first of some places that has room."""
    side = len(deepest)
    size = diameter * min(math.exp(rng.normal(0, layout.variety)), 3.5)
    size *= rng.uniform(1.8, 3.5) if layout.shape is oval and rng.random() < 0.006 else 1
    centres, angle = rng.uniform(0, side, (20, 2)), rng.uniform(0, 2 * np.pi)
    if others and rng.random() < layout.clumping:
        centre, angle = others[rng.integers(len(others))]
        angle += rng.normal(0, layout.disorder)
        size *= rng.uniform(0.4, 0.8) if rng.random() < layout.budding else 1
        ways = np.exp(1j * rng.uniform(0, 2 * np.pi, 8)) * np.linspace(0.2, 3.5, 50)[:, None]
        centres = centre + diameter * np.column_stack([ways.real.ravel(), ways.imag.ravel()])
    disks = size * layout.shape(layout.elongation, rng)
    turned = disks[:, :2] @ [
        [math.cos(angle), math.sin(angle)],
        [-math.sin(angle), math.cos(angle)],
    ]
    x, y = np.rint(centres[:, None] + turned).astype(int).clip(0, side - 1).T
    pressure = (deepest[y, x] + disks[:, 2:]).max(axis=0)
    allowed = layout.squeeze * rng.random() * min(size, diameter)
    has_room = (pressure < allowed) & ((centres > -3) & (centres < side + 3)).all(axis=1)
    if not has_room.any():
        return None
    centre = centres[has_room.argmax()]
    return np.column_stack([turned + centre, disks[:, 2]]), (centre, angle)


def _depths(disks: Array, places: Array, margin: float) -> tuple[tuple[slice, ...], Array]:
    """A box around a cell, and how far inside the cell each of its pixels is; negative outside."""
    low = (disks[:, :2] - disks[:, 2:]).min(axis=0) - 0.7 * margin
    high = (disks[:, :2] + disks[:, 2:]).max(axis=0) + 0.7 * margin
    box = tuple(slice(max(int(a), 0), max(int(b), 1)) for a, b in zip(low, high, strict=True))[::-1]
    x, y, radii = disks.T[..., None, None].astype(np.float32)
    gaps = np.sqrt(np.square(places[0][box] - x) + np.square(places[1][box] - y))
    return box, (radii - gaps).max(axis=0)


def _spine(length: float, winding: float, rng: Generator) -> Array:
    """(n, 2) points along a smooth curve that is centred on the origin."""
    along = np.linspace(-1, 1, 8 + round(7 * length))
    turns = winding * (
        rng.normal() * along + rng.normal() * np.cos(3 * along + rng.uniform(0, 6)) / 2
    )
    points = np.column_stack([np.cos(turns), np.sin(turns)]).cumsum(axis=0) * length / len(along)
    return points - points.mean(axis=0)
