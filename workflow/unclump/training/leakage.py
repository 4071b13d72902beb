"""Recognising an image that a model learned from, under any name and in any file format."""

import hashlib
import math
from collections.abc import Iterable

import numpy as np
from pycocotools import mask as coco_masks

from unclump.core.arrays import Array, Shape
from unclump.core.card import ImageRecord
from unclump.core.examples import Example
from unclump.core.outlines import Outline
from unclump.core.samples import Sample, default_held_out
from unclump.io.annotations.coco import compress_runs, run_lengths


def image_record(sample: Sample, example: Example) -> ImageRecord:
    return ImageRecord(
        sample=sample.name,
        split=sample.split,
        digests=sample.fingerprints,
        held_out=default_held_out(sample.name, sample.split),
        reading=sample.reading,
        pixels=pixel_digests(example.image),
        objects=len(example.truth),
        window=_window(example),
        region=_run_lengths(example),
    )


def pixel_digests(image: Array) -> list[str]:
    """A digest of each channel of (..., c) that is not flat.

    It is of where the intensity rises along a row, which no gain, offset or bit depth changes.
    """
    rises = (image[..., 1:, c] > image[..., :-1, c] for c in range(image.shape[-1]))
    return sorted(
        {hashlib.sha256(np.packbits(r).tobytes()).hexdigest()[:32] for r in rises if r.any()}
    )


def was_learned_from(image: ImageRecord, example: Example, records: Iterable[ImageRecord]) -> bool:
    """Whether a model has learned from `image` under another name or split.

    A region that does not meet the one it learned from counts as a new image.
    """
    return any(
        _same_image(image, record, example) and _regions_meet(image, record, example)
        for record in records
        if (record.sample, record.split, record.held_out)
        != (image.sample, image.split, image.held_out)
    )


def _same_image(one: ImageRecord, other: ImageRecord, example: Example) -> bool:
    ours, theirs = set(one.pixels or ()), set(other.pixels or ())
    if other.window:
        corner, end = np.reshape(other.window, (2, -1))
        ours = set(pixel_digests(example.image[*map(slice, corner, end)]))
    if ours and theirs and (ours <= theirs or theirs <= ours):
        return True
    # Another channel of the same plane shows the same cells.
    readings = [record.reading for record in (one, other) if record.reading]
    places = {(reading.scene, str(reading.plane)) for reading in readings}
    windows = np.reshape([reading.window for reading in readings if reading.window], (-1, 2, 2))
    are_apart = len(windows) == 2 and (windows[:, 0].max(0) >= windows.sum(axis=1).min(0)).any()
    is_one_file = one.digests.get("image", "") == other.digests.get("image")
    return is_one_file and len(places) < 2 and not are_apart


def _regions_meet(one: ImageRecord, other: ImageRecord, example: Example) -> bool:
    if other.region is None:  # format 1 knew a region by its file alone
        files = {record.digests.get("region") for record in (one, other)}
        return None in files or len(files) == 1
    # Regions in two windows of a slide count from different corners, and cannot be compared.
    windows = {record.reading.window for record in (one, other) if record.reading}
    if len(windows) > 1 or not (one.region and other.region):
        return True
    masks = [
        {"size": _as_one_plane(example.objects.shape), "counts": s.region} for s in (one, other)
    ]
    return bool(coco_masks.area(coco_masks.merge(masks, intersect=True)))


def _window(example: Example) -> tuple[int, ...] | None:
    if not example.cut_from:
        return None
    corner = example.cut_from[1]
    return *corner, *np.add(corner, example.objects.shape).tolist()


def _run_lengths(example: Example) -> str:
    """The annotated region as COCO's run lengths, in the whole image."""
    shape, corner = example.cut_from or (example.objects.shape, None)
    region = None if example.region is None else Outline.around(example.region, corner)
    if region and len(shape) == 3:
        planes = np.pad(region.mask, [(0, 0), (region.top, shape[1] - region.bottom), (0, 0)])
        origin = region.origin[0] * shape[1], region.left
        region = Outline.around(planes.reshape(-1, planes.shape[2]), origin)
    return compress_runs(run_lengths(region, _as_one_plane(shape))) if region else ""


def _as_one_plane(shape: Shape) -> Shape:
    """With a volume's planes one below the other."""
    return math.prod(shape[:-1]), shape[-1]
