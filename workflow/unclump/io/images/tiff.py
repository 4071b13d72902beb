"""TIFF and the formats built on it: OME, ImageJ, LSM, STK, MetaSeries, SVS and QPTIFF.

Whether a file is whole is decided from its own offsets and counts. tifffile reads on past damage,
with fewer planes or with zeros, and what it reports differs between its releases.
"""

import json
import math
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from tifffile import TIFF, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.io.images import check_bytes, check_pixels
from unclump.io.images.scenes import (
    Indexer,
    Plane,
    Scene,
    Window,
    apply_palette,
    is_grey,
    scenes_from_array,
)
from unclump.io.images.tiff_metadata import full_size_series, metadata_of, resolve_ome_set

# For each value of the orientation tag: whether to swap the axes, and then which to reverse.
ORIENTATIONS = {
    **{2: (False, (1,)), 3: (False, (0, 1)), 4: (False, (0,))},
    **{5: (True, ()), 6: (True, (1,)), 7: (True, (0, 1)), 8: (True, (0,))},
}


@contextmanager
def open_tiff(path: Path, as_shown: bool) -> Iterator[list[Scene]]:
    with ExitStack() as files:
        tiff = files.enter_context(TiffFile(path))
        _check_directories(path, tiff)
        first = tiff.pages.first
        check_pixels(path, (first.imagelength, first.imagewidth), in_parts=True)
        xml = tiff.ome_metadata
        others: list[Path] = []
        if xml:
            start, companion, others = resolve_ome_set(path, xml)
            if start != path or companion:
                tiff = files.enter_context(TiffFile(start, omexml=companion))
                xml = companion or tiff.ome_metadata
        _check_planes(path, tiff)
        described = _ome_image_by_series(path, tiff, xml)
        images = full_size_series(tiff)
        scenes = []
        for series in images:
            levels = [level for level in series.levels if all(level is not one for one in images)]
            image = described.get(id(series))
            pyramid = (_scenes(path, tiff, one, image, as_shown) for one in [series, *levels])
            parts = _parts(series, others, path)
            for scene, *smaller in zip(*pyramid, strict=False):
                scenes.append(replace(scene.with_levels(smaller), parts=parts))
        yield scenes


def _ome_image_by_series(path: Path, tiff: TiffFile, xml: str | None) -> dict[int, Element]:
    """The OME image of each series, by the series' identity."""
    images = ElementTree.fromstring(xml).findall("{*}Image") if xml else []
    # tifffile makes a series of each one that has planes.
    images = [image for image in images if image.find("{*}Pixels/{*}TiffData") is not None]
    if tiff.series[0].kind == "ome" and len(images) > len(tiff.series):
        raise InputError(
            f"{path}: is cut short, and holds {len(tiff.series)} of {len(images)} images"
        )
    return {id(series): image for series, image in zip(tiff.series, images, strict=False)}


def _parts(series: TiffPageSeries, others: list[Path], path: Path) -> tuple[Path, ...]:
    """The files that hold this series' planes, and any that holds only its description."""
    if not (others or series.is_multifile):
        return ()
    names = {page.parent.filehandle.name for page in series}
    names |= {file.name for file in others if ".tif" not in file.suffix.lower()}
    return tuple(path.with_name(name) for name in sorted(names - {path.name}))


def _scenes(
    path: Path, tiff: TiffFile, series: TiffPageSeries, image: Element | None, as_shown: bool
) -> list[Scene]:
    page = series.keyframe
    if series.dataoffset is None:  # a strip or a tile is the least that can be decoded
        check_pixels(path, _segment_shape(page))
        check_bytes(path, math.prod(page.chunks) * page.bitspersample // 8)
    metadata = metadata_of(tiff, series, image)
    is_colour = page.photometric.name in ("RGB", "YCBCR") and "C" not in series.axes
    shape = list(series.shape)
    if "S" in series.axes:
        has_alpha = tifffile.EXTRASAMPLE.UNASSALPHA in page.extrasamples
        samples = page.samplesperpixel - 1 if has_alpha else shape[series.axes.index("S")]
        shape[series.axes.index("S")] = min(samples, 3) if is_colour else samples
    scenes = scenes_from_array(
        series.axes,
        shape,
        _indexer(series, shape),
        metadata.calibration,
        name="" if re.fullmatch(r"Image ?\d*|Baseline", series.name) else series.name,
        channels=metadata.channels,
        is_colour=is_colour,
    )
    scenes = [replace(scene, colours=metadata.colours, stage=metadata.stage) for scene in scenes]
    return [_with_orientation(_as_shown(s, tiff, page) if as_shown else s, page) for s in scenes]


def _segment_shape(page: TiffPage) -> tuple[int, int]:
    return page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth


def _indexer(series: TiffPageSeries, shape: list[int]) -> Indexer:
    """Memory-maps an uncompressed series. Otherwise decodes one page, or a window's tiles."""
    page, file = series.keyframe, series.keyframe.parent.filehandle.path
    leading = next(k for k in range(series.ndim) if math.prod(series.shape[k:]) == page.size)
    page_shape = series.shape[leading:]
    decoded = lru_cache(maxsize=1)(lambda n: _read_page(series, n, None).reshape(page_shape))

    def indexer(index: tuple[int | slice, ...]) -> Array:
        is_whole = all(part == slice(None) for part in index if isinstance(part, slice))
        index = tuple(
            slice(n) if axis == "S" else part
            for axis, n, part in zip(series.axes, shape, index, strict=True)
        )
        if series.dataoffset is not None:
            kind = series.dtype.newbyteorder(page.parent.byteorder)
            mapped = np.memmap(file, kind, "r", series.dataoffset, series.shape)
            return np.array(mapped[index], series.dtype)
        numbers = np.arange(math.prod(series.shape[:leading])).reshape(series.shape[:leading])
        chosen = numbers[index[:leading]]
        if not is_whole and chosen.ndim == 0 and page.shape == page_shape:
            pixels = _read_page(series, int(chosen), index[leading:])
        else:
            parts = [decoded(number)[index[leading:]] for number in chosen.flat]
            pixels = np.reshape(parts, chosen.shape + parts[0].shape) if chosen.ndim else parts[0]
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels

    return indexer


def _read_page(series: TiffPageSeries, number: int, selection: tuple | None) -> Array:
    page = series[int(number)]
    file = page.parent.filehandle
    was_closed = file.closed  # the other files of an OME set are kept closed
    file.open()
    try:
        _check_segments(page)
        check_bytes(Path(file.path), 0 if selection else page.keyframe.nbytes)
        return page.asarray() if selection is None else _read_selection(page, selection)
    finally:
        if was_closed:
            file.close()


def _read_selection(page: TiffPage | TiffFrame, selection: tuple) -> Array:
    """A part of a page. tifffile does this through zarr, which breaks between zarr's releases."""
    within, shape, box = list(selection), list(page.shape), []
    for k in map(page.axes.index, "YX"):
        span = range(shape[k])[selection[k]]
        within[k], span = (0, range(span, span + 1)) if isinstance(span, int) else (np.s_[:], span)
        shape[k] = len(span)
        box.append(span)
    return _decode_box(page, *box).reshape(shape)[tuple(within)]


def _decode_box(page: TiffPage | TiffFrame, rows: range, columns: range) -> Array:
    """(samples, depth, rows, columns, samples), from only the strips or tiles that it touches."""
    key, file = page.keyframe, page.parent.filehandle
    separate, depth, length, width, samples = key.shaped
    high, wide = _segment_shape(key)
    grid = np.arange(math.prod(key.chunked)).reshape(-1, -(-length // high), -(-width // wide))
    down = slice(rows.start // high, -(-rows.stop // high))
    across = slice(columns.start // wide, -(-columns.stop // wide))
    box = np.zeros((separate, depth, len(rows), len(columns), samples), key.dtype)
    for number in grid[:, down, across].ravel().tolist():
        if size := page.databytecounts[number]:
            file.seek(page.dataoffsets[number])
            data = file.read(size)
            segment, (s, z, y, x, _), _ = key.decode(
                data, number, jpegtables=page.jpegtables, jpegheader=key.jpegheader
            )
            top, left = y - rows.start, x - columns.start
            segment = segment[
                : depth - z, max(-top, 0) : len(rows) - top, max(-left, 0) : len(columns) - left
            ]
            target = box[s, z:, max(top, 0) :, max(left, 0) :]
            target[tuple(map(slice, segment.shape))] = segment
    return box


def _as_shown(scene: Scene, tiff: TiffFile, page: TiffPage) -> Scene:
    """Applies a palette or white-is-zero, unless it is only a display table, as in ImageJ."""
    kind = page.photometric.name
    if tiff.is_imagej or tiff.is_lsm or tiff.is_ome or kind not in ("MINISWHITE", "PALETTE"):
        return scene
    if kind == "PALETTE":
        return _with_palette(scene, page)

    def read(plane: Plane, window: Window) -> Array:
        pixels = scene.read(plane, window)
        if pixels.dtype.kind == "u":
            return 2**page.bitspersample - 1 - pixels
        return -pixels if pixels.dtype.kind == "f" else ~pixels

    return replace(scene, read=read)


def _with_palette(scene: Scene, page: TiffPage) -> Scene:
    palette = page.colormap.T
    if page.bitspersample <= 8:  # TIFF keeps the colours in 16 bits, but some writers use only 8
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)

    def read(plane: Plane, window: Window) -> Array:
        stored = np.moveaxis(scene.read(plane, window), 2, 0)
        return np.concatenate([apply_palette(channel, palette) for channel in stored], axis=2)

    if is_grey(palette):
        return replace(scene, read=read)
    if len(scene.channels) > 1:  # the table only tints them
        return scene
    return replace(scene, read=read, is_colour=True, channels=["red", "green", "blue"])


def _with_orientation(scene: Scene, page: TiffPage) -> Scene:
    if (orientation := page.tags.valueof("Orientation")) not in ORIENTATIONS:
        return scene
    swap, reverse = ORIENTATIONS[orientation]
    shape = scene.shape[::-1] if swap else scene.shape

    def read(plane: Plane, window: Window) -> Array:
        stored = []
        for axis, (span, side) in enumerate(zip(window, shape, strict=True)):
            start, stop, _ = span.indices(side)
            stored.append(slice(side - stop, side - start) if axis in reverse else span)
        pixels = scene.read(plane, tuple(stored[::-1] if swap else stored))
        return np.flip(pixels.swapaxes(0, 1) if swap else pixels, reverse)

    return replace(scene, read=read, shape=shape)


# Vendors' tags start here. Even undamaged files have some that point outside the file.
FIRST_PRIVATE_TAG = 32768
VALUE_BYTES = {kind: struct.calcsize(f"<{form}") for kind, form in TIFF.DATA_FORMATS.items()}


def _check_directories(path: Path, tiff: TiffFile) -> None:
    """Each page has a directory of tags, which ends with the offset of the next one, or with 0."""
    file, layout = tiff.filehandle, tiff.tiff
    entry = f"{layout.byteorder}HH{layout.offsetformat[1] * 2}"  # code, type, count, offset
    offset = tiff.pages.first.offset
    seen: set[int] = set()

    def read(size: int) -> bytes:
        if offset in seen or file.tell() + size > file.size:
            raise _damaged(path, f"page {len(seen) + 1} is not there")
        return file.read(size)

    while offset:
        file.seek(min(offset, file.size))
        (tags,) = struct.unpack(layout.tagnoformat, read(layout.tagnosize))
        for code, kind, count, start in struct.iter_unpack(entry, read(tags * layout.tagsize)):
            size = count * VALUE_BYTES.get(kind, 0)
            if code < FIRST_PRIVATE_TAG and size > layout.offsetsize and start + size > file.size:
                raise _damaged(path, f"the tags of page {len(seen) + 1} are not all there")
        (following,) = struct.unpack(layout.offsetformat, read(layout.offsetsize))
        seen.add(offset)
        offset = following


def _check_planes(path: Path, tiff: TiffFile) -> None:
    present = sum(_planes_present(series, tiff) for series in tiff.series)
    stated = max(sum(map(_plane_count, tiff.series)), _stated_planes(tiff, tiff.pages.first))
    if present < stated:
        raise _damaged(path, f"it holds {present} of its {stated} planes")


def _check_segments(page: TiffPage | TiffFrame) -> None:
    """A page's pixels are in strips or tiles. A slide may leave out the tiles that are blank."""
    file = page.parent.filehandle
    starts, sizes = np.array(page.dataoffsets), np.array(page.databytecounts)
    if (
        not len(starts) == len(sizes) >= math.prod(page.keyframe.chunked)
        or (starts + sizes > file.size).any()
        or not (sizes.any() if page.keyframe.is_tiled else sizes.all())
    ):
        raise _damaged(Path(file.path), "its pixels are not all there")


def _plane_count(series: TiffPageSeries) -> int:
    return series.size // max(series.keyframe.size, 1)


def _planes_present(series: TiffPageSeries, tiff: TiffFile) -> int:
    planes, page = _plane_count(series), series.keyframe
    if series.dataoffset is not None:  # contiguous, and perhaps with only the first directory
        return min(planes, max(page.parent.filehandle.size - series.dataoffset, 0) // page.nbytes)
    if series.kind in ("imagej", "shaped"):
        return min(planes, len(tiff.pages))
    return planes - sum(one is None for one in series)


def _stated_planes(tiff: TiffFile, first: TiffPage) -> int:
    """The number of planes that ImageJ or tifffile wrote in the first page's description."""
    if (first.shaped_description or "").startswith("{"):
        planes, rest = divmod(math.prod(json.loads(first.shaped_description)["shape"]), first.size)
        return 1 if rest else planes  # a description that was copied from another image
    metadata, samples = tiff.imagej_metadata or {}, first.samplesperpixel
    # Bio-Formats counts each colour of a page as an image.
    return int(metadata.get("images", 1)) // (samples if metadata.get("channels") == samples else 1)


def _damaged(path: Path, how: str) -> InputError:
    return InputError(f"{path}: is cut short or damaged ({how}); copy it again")
