"""What every image reader returns: scenes with named axes, which are read a part at a time."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from unclump.core.arrays import Array, Box, Shape
from unclump.io.images.calibration import Calibration
from unclump.io.images.file_names import A_TILE, STITCHED

Window = Box
WHOLE: Window = slice(None), slice(None)
Plane = Mapping[str, int]  # an index from 0 along each axis of a stack
FLAT: Plane = {}
Reader = Callable[[Plane, Window], Array]

# Gives what numpy would for this index: slices along Y, X and S, and a number along other axes.
Indexer = Callable[[tuple[int | slice, ...]], Array]

# Readers name axes as tifffile does. These are stage positions, mosaic tiles and regions.
POSITIONS = "PMR"
CHANNELS = "CE"  # E is the wavelength of a spectral scan
# What a slide scanner saves beside the scan, as Bio-Formats and tifffile name it.
SLIDE_EXTRA = re.compile(r"(?i)(?:label|macro|overview|thumbnail|preview|map)(?:[ _]?image)?")


class StagePosition(NamedTuple):
    """In µm. Only positions with the same `scan` can be tiles of one mosaic."""

    x: float
    y: float
    scan: str = ""


@dataclass(frozen=True, eq=False)
class Scene:
    """One field of view.

    Attributes:
        axes: the lengths, where over 1, of "T", "Z" and "page". The last stands for every axis
            that the file does not explain.
        channels: each one's name, or its number from 1 where the file has no distinct names.
        read: gives the (h, w, channels) pixels in a window, from an index along each of `axes`.
        parts: the other files that hold its planes.
        colours: each channel's red, green and blue from 0 to 1, if the file says.
        series: the name of the image that it is a position or a tile of.
        well: the one that it lies in, if the file is a plate.
        passed_over: why it is not counted unless a sheet names it. Empty for most scenes.
        levels: a pyramid's smaller levels, by how many times smaller each is. They take a window
            of the full-size image, as `read` does.
    """

    name: str
    shape: Shape
    axes: Mapping[str, int]
    channels: list[str]
    is_colour: bool
    calibration: Calibration
    read: Reader
    parts: tuple[Path, ...] = ()
    colours: tuple[tuple[float, float, float], ...] = ()
    series: str = ""
    passed_over: str = ""
    well: str = ""
    stage: StagePosition | None = None
    levels: Mapping[float, Reader] = field(default_factory=dict)

    def with_levels(self, smaller: Iterable["Scene"]) -> Self:
        def read(level: Scene, plane: Plane, window: Window) -> Array:
            spans = []
            for span, full, side in zip(window, self.shape, level.shape, strict=True):
                start, stop = (round(end * side / full) for end in span.indices(full)[:2])
                spans.append(slice(min(start, side - 1), max(stop, start + 1)))
            return level.read(plane, tuple(spans))

        levels = {
            round(self.shape[1] / level.shape[1], 1): partial(read, level)
            for level in smaller
            if (level.axes, len(level.channels)) == (self.axes, len(self.channels))
        }
        return replace(self, levels=levels)

    def reduced(self, most: float) -> Self:
        """It reads from the smallest level that is at `most` so many times smaller."""
        factor = max((factor for factor in self.levels if factor <= most), default=1)
        return replace(self, read=self.levels[factor]) if factor > 1 else self

    def through(self, wrapper: Callable[[Reader, Plane, Window], Array]) -> Self:
        """Every level is read through a function, which is given that level's reader first."""
        levels = {factor: partial(wrapper, read) for factor, read in self.levels.items()}
        return replace(self, read=partial(wrapper, self.read), levels=levels)

    def cropped(self, box: Window) -> Self:
        def read(inner: Reader, plane: Plane, window: Window) -> Array:
            spans = zip(self.shape, box, window, strict=True)
            parts = (range(side)[outer][span] for side, outer, span in spans)
            return inner(plane, tuple(slice(part.start, part.stop) for part in parts))

        return replace(self.through(read), shape=self.shape_of(box))

    def shape_of(self, window: Window) -> Shape:
        return tuple(len(range(side)[span]) for side, span in zip(self.shape, window, strict=True))


def scenes_from_array(
    axes: str,
    shape: Sequence[int],
    indexer: Indexer,
    calibration: Calibration,
    name: str = "",
    channels: Sequence[str | None] = (),
    is_colour: bool = False,
    series: str = "",
) -> list[Scene]:
    """A scene for each position of an array whose `axes` include Y and X."""
    groups: dict[str, list[int]] = {}
    for dimension, letter in enumerate(axes):
        groups.setdefault(_axis_kind(letter), []).append(dimension)
    lengths = {meaning: [shape[k] for k in dimensions] for meaning, dimensions in groups.items()}
    counts = {meaning: math.prod(sizes) for meaning, sizes in lengths.items()}
    in_plane = [letter for letter in axes if letter in "YXS"]

    def one_channel(where: Plane, window: Window) -> Array:
        index: list[int | slice] = [slice(None)] * len(axes)
        index[axes.index("Y")], index[axes.index("X")] = window
        for meaning in groups.keys() - set("YXS"):
            steps = np.unravel_index(where.get(meaning, 0), lengths[meaning])
            for dimension, step in zip(groups[meaning], steps, strict=True):
                index[dimension] = int(step)
        order = [in_plane.index(letter) for letter in "YXS" if letter in in_plane]
        return np.atleast_3d(np.asarray(indexer(tuple(index))).transpose(order))

    def read(position: int, plane: Plane, window: Window) -> Array:
        places = ({**plane, "position": position, "C": c} for c in range(counts.get("C", 1)))
        planes = [one_channel(place, window) for place in places]
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)

    count = counts.get("C", 1) * counts.get("S", 1)
    is_colour = is_colour and count == 3
    positions = counts.get("position", 1)
    return [
        Scene(
            name=f"{name} {position + 1}" if name and positions > 1 else name,
            shape=(counts["Y"], counts["X"]),
            axes={axis: counts[axis] for axis in ("T", "Z", "page") if counts.get(axis, 1) > 1},
            channels=["red", "green", "blue"] if is_colour else channel_names(channels, count),
            is_colour=is_colour,
            calibration=calibration,
            read=partial(read, position),
            series=series or name,
        )
        for position in range(positions)
    ]


def mark_non_samples(scenes: list[Scene]) -> list[Scene]:
    """Sets `passed_over` for a slide's label or overview, and for tiles beside their merge."""
    merges = {match[1]: s for s in scenes if (match := STITCHED.fullmatch(s.series))}

    def reason(scene: Scene) -> str:
        if SLIDE_EXTRA.fullmatch(scene.series.rpartition("/")[2]):
            return "a slide's label or overview"
        # Tiles have their merge's name, without its ending and perhaps with a number or a folder.
        origins = (scene.series, re.sub(r"(?i)/[^/]*$|[ _-]*(?:tile|#)[ _]?\d+$", "", scene.series))
        merge = next((merges[name] for name in origins if name in merges), scene)
        return A_TILE if math.prod(merge.shape) > math.prod(scene.shape) else ""

    reasons = list(map(reason, scenes))
    if all(reasons):
        return scenes
    return [replace(s, passed_over=why) for s, why in zip(scenes, reasons, strict=True)]


def channel_names(given: Sequence[str | None], count: int) -> list[str]:
    names = [str(name or "").strip() for name in given]
    if len(names) == count == len({name.lower() for name in names if name}):
        return names
    return [str(number) for number in range(1, count + 1)]


def every_plane(axes: Mapping[str, int]) -> list[dict[str, int]]:
    return [dict(zip(axes, index, strict=True)) for index in product(*map(range, axes.values()))]


def _axis_kind(letter: str) -> str:
    if letter in "TZYXS":
        return letter
    return "position" if letter in POSITIONS else "C" if letter in CHANNELS else "page"


@dataclass(frozen=True)
class ImageInfo:
    """What an annotation's reader is told of the image. Any of it may be unknown.

    Attributes:
        name: the image's path.
        pixel_size_um: from the settings, or from the file where that is plausible.
        stated_um: the pixel's width by the file's tags, even if they hold a printer's resolution.
            Fiji measures by it.
        stated_unit: the unit that Fiji shows for that: "um", "nm", "mm", "cm" or "inch".
        axes: the lengths of the axes "C", "Z", "T" and "page", where over 1. RGB is not "C".
        plane: this sample's index, from 0, along each axis that is split.
        pixels: loads the (h, w, channels) intensities that a model sees, or a volume's projection.
        is_volume: whether its planes are counted together, in 3D. `shape` is still a plane's.
    """

    shape: Shape | None = None
    name: str | None = None
    pixel_size_um: float | None = None
    stated_um: float | None = None
    stated_unit: str | None = None
    axes: Mapping[str, int] = field(default_factory=dict)
    plane: Plane = field(default_factory=dict)
    pixels: Callable[[], Array] | None = None
    is_volume: bool = False
    z_step_um: float | None = None

    @property
    def depth_axis(self) -> str | None:
        return next((axis for axis in ("Z", "page") if self.is_volume and axis in self.axes), None)

    @property
    def full_shape(self) -> Shape | None:
        """(h, w), or a volume's (depth, h, w)."""
        if self.shape and self.depth_axis:
            return self.axes[self.depth_axis], *self.shape
        return self.shape


def is_grey(palette: Array) -> bool:
    return bool((palette == palette[:, :1]).all())


def apply_palette(stored: Array, palette: Array) -> Array:
    """The (h, w, channels) intensities of (h, w) stored numbers, given the (n, 3) colours."""
    if not is_grey(palette):
        return palette[stored]
    # A full ramp from dark to bright is only for display. Any other grey palette, such as that of
    # an optimised PNG, holds the intensities.
    is_ramp = len(palette) >= 256 and (np.diff(palette[:, 0].astype(int)) >= 0).all()
    return stored[..., None] if is_ramp else palette[stored, :1]
