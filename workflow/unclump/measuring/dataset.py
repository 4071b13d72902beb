"""From each image's measurements to a dataset's gates, its calls, and each image's measures.

A batch job measures and decides nothing. All that takes a look at every image is decided here, one
image at a time, so that memory holds little more than one value per object and marker.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd
from scipy import ndimage

from unclump.core.arrays import Array, Shape
from unclump.core.design import Analysis, Design, Gate, SharedBackground
from unclump.core.objects import Objects
from unclump.core.settings import SIZES, FociSettings
from unclump.core.text import some_of
from unclump.imaging.channels import channel_index
from unclump.measuring.filters import REASONS, exclusion_reasons
from unclump.measuring.foci import Foci, foci_threshold
from unclump.measuring.gates import (
    apply_gate,
    channel_of,
    channels_of,
    faint_levels,
    find_gate,
    marker_values,
    noise_and_glow,
)

CEILING_QUANTILE = 0.95
LEAST_EXCESS = 0.15  # of a background over other fields', as a share of the signal above it
BRIGHTEST = 0.98  # the quantile of the objects' means that is shown at full brightness
FOCI_HEADROOM = 2.5  # a channel with foci is shown so much dimmer, or they would all be saturated
LEAST_RANGE = 12  # in the background's σ, so that a channel with no signal stays dark
SOME_OBJECTS = 50  # of each image are enough to find that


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
            kept = Foci(*(part[chosen[spots.owners]] for part in spots))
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
            is_focus = spots.strengths > (-np.inf if above is None else above)
            result[name] = Foci(*(part[is_focus] for part in spots))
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

    def borrowed_backgrounds(self, shared: Mapping[str, SharedBackground]) -> dict[str, Array]:
        """(n,) levels for each channel in which only the dimmest cells passed for the background.

        Such a field is in doubt, and lies above the others by more than they differ and by a fair
        part of its signal. Where it does so locally, it takes their median. Where it does so only
        as a whole, it keeps its shape and is lowered to their level.
        """
        borrowed = {}
        for channel, (*profile, doubt) in self.profiles.items():
            if doubt and (others := shared.get(channel)):
                before = self.columns[f"background_{channel}"]
                least = np.maximum(self.columns[f"noise_{channel}"], LEAST_EXCESS * doubt)
                lowered = before - np.mean(profile) + np.mean(others.median)
                level = np.where(np.mean(profile) - others.highest > least / 2, lowered, before)
                median, ceiling = self._at(others.median), self._at(others.ceiling)
                level = np.where(
                    before - ceiling > np.maximum(least, ceiling - median), median, level
                )
                if (level != before).any():
                    borrowed[channel] = level
        return borrowed

    def with_backgrounds(self, shared: Mapping[str, SharedBackground]) -> Self:
        """With the other fields' background, wherever this field shows none."""
        columns = dict(self.columns)
        for channel, level in self.borrowed_backgrounds(shared).items():
            mean, before = columns[f"mean_{channel}"], columns[f"background_{channel}"]
            sizes = columns[f"total_{channel}"] / np.where(mean == before, np.nan, mean - before)
            columns[f"background_{channel}"] = level
            columns[f"total_{channel}"] = (mean - level) * sizes
        return replace(self, columns=columns)

    def _at(self, profile: list[list[float]]) -> Array:
        """(n,) a profile's level at each object."""
        places = (self.objects.points[:, 1::-1] + 0.5) / self.objects.shape[-2:]
        return ndimage.map_coordinates(
            profile, places.T * (len(profile) - 1), order=1, mode="nearest"
        )


def shared_backgrounds(fields: Iterable[Mapping[str, Array]]) -> dict[str, SharedBackground]:
    """From each field's `profiles`, for every channel in which some field plainly shows it."""
    plain = defaultdict(list)
    for profiles in fields:
        for channel, values in profiles.items():
            if not values[-1] and np.isfinite(values).all():
                plain[channel].append(values[:-1].reshape(math.isqrt(len(values)), -1))
    return {
        channel: SharedBackground(
            median=np.median(grids, axis=0).tolist(),
            ceiling=np.quantile(grids, CEILING_QUANTILE, axis=0, method="higher").tolist(),
            highest=np.quantile(np.mean(grids, axis=(1, 2)), CEILING_QUANTILE, method="higher"),
        )
        for channel, grids in plain.items()
    }


def foci_gate(
    foci: FociSettings,
    strengths: Array,
    negative: Array | None = None,
    negative_objects: int = 0,
    objects: int = 0,
) -> Gate:
    """From the strengths of all a dataset's candidates, and of those in its controls."""
    if foci.above is not None:
        return Gate(above=foci.above, source="as set")
    if foci.model:
        return Gate(above=None, source=f"found by the model {foci.model}")
    above, source = foci_threshold(strengths, negative, negative_objects, objects)
    return Gate(above=above, source=source)


def called(
    measured: Measurements, analysis: Analysis, sample: str = "", image: str = ""
) -> tuple[pd.DataFrame, Array]:
    """One image's rows of objects.csv, and the reason for which each is left out, or ""."""
    table = measured.with_backgrounds(analysis.backgrounds).table(sample, image)
    reasons = exclusion_reasons(table, analysis.design.filters)
    if measured.foci:
        table = table.assign(**measured.foci_counts(analysis.thresholds))
    for name, marker in analysis.design.markers.items():
        table = apply_gate(table, name, marker, analysis.gates[name])
    return table, reasons


def image_ratios(
    kept: pd.DataFrame, classes: Sequence[str], design: Design, mm2: float
) -> dict[str, tuple[float, float]]:
    """Each measure of one image, as a numerator and a denominator, which add up over images.

    `mm2` is the field's area, or 0 if that is unknown.
    """
    count, by_class = len(kept), Counter(kept["class"])
    result = {"count": (count, 1.0), "per_mm2": (count if mm2 else 0.0, mm2)}
    for name in classes if len(classes) > 1 else []:
        result[f"count_{name}"] = by_class[name], 1
        result[f"percent_{name}"] = 100 * by_class[name], count
    sizes = [*SIZES, *(("cell_area", "cell_area_um2") if design.cell else ())]
    means = {size: kept.get(size, pd.Series([], dtype=float)) for size in sizes}
    for name, foci in design.foci.items():
        means[f"foci_{name}"] = kept[f"foci_{name}"]
        means[f"percent_foci_{name}"] = 100 * (kept[f"foci_{name}"] >= foci.at_least)
    for name in design.markers:
        means[f"percent_{name}"] = 100 * kept[name].astype(float)
        means[f"{name}_value"] = kept[f"{name}_value"]
    return result | {name: (float(one.sum()), int(one.count())) for name, one in means.items()}


@dataclass
class Survey:
    """Gathers, image by image, what gates and notes need of the objects that are kept.

    Attributes:
        columns: all that any image's table has, in order.
        some: a few objects' intensities from each image, by column.
        values: each marker's values, and the strengths of each `foci_{name}`, by sample.
        faint: a few objects' `faint_levels`, for each marker.
        counts: of each sample's objects.
        left_out: how many objects each reason leaves out.
        lacking: how many have no `outline`, and how many no `cell`.
        borrowed: by channel, the samples that take the other fields' background.
        unseen: the markers' channels in which no field plainly shows its background.
        assumed_steps: the z step, in pixels, of each volume whose voxels have no known size.
    """

    design: Design
    backgrounds: dict[str, SharedBackground]
    columns: dict[str, None] = field(default_factory=dict)
    some: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    values: dict[str, dict[str, Array]] = field(default_factory=lambda: defaultdict(dict))
    faint: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    counts: dict[str, int] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    lacking: Counter[str] = field(default_factory=Counter)
    borrowed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unseen: set[str] = field(default_factory=set)
    assumed_steps: list[float] = field(default_factory=list)

    def add(self, sample: str, measured: Measurements) -> None:
        table = measured.with_backgrounds(self.backgrounds).table()
        reasons = exclusion_reasons(table, self.design.filters)
        kept = table[reasons == ""]
        few = kept.iloc[:: len(kept) // SOME_OBJECTS + 1]
        self.columns |= dict.fromkeys(table)
        for column in few:
            if column.startswith(("mean_", "ring_", "background_", "noise_")):
                self.some[column].append(few[column].to_numpy(np.float32, copy=True))
        for name, marker in self.design.markers.items():
            channel = channel_of(marker, table)
            self._extend(name, sample, marker_values(table, marker)[reasons == ""])
            self.faint[name].append(faint_levels(few, marker))
            if marker.channel and channel not in self.backgrounds:
                self.unseen.add(channel)
        for name, foci in measured.foci.items():
            self._extend(f"foci_{name}", sample, foci.strengths[reasons[foci.owners] == ""])
        for channel in measured.borrowed_backgrounds(self.backgrounds):
            if self.borrowed[channel][-1:] != [sample]:
                self.borrowed[channel].append(sample)
        self.counts[sample] = self.counts.get(sample, 0) + len(kept)
        self.left_out.update(reasons.tolist())
        self.lacking["outline"] += int((kept["outline"] == "none").sum())
        self.lacking["cell"] += int(kept["cell_area"].isna().sum()) if self.design.cell else 0
        if (z_step := measured.objects.z_step) and "volume_um3" not in table:
            self.assumed_steps.append(z_step)

    def _extend(self, name: str, sample: str, values: Array) -> None:
        """A slide is added a tile at a time."""
        self.values[name][sample] = np.append(self.values[name].get(sample, []), values)

    def analysis(self) -> Analysis:
        gates = {name: self._gate(name) for name in self.design.markers}
        thresholds = {name: self._threshold(name) for name in self.design.foci}
        return Analysis(
            design=self.design,
            gates=gates,
            thresholds=thresholds,
            backgrounds=self.backgrounds,
            ranges=self._ranges(),
            notes=[*self._on_images(), *self._on_objects(), *self._on_gates(gates, thresholds)],
        )

    def _pooled(self, name: str, samples: Iterable[str]) -> Array:
        return _finite(self.values[name][one] for one in samples if one in self.counts)

    def _gate(self, name: str) -> Gate:
        controls = self.design.controls[name]
        every, negative, positive = (
            self._pooled(name, samples)
            for samples in (self.counts, controls.negative, controls.positive)
        )
        noise, glow = noise_and_glow(np.concatenate([np.zeros((0, 2)), *self.faint[name]]))
        return find_gate(self.design.markers[name], every, noise, negative, positive, glow)

    def _threshold(self, name: str) -> Gate:
        column, foci = f"foci_{name}", self.design.foci[name]
        controls = self.design.controls[column].negative
        negative = self._pooled(column, controls) if controls else None
        in_controls = sum(self.counts.get(sample, 0) for sample in controls)
        strengths = self._pooled(column, self.counts)
        return foci_gate(foci, strengths, negative, in_controls, sum(self.counts.values()))

    def _ranges(self) -> dict[str, tuple[float, float]]:
        ranges, some = {}, self.some
        names = channels_of(some)
        with_foci = {
            names[channel_index(f.channel, names)] for f in self.design.foci.values() if names
        }
        for channel in names:
            low, noise = (_typical(some[f"{kind}_{channel}"]) for kind in ("background", "noise"))
            high = max(_typical(some[f"{kind}_{channel}"], BRIGHTEST) for kind in ("mean", "ring"))
            if channel in with_foci:
                high = low + FOCI_HEADROOM * (high - low)
            if high > low or noise:
                ranges[channel] = low, max(high, low + LEAST_RANGE * noise)
        return ranges

    def _on_images(self) -> Iterator[str]:
        if steps := self.assumed_steps:
            yield (
                f"The voxels of {len(steps):,} stack(s) have no known size, so nothing is given in"
                f" µm. Their planes are taken to be {np.median(steps):.3g} pixels apart, as in"
                " the model. Set 'pixel_size_um' and 'z_step_um'"
            )
        for channel, samples in self.borrowed.items():
            yield (
                f"{len(samples):,} image(s) show no background in channel {channel}, and take that"
                f" of the other images: {some_of(samples)}"
            )
        for channel in sorted(self.unseen):
            yield (
                f"Warning: no image plainly shows the background of channel {channel}, so the"
                " dimmest cells may have been taken for it. Add an image with some bare ground"
            )

    def _on_objects(self) -> Iterator[str]:
        design = self.design
        if reasons := [name.removeprefix("left_out_") for name in design.filters.columns]:
            counts = (f"{self.left_out[why]:,} {REASONS.get(why, f'by {why}')}" for why in reasons)
            yield f"Left out of every table: {', '.join(counts)}"
        if self.lacking["outline"] and (design.markers or design.foci or reasons):
            yield (
                f"{self.lacking['outline']:,} objects have no outline. They are measured in a small"
                " disk, and no limit on size or shape leaves them out"
            )
        if self.lacking["cell"]:
            yield (
                f"The stain shows no cell around {self.lacking['cell']:,} of"
                f" {sum(self.counts.values()):,} objects. They are counted and gated, but are no"
                " part of the cells' mean size"
            )

    def _on_gates(self, gates: Mapping[str, Gate], thresholds: Mapping[str, Gate]) -> Iterator[str]:
        for name, gate in gates.items():
            if gate.above is None:
                yield f"Warning: percent_{name} is empty, since {gate.source}"
            else:
                warning = "Warning: " if gate.is_doubtful else ""
                yield f"{warning}{name} is positive above {gate.above:.4g}, {gate.source}"
            if missing := sum(np.isnan(values).sum() for values in self.values[name].values()):
                yield (
                    f"{missing:,} objects have no value of {name}, for lack of valid pixels in or"
                    " around them, and are no part of its percentage"
                )
        for name, gate in thresholds.items():
            limit = "" if gate.above is None else f"stronger than {gate.above:.3g}, a threshold "
            yield f"The foci of {name} are {limit}{gate.source}"


def _finite(parts: Iterable[Array]) -> Array:
    values = np.concatenate([[], *parts])
    return values[np.isfinite(values)]


def _typical(parts: Iterable[Array], quantile: float = 0.5) -> float:
    return float(np.quantile(values, quantile)) if len(values := _finite(parts)) else 0.0
