"""Outlines as a folder with one mask per object, or as a label image."""

from pathlib import Path

import numpy as np
from PIL import Image

from unclump.errors import InputError, Problems
from unclump.io.files import IMAGE_SUFFIXES, files_under
from unclump.io.images import read_labels
from unclump.objects import (
    DEFAULT_CLASS,
    Array,
    Objects,
    Outline,
    Shape,
    connected_outlines,
    outlines_of_labels,
)


def read_mask_folder(folder: Path, shape: Shape | None) -> Objects:
    """One object per image file, of the class that its subfolder names."""
    everything = files_under(folder)
    files = [path for path in everything if path.suffix.lower() in IMAGE_SUFFIXES]
    if not files and (everything or shape is None):
        raise InputError(f"{folder}: holds no mask images")
    shape = shape or read_labels(files[0]).shape
    problems, outlines = Problems(), []
    for path in files:
        with problems.gathering():
            outlines.append(_read_mask(path, shape))
    places = [path.relative_to(folder) for path in files]
    if len({len(place.parts) > 1 for place in places}) > 1:
        problems.append(f"{folder}: some masks are in class subfolders and some are not")
    problems.raise_any()
    classes = [place.parts[0] if len(place.parts) > 1 else DEFAULT_CLASS for place in places]
    names = [place.as_posix() for place in places]
    return Objects.of(shape, outlines=outlines, classes=classes, names=names)


def write_mask_folder(folder: Path, objects: Objects) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(objects.classes):
        place = folder if name == DEFAULT_CLASS else folder / name
        place.mkdir(exist_ok=True)
        Image.fromarray(objects.mask(index)).save(place / f"{index + 1}.png")


def read_label_image(path: Path, shape: Shape | None) -> Objects:
    """One object per non-zero value or, in a black and white image, per connected patch."""
    labels = read_labels(path, shape)
    _refuse_inverted(path, labels)
    values = np.unique(labels[labels != 0])
    if len(values) == 1:
        outlines = connected_outlines(labels != 0)
        values = np.arange(1, len(outlines) + 1)
    else:
        outlines = outlines_of_labels(np.where(labels == 0, 0, np.searchsorted(values, labels) + 1))
    return Objects.of(labels.shape, outlines=outlines, names=values)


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
