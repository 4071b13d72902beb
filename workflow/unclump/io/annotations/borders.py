"""Masks with one value for the cells' inside and another for their border, as U-Nets are taught.

The border lines every cell, or lies only between those that touch. Arrays are (planes, h, w).
"""

import numpy as np
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import watershed

from unclump.core.arrays import Array

# A wider ring is a part of the cell, such as its cytoplasm: in pixels, and in cell diameters.
WIDEST, WIDEST_IN_DIAMETERS = 4, 0.15
NEARLY_ALL = 0.9
# Of the usual inside's area. Where a cell is narrow, its border cuts off such crumbs.
CRUMB = 0.05


def cells_within_borders(labels: Array) -> tuple[Array, Array] | None:
    """The labels with each border given to the nearest inside, and a number for each cell.

    None if no value is a border.
    """
    labels = _on_black(labels)
    contacts = _contacts(labels)
    between_values = contacts[:, contacts.all(axis=0)]
    values, counts = np.unique(between_values, return_counts=True)
    candidates = values[counts >= NEARLY_ALL * between_values.shape[1]]
    for value in sorted(candidates, key=lambda value: _thickness(labels, contacts, value)):
        border, inside = labels == value, np.where(labels == value, 0, labels)
        # Neighbours may touch at a corner, across a border of one pixel.
        seeds = label(inside, connectivity=1)
        areas = np.bincount(seeds.ravel())
        usual = np.median(areas[seeds[seeds > 0]])
        width = max(WIDEST, round(WIDEST_IN_DIAMETERS * np.sqrt(usual / len(labels))))
        if ndimage.binary_dilation(seeds, iterations=width)[border].mean() < NEARLY_ALL:
            continue
        seeds[areas[seeds] < CRUMB * usual] = 0
        cells = watershed(border, seeds, connectivity=3, mask=labels != 0)
        beside_inside = contacts[:, ((contacts != 0) & (contacts != value)).any(axis=0)]
        is_lining = (beside_inside == value).any(axis=0).mean() >= NEARLY_ALL
        # Where each cell has a value of its own, a thin one between two others is a cell too.
        values_repeat = len(np.unique(inside)) < len(areas)
        if is_lining or (values_repeat and _parts_cells(border, cells)):
            return _filled(labels, seeds, cells)
    return None


def _on_black(labels: Array) -> Array:
    """Where the background is a third class, it is the one with the fewest patches."""
    if not labels.all() or len(values := np.unique(labels)) != 3:
        return labels
    contacts = _contacts(labels)
    border = min(values, key=lambda value: _thickness(labels, contacts, value))
    background = min(values[values != border], key=lambda value: label(labels == value).max())
    return np.where(labels == background, 0, labels)


def _contacts(labels: Array) -> Array:
    """(2, n) the values of each two pixels that are side by side and differ."""
    sides = (labels[:, 1:], labels[:, :-1]), (labels[..., 1:], labels[..., :-1])
    return np.hstack([[one[one != other], other[one != other]] for one, other in sides])


def _thickness(labels: Array, contacts: Array, value: int) -> float:
    """A value's area for each pixel of its edge."""
    return float(np.sum(labels == value) / max(np.sum(contacts == value), 1))


def _parts_cells(border: Array, cells: Array) -> bool:
    """Whether nearly every piece of the border is shared between cells."""
    pieces = label(border)
    index = np.arange(1, pieces.max() + 1)
    is_shared = ndimage.minimum(cells, pieces, index) < ndimage.maximum(cells, pieces, index)
    return bool(is_shared.mean() >= NEARLY_ALL)


def _filled(labels: Array, seeds: Array, cells: Array) -> tuple[Array, Array]:
    """A cell that is too small to have an inside is all border, and counts too."""
    values = np.zeros(cells.max() + 1, labels.dtype)
    values[seeds[seeds > 0]] = labels[seeds > 0]
    is_alone = (cells == 0) & (labels != 0)
    kinds = np.unique(values[values != 0])
    filled = np.where(is_alone, kinds[0] if len(kinds) == 1 else labels, values[cells])
    return filled, label(np.where(is_alone, -1, cells), connectivity=3)
