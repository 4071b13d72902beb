"""Listing a dataset's samples, from a sample sheet or a pattern."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any, get_args

from unclump.core.errors import InputError, Problems
from unclump.core.samples import ANNOTATION_COLUMNS, FILE_COLUMNS, Reading, Sample, Split
from unclump.core.text import natural_order
from unclump.io.files import IMAGE_SUFFIXES, VENDOR_SUFFIXES, files_under, is_system_file
from unclump.io.images.patterns import (
    CHANNEL,
    channel_files,
    has_fields,
    match_fields,
    without_channel,
)
from unclump.io.tables.delimited import TableRow, column_key, read_table

COLUMNS = (*FILE_COLUMNS, "split", "sample")
REWRITTEN = ("instances.json", "objects.csv", "patches.json", "patches.csv")
SPLITS: dict[str, Split] = {
    **{split: split for split in get_args(Split) if split != "parts"},
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "testing": "test",
}


def read_sheet(path: Path, problems: Problems) -> list[Sample]:
    """The sheet's sound rows. What is wrong with the others is added to `problems`."""
    rows = read_table(path, required=("image",), known=COLUMNS)
    if not rows:
        raise InputError(f"{path}: lists no images")
    problems.extend(f"{path}: {text}" for text in _misspelt_columns(list(rows[0].cells)))
    defaults = default_names([row.cells["image"] for row in rows])
    samples: list[Sample] = []
    first_row: dict[str, int] = {}
    for row, default in zip(rows, defaults, strict=True):
        place, name = f"{path}, row {row.number}", row.cells.get("sample") or default
        with problems.gathering(place):
            samples.append(_sample(row, name, path.parent, place))
        # Given names may not differ in case alone, since they name files.
        key = name.lower() if row.cells.get("sample") else name
        if name and first_row.setdefault(key, row.number) != row.number:
            problems.append(
                f"{place}: the sample '{name}' is also in row {first_row[key]};"
                " remove one, or give each its own name in a 'sample' column"
            )
    return samples


def match_images(pattern: str, outside: Sequence[Path] = ()) -> list[Sample]:
    """The images that a pattern matches, or that a folder holds.

    Those in the folders that they must be `outside` count only if the pattern leads into one.
    """
    path = as_path(pattern)
    folders = [f.resolve() for f in outside if not path.resolve().is_relative_to(f.resolve())]
    is_outside = cache(lambda folder: not any(map(folder.resolve().is_relative_to, folders)))
    if has_fields(pattern) and not glob.glob(str(path)):  # noqa: PTH207
        return _match_fields(path, is_outside)
    if path.exists():
        matches = files_under(path) if path.is_dir() else [path]
    else:
        matches = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    # A pattern that names an ending means those files, and each gets a row even if unreadable.
    by_ending = bool(path.suffix) and "*" not in path.suffix and not path.is_dir()
    images = [
        p for p in matches if by_ending or p.suffix.lower() in IMAGE_SUFFIXES + VENDOR_SUFFIXES
    ]
    images = [p for p in images if is_outside(p.parent)]
    images = sorted((p for p in images if p.is_file() and not is_system_file(p)), key=natural_order)
    if not images:
        raise InputError(f"'{pattern}' matches no TIFF, PNG, JPEG or PGM image")
    labels = [image.as_posix() for image in images]
    return [
        Sample(name=name, label=label, files={"image": image})
        for name, label, image in zip(default_names(labels), labels, images, strict=True)
    ]


def _match_fields(pattern: Path, is_outside: Callable[[Path], bool]) -> list[Sample]:
    images = {
        p: fields for p, fields in match_fields(pattern).items() if is_outside(Path(p).parent)
    }
    if not images:
        raise InputError(f"'{pattern}' matches no file")
    return [
        Sample(name=name, label=label, extra=fields, **joining({"image": Path(label)}))
        for name, (label, fields) in zip(default_names(list(images)), images.items(), strict=True)
    ]


def joining(files: dict[str, Path]) -> dict[str, Any]:
    """A sample's `files` and `reading`, with any {channel} in its image's path filled in."""
    image = files.get("image", Path())
    channels = channel_files(image) if CHANNEL in str(image) and not image.exists() else {}
    if channels:
        files = files | {"image": next(iter(channels.values()))}
    files = files | {f"channel {name}": path for name, path in channels.items()}
    return {"files": files, "reading": Reading(channel_files=list(channels))}


def as_path(text: str, folder: Path = Path()) -> Path:
    """A path as typed on any system, taken from `folder` unless it is absolute."""
    return folder / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111


def default_names(labels: list[str]) -> list[str]:
    """Each image's path without its ending or any "..", unless only those tell it from another."""
    paths = [Path(label.replace("\\", "/")) for label in labels]
    stems = [
        without_channel("/".join([*(p for p in path.parent.parts if p.strip("./")), path.stem]))
        for path in paths
    ]
    shared = Counter(stem for stem, _ in set(zip(stems, paths, strict=True)))
    return [p.as_posix() if shared[s] > 1 else s for s, p in zip(stems, paths, strict=True)]


def _sample(row: TableRow, name: str, folder: Path, place: str) -> Sample:
    cells, problems = row.cells, Problems()
    files = {column: as_path(cells[column], folder) for column in FILE_COLUMNS if cells.get(column)}
    joined = joining(files)
    for column, path in files.items():
        if path.name in REWRITTEN and path.resolve().is_relative_to(Path("results").resolve()):
            problems.append(f"the workflow rewrites {path}; copy it out of results/ first")
        if not os.path.exists(joined["files"][column]):  # noqa: PTH110 (Path.exists raises on an overlong name)
            foreign = PureWindowsPath(cells[column]).drive
            hint = "that drive is not on this machine" if foreign else "paths start from the sheet"
            problems.append(f"the {column} '{cells[column]}' does not exist ({hint})")
    if "image" not in files:
        problems.append("image is empty")
    if "annotation" not in files:
        problems.extend(f"has {c} but no annotation" for c in ANNOTATION_COLUMNS if c in files)
    if (split := cells.get("split", "").lower()) not in SPLITS:
        problems.append(f"split is '{cells['split']}', not train, validation or test")
    problems.raise_any()
    extra = {column: text for column, text in cells.items() if column not in (*COLUMNS, "")}
    return Sample(
        name=name, split=SPLITS[split], label=cells["image"], place=place, extra=extra, **joined
    )


def _misspelt_columns(names: list[str]) -> list[str]:
    """A misspelt `split` would pass for a column of the user's own, and test rows would train."""
    absent = [column for column in COLUMNS if column not in names and column != "sample"]
    return [
        f"is the column '{name}' meant to be '{close[0]}'? Correct it, or give it a different name"
        for name in names
        if name not in COLUMNS and (close := get_close_matches(column_key(name), absent, 1, 0.8))
        if abs(len(name) - len(close[0])) <= 1
    ]
