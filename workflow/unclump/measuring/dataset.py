"""What takes a look at all of a dataset's images: its gates, and then each image's counts.

A batch job measures and decides nothing. Images come here one at a time, and slides a tile at a
time, so that memory holds little more than one value per object and marker.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from unclump.core.arrays import Array
from unclump.core.design import Analysis, Design, Gate, SharedBackground
from unclump.core.settings import SIZES
from unclump.core.text import some_of
from unclump.imaging.channels import channel_index
from unclump.measuring.foci import foci_gate
from unclump.measuring.gates import (
    REASONS,
    apply_gate,
    channel_of,
    channels_of,
    exclusion_reasons,
    faint_levels,
    find_gate,
    marker_values,
    noise_and_glow,
)
from unclump.measuring.image import Measurements

BRIGHTEST = 0.98  # the quantile of the objects' means that is shown at full brightness
FOCI_HEADROOM = 2.5  # a channel with foci is shown so much dimmer, or they would all be saturated
LEAST_RANGE = 12  # in the background's σ, so that a channel with no signal stays dark
SOME_OBJECTS = 50  # of each image are enough to find that
FEWEST_FOCI = 0.2  # per object. In an image with fewer, most may be chance bumps
# Foci are faint if this share of them would be under so many times the threshold.
FAINT_SHARE, NEAR_THRESHOLD = 0.25, 1.25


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


@dataclass
class Tally:
    """Adds up the objects of an image or a region, a tile at a time.

    Attributes:
        area: in pixels.
        counts: by their columns in counts.csv.
        sums: for each measure that is a mean over objects, their sum and their number.
    """

    design: Design
    area: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    sums: dict[str, Array] = field(default_factory=lambda: defaultdict(lambda: np.zeros(2)))

    def add(self, table: pd.DataFrame, reasons: Array, area: int) -> None:
        """`table` and `reasons` are from `called`."""
        kept = table[reasons == ""]
        self.area += area
        self.counts["count"] += len(kept)
        self.counts.update(f"count_{name}" for name in kept["class"].tolist())
        self.counts.update(f"left_out_{reason}" for reason in reasons.tolist() if reason)
        for name, values in self._averaged(kept):
            self.sums[name] += np.nansum(values), np.count_nonzero(~np.isnan(values))

    def mm2(self, pixel_size_um: float | None) -> float:
        """0 if the pixel size is unknown."""
        return self.area * ((pixel_size_um or 0) / 1000) ** 2

    def ratios(self, classes: Sequence[str], mm2: float) -> dict[str, tuple[float, float]]:
        """Each measure as a numerator and a denominator, which add up over images."""
        count = self.counts["count"]
        result = {"count": (count, 1.0), "per_mm2": (count if mm2 else 0.0, mm2)}
        for name in classes if len(classes) > 1 else []:
            result[f"count_{name}"] = self.counts[f"count_{name}"], 1
            result[f"percent_{name}"] = 100 * self.counts[f"count_{name}"], count
        return result | {name: tuple(pair.tolist()) for name, pair in self.sums.items()}

    def _averaged(self, kept: pd.DataFrame) -> Iterator[tuple[str, Array]]:
        def column(name: str) -> Array:
            return kept[name].to_numpy(float, na_value=np.nan) if name in kept else np.zeros(0)

        for size in (*SIZES, *(("cell_area", "cell_area_um2") if self.design.cell else ())):
            yield size, column(size)
        for name, foci in self.design.foci.items():
            yield f"foci_{name}", column(f"foci_{name}")
            yield f"percent_foci_{name}", 100.0 * (column(f"foci_{name}") >= foci.at_least)
        for name in self.design.markers:
            yield f"percent_{name}", 100 * column(name)
            yield f"{name}_value", column(f"{name}_value")
        for channel in channels_of(kept):
            yield f"mean_{channel}", column(f"mean_{channel}")
            yield f"background_{channel}", column(f"background_{channel}")


@dataclass
class Survey:
    """Gathers, image by image, what gates and notes need of the objects that are kept.

    Attributes:
        columns: all that any image's table has, in order.
        some: a few objects' intensities from each image, by column.
        values: by name and sample: markers' values, and foci's strengths, heights and noise.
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
    values: dict[tuple[str, str], list[Array]] = field(default_factory=lambda: defaultdict(list))
    faint: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    counts: dict[str, int] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    lacking: Counter[str] = field(default_factory=Counter)
    borrowed: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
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
            self.values[name, sample].append(marker_values(table, marker)[reasons == ""])
            self.faint[name].append(faint_levels(few, marker))
            if marker.channel and channel not in self.backgrounds:
                self.unseen.add(channel)
        for name, foci in measured.foci.items():
            spots = foci.select(reasons[foci.owners] == "")
            self.values[f"foci_{name}", sample].append(spots.strengths)
            self.values[f"foci_height_{name}", sample].append(spots.heights)
            if (column := f"foci_noise_{name}") in few:
                self.values[column, sample].append(few[column].to_numpy(copy=True))
        for channel in measured.profiles:
            if (table[f"background_{channel}"] < measured.columns[f"background_{channel}"]).any():
                self.borrowed[channel][sample] = None
        self.counts[sample] = self.counts.get(sample, 0) + len(kept)
        self.left_out.update(reasons.tolist())
        self.lacking["outline"] += int((kept["outline"] == "none").sum())
        self.lacking["cell"] += int(kept["cell_area"].isna().sum()) if self.design.cell else 0
        if (z_step := measured.objects.z_step) and "volume_um3" not in table:
            self.assumed_steps.append(z_step)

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

    def _of(self, name: str, samples: Iterable[str]) -> Array:
        parts = (part for sample in samples for part in self.values.get((name, sample), []))
        return np.concatenate([[], *parts])

    def _pooled(self, name: str, samples: Iterable[str]) -> Array:
        return _finite([self._of(name, samples)])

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
        """The darkest and the brightest value to show, of each channel."""
        ranges, some = {}, self.some
        names, foci = channels_of(some), self.design.foci.values()
        with_foci = {names[channel_index(one.channel, names)] for one in foci if names}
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
                f" of the other images: {some_of(list(samples))}"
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
            if missing := sum(self.counts.values()) - len(self._pooled(name, self.counts)):
                yield (
                    f"{missing:,} objects have no value of {name}, for lack of valid pixels in or"
                    " around them, and are no part of its percentage"
                )
        for name, gate in thresholds.items():
            limit = "" if gate.above is None else f"stronger than {gate.above:.3g}, a threshold "
            yield f"The foci of {name} are {limit}{gate.source}"
            if gate.above and (samples := self._with_faint_foci(name, gate.above)):
                yield (
                    f"Warning: the count of {name} foci is unreliable in {len(samples):,} image(s):"
                    f" {some_of(samples)}. The foci hardly stand out from their objects' diffuse"
                    " light and noise, so more are missed where the objects are brighter"
                )

    def _with_faint_foci(self, name: str, above: float) -> list[str]:
        """The samples in whose objects many of the dataset's foci would be missed, or nearly so.

        All the foci are tried, since a sample that has lost its own cannot show how high they were.
        """
        found = []
        for sample, count in self.counts.items():
            strengths, heights = (self._of(f"foci_{k}{name}", [sample]) for k in ("", "height_"))
            if np.count_nonzero(strengths > above) >= FEWEST_FOCI * count:
                found.append(heights[strengths > above])
        heights = np.sort(_finite(found))

        def is_faint(sample: str) -> bool:
            limits = NEAR_THRESHOLD * above * self._pooled(f"foci_noise_{name}", [sample])
            return np.searchsorted(heights, limits).sum() > FAINT_SHARE * heights.size * limits.size

        return list(filter(is_faint, self.counts))


def _finite(parts: Iterable[Array]) -> Array:
    values = np.concatenate([[], *parts])
    return values[np.isfinite(values)]


def _typical(parts: Iterable[Array], quantile: float = 0.5) -> float:
    return float(np.quantile(values, quantile)) if len(values := _finite(parts)) else 0.0
