"""A dataset's design: which columns are factors, which name a replicate, and its controls.

Every default errs towards a smaller n: a column with an unknown name is a factor, and the largest
unit that is repeated is the replicate.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, takewhile
from statistics import median
from typing import NamedTuple

from unclump.core.design import Controls, Design, Experiment
from unclump.core.errors import InputError
from unclump.core.samples import Sample
from unclump.core.settings import DatasetSettings, Filters, Rows
from unclump.core.text import plain_well, some_of, value_key
from unclump.experiments.doses import dose_labels, parse_doses
from unclump.io.files import as_path
from unclump.io.tables import column_key
from unclump.io.tables.layouts import with_layout

# The names that give a column its role. Those of units run from the largest to the smallest.
ROLES = {
    "animal": "mouse|rat|animal|fish|embryo|larva|plant|donor|patient|subject|individual",
    "experiment": "experiment|expt?|batch|run|trial|bio(logical)?_?rep(licate)?",
    "plate": "plate|(plate_)?barcode",
    "repeat": "(tech(nical)?_?)?rep(licate|eat)?",
    "well": "wells?|well_position",
    "vessel": "dish|coverslip|slide|flask|chamber|id",
    "site": "site|field(_of_view)?|fov|pos(ition)?|tile|view|read",
    "part of a file": "scene|z|page",
    "label": "row|col|column|number|index|file|notes?|comments?|remarks?",
    "dose unit": "(dose_|conc_|concentration_)?units?",
}
UNITS = ("animal", "experiment", "plate", "repeat", "well", "vessel")
# Several of these share one well or dish, so they never tell two wells A01 apart.
WITHIN_A_WELL = re.compile("fish|embryo|larva|plant|tech")
ENDING = "(_?(id|no|nr|num|number|name|index))?"


class Designed(NamedTuple):
    """The samples with their layout's columns, what to measure in them, and what to compare."""

    samples: list[Sample]
    design: Design
    experiment: Experiment


def designed(samples: list[Sample], dataset: DatasetSettings) -> Designed:
    notes: list[str] = []
    if dataset.layout:
        if not (path := as_path(dataset.layout)).is_file():
            raise InputError(f"layout: there is no file '{dataset.layout}'")
        samples, notes = with_layout(samples, path)
    columns = Columns(samples)
    experiment = _experiment(columns, dataset, notes)
    controls = {
        name: Controls(
            negative=columns.samples_with(marker.negative, f"markers.{name}.negative"),
            positive=columns.samples_with(marker.positive, f"markers.{name}.positive"),
        )
        for name, marker in dataset.markers.items()
    }
    for name, sides in controls.items():
        if both := sorted(set(sides.negative) & set(sides.positive)):
            raise InputError(f"markers.{name}: {both[0]} is both a negative and a positive control")
    for name, foci in dataset.foci.items():
        negative = columns.samples_with(foci.negative, f"foci.{name}.negative")
        controls[f"foci_{name}"] = Controls(negative=negative)
    design = Design(
        filters=Filters(**dataset.model_dump(include=set(Filters.model_fields))),
        markers=dataset.markers,
        cell=dataset.cell,
        foci=dataset.foci,
        controls=controls,
    )
    return Designed(samples, design, experiment)


def role_of(column: str) -> str:
    """Empty for a name that is not known."""
    key = _key(column)
    return next((r for r, names in ROLES.items() if re.fullmatch(f"({names}){ENDING}", key)), "")


class Columns:
    """The user's columns, each with a value for every sample."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.names = list(dict.fromkeys(name for sample in samples for name in sample.extra))
        self.values = {name: [s.extra.get(name, "") for s in samples] for name in self.names}
        self.values["image"] = [sample.label for sample in samples]
        self.values["sample"] = [sample.name for sample in samples]
        self.roles = {name: role_of(name) for name in self.names}
        self.size = len(samples)
        for name in self.with_role("well"):
            self.values[name] = list(map(plain_well, self.values[name]))

    def named(self, name: str, setting: str) -> str:
        """The column that a setting means."""
        for column in self.values:
            if _key(column) == _key(name):
                return column
        known = ", ".join(["image", *self.names])
        raise InputError(f"{setting}: the images have no column '{name}', only {known}")

    def samples_with(self, wanted: Rows, setting: str) -> list[str]:
        """Every value must occur, so that a slip cannot leave some controls out."""
        chosen = [bool(wanted)] * self.size
        for name, values in wanted.items():
            column = self.named(name, setting)
            tidy = plain_well if role_of(column) == "well" else lambda text: text.replace("\\", "/")
            keys = [value_key(tidy(text)) for text in self.values[column]]
            allowed = {value_key(tidy(value)): value for value in values}
            if absent := [value for key, value in allowed.items() if key not in keys]:
                found = some_of(list(filter(None, dict.fromkeys(self.values[column]))))
                raise InputError(f"{setting}: no image has the {name} '{absent[0]}', only {found}")
            chosen = [so_far and key in allowed for so_far, key in zip(chosen, keys, strict=True)]
        if wanted and not any(chosen):
            raise InputError(f"{setting}: no image has all of {' and '.join(wanted)} as given")
        return list(compress(self.values["sample"], chosen))

    def with_role(self, *roles: str) -> list[str]:
        return [name for role in roles for name in self.names if self.roles[name] == role]

    def may_hold_wells(self, column: str) -> bool:
        return self.count(column) < self.size and not WITHIN_A_WELL.match(_key(column))

    def rows(self, columns: Sequence[str]) -> list[tuple[str, ...]]:
        return list(zip(*(self.values[name] for name in columns), strict=True)) or [()] * self.size

    def count(self, *columns: str) -> int:
        """How many combinations of their values occur."""
        return len(set(self.rows(columns)))

    def varies(self, column: str, within: Sequence[str] = ()) -> bool:
        return self.count(*within, column) > self.count(*within)


def _experiment(columns: Columns, dataset: DatasetSettings, notes: list[str]) -> Experiment:
    dose = _factor(dataset.dose, columns, "dose") if dataset.dose else None
    dose_unit = next(iter(columns.with_role("dose unit")), None) if dose else None
    if dose:
        units = columns.values[dose_unit] if dose_unit else [""] * columns.size
        columns.values[dose] = dose_labels(columns.values[dose], units, dose)
    control = _control(dataset.control, columns, "control")
    positive = _control(dataset.positive_control, columns, "positive_control")
    if both := {*columns.samples_with(control, "")} & {*columns.samples_with(positive, "")}:
        raise InputError(f"positive_control: {min(both)} is a negative control too")
    given = _given_replicate(dataset.replicate, columns)
    compared = [*positive, *control, *filter(None, [dose])]
    factors, on_labels = _factors(dataset, columns, compared, [*(given or [])[-1:], dose_unit])
    well = next(iter(columns.with_role("well")), None)
    plates = _plates(columns, factors, well, given or [])
    replicate = _likely_replicate(columns, factors, plates) if given is None else given
    if replicate and columns.roles.get(replicate[-1]) in ("well", "vessel", "site"):
        replicate = _within_larger_units(columns, factors, [*plates, *replicate])
    notes = [*notes, *on_labels]
    notes += _notes_on_replicates(columns, factors, replicate, is_given=given is not None)
    notes += _notes_on_spellings(columns, factors)
    if dose:
        notes += _notes_on_doses(columns.values[dose], dose, control)
    return Experiment(
        replicate=replicate,
        factors=factors,
        plates=plates,
        well=well,
        dose=dose,
        dose_unit=dose_unit,
        control=control,
        positive_control=positive,
        notes=notes,
    )


def _key(column: str) -> str:
    return column_key(column).removeprefix("metadata_")


def _control(wanted: Rows, columns: Columns, setting: str) -> Rows:
    columns.samples_with(wanted, setting)
    return {_factor(name, columns, setting): values for name, values in wanted.items()}


def _factor(name: str, columns: Columns, setting: str) -> str:
    column = columns.named(name, setting)
    if columns.roles.get(column, "site") in ("well", "site"):
        raise InputError(
            f"{setting}: '{name}' says where an image is, and not what was done to it; name a"
            " column such as treatment"
        )
    return column


def _given_replicate(names: list[str], columns: Columns) -> list[str] | None:
    keys = list(map(column_key, names))
    if keys in ([], ["image"], ["sample"]):
        return {"": None, "image": ["image"], "sample": []}["".join(keys)]
    return list(dict.fromkeys(columns.named(name, "replicate") for name in names))


def _factors(
    dataset: DatasetSettings, columns: Columns, compared: list[str], taken: Collection[str | None]
) -> tuple[list[str], list[str]]:
    """The factors, ending with those that are `compared`, and notes on columns that are none."""
    notes = []
    if dataset.factors is not None:
        factors = [_factor(name, columns, "factors") for name in dataset.factors]
    else:
        factors = [name for name in columns.with_role("", "dose unit") if name not in taken]
        groups = [name for name in factors if 1 < columns.count(name) < columns.size]
        labels = [n for n in factors if n not in compared and columns.count(n) == columns.size]
        if groups and labels:
            factors = [name for name in factors if name not in labels]
            notes.append(
                f"Every image has another {' and '.join(labels)}, so that is no part of a"
                " condition. If it is, list the columns that are in 'factors'"
            )
        if not (compared or dataset.replicate or any(map(columns.varies, factors))):
            factors += list(filter(columns.varies, columns.with_role("animal", "experiment")))[:1]
        factors.sort(key=lambda name: _key(name) == "treatment")
    return list(dict.fromkeys([*factors, *compared][::-1]))[::-1], notes


def _plates(columns: Columns, factors: list[str], well: str | None, given: list[str]) -> list[str]:
    """Whatever its name, a column that tells two wells A01 apart names a plate."""
    plates = [name for name in columns.with_role("plate") if name not in factors][:1]
    plates += [name for name in given[:-1] if name not in (*factors, *plates, well)]
    for name in columns.with_role("plate", "experiment", "animal", "repeat", "vessel", ""):
        is_free = well and name not in (*factors, *plates) and columns.may_hold_wells(name)
        if is_free and columns.varies(name, within=[*plates, str(well), *factors]):
            plates.append(name)
    return plates


def _likely_replicate(columns: Columns, factors: list[str], plates: list[str]) -> list[str]:
    """The largest unit that the columns name, or none where each sample stands alone."""
    for name in (name for name in columns.with_role(*UNITS) if name not in factors):
        role = columns.roles[name]
        repeats = Counter(row[:-1] for row in set(columns.rows([*factors, name])))
        if role in ("well", "vessel"):
            return [name] if columns.count(*plates, name) < columns.size else []
        if columns.varies(name) and (role == "animal" or median(repeats.values()) > 1):
            return [name]
    if any(map(columns.varies, columns.with_role("site"))):
        apart = columns.with_role("site", "part of a file")
        others = [name for name in columns.names if name not in apart]
        shared = [name for name in others if columns.count(name) < columns.size]
        if shared and columns.count(*others) < columns.size:
            return shared
    return ["image"] if columns.count("image") < columns.size else []


def _within_larger_units(columns: Columns, factors: list[str], replicate: list[str]) -> list[str]:
    """Every plate has an A01, every experiment a dish 1, and every well a site 1."""
    *outer, unit = replicate
    for name in columns.with_role(*takewhile(columns.roles[unit].__ne__, UNITS)):
        is_larger = columns.roles[unit] == "site" or columns.may_hold_wells(name)
        if is_larger and columns.varies(name, within=[*factors, *outer, unit]):
            outer.append(name)
    return list(dict.fromkeys([*outer, unit]))


def _notes_on_replicates(
    columns: Columns, factors: list[str], replicate: list[str], is_given: bool
) -> Iterator[str]:
    unit = " and ".join(replicate) or "image"
    samples, names = columns.values["sample"], columns.rows(replicate or ["sample"])
    if lacking := [sample for sample, name in zip(samples, names, strict=True) if not all(name)]:
        what = " or ".join(replicate)
        yield f"{len(lacking):,} image(s) have no {what}, and are in no group: {some_of(lacking)}"
    if not factors:
        return
    if replicate and not is_given:
        yield (
            f"Each {unit} counts as one replicate. If another unit was treated on its own,"
            " set 'replicate' to its column, or to 'sample' for each image"
        )
    units = len(set(zip(columns.rows(factors), names, strict=True)))
    for name in columns.with_role(*UNITS):
        if name in factors or name in replicate[-1:] or not columns.varies(name, within=factors):
            continue
        if columns.count(*factors, name) < units and columns.roles[name] != "repeat":
            yield (
                f"Warning: n counts each {unit}, though several share one {name}. The intervals"
                f" leave out how those differ. To include that, set 'replicate: {name}'"
            )
            return
    is_numbered_apart = replicate and columns.roles.get(replicate[-1]) in ("animal", "repeat")
    for name in columns.with_role("experiment", "plate", "") if is_numbered_apart else ():
        is_label = not columns.roles[name] and columns.count(name) == columns.size
        if not is_label and columns.varies(name, within=[*factors, *replicate]):
            yield (
                f"One {unit} occurs in more than one {name}, and is taken for the same. If it is"
                f" not, set 'replicate: [{', '.join([name, *replicate])}]'"
            )


def _notes_on_spellings(columns: Columns, factors: list[str]) -> Iterator[str]:
    """They are not merged, since 1 mM is not 1 MM."""
    for column in factors:
        spellings = defaultdict(list)
        for text in dict.fromkeys(columns.values[column]):
            spellings[value_key("".join(text.split()))].append(text)
        for first, second, *_ in (texts for texts in spellings.values() if len(texts) > 1):
            yield f"'{first}' and '{second}' are taken for different values of {column}"


def _notes_on_doses(values: list[str], column: str, control: Rows) -> Iterator[str]:
    doses = parse_doses(values, column)
    if not any(dose.number for dose in doses.values()):
        raise InputError(f"dose: the column '{column}' holds no number above 0")
    zeros = set(map(value_key, control.get(column, [])))
    words = [v for v in dict.fromkeys(values) if v not in doses and value_key(v) not in zeros]
    if words and (any(words) or not control):
        yield (
            f"The {column} is no number for {some_of([repr(word) for word in words])}. Such images"
            " are in no curve, unless 'control' names them as its zero dose"
        )
