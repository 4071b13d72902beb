"""Opening an image file of any format as its scenes."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.io.images.formats import UNREAD_SUFFIXES, reader_of
from unclump.io.images.limits import MOST_PIXELS as MOST_PIXELS
from unclump.io.images.limits import check_bytes
from unclump.io.images.limits import check_pixels as check_pixels
from unclump.io.images.scenes import WHOLE, Scene, Window, every_plane

# It listens while a file is opened. At other times tifffile's remarks would only be noise.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

MOST_KEPT_OPEN = 8

_kept: ContextVar[dict[Path, tuple[list[Scene], ExitStack]] | None] = ContextVar(
    "kept", default=None
)


@contextmanager
def open_scenes(path: Path, as_shown: bool = True) -> Iterator[list[Scene]]:
    """`as_shown` applies palettes and white-is-zero. Labels are the stored numbers instead."""
    kept = _kept.get()
    if kept is None or not as_shown or reader_of(path) == "plain":
        with ExitStack() as files:
            yield _opened(path, as_shown, files)
        return
    if path not in kept:
        if len(kept) == MOST_KEPT_OPEN:
            kept.pop(next(iter(kept)))[1].close()
        with ExitStack() as files:
            kept[path] = _opened(path, as_shown, files), files.pop_all()
    yield kept[path][0]


@contextmanager
def keeping_files_open() -> Iterator[None]:
    """Within this, a stack's long header is read once, and not once for each of its planes."""
    if _kept.get() is not None:
        yield
        return
    kept: dict[Path, tuple[list[Scene], ExitStack]] = {}
    token = _kept.set(kept)
    try:
        yield
    finally:
        _kept.reset(token)
        for _, files in kept.values():
            files.close()


@dataclass(frozen=True)
class DecodedImage:
    """A file's (..., h, w, channels) pixels. `axes` has Z, T or Q for each leading dimension."""

    pixels: Array
    is_colour: bool
    axes: str


def open_image(path: Path, as_shown: bool = True) -> DecodedImage:
    """Every plane at once, as masks are read. Scenes of one size count as further pages."""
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


def _opened(path: Path, as_shown: bool, files: ExitStack) -> list[Scene]:
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise InputError(
            f"{path}: is in a format that unclump does not read. Open it in Fiji with Plugins >"
            " Bio-Formats > Importer, and save each image with File > Save As > Tiff"
        )
    if not (reader := reader_of(path)):
        raise InputError(f"{path}: is not a known kind of image; export it as TIFF")
    module = import_module(f"unclump.io.images.{reader}")
    with _decoding(path):
        scenes = files.enter_context(module.open_scenes(path, as_shown))
    if not scenes:
        raise InputError(f"{path}: holds no image")
    return [_guarded(scene, path) for scene in scenes]


def _guarded(scene: Scene, path: Path) -> Scene:
    def read(plane: Mapping[str, int], window: Window) -> Array:
        check_pixels(
            path, tuple(len(range(side)[s]) for side, s in zip(scene.shape, window, strict=True))
        )
        with _decoding(path):
            return scene.read(plane, window)

    return replace(scene, read=read)


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own exceptions for a damaged file
        raise InputError(
            f"{path}: cannot be read as an image, and may be cut short ({error})"
        ) from error
