"""The analysis of a dataset's objects: what its jobs are asked, and what they pass on."""

from pydantic import BaseModel, TypeAdapter

from unclump.core.settings import CellSettings, Filters, FociSearch, MeasureSettings


class Controls(BaseModel, frozen=True):
    """The names of a marker's control samples."""

    negative: list[str] = []
    positive: list[str] = []


class MeasuringPlan(BaseModel, frozen=True):
    """The part of a design that takes the pixels. A change to the rest measures nothing again."""

    cell: CellSettings | None = None
    foci: dict[str, FociSearch] = {}
    stain: str | None = None


class Design(MeasureSettings):
    """The settings that the tables depend on, worked out against a dataset's samples.

    `controls` go by a marker's name, or by `foci_{name}`.
    """

    filters: Filters = Filters()
    controls: dict[str, Controls] = {}


def measuring_plan(settings: MeasureSettings) -> MeasuringPlan:
    searches = {
        name: FociSearch(**foci.model_dump(include=set(FociSearch.model_fields)))
        for name, foci in settings.foci.items()
    }
    stain = next((marker.stain for marker in settings.markers.values() if marker.stain), None)
    return MeasuringPlan(cell=settings.cell, foci=searches, stain=stain)


class SharedBackground(BaseModel, frozen=True):
    """A channel's background in those fields of a dataset that plainly show it.

    Both its `median` and the `ceiling` that hardly any field exceeds are grids, from corner to
    corner of the field. `highest` is the like ceiling of a whole field's mean.
    """

    median: list[list[float]]
    ceiling: list[list[float]]
    highest: float


class Gate(BaseModel, frozen=True):
    """Objects whose value is `above` it are positive. With none, `source` says why.

    `linear_below` is the value under which differences are mostly noise, and are not magnified.
    A gate `is_doubtful` if another would have done as well, which `source` then names.
    """

    above: float | None
    source: str
    linear_below: float = 1.0
    is_doubtful: bool = False


class Analysis(BaseModel, frozen=True):
    """What the tables' job passes to those that compare, draw and report.

    Attributes:
        thresholds: the strength that a focus exceeds, for each kind of foci.
        backgrounds: what stands in for each channel's, in a field that shows none.
        ranges: the darkest and brightest intensity to show, for each channel and every image.
        columns: what counts.csv calls each of the user's columns.
    """

    design: Design
    gates: dict[str, Gate]
    thresholds: dict[str, Gate] = {}
    backgrounds: dict[str, SharedBackground] = {}
    ranges: dict[str, tuple[float, float]]
    columns: dict[str, str] = {}
    notes: list[str]


# The numerator and denominator of each measure, for each sample that could be read.
RATIOS = TypeAdapter(dict[str, dict[str, tuple[float, float]]])


class Experiment(BaseModel, frozen=True):
    """The role of each of the user's columns.

    Attributes:
        replicate: the columns that together name a replicate; none where each sample is one.
        factors: the columns whose values make up a condition. The one to compare along is last.
        plates: the columns that together name a plate.
        well, dose, dose_unit: the columns that say so, if any do.
        control, positive_control: the values that mark them, for some of the factors.
        notes: what the user should know of how the layout and the columns were understood.
    """

    replicate: list[str] = []
    factors: list[str] = []
    plates: list[str] = []
    well: str | None = None
    dose: str | None = None
    dose_unit: str | None = None
    control: dict[str, list[str]] = {}
    positive_control: dict[str, list[str]] = {}
    notes: list[str] = []


class ExperimentSummary(Experiment, frozen=True):
    """What the report needs beside the tables. Factors are named as in conditions.csv.

    Attributes:
        control_conditions: each condition that is a control.
        wells: each well's pooled measures.
        are_sections: whether some images are the planes of a Z stack, which share their objects.
        about_n: a sentence that says what n counts.
        methods: sentences on the statistics, for a paper.
    """

    control_conditions: list[dict[str, str]] = []
    wells: list[dict[str, str | float | None]] = []
    are_sections: bool = False
    about_n: str = ""
    methods: list[str] = []
