"""The part of an image that is annotated or counted, from a mask or from outlines."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from unclump.core.arrays import Array, Shape
from unclump.core.errors import InputError
from unclump.core.samples import Sample
from unclump.io.annotations.marks import clip_marks, union
from unclump.io.annotations.masks import pages_of_volume, read_label_pages, read_labels
from unclump.io.annotations.planes import region_through
from unclump.io.annotations.polygons import Area, mask_of_rings
from unclump.io.annotations.reading import (
    is_label_image,
    naming_the_file,
    parse_annotation,
    read_areas,
    read_objects,
)
from unclump.io.images.loading import read_info
from unclump.io.images.mosaics import tile_region
from unclump.io.images.scenes import ImageInfo, Window

UNNAMED = "unnamed"


def read_region(path: Path, info: ImageInfo) -> Array:
    """True inside the region, from a mask or from outlines in any format. Of `info.full_shape`."""
    shape = cast(Shape, info.full_shape)
    with naming_the_file(path):
        if not info.depth_axis:
            region = _flat_region(path, shape)
        elif not is_label_image(path):
            marks = [mark for mark in parse_annotation(path, info).marks if mark.outline]
            marks = clip_marks(marks, path, shape[1:])
            region = region_through(marks, info.depth_axis, shape, path)
        elif len((image := read_label_pages(path, info.shape)).pages) > 1:
            region = pages_of_volume(image, path, info) != 0
        else:
            region = np.broadcast_to(_flat_region(path, shape[1:]), shape)
    if not region.any():
        raise InputError(f"{path}: the region is empty; it must be an outline, or white on black")
    return region


def _flat_region(path: Path, shape: Shape) -> Array:
    if is_label_image(path):  # or an image with outlines that are no cells, such as a selection
        areas = read_areas(path)
        return _checked_mask(areas, path, shape) if areas else read_labels(path, shape) != 0
    drawn = read_objects(path, ImageInfo(shape))
    if drawn.region is not None and len(drawn.inside(drawn.region)):
        return drawn.region  # the other outlines are cells
    outlined = union(drawn.outlined, shape)
    return outlined if drawn.region is None else outlined | drawn.region


def read_counted_region(sample: Sample, window: Window | None = None) -> Array | None:
    """Where objects count: in the sheet's region, and in a mosaic tile's share of its overlaps.

    With a `window`, only that part of the mask is made, since a slide's would not fit in memory.
    """
    path, scene, region = sample.files.get("region"), sample.reading.scene, None
    areas = _drawn_areas(sample)
    if path and areas and (window or any(area.names for area in areas)):
        region = _checked_mask(areas, path, cast(Shape, read_info(sample).shape), window)
    elif path:
        region = read_region(path, read_info(sample))[window or ...]
    if scene is None or sample.reading.window:
        return region
    if (share := tile_region(sample.files["image"], scene)) is None:
        return region
    if region is None:
        return np.broadcast_to(share, cast(Shape, read_info(sample).full_shape))[window or ...]
    return region & share[window or ...]


def read_named_regions(sample: Sample, window: Window) -> Iterator[tuple[str, Array | None]]:
    """Each name in the sheet's region, with its mask in a window or None if it is not there.

    Outlines with one name make one region. One with a name and a class is part of both.
    """
    areas = _drawn_areas(sample)
    by_name: dict[str, list[Area]] = defaultdict(list)
    for area in areas if any(area.names for area in areas) else ():
        for name in dict.fromkeys(area.names or [UNNAMED]):
            by_name[name] += [area] if area.reaches(window) else []
    return ((name, _mask_of(near, window) if near else None) for name, near in by_name.items())


def _drawn_areas(sample: Sample) -> list[Area]:
    """There are none in a volume, or in an annotation, whose other outlines are cells."""
    path = sample.files.get("region")
    is_plain = not (sample.reading.is_volume or sample.region_is_annotation)
    return read_areas(path) if path and is_plain else []


def _checked_mask(
    areas: list[Area], path: Path, shape: Shape, window: Window | None = None
) -> Array:
    whole = tuple(slice(0, side) for side in shape)
    if not all(area.reaches(whole) for area in areas):
        raise InputError(f"{path}: an outline lies outside the image; it may be from another")
    return _mask_of(areas, window or whole)


def _mask_of(areas: list[Area], window: Window) -> Array:
    mask = np.zeros([span.stop - span.start for span in window], bool)
    for area in areas:
        if area.reaches(window):
            mask |= mask_of_rings(area.rings, window)
    return mask
