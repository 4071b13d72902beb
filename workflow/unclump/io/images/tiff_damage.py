"""Whether a TIFF is whole: all that it points to lies inside it, and no plane is missing.

The file's own offsets and counts decide. tifffile reads on past damage, with fewer planes or with
zeros, and what it says of that changes between releases.
"""

import json
import math
import struct
from pathlib import Path

import numpy as np
from tifffile import TIFF, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from unclump.core.errors import InputError

# Makers' own tags start here. Sound files have some that point nowhere.
FIRST_PRIVATE_TAG = 32768
VALUE_BYTES = {kind: struct.calcsize(f"<{form}") for kind, form in TIFF.DATA_FORMATS.items()}


def check_directories(path: Path, tiff: TiffFile) -> None:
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


def check_planes(path: Path, tiff: TiffFile) -> None:
    present = sum(_planes_present(series, tiff) for series in tiff.series)
    stated = max(sum(map(_planes_in, tiff.series)), _stated_planes(tiff, tiff.pages.first))
    if present < stated:
        raise _damaged(path, f"it holds {present} of its {stated} planes")


def check_segments(page: TiffPage | TiffFrame) -> None:
    """A page's pixels are in strips or tiles. A slide may leave out the tiles that are blank."""
    file = page.parent.filehandle
    starts, sizes = np.array(page.dataoffsets), np.array(page.databytecounts)
    if (
        not len(starts) == len(sizes) >= math.prod(page.keyframe.chunked)
        or (starts + sizes > file.size).any()
        or not (sizes.any() if page.keyframe.is_tiled else sizes.all())
    ):
        raise _damaged(Path(file.path), "its pixels are not all there")


def _planes_in(series: TiffPageSeries) -> int:
    return series.size // max(series.keyframe.size, 1)


def _planes_present(series: TiffPageSeries, tiff: TiffFile) -> int:
    planes, page = _planes_in(series), series.keyframe
    if series.dataoffset is not None:  # one block, which may have a directory for only its start
        return min(planes, max(page.parent.filehandle.size - series.dataoffset, 0) // page.nbytes)
    if series.kind in ("imagej", "shaped"):
        return min(planes, len(tiff.pages))
    return planes - sum(one is None for one in series)


def _stated_planes(tiff: TiffFile, first: TiffPage) -> int:
    """As ImageJ and tifffile write in the first page's description."""
    if (first.shaped_description or "").startswith("{"):
        planes, rest = divmod(math.prod(json.loads(first.shaped_description)["shape"]), first.size)
        return 1 if rest else planes  # a description that was copied from another image
    metadata, samples = tiff.imagej_metadata or {}, first.samplesperpixel
    # Bio-Formats counts each colour of a page as an image.
    return int(metadata.get("images", 1)) // (samples if metadata.get("channels") == samples else 1)


def _damaged(path: Path, how: str) -> InputError:
    return InputError(f"{path}: is cut short or damaged ({how}); copy it again")
