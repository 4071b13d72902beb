"""Opening an image file of any format as its scenes."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.io.images import check_bytes, check_pixels, reader_of, refusal_of
from unclump.io.images.ome_zarr import open_ome_zarr
from unclump.io.images.scenes import WHOLE, Reader, Scene, Window, every_plane, mark_non_samples
from unclump.io.images.tiff import open_tiff
from unclump.io.images.vendors import open_czi, open_lif, open_nd2, open_oib, open_plain

# Damaged files are found and reported here, so tifffile's own log adds nothing.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

MAX_OPEN_FILES = 8

OpenFiles = dict[Path, tuple[list[Scene], ExitStack]]
_open_files: ContextVar[OpenFiles | None] = ContextVar("open_files", default=None)


@contextmanager
def open_scenes(path: Path, as_shown: bool = True) -> Iterator[list[Scene]]:
    """`as_shown` applies palettes and white-is-zero. Label images are read without it."""
    kept = _open_files.get()
    if kept is None or not as_shown or reader_of(path) == "plain":
        with ExitStack() as files:
            yield _open(path, as_shown, files)
        return
    if path not in kept:
        if len(kept) == MAX_OPEN_FILES:
            kept.pop(next(iter(kept)))[1].close()
        with ExitStack() as files:
            kept[path] = _open(path, as_shown, files), files.pop_all()
    yield kept[path][0]


@contextmanager
def keeping_files_open() -> Iterator[None]:
    """Keeps the last few files open, so that a stack's header is not parsed for each plane."""
    if _open_files.get() is not None:
        yield
        return
    kept: OpenFiles = {}
    token = _open_files.set(kept)
    try:
        yield
    finally:
        _open_files.reset(token)
        for _, files in kept.values():
            files.close()


class DecodedImage(NamedTuple):
    """A file's (..., h, w, channels) pixels. `axes` has Z, T or Q for each leading dimension."""

    pixels: Array
    is_colour: bool
    axes: str


def open_image(path: Path, as_shown: bool = True) -> DecodedImage:
    """All of a file at once. Several scenes of one size become one more leading axis."""
    with open_scenes(path, as_shown) as scenes:
        first = scenes[0]
        if any((scene.shape, scene.axes) != (first.shape, first.axes) for scene in scenes):
            raise InputError(f"{path}: holds {len(scenes)} images that differ in size")
        places = [(scene, plane) for scene in scenes for plane in every_plane(scene.axes)]
        planes = [first.read(places[0][1], WHOLE)]
        check_bytes(path, planes[0].nbytes * len(places))
        planes += [scene.read(plane, WHOLE) for scene, plane in places[1:]]
    lengths = ({"scene": len(scenes)} if len(scenes) > 1 else {}) | dict(first.axes)
    pixels = np.reshape(planes, (*lengths.values(), *planes[0].shape)) if lengths else planes[0]
    axes = "".join(axis if axis in ("Z", "T") else "Q" for axis in lengths)
    return DecodedImage(pixels, first.is_colour, axes)


def _open(path: Path, as_shown: bool, files: ExitStack) -> list[Scene]:
    """The scenes, whose file stays open until `files` is closed."""
    readers: dict[str, Callable[[Path], AbstractContextManager[list[Scene]]]] = {
        "plain": partial(open_plain, as_shown=as_shown),
        "tiff": partial(open_tiff, as_shown=as_shown),
        "ome_zarr": open_ome_zarr,
        "czi": open_czi,
        "nd2": open_nd2,
        "lif": open_lif,
        "oib": open_oib,
    }
    if not (reader := reader_of(path)):
        raise InputError(refusal_of(path))
    with _reporting_damage(path):
        scenes = files.enter_context(readers[reader](path))
    if not scenes:
        raise InputError(f"{path}: holds no image")
    return [_with_checks(scene, path) for scene in mark_non_samples(scenes)]


def _with_checks(scene: Scene, path: Path) -> Scene:
    check_pixels(path, scene.shape, in_parts=True)

    def read(inner: Reader, plane: Mapping[str, int], window: Window) -> Array:
        check_pixels(path, scene.shape_of(window))
        with _reporting_damage(path):
            return inner(plane, window)

    return scene.through(read)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own exceptions for a damaged file
        raise InputError(
            f"{path}: cannot be read as an image, and may be damaged ({error})"
        ) from error
