"""What is asked of a dataset's objects once they are found, and what came of it."""

from pydantic import BaseModel

from unclump.core.settings import Filters, Marker


class Controls(BaseModel, frozen=True):
    """The names of a marker's control samples."""

    negative: list[str] = []
    positive: list[str] = []


class Design(BaseModel, frozen=True):
    """A dataset's settings, worked out against its samples.

    Attributes:
        replicate: the columns that together name a replicate; none where each image is one.
        conditions: the columns that describe the experiment, and not where an image was taken.
        well, plate: the columns that say so, if any do.
        notes: what the user should know of how the layout and the replicates were understood.
    """

    filters: Filters = Filters()
    markers: dict[str, Marker] = {}
    controls: dict[str, Controls] = {}
    replicate: list[str] = []
    conditions: list[str] = []
    well: str | None = None
    plate: str | None = None
    notes: list[str] = []


class Gate(BaseModel, frozen=True):
    """Objects whose value is `above` it are positive. With none, `source` says why.

    `linear_below` is the value under which differences are mostly noise, and are not magnified.
    """

    above: float | None
    source: str
    linear_below: float = 1.0


class Analysis(BaseModel, frozen=True):
    """What the tables' job passes to those that draw and report.

    Attributes:
        design: with its columns named as in counts.csv.
        ranges: the darkest and brightest intensity to show, for each channel and every image.
        wells: each well's pooled measures.
        are_sections: whether some images are the planes of a Z stack, which share their objects.
    """

    design: Design
    gates: dict[str, Gate]
    ranges: dict[str, tuple[float, float]]
    wells: list[dict[str, str | float | None]]
    notes: list[str]
    are_sections: bool = False
