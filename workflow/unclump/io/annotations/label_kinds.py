"""What an annotation image holds: labels, classes, insides and borders, a soft mask or dots.

A patch is a connected component of one value. Arrays are (planes, h, w), and a patch may run
through several planes.
"""

import logging
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import watershed

from unclump.core.arrays import Array, Box
from unclump.core.errors import InputError
from unclump.core.outlines import Outline, outlines_of_labels
from unclump.io.annotations.marks import Mark

log = logging.getLogger(__name__)


# More values than these are not classes, but tell neighbours apart. That takes four colours.
MAX_CLASSES, MAX_COLOURED_CLASSES = 8, 3
# Areas in pixels: of a dot of any shape, and of one that is the same shape each time.
MAX_DOT, MAX_STAMP = 4, 30
MIN_STAMPS = 5
MAX_SOFT_EDGE = 4
# A ring that is wider, both in pixels and in cell diameters, is a part of the cell and no border.
MAX_BORDER, MAX_BORDER_IN_DIAMETERS = 4, 0.15
NEARLY_ALL = 0.9
# As a share of the usual inside's area. A narrow cell's border cuts off fragments below this.
MIN_INSIDE = 0.05
COLOUR_BITS = 16  # for each of red, green and blue, in the one number that stands for a colour
IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])


def marks_of_labels(
    labels: Array, path: Path, is_colour: bool = False, is_lossy: bool = False, in_3d: bool = False
) -> list[Mark]:
    """Outlines are projected unless `in_3d`. Each mark's plane is {"page": its first page}."""
    patches = label(labels, connectivity=3)
    bordered = None if is_lossy else _cells_within_borders(labels)
    if bordered and not _has_soft_edges(*bordered):
        labels, patches = bordered
        refuse_inverted(path, patches)  # by patch, since many cells may line a confluent field
        log.warning("%s: is read as inside and border, and each cell includes its border", path)
    else:
        if is_lossy or _has_soft_edges(labels, patches):
            grey = np.max(_red_green_blue(labels), axis=0) if is_colour else labels
            labels = _threshold_soft_mask(grey, path)
            patches = label(labels, connectivity=3)
        refuse_inverted(path, labels)
    if not patches.any():
        return []
    values, areas = _value_of_each(patches, labels), np.bincount(patches.ravel())[1:]
    distinct = np.unique(values)
    if len(distinct) > 1 and not _values_repeat(values, areas, ndimage.find_objects(patches), path):
        ranks = np.concatenate([[0], np.searchsorted(distinct, values) + 1])
        marks = _outlines(ranks[patches], [str(value) for value in distinct], in_3d)
        return _as_dots(marks, path) if areas.max() == 1 else marks
    classes = _classes(values, is_colour, path)
    marks = _outlines(patches, [""] * len(values), in_3d)
    marks = [mark._replace(class_name=name) for mark, name in zip(marks, classes, strict=True)]
    return _as_dots(marks, path) if _are_dots(areas) else marks


def refuse_inverted(path: Path, labels: Array) -> None:
    sides = labels[..., 0, :], labels[..., -1, :], labels[..., 0], labels[..., -1]
    frame = np.concatenate(sides, axis=None)
    values, counts = np.unique(frame, return_counts=True)
    if values[counts.argmax()] != 0 and counts.max() > 0.75 * len(frame):
        raise InputError(f"{path}: its background is not 0 (black); it may need inverting")


def _value_of_each(patches: Array, labels: Array) -> Array:
    values = np.zeros(patches.max() + 1, labels.dtype)
    values[patches] = labels
    return values[1:]


def _has_soft_edges(labels: Array, patches: Array) -> bool:
    """Whether many patches are slivers beside another, as along soft edges or in a photograph."""
    padded = np.pad(patches, [(0, 0), (1, 1), (1, 1)], mode="edge")
    is_inner, is_touching = np.ones(patches.shape, bool), np.zeros(patches.shape, bool)
    for dy, dx in ((0, 1), (2, 1), (1, 0), (1, 2)):
        beside = padded[:, dy : dy + patches.shape[1], dx : dx + patches.shape[2]]
        is_inner &= beside == patches
        is_touching |= (beside != patches) & (beside != 0)
    areas = np.bincount(patches.ravel())
    inner = np.bincount(patches[is_inner], minlength=len(areas))
    touching = np.bincount(patches[is_touching], minlength=len(areas))
    slivers = np.sum(((inner < 0.2 * areas) & (touching > 0.5 * areas))[1:])
    values = len(np.unique(_value_of_each(patches, labels)))
    # A label image may have a few fragments, and even as many as it has values.
    return bool(slivers > max(values, 0.35 * (len(areas) - 1)) or slivers > 0.8 * len(areas))


def _threshold_soft_mask(grey: Array, path: Path) -> Array:
    """Thresholds at half the brightness. Refuses an image with greys away from the edges."""
    white = float(grey.max())
    mask = grey > white / 2
    is_dark = grey <= white / 5
    patches, count = ndimage.label(mask, IN_PLANE)
    if not count:
        return mask
    is_near = ndimage.binary_dilation(mask, IN_PLANE, MAX_SOFT_EDGE)
    reaches_white = np.isin(patches, np.unique(patches[grey >= 0.8 * white]))
    inner = ndimage.binary_erosion(mask, IN_PLANE)
    is_filled = inner.any() and grey[inner].mean() > grey[mask & ~inner].mean() - white / 50
    is_solid = is_filled and inner.sum() > 0.2 * mask.sum()
    if not (
        white >= 100
        and np.sum(grey == 0) > 0.3 * is_dark.sum()
        and np.sum(~is_dark & ~is_near) <= 0.02 * mask.sum()
        and reaches_white[mask].mean() >= 0.9
        and (is_solid or mask.sum() <= MAX_STAMP * count)
    ):
        raise InputError(
            f"{path}: has no ROIs of cells saved in it, and is not a label image or a mask; if it"
            " is one that was smoothed, resized or saved as JPEG, export it again as PNG or TIFF"
        )
    log.info("%s: has soft edges, and is read as black and white, cut at %g", path, white / 2)
    return mask


def _values_repeat(values: Array, areas: Array, boxes: list[Box], path: Path) -> bool:
    """Whether each value stands for several objects. One object's pieces are small or close."""
    by_size = np.argsort(areas, kind="stable").tolist()
    largest = {values[index]: index for index in by_size}
    typical = float(np.median(areas))
    fragment = min(typical, np.median(areas[list(largest.values())]) / 4)
    others = [
        i for i in by_size if i != largest[values[i]] and areas[i] >= max(fragment, typical / 4)
    ]
    far = sum(_gap(boxes[i], boxes[largest[values[i]]]) > np.sqrt(typical) for i in others)
    count = len(largest)
    if far >= min(count, max(3, count / 10)) or len(others) >= 2 * count:
        return True
    if far:
        log.warning("%s: is read as labels, though %d piece(s) lie far from the rest", path, far)
    return False


def _gap(one: Box, other: Box) -> int:
    return max(max(a.start - b.stop, b.start - a.stop) for a, b in zip(one, other, strict=True))


def _classes(values: Array, is_colour: bool, path: Path) -> list[str]:
    """The class of each patch, in an image whose values repeat."""
    count = len(np.unique(values))
    if count == 1:
        return [""] * len(values)
    are_classes = count <= (MAX_COLOURED_CLASSES if is_colour else MAX_CLASSES)
    meaning = "classes; touching cells of one class stay joined" if are_classes else "no class"
    text = "%s: its %d patches are an object each, and its %d values are read as %s"
    log.warning(text, path, len(values), count, meaning)
    if not are_classes:
        return [""] * len(values)
    if is_colour:
        return list(map("#{:02x}{:02x}{:02x}".format, *_red_green_blue(values)))
    return list(map(str, values.tolist()))


def _outlines(numbered: Array, names: list[str], in_3d: bool) -> list[Mark]:
    marks = []
    for index, outline in enumerate(outlines_of_labels(numbered)):
        page, *corner = outline.origin
        geometry = outline if in_3d else Outline(tuple(corner), outline.mask.max(axis=0))
        marks.append(Mark(f"object {index + 1}", geometry, name=names[index], plane={"page": page}))
    return marks


def _are_dots(areas: Array) -> bool:
    usual = np.median(areas)
    is_stamp = len(areas) >= MIN_STAMPS and np.mean(areas == usual) >= 0.7
    are_tiny = usual <= MAX_DOT and areas.max() <= 3 * MAX_DOT
    return bool(are_tiny or (is_stamp and usual <= MAX_STAMP and areas.max() <= 4 * usual))


def _as_dots(marks: list[Mark], path: Path) -> list[Mark]:
    """Where a dot is one pixel, two that touch are two dots."""
    outlines = [mark.outline for mark in marks if mark.outline]
    are_pixels = np.mean([outline.area == 1 for outline in outlines]) >= 0.8
    dots = [
        mark._replace(geometry=tuple(point))
        for mark, outline in zip(marks, outlines, strict=True)
        for point in (outline.pixels if are_pixels else outline.centroid[None]).tolist()
    ]
    log.info("%s: is read as %d dots", path, len(dots))
    return dots


def _cells_within_borders(labels: Array) -> tuple[Array, Array] | None:
    """For masks with one value for the cells' inside and another for their border, as for a U-Net.

    The border surrounds every cell, or lies only between those that touch. Returns the labels with
    each border given to the nearest inside, and a number for each cell. None if there is no border.
    """
    labels = _with_zero_background(labels)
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
        width = max(MAX_BORDER, round(MAX_BORDER_IN_DIAMETERS * np.sqrt(usual / len(labels))))
        if ndimage.binary_dilation(seeds, iterations=width)[border].mean() < NEARLY_ALL:
            continue
        seeds[areas[seeds] < MIN_INSIDE * usual] = 0
        cells = watershed(border, seeds, connectivity=3, mask=labels != 0)
        beside_inside = contacts[:, ((contacts != 0) & (contacts != value)).any(axis=0)]
        surrounds_cells = (beside_inside == value).any(axis=0).mean() >= NEARLY_ALL
        # Where each cell has a value of its own, a thin one between two others is a cell too.
        values_repeat = len(np.unique(inside)) < len(areas)
        if surrounds_cells or (values_repeat and _separates_cells(border, cells)):
            return _with_borders(labels, seeds, cells)
    return None


def _with_zero_background(labels: Array) -> Array:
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


def _separates_cells(border: Array, cells: Array) -> bool:
    """Whether nearly every piece of the border is shared between cells."""
    pieces = label(border)
    index = np.arange(1, pieces.max() + 1)
    is_shared = ndimage.minimum(cells, pieces, index) < ndimage.maximum(cells, pieces, index)
    return bool(is_shared.mean() >= NEARLY_ALL)


def _with_borders(labels: Array, seeds: Array, cells: Array) -> tuple[Array, Array]:
    """A cell that is too small to have an inside is all border, and counts too."""
    values = np.zeros(cells.max() + 1, labels.dtype)
    values[seeds[seeds > 0]] = labels[seeds > 0]
    is_alone = (cells == 0) & (labels != 0)
    kinds = np.unique(values[values != 0])
    filled = np.where(is_alone, kinds[0] if len(kinds) == 1 else labels, values[cells])
    return filled, label(np.where(is_alone, -1, cells), connectivity=3)


def _red_green_blue(colours: Array) -> list[Array]:
    return [colours >> (COLOUR_BITS * k) & (2**COLOUR_BITS - 1) for k in range(3)]
