"""Outlines as images: a folder or a stack with one mask per object, or a label image."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from unclump.core.errors import InputError, Problems
from unclump.core.objects import (
    DEFAULT_CLASS,
    Array,
    Objects,
    Outline,
    Shape,
    connected_outlines,
    outlines_of_labels,
)
from unclump.io.annotations.marks import Mark, objects_of
from unclump.io.files import IMAGE_SUFFIXES, files_under
from unclump.io.images.facts import ImageFacts
from unclump.io.images.labels import read_label_planes, read_labels


def read_mask_folder(folder: Path, facts: ImageFacts) -> Objects:
    """One object per image file, of the class that its subfolder names."""
    everything = files_under(folder)
    files = [path for path in everything if path.suffix.lower() in IMAGE_SUFFIXES]
    if everything and not files:
        raise InputError(f"{folder}: holds no mask images")
    shape = facts.shape or (read_labels(files[0]).shape if files else (1, 1))
    problems, marks = Problems(), []
    for path in files:
        *subfolders, _ = (place := path.relative_to(folder)).parts
        with problems.gathering():
            outline, name = _read_mask(path, shape), place.as_posix()
            marks.append(Mark(name, outline, subfolders[0] if subfolders else "", name))
    if len({bool(mark.class_name) for mark in marks}) > 1:
        problems.append(f"{folder}: some masks are in class subfolders and some are not")
    problems.raise_any()
    return objects_of(marks, folder, shape)


def write_mask_folder(folder: Path, objects: Objects) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(objects.classes):
        place = folder if name == DEFAULT_CLASS else folder / name
        place.mkdir(exist_ok=True)
        Image.fromarray(objects.mask(index)).save(place / f"{index + 1}.png")


def read_label_image(path: Path, facts: ImageFacts) -> Objects:
    return objects_of_labels(read_label_planes(path, facts.shape), path)


def objects_of_labels(planes: Array, path: Path) -> Objects:
    """One object per non-zero value of each of the (n, h, w) planes.

    A lone black and white image has one per connected patch instead.
    """
    outlines, names = [], []
    for number, labels in enumerate(planes, 1):
        _refuse_inverted(path, labels)
        _refuse_photograph(path, labels)
        values = np.unique(labels[labels != 0])
        if len(values) == len(planes) == 1:
            outlines = connected_outlines(labels != 0)
            names = [str(n) for n in range(1, len(outlines) + 1)]
        else:
            outlines += outlines_of_labels(np.where(labels, np.searchsorted(values, labels) + 1, 0))
            names += [str(value if len(planes) == 1 else number) for value in values]
    return Objects.of(planes.shape[1:], outlines=outlines, names=names)


def write_label_image(path: Path, objects: Objects) -> None:
    """Pixels hold the object's number. Where objects overlap, the higher score wins."""
    labels = np.zeros(objects.shape, np.uint16 if len(objects) < 2**16 else np.uint32)
    for index in np.argsort(objects.scores, kind="stable").tolist():
        if outline := objects.outlines[index]:
            labels[outline.slices][outline.mask] = index + 1
    tifffile.imwrite(path, labels, compression="zlib")


def _read_mask(path: Path, shape: Shape) -> Outline:
    labels = read_labels(path, shape)
    _refuse_inverted(path, labels)
    if outline := Outline.around(labels != 0):
        return outline
    raise InputError(f"{path}: the mask is empty; an object must be white on black")


def _refuse_inverted(path: Path, labels: Array) -> None:
    frame = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    values, counts = np.unique(frame, return_counts=True)
    if values[counts.argmax()] != 0 and counts.max() > 0.75 * len(frame):
        raise InputError(f"{path}: its background is not 0 (black); it may need inverting")


def _refuse_photograph(path: Path, labels: Array) -> None:
    """In a label image, neighbouring pixels of objects are mostly of the same one."""
    left, right = labels[::4, :-1], labels[::4, 1:]
    changes = (left != right)[(left != 0) & (right != 0)]
    if len(changes) > 200 and changes.mean() > 0.6:
        raise InputError(f"{path}: has no ROIs saved in it, and is not a label image")
