"""Saving what the user marks: each change in a draft, and then as the sample's annotation."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import cast

import numpy as np

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError
from unclump.core.samples import TILE_SIDE, Sample, Slide
from unclump.core.settings import ImageSettings
from unclump.imaging.tissue import BLOCK
from unclump.io.annotations.editable import (
    EditableAnnotation,
    is_editable,
    read_editable,
    write_editable,
)
from unclump.io.annotations.reading import read_objects
from unclump.io.examples import check_class_names
from unclump.io.files import safe_file_name
from unclump.io.images.loading import read_info
from unclump.io.tables import column_key, read_table
from unclump.io.tables.sheets import WINDOW_COLUMN, change_row
from unclump.project.samples import Headers
from unclump.viewer.workspace import Entry, Workspace

FINISHED = Path("annotations")
DRAFTS = FINISHED / ".unfinished"  # hidden, so that `init` never pairs one with its image


def draft_path(entry: Entry) -> Path:
    return DRAFTS / entry.dataset / f"{safe_file_name(entry.sample.name)}.zip"


def save_draft(entry: Entry, sketch: EditableAnnotation) -> None:
    write_editable(draft_path(entry), [({}, sketch)])


def load_for_editing(entry: Entry) -> EditableAnnotation:
    """Its draft, or else its annotation."""
    if (draft := draft_path(entry)).exists():
        return read_editable(draft, {}, _axes(entry.sample))
    return _finished(entry.sample)


def finish_annotation(entry: Entry, sketch: EditableAnnotation) -> Path:
    """Make a sketch its sample's annotation, and return the file. The draft goes last."""
    workspace = Workspace.read()  # since the user may have edited the sheet meanwhile
    current = workspace.find(entry)
    sample = current.sample
    sketch = _checked(entry, sketch)
    same_row = [other for _, other in workspace.entries if _share_a_row(sample, other)]
    others = (other for other in same_row if other.annotated and other.name != sample.name)
    planes = [(other.reading.plane, _finished(other)) for other in others]
    listed = (other.files.get("annotation") for other in same_row)
    reusable = (path for path in listed if path and _is_only_for(sample, path, workspace))
    path = next(reusable, None) or _free_name(sample)
    write_editable(path, [*planes, (sample.reading.plane, sketch)])
    _enter_in_sheet(workspace, current, path)
    draft_path(entry).unlink(missing_ok=True)
    return path


def _checked(entry: Entry, sketch: EditableAnnotation) -> EditableAnnotation:
    """Read it back as the workflow will. An empty plane gets a region, to count as annotated."""
    sample, facts = entry.sample, read_info(entry.sample)
    if sketch.is_empty and sample.reading.plane and facts.full_shape:
        sketch = replace(sketch, regions=[_whole_image(facts.full_shape)])
    trial = DRAFTS / "trial.zip"
    write_editable(trial, [(sample.reading.plane, sketch)])
    try:
        check_class_names(read_objects(trial, facts), {}, trial)
    except InputError as error:
        raise InputError(
            *(text.replace(str(trial), sample.name) for text in error.problems)
        ) from None
    finally:
        trial.unlink()
    return sketch


def _whole_image(shape: Shape) -> np.ndarray:
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])[:, : len(shape)]
    return corners * shape[::-1] - np.array([0.5, 0.5, 0])[: len(shape)]


def _finished(sample: Sample) -> EditableAnnotation:
    if not (path := sample.files.get("annotation")):
        return EditableAnnotation.empty(_axes(sample))
    if is_editable(path):
        return read_editable(path, sample.reading.plane, _axes(sample))
    objects = read_objects(path, read_info(sample))
    return EditableAnnotation.of(objects, objects.region)


def _axes(sample: Sample) -> int:
    return 3 if sample.reading.is_volume else 2


def _share_a_row(one: Sample, other: Sample) -> bool:
    """The planes of a stack that is split have one annotation among them."""
    return len({(s.place, s.label, s.reading.scene) for s in (one, other)}) == 1


def _is_only_for(sample: Sample, path: Path, workspace: Workspace) -> bool:
    users = (s for _, s in workspace.entries if s.files.get("annotation") == path)
    return is_editable(path) and all(_share_a_row(sample, other) for other in users)


def _free_name(sample: Sample) -> Path:
    stem = safe_file_name(sample.name)
    for axis, index in sample.reading.plane.items():
        stem = stem.replace(f"_{axis.lower()}{index + 1}", "")
    names = (FINISHED / (f"{stem}_{n}.zip" if n > 1 else f"{stem}.zip") for n in count(1))
    return next(path for path in names if not path.exists())


def _enter_in_sheet(workspace: Workspace, entry: Entry, annotation: Path) -> None:
    """In the sample's row or, if no model learns from that, in a new row of the training sheet."""
    dataset, sample = entry
    sheet = workspace.sheet_of(dataset)
    if sheet and (dataset in workspace.training_datasets or sample.annotated):
        number = int(sample.place.rpartition(" ")[2])
        changes = list(_changed_rows(sample, sheet, number, _relative(sheet, annotation)))
        return change_row(sheet, number, changes)
    return _add_row(workspace, entry, annotation)


def add_windows(entry: Entry, regions: list[Array]) -> list[Entry]:
    """Give the box around each region, as drawn on a slide's overview, a row to be annotated."""
    if not regions:
        raise InputError("Draw a rectangle around the part to open, and then press Finished")
    windows = []
    for ring in regions:
        ends = np.array([ring.min(axis=0), ring.max(axis=0)])[:, ::-1]
        spans = (
            np.rint((ends + 0.5) * BLOCK).astype(int).clip(0, cast(Slide, entry.sample.slide).shape)
        )
        if not 0 < np.diff(spans, axis=0).prod() <= TILE_SIDE**2:
            raise InputError(f"Draw within the slide, around at most {TILE_SIDE}² of its pixels")
        windows.append(
            Entry(entry.dataset, entry.sample.in_window(tuple(map(slice, *spans.tolist()))))
        )
    for window in windows:
        workspace = Workspace.read()
        if all(other.identity != window.identity for other in workspace.entries):
            _add_row(workspace, window, None)
    return list(map(Workspace.read().find, windows))


def _add_row(workspace: Workspace, entry: Entry, annotation: Path | None) -> None:
    """To the sheet that the model learns from."""
    dataset, sample = entry
    sheet, home = workspace.sheet_of(dataset), workspace.training_dataset
    readings = [
        workspace.settings.datasets[name].model_dump(
            include=set(ImageSettings.model_fields) - {"complete"}
        )
        for name in (dataset, home)
    ]
    if readings[0] != readings[1]:
        raise InputError(
            f"{f'{annotation} is saved, but the' if annotation else 'The'} datasets {dataset} and"
            f" {home} are read with different settings; give this image a row in a sheet of its"
            " own, and add that to 'train'"
        )
    target = workspace.sheet_of(home) or Path()
    image = sheet.parent / sample.label if sheet else Path(sample.label)
    cells = {"image": _relative(target, image)}
    if annotation:
        cells["annotation"] = _relative(target, annotation)
    if window := sample.reading.window:
        cells[WINDOW_COLUMN] = " ".join(map(str, window))
    scene = {} if sample.reading.scene is None else {"scene": str(sample.reading.scene + 1)}
    change_row(target, None, [cells | scene])


def _changed_rows(sample: Sample, sheet: Path, number: int, cell: str) -> Iterator[dict[str, str]]:
    """A row that stands for all of a file's scenes becomes one for each."""
    row = next(row for row in read_table(sheet, ("image",)) if row.number == number)
    cells = {column_key(column): text for column, text in row.cells.items()}
    if sample.reading.scene is None or cells.get("scene"):
        yield {"annotation": cell}
        return
    for index in range(len(Headers().of(sample.files["image"]).scenes)):
        name = {"sample": f"{cells['sample']}_scene{index + 1}"} if cells.get("sample") else {}
        annotation = cell if index == sample.reading.scene else ""
        yield {"annotation": annotation, "scene": str(index + 1)} | name


def _relative(sheet: Path, path: Path) -> str:
    return Path(os.path.relpath(path, sheet.parent)).as_posix()


@contextmanager
def reader_messages() -> Iterator[list[logging.LogRecord]]:
    """Collect what the file readers log in this thread, such as that a row was skipped."""
    logger, handler = logging.getLogger("unclump.io"), BufferingHandler(sys.maxsize)
    level, thread = logger.level, threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
