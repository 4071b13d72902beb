"""The tables that compare the images of one dataset: conditions, effects, curves and totals."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

import pandas as pd

from unclump.core.design import RATIOS, Analysis, Experiment, ExperimentSummary
from unclump.core.samples import Sample, read_manifest
from unclump.core.settings import Rows
from unclump.core.text import plain_well, some_of, value_key, value_order, well_position
from unclump.experiments.curves import CURVE_COLUMNS, Series, dose_response, dose_series
from unclump.experiments.doses import dose_labels
from unclump.experiments.effects import EFFECT_COLUMNS, effects, match_controls, z_prime
from unclump.experiments.groups import (
    GROUP_COLUMNS,
    SIZES,
    by_one_column,
    pool_replicates,
    sum_by,
    summarise,
    totals,
)
from unclump.io.files import write_text
from unclump.io.tables import read_table, write_table

PLATE = "plate of the replicate"
Z_COLUMNS = [f"{what}_{kind}" for kind in ("negative", "positive") for what in ("n", "mean", "sd")]
ON_SECTIONS = (
    "Warning: a cell is counted in every plane that it crosses, so the counts of a stack's planes"
    " are not added up. To count each cell once, set 'stack: volume'"
)
ON_PAIRS = (
    "A replicate is paired with the control's replicate of the same name. If those are not the"
    " same animal or experiment, give them different names"
)
COMPARISONS = {
    "paired": "within each replicate that got both (paired t)",
    "unpaired": "between independent replicates (Welch's t)",
    "within plates": "within each plate that held both (Welch's t, stratified by plate)",
    "between plates": "between independent replicates (Welch's t)",
}


@dataclass(frozen=True)
class Images:
    """Tables with a row for each sample, indexed by its name.

    Attributes:
        labels: the user's columns, by their names in the design.
        places: the name of each sample's `replicate`, `plate`, `well` and `stack`, or "". Its
            `reading` is its plate, with any factor that differs within a well, such as time.
        counts: the columns of counts.csv that add up. They are missing for an unreadable image.
        numerators, denominators: of each measure, for the readable images alone.
    """

    labels: pd.DataFrame
    places: pd.DataFrame
    counts: pd.DataFrame
    is_marked: pd.Series
    numerators: pd.DataFrame
    denominators: pd.DataFrame

    @classmethod
    def read(
        cls, manifest: Path, counts: Path, ratios: Path, analysis: Analysis, plan: Experiment
    ) -> Self:
        samples = read_manifest(manifest)
        names = [sample.name for sample in samples]
        labels = pd.DataFrame([s.extra for s in samples], names, dtype=object).fillna("")
        if plan.dose:
            units = list(labels[plan.dose_unit]) if plan.dose_unit else [""] * len(names)
            labels[plan.dose] = dose_labels(list(labels[plan.dose]), units, plan.dose)
        rows = pd.DataFrame([row.cells for row in read_table(counts, ("sample", "count"))], names)
        rows = rows.drop(columns=list(analysis.columns.values()))
        sides = RATIOS.validate_json(ratios.read_bytes())
        top, under = (
            pd.DataFrame(
                [{m: pair[k] for m, pair in one.items()} for one in sides.values()], list(sides)
            )
            for k in (0, 1)
        )
        # A measure that no image has, such as one in µm, is left out. A marker's never is.
        markers = [f"percent_{name}" for name in analysis.gates]
        measures = [name for name in under if under[name].any() or name in markers]
        places = pd.DataFrame([_places(sample, plan) for sample in samples], names)
        return cls(
            labels,
            places.assign(reading=_plate_readings(places, labels[plan.factors])),
            rows.filter(regex="^(count|left_out_)").apply(pd.to_numeric).astype(float),
            rows["warning"] != "",
            top[measures],
            under[measures],
        )

    def pool(self, by: dict[str, pd.Series], names: pd.Series) -> pd.DataFrame:
        """A table of replicates, of the images that have one of `names`. It starts with SIZES."""
        rows = self.numerators.index[names[self.numerators.index].to_numpy() != ""]
        sizes = pd.DataFrame({"images": 1, "marked_images": self.is_marked}).loc[rows]
        keys = pd.concat([*by.values(), names], axis="columns").loc[rows]
        keys.columns = [f"key {k}" for k in range(len(by) + 1)]  # so that none is a measure's name
        *factors, name = keys
        table = self.numerators.loc[rows].join(keys)
        means = pool_replicates(
            table, list(self.numerators), factors, name, self.denominators.loc[rows]
        )
        sums = sum_by(sizes, pd.MultiIndex.from_frame(keys)).set_axis(means.index)
        return pd.concat([sums, means], axis="columns").rename_axis([*by, "replicate"])


def compare(
    manifest: Path, experiment: Path, counts: Path, ratios: Path, analysis: Path, summary: Path
) -> None:
    """Write `summary` with the curves' points beside it, and the other tables beside `counts`."""
    plan = Experiment.model_validate_json(experiment.read_bytes())
    measured = Analysis.model_validate_json(analysis.read_bytes())
    images = Images.read(manifest, counts, ratios, measured, plan)
    names = _factor_names(plan, measured, list(images.numerators))
    factors = {names[name]: images.labels[name] for name in plan.factors}
    renamed = plan.model_copy(
        update={
            "factors": list(factors),
            "dose": names.get(plan.dose or ""),
            "control": {names[name]: values for name, values in plan.control.items()},
        }
    )
    replicates = images.pool(factors, images.places["replicate"])
    controls, notes = _controls(replicates, renamed)
    tables = {
        "conditions": summarise(replicates),
        "replicate_values": replicates.reset_index(),
        "design": pd.DataFrame(factors | {"replicate": images.places["replicate"]}).reset_index(
            names="sample"
        ),
        "z_prime": _z_primes(images, plan, measured),
        "totals": _totals(images, plan, measured),
        **_by_each_column(images, plan, measured),
        **_against_controls(images, factors, renamed, renamed.control if controls else {}),
    }
    for name, table in tables.items():
        path = (summary if name == "dose_points" else counts).with_name(f"{name}.csv")
        write_table(path, list(table), table.to_dict("records"))
    are_sections = bool((images.places["stack"] != "").any())
    if (tables["effects"]["comparison"] == "paired").any():
        notes.append(ON_PAIRS)
    outcome = ExperimentSummary(
        **renamed.model_dump(exclude={"notes"}),
        notes=[*plan.notes, *notes, *([ON_SECTIONS] if are_sections else [])],
        control_conditions=controls,
        wells=_wells(images),
        are_sections=are_sections,
        about_n=_about_n(plan, replicates),
        methods=list(_methods(plan, tables)),
    )
    write_text(summary, outcome.model_dump_json())


def _places(sample: Sample, plan: Experiment) -> dict[str, str]:
    cells = sample.extra | {"image": sample.label, "sample": sample.name}
    well = cells[plan.well or ""] = plain_well(cells.get(plan.well or "", ""))
    parts = [cells.get(column, "") for column in plan.replicate] or [sample.name]
    reading = sample.reading
    is_section = reading.plane.keys() - {"T"}
    return {
        "replicate": " / ".join(parts) if all(parts) else "",
        "plate": " / ".join(cells.get(column, "") for column in plan.plates),
        "well": well if well_position(well) else "",
        "stack": f"{sample.label} {reading.scene} {reading.plane.get('T')}" if is_section else "",
    }


def _plate_readings(places: pd.DataFrame, factors: pd.DataFrame) -> pd.Series:
    """A well A01 of two cell lines, or at two times, is two wells on a map and in a Z′."""
    readings, has_well = places["plate"], places["well"] != ""
    for _, values in factors.items():
        if (values[has_well].groupby([readings, places["well"]]).nunique() > 1).any():
            readings = (readings + " / " + values).str.removeprefix(" / ")
    return readings


def _factor_names(plan: Experiment, measured: Analysis, measures: list[str]) -> dict[str, str]:
    """As in counts.csv, unless that is the name of another column of these tables."""
    taken = {*EFFECT_COLUMNS, *SIZES, *measures, "replicate"}
    names = {}
    for factor in plan.factors:
        name = measured.columns[factor]
        of_curves = (*CURVE_COLUMNS, "dose") if plan.dose and factor != plan.dose else ()
        while name in (*taken, *of_curves):
            name = f"sheet_{name}"
        taken.add(name)
        names[factor] = name
    return names


def _controls(replicates: pd.DataFrame, plan: Experiment) -> tuple[list[dict[str, str]], list[str]]:
    """The conditions that are controls, and a warning about any condition that has none."""
    conditions = list(dict.fromkeys(key[:-1] for key in replicates.index))
    every = pd.DataFrame(conditions, columns=plan.factors)
    controls = every[_has_values(every, plan.control)].to_dict("records") if plan.control else []
    if not controls:
        return [], ["Warning: no control has a readable image"] if plan.control else []
    matches = match_controls(conditions, plan.factors, plan.control)
    alone = some_of([" ".join(condition) for condition, found in matches.items() if not found])
    warning = f"Warning: no control shares its other factors with {alone}, so there is no effect"
    notes = [warning] if alone else []
    for k, name in enumerate(plan.factors):
        differs = any(one[k] != other[k] for one, found in matches.items() for other in found)
        if differs and name not in (*plan.control, plan.dose):
            notes.append(f"Some conditions are compared with a control that has another {name}")
    return controls, notes


def _has_values(table: pd.DataFrame, wanted: Rows) -> pd.Series:
    has_all = pd.Series(bool(wanted), table.index)
    for column, values in wanted.items():
        keys = set(map(value_key, values))
        has_all &= table[column].map(lambda text, keys=keys: value_key(text) in keys).astype(bool)
    return has_all


def _against_controls(
    images: Images, factors: dict[str, pd.Series], plan: Experiment, control: Rows
) -> dict[str, pd.DataFrame]:
    """The effects and the curves. Both allow for plates, if each replicate lies on just one."""
    names, plates = images.places["replicate"], images.places["plate"]
    is_nested = (plates[names != ""].groupby(names).nunique() == 1).all()
    by = factors | {PLATE: plates if is_nested else pd.Series("", plates.index)}
    replicates = images.pool(by, names).drop(columns=SIZES)
    others = [name for name in factors if name != plan.dose] if plan.dose else []
    tables = {
        "effects": pd.DataFrame(columns=[*factors, *EFFECT_COLUMNS]),
        "dose_response": pd.DataFrame(columns=[*others, *CURVE_COLUMNS]),
        "dose_points": pd.DataFrame(columns=[*others, "dose", "unit", "replicate"]),
    }
    if control:
        tables["effects"] = effects(replicates, control, PLATE)
    if plan.dose and (series := list(dose_series(replicates, plan.dose, control, PLATE))):
        curves = dose_response(replicates, plan.dose, control, PLATE)
        curves[["ec50", "low", "high"]] = curves[["ec50", "low", "high"]].map(_six_digits)
        tables["dose_response"] = curves
        tables["dose_points"] = pd.concat([_points(one, replicates) for one in series])
    return tables


def _points(series: Series, replicates: pd.DataFrame) -> pd.DataFrame:
    values = replicates.iloc[series.rows]
    about = {"dose": list(map(_six_digits, series.doses)), "unit": series.unit}
    keys = pd.DataFrame(series.condition | about | {"replicate": values.index.get_level_values(-1)})
    return keys.join(values.reset_index(drop=True))


def _six_digits(dose: float) -> str:
    """Tables keep six decimals, which would leave nothing of 1e-9 M."""
    return "" if pd.isna(dose) else f"{dose:.6g}"


def _z_primes(images: Images, plan: Experiment, measured: Analysis) -> pd.DataFrame:
    """Over each plate's control wells. A marker's own controls hold for its two measures."""
    labels, places = images.labels, images.places
    controls = []
    for name, marker in measured.design.controls.items():
        sides = [labels.index.isin(samples) for samples in (marker.negative, marker.positive)]
        controls += [([f"percent_{name}", f"{name}_value"], sides)] if marker.positive else []
    if plan.positive_control:
        sides = [_has_values(labels, wanted) for wanted in (plan.control, plan.positive_control)]
        covered = {measure for measures, _ in controls for measure in measures}
        controls.append(([name for name in images.numerators if name not in covered], sides))
    wells = places["well"].where(places["well"] != "", places["replicate"])
    plates, rows = {"plate": places["reading"]}, []
    for measures, sides in controls:
        negative, positive = (
            dict(list(images.pool(plates, wells.where(side, "")).groupby(level=0)))
            for side in sides
        )
        for plate, measure in product(filter(positive.__contains__, negative), measures):
            if measure in images.numerators:
                values = negative[plate][measure], positive[plate][measure]
                figures = [x for one in values for x in (one.count(), one.mean(), one.std())]
                rows.append([plate, measure, z_prime(*values), *figures])
    table = pd.DataFrame(rows, columns=["plate", "measure", "z_prime", *Z_COLUMNS])
    return table.sort_values("plate", key=lambda plates: plates.map(value_order), kind="stable")


def _totals(images: Images, plan: Experiment, measured: Analysis) -> pd.DataFrame:
    """With no factor the totals are the answer, so they get percentages and a row for all."""
    columns = [(measured.columns[name], values) for name, values in images.labels.items()]
    if not plan.factors:
        columns.append(("all", pd.Series("all", images.labels.index)))
    percentages = [] if plan.factors else list(images.numerators.filter(regex="^percent_"))
    parts = []
    for name, values in columns:
        table = totals(images.counts, values, images.is_marked, images.places["stack"])
        top, under = (
            side[percentages].groupby(values).sum()
            for side in (images.numerators, images.denominators)
        )
        parts.append(table.join(top / under).reset_index().assign(column=name))
    table = pd.concat(parts)
    return table[["column", *table.columns.drop("column")]]


def _by_each_column(
    images: Images, plan: Experiment, measured: Analysis
) -> dict[str, pd.DataFrame]:
    """groups.csv and replicates.csv. `pools` is left out of an experiment with one plain factor."""
    replicates, groups = [], []
    for name, values in images.labels.items():
        others = [factor for factor in plan.factors if factor != name]
        keys = {"value": values} | {f"factor {f}": images.labels[f] for f in others}
        pooled, means = by_one_column(images.pool(keys, images.places["replicate"]), others)
        replicates += pooled.reset_index().assign(by=measured.columns[name]).to_dict("records")
        groups += means.assign(by=measured.columns[name]).to_dict("records")
    says_pools = len(plan.factors) > 1 or any(
        row["n"] > 1 and pd.isna(row["low"]) for row in groups
    )
    first = ["by", "value", "replicate", *SIZES]
    return {
        "replicates": pd.DataFrame(replicates, columns=[*first, *images.numerators]),
        "groups": pd.DataFrame(groups, columns=[*GROUP_COLUMNS, *(["pools"] * says_pools)]),
    }


def _wells(images: Images) -> list[dict[str, Any]]:
    wells = images.pool({"plate": images.places["reading"]}, images.places["well"])
    return list(wells.rename_axis(["plate", "well"]).reset_index().to_dict("records"))


def _unit(plan: Experiment) -> str:
    if plan.replicate == ["image"]:
        return "file"
    *outer, unit = plan.replicate or ["image"]
    return f"{unit} of each {' and '.join(outer)}" if outer else unit


def _about_n(plan: Experiment, replicates: pd.DataFrame) -> str:
    pooling = ", and the images of each are pooled" if (replicates["images"] > 1).any() else ""
    return f"n counts each {_unit(plan)} once{pooling}"


def _methods(plan: Experiment, tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    yield (
        f"Each {_unit(plan)} was one replicate, whose objects in a condition were pooled."
        " Conditions are given as the mean over replicates, with its 95% confidence interval from"
        " Student's t"
    )
    ways = dict.fromkeys(COMPARISONS[way] for way in tables["effects"]["comparison"].dropna())
    if ways:
        yield (
            "Differences from the control, with their 95% confidence intervals, were taken "
            + " or ".join(ways)
        )
    if len(tables["dose_response"]):
        yield (
            "Four-parameter logistic curves were fitted to the replicates by least squares, with a"
            " baseline for each replicate or plate that got several doses. The 95% confidence"
            " interval of each log EC50 is cluster-robust over replicates (CR2, with"
            " Bell-McCaffrey degrees of freedom)"
        )
    if len(tables["z_prime"]):
        yield "Z\N{PRIME} was calculated for each plate from its negative and positive controls"
