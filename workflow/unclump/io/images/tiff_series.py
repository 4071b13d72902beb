"""Which of a TIFF's series are images, and not thumbnails, labels or levels of a pyramid."""

import math

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from unclump.core.arrays import Array
from unclump.imaging.scaling import resize
from unclump.io.images.scenes import SLIDE_EXTRA

UNDESCRIBED = ("generic", "shaped")
PREVIEW, LEAST_LIKENESS = (24, 24), 0.9


def full_images(tiff: TiffFile) -> list[TiffPageSeries]:
    first = tiff.series[0]
    candidates = [
        level
        for series in tiff.series
        # tifffile takes any half-sized page of an undescribed file for a level.
        for level in (series.levels if series.kind == "generic" else [series])
        if series is first or not _is_extra(series)
    ]
    candidates = [s for s in candidates if not s.keyframe.is_reduced] or [first]
    if first.kind not in UNDESCRIBED:
        return candidates
    images = [s for s in candidates if not any(_is_preview(s, other) for other in candidates)]
    return _joined(images) if len(images) > 1 else images


def _is_extra(series: TiffPageSeries) -> bool:
    return bool(SLIDE_EXTRA.fullmatch(series.name)) or series.keyframe.is_mask


def _is_preview(small: TiffPageSeries, large: TiffPageSeries) -> bool:
    """Where nothing marks a thumbnail, it is known by showing a larger image's picture."""
    ours, theirs = small.keyframe, large.keyframe
    ratios = theirs.imagelength / ours.imagelength, theirs.imagewidth / ours.imagewidth
    if min(ratios) < 1.5 or not math.isclose(*ratios, rel_tol=0.1):
        return False
    one, other = _preview(small), _preview(large)
    return bool(one @ other > LEAST_LIKENESS * np.linalg.norm(one) * np.linalg.norm(other))


def _preview(series: TiffPageSeries) -> Array:
    page = series.keyframe
    pixels = page.asarray(squeeze=False)  # planes, depth, h, w, samples
    step = max(min(pixels.shape[2:4]) // 1024, 1)
    small = resize(pixels[:, :, ::step, ::step].mean(axis=(0, 1, 4)), PREVIEW).ravel()
    return small - small.mean()


def _joined(images: list[TiffPageSeries]) -> list[TiffPageSeries]:
    """A stack that was written a page at a time has a nameless series for each, all alike."""
    first = images[0]
    alike = all(
        (s.shape, s.dtype, s.name) == (first.keyframe.shape, first.dtype, "") for s in images
    )
    if not alike:
        return images
    pages = [series.keyframe for series in images]
    shape = (len(pages), *first.shape)
    return [TiffPageSeries(pages, shape, first.dtype, f"Q{first.keyframe.axes}", kind=first.kind)]
