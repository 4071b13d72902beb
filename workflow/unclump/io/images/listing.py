"""The samples of a dataset that names a folder or a pattern, and what became of its other files."""

import glob
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from unclump.core.errors import InputError
from unclump.core.samples import Sample
from unclump.core.text import natural_order
from unclump.io.files import files_under, is_system_file, is_zarr
from unclump.io.images.patterns import has_fields, images_matching, matches
from unclump.io.images.sorting import no_image, reasons_to_pass_over
from unclump.io.tables.sheets import as_path, default_names, joining

UNMATCHED = "outside the pattern"


class Listing(NamedTuple):
    samples: list[Sample]
    passed_over: dict[Path, str]


def list_images(pattern: str, outside: Sequence[Path] = ()) -> Listing:
    """Files in the folders that they must be `outside` count only if the pattern leads into one."""
    path = as_path(pattern)
    folders = [f.resolve() for f in outside if not path.resolve().is_relative_to(f.resolve())]
    is_outside = cache(lambda folder: not any(map(folder.resolve().is_relative_to, folders)))
    if path.is_file() or is_zarr(path):
        return Listing(_samples({path.as_posix(): {}}), {})
    by_fields = has_fields(pattern) and not path.exists() and not glob.glob(str(path))  # noqa: PTH207
    found = matches(path) if by_fields else []
    files = [match.path for match in found] if by_fields else _files(path)
    files = [file for file in files if is_outside(file.parent)]
    passed_over = _passed_over(path, files)
    wanted = set(files) - passed_over.keys()
    if by_fields:
        images = images_matching(path, [match for match in found if match.path in wanted])
    else:
        images = {file.as_posix(): {} for file in files if file in wanted}
    if not images:
        reasons = ", ".join(dict.fromkeys(passed_over.values()))
        raise InputError(
            f"'{pattern}' matches no image" + (f"; its files are: {reasons}" if reasons else "")
        )
    return Listing(_samples(images), passed_over)


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return files_under(path)
    found = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    return sorted(filter(_is_one_file, found), key=natural_order)


def _is_one_file(path: Path) -> bool:
    return (path.is_file() or is_zarr(path)) and not is_system_file(path)


def _passed_over(pattern: Path, matched: list[Path]) -> dict[Path, str]:
    """Of the matched files, and of the others in their folders."""
    folders = () if pattern.is_dir() else dict.fromkeys(file.parent for file in matched)
    neighbours = {path for folder in folders for path in folder.iterdir()}.difference(matched)
    others = sorted(filter(_is_one_file, neighbours), key=natural_order)
    top = Path(*takewhile(lambda part: not any(c in part for c in "*?[{"), pattern.parts))
    reasons = reasons_to_pass_over([*matched, *others], pattern if pattern.is_dir() else top)
    # A pattern that names an ending means those files, and each gets a row even if unreadable.
    if pattern.suffix and "*" not in pattern.suffix and not pattern.is_dir():
        for path in matched:
            if reasons.get(path) == no_image(path):
                del reasons[path]
    return dict.fromkeys(others, UNMATCHED) | reasons


def _samples(images: dict[str, dict[str, str]]) -> list[Sample]:
    return [
        Sample(name=name, label=label, extra=fields, **joining({"image": Path(label)}))
        for name, (label, fields) in zip(default_names(list(images)), images.items(), strict=True)
    ]
