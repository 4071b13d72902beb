"""Measuring the objects of one image. A new column of objects.csv is added in `measure_image`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from unclump.core.arrays import Array, Box, Shape
from unclump.core.design import Gate, MeasuringPlan, SharedBackground, measuring_plan
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.core.outlines import equivalent_diameter
from unclump.core.settings import ImageSettings, MeasureSettings
from unclump.imaging.channels import channel_index
from unclump.imaging.padding import find_padding
from unclump.imaging.tiles import tiles
from unclump.io.config import parse_arguments
from unclump.io.examples import image_from_array, make_sample
from unclump.io.images.loading import LoadedImage, load_image
from unclump.measuring.background import Background, backgrounds, borrowed_levels
from unclump.measuring.cells import whole_cells
from unclump.measuring.foci import Foci, candidate_foci, foci_among, foci_gate
from unclump.measuring.intensities import bodies_of, cell_intensities, intensities, ring_reach
from unclump.measuring.shapes import in_microns, overlap_shares, shapes, touches_border

VOLUME_TILE = 384
DARKEST = 1 / 255  # of white. Below it, a pixel's colour is lost


@dataclass(frozen=True)
class Measurements:
    """Of one image.

    Attributes:
        columns: n numbers for each measurement.
        profiles: for each channel, its background's `profile` in a row, and then its `doubt`.
        cells: the same objects, with the outlines of their whole cells.
        foci: for each kind, all that may be a focus, whatever its strength.
        regions: for each named region, (n,) True for the objects in it.
        before: in a slide's tile, how many objects the earlier tiles hold.
    """

    objects: Objects
    columns: dict[str, Array]
    profiles: dict[str, Array] = field(default_factory=dict)
    cells: Objects | None = None
    foci: dict[str, Foci] = field(default_factory=dict)
    regions: dict[str, Array] = field(default_factory=dict)
    before: int = 0

    def __getitem__(self, chosen: Array) -> Self:
        """Those objects that are True in `chosen`."""
        foci = {}
        for name, spots in self.foci.items():
            kept = spots.select(chosen[spots.owners])
            foci[name] = kept._replace(owners=(np.cumsum(chosen) - 1)[kept.owners])
        return replace(
            self,
            objects=self.objects[chosen],
            columns={name: values[chosen] for name, values in self.columns.items()},
            cells=None if self.cells is None else self.cells[chosen],
            foci=foci,
            regions={name: inside[chosen] for name, inside in self.regions.items()},
        )

    def placed_in(self, shape: Shape, corner: list[int], pixel_um: float, before: int) -> Self:
        """As a tile of a slide of this `shape`, in whose coordinates it starts at `corner`."""
        objects, columns = self.objects.placed_in(shape, corner), dict(self.columns)
        if pixel_um:
            columns["x_um"], columns["y_um"] = objects.points.T * pixel_um
        foci = {name: f._replace(points=f.points + corner[::-1]) for name, f in self.foci.items()}
        cells = None if self.cells is None else self.cells.placed_in(shape, corner)
        return replace(
            self, objects=objects, columns=columns, cells=cells, foci=foci, before=before
        )

    def table(self, sample: str = "", image: str = "") -> pd.DataFrame:
        """The columns of objects.csv, but for those that take a gate or a threshold."""
        objects = self.objects
        is_outlined = np.array(list(map(bool, objects.outlines)), bool)
        rows = np.transpose(list(self.regions.values())).tolist()
        regions = {"region": ["; ".join(compress(self.regions, row)) for row in rows]}
        return pd.DataFrame(
            {"sample": sample, "image": image, "object": self.before + 1 + np.arange(len(objects))}
            | (regions if self.regions else {})
            | dict(zip("xyz", objects.points.T, strict=False))
            | {"class": objects.classes, "score": objects.scores}
            | {"outline": np.where(is_outlined, "found", "none")}
            | self.columns
            | {"touches_border": self.columns["touches_border"] == 1}
            | {"measured_in": np.where(is_outlined, "outline", "disk")}
        )

    def foci_above(self, thresholds: Mapping[str, Gate]) -> dict[str, Foci]:
        """A model's foci have no threshold but the model's, unless the user sets one."""
        result = {}
        for name, spots in self.foci.items():
            above = thresholds[name].above
            result[name] = spots if above is None else spots.select(spots.strengths > above)
        return result

    def foci_counts(self, thresholds: Mapping[str, Gate]) -> dict[str, Array]:
        return {
            f"foci_{name}": np.bincount(foci.owners, minlength=len(self.objects))
            for name, foci in self.foci_above(thresholds).items()
        }

    def foci_table(self, thresholds: Mapping[str, Gate]) -> pd.DataFrame:
        """A row per focus, with the number of its `object`."""
        return pd.concat(
            pd.DataFrame(
                {"object": self.before + 1 + foci.owners, "foci": name}
                | dict(zip("xyz", foci.points.T, strict=False))
                | {"strength": foci.strengths, "height": foci.heights}
            )
            for name, foci in self.foci_above(thresholds).items()
        )

    def with_backgrounds(self, shared: Mapping[str, SharedBackground]) -> Self:
        """With the other fields' background, wherever this field shows none."""
        columns = dict(self.columns)
        for channel in self.profiles.keys() & shared.keys():
            before, noise = columns[f"background_{channel}"], columns[f"noise_{channel}"]
            profile = self.profiles[channel]
            level = borrowed_levels(self.objects, before, noise, profile, shared[channel])
            if (level < before).any():
                mean, total = columns[f"mean_{channel}"], columns[f"total_{channel}"]
                sizes = total / np.where(mean == before, np.nan, mean - before)
                columns[f"background_{channel}"] = level
                columns[f"total_{channel}"] = (mean - level) * sizes
        return replace(self, columns=columns)


class _Arguments(MeasureSettings, ImageSettings):
    stain: Literal["dab"] | None = None


def measure(
    objects: Objects,
    image: Array | str | Path,
    diameter: float | None = None,
    channel_names: list[str] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """A row per object, with the columns of objects.csv.

    Args:
        objects: what a model found in the image, or its annotation.
        image: a file, or an array with any channels last. Every channel is measured.
        diameter: a typical object's, in pixels. By default the model's, or the outlines' median.
        channel_names: what the columns call the channels, in place of their names or numbers.
        settings: a dataset's `cell`, `foci`, `pixel_size_um`, `stack` and `z_step_um`; and
            `stain="dab"`, which is then measured like a channel.
    """
    stack = {"stack": "volume"} if objects.is_volume else {}
    asked = parse_arguments(_Arguments, stack | settings)
    if asked.markers or any(foci.negative or foci.model for foci in asked.foci.values()):
        raise InputError(
            "one image sets no gate: call unclump.gate for markers, and give foci at most 'above'"
        )
    sample = make_sample("the image", "", image, None, asked)
    if isinstance(image, str | Path):
        loaded, name, label = load_image(sample), Path(image).stem, str(image)
    else:
        loaded, name, label = image_from_array(sample, np.asarray(image)), "", ""
        loaded = replace(loaded, z_step_um=asked.z_step_um)
    if loaded.pixels.shape[:-1] != objects.shape:
        raise InputError(
            f"{sample.shown_as}: has the shape {loaded.pixels.shape[:-1]}, but its objects lie in"
            f" one of {objects.shape}"
        )
    if channel_names and len(set(channel_names)) != len(loaded.names):
        raise InputError(f"channel_names: needs {len(loaded.names)} different names")
    loaded = replace(loaded, names=channel_names or loaded.names)
    if objects.is_volume and loaded.z_step_um and loaded.pixel_size_um:
        objects = replace(objects, z_step=loaded.z_step_um / loaded.pixel_size_um)
    diameter = diameter or objects.diameter or _median_diameter(objects)
    padding = None if objects.is_volume else find_padding(loaded.pixels, diameter)
    plan = measuring_plan(asked).model_copy(update={"stain": asked.stain})
    measured = measure_image(objects, loaded, diameter, plan, padding)
    thresholds = {
        kind: foci_gate(foci, measured.foci[kind].strengths) for kind, foci in asked.foci.items()
    }
    return measured.table(name, label).assign(**measured.foci_counts(thresholds))


def _median_diameter(objects: Objects) -> float:
    if len(objects) and not objects.outlined:
        raise InputError("the objects have no outlines, so give their 'diameter' in pixels")
    areas = np.array([outline.area for outline in objects.outlined] or [100])
    z_step = (objects.z_step or 1) if objects.is_volume else None
    return float(np.median(equivalent_diameter(areas, z_step)))


def measure_image(
    objects: Objects,
    image: LoadedImage,
    diameter: float,
    plan: MeasuringPlan,
    padding: Array | None = None,
    spots: Mapping[str, Objects] | None = None,
) -> Measurements:
    """All that takes one image's pixels.

    `diameter` is a typical object's, `padding` is True where the image shows no field, and `spots`
    are what a model found, for each kind of foci that names one.
    """
    cells = None
    if plan.cell:
        if objects.is_volume:
            raise InputError("whole cells are outlined only in 2D")
        stain = image.pixels[..., channel_index(plan.cell.channel, image.names)]
        cells = replace(whole_cells(objects, stain, diameter), patches=None)
    columns = shapes(objects)
    if cells is not None:
        columns["cell_area"] = np.array([cell.area if cell else np.nan for cell in cells.outlines])
    sources = [(image.names, image.pixels)]
    if plan.stain:
        sources.append(([plan.stain], dab_density(image.pixels)))
    floors: dict[str, Background] = {}
    channels: dict[str, dict[str, Array]] = {}
    for names, pixels in sources:
        found = backgrounds(objects, bodies_of(objects, diameter), pixels, diameter, padding)
        values = _brightness(objects, cells, pixels, diameter, found, padding)
        for c, name in enumerate(names):
            floors[name], channels[name] = found[c], {kind: values[kind][:, c] for kind in values}
    columns["overlap_share"] = _overlaps(objects, diameter)
    columns["touches_border"] = touches_border(objects, diameter)
    columns |= {f"{kind}_{name}": channels[name][kind] for kind in values for name in channels}
    if size := pixel_size_of(image):
        columns |= in_microns(objects, columns, size)
    foci = {}
    for name, search in plan.foci.items():
        owners = _or_nuclei(cells, objects) if cells and search.within == "cell" else objects
        if search.model:
            foci[name] = foci_among((spots or {})[name], owners, diameter)
        else:
            channel = channel_index(search.channel, image.names)
            foci[name], noise = candidate_foci(owners, image.pixels, channel, diameter)
            columns[f"foci_noise_{name}"] = noise
    profiles = {name: np.append(floor.profile, floor.doubt) for name, floor in floors.items()}
    return Measurements(objects, columns, profiles, cells, foci)


def pixel_size_of(image: LoadedImage) -> float | None:
    """In µm. A volume has none unless both of a voxel's sides are known."""
    return image.pixel_size_um if image.pixels.ndim == 3 or image.z_step_um else None


def dab_density(pixels: Array) -> Array:
    """(h, w, 3) colours -> (h, w, 1) optical density of DAB, with haematoxylin's taken out.

    This is scikit-image's colour deconvolution, in decades, and without its clipping at 0, which
    would hide the noise. The lamp's colour and brightness only add to the background.
    """
    from skimage.color import hdx_from_rgb  # slow to import

    if pixels.ndim != 3 or pixels.shape[-1] != 3:
        raise InputError("is no flat image in red, green and blue, which 'stain: dab' needs")
    white = 255 if pixels.dtype == np.uint8 else float(np.nanmax(pixels)) or 1.0
    density = np.zeros(pixels.shape[:2], np.float32)
    for colour, weight in zip(np.moveaxis(pixels, 2, 0), hdx_from_rgb[:, 1].tolist(), strict=True):
        density -= weight * np.log10(np.maximum(colour / np.float32(white), DARKEST))
    return density[..., None]


def _brightness(
    objects: Objects,
    cells: Objects | None,
    pixels: Array,
    diameter: float,
    floors: list[Background],
    padding: Array | None,
) -> dict[str, Array]:
    """(n, c) values of each kind, in the order of the columns."""
    levels = np.column_stack([floor.levels for floor in floors])
    noise = np.array([floor.noise for floor in floors])
    mean, total, ring = measured = np.full((3, *levels.shape), np.nan)
    for box, near, seen, is_core in _tiles(objects, diameter):
        part = intensities(near, pixels[box], diameter, levels[seen], noise, padding, cells)
        measured[:, seen[is_core]] = part[:, is_core]
    result = {"mean": mean, "background": levels, "total": total, "ring": ring}
    result["noise"] = np.tile(noise, (len(objects), 1))
    if cells is not None:
        result |= cell_intensities(cells, bodies_of(objects, diameter), pixels)
    return result


def _overlaps(objects: Objects, diameter: float) -> Array:
    shares = np.full(len(objects), np.nan)
    for _, near, seen, is_core in _tiles(objects, diameter):
        shares[seen[is_core]] = overlap_shares(near)[is_core]
    return shares


def _tiles(objects: Objects, diameter: float) -> Iterator[tuple[Box, Objects, Array, Array]]:
    """Parts of a volume that fit in memory, or all of a flat image.

    With each come the objects that it shows, their indices, and which of those it answers for.
    """
    longest = max((max(outline.mask.shape) for outline in objects.outlined), default=diameter)
    margin = math.ceil(2 * (longest + ring_reach(diameter)))
    points = objects.points.clip(0, np.subtract(objects.shape[::-1], 1))
    size = VOLUME_TILE if objects.is_volume else max(objects.shape)
    for tile in tiles(objects.shape, size, margin):
        seen = np.flatnonzero(tile.sees(points - tile.origin))
        if (is_core := tile.owns(points[seen] - tile.origin)).any():
            near = objects[seen].seen_in(tile.view) if objects.is_volume else objects
            yield tile.view, near, seen, is_core


def _or_nuclei(cells: Objects, nuclei: Objects) -> Objects:
    pairs = zip(cells.outlines, nuclei.outlines, strict=True)
    return replace(cells, outlines=tuple(cell or nucleus for cell, nucleus in pairs))
