"""What the columns of a table of dots mean, in each tool that writes one."""

import re
from collections.abc import Collection
from typing import NamedTuple

UNIT_WORDS = {
    "px": ("px", "pixel", "pixels"),
    "um": ("um", "micron", "microns", "micrometer", "micrometers", "micrometre", "micrometres"),
    "nm": ("nm",),
    "mm": ("mm",),
    "cm": ("cm",),
    "inch": ("in", "inch", "inches"),
}
CLASS_COLUMNS = ("class", "classification", "type", "counter")
FIJI_MEASUREMENTS = ("area", "mean", "xm", "perim.", "intden")
Z_COLUMNS = ("z", "z_index", "z_px")  # from 0
Z_IN_UM = "z_um"
PLANE_COLUMNS = (*Z_COLUMNS, Z_IN_UM, "t", "time_index", "slice", "frame", "ch", "z_pos", "t_pos")
# The last two are CellProfiler's, which add a channel's name.
IMAGE_COLUMN = re.compile(r"image|image_name|file|file_?name|(image_)?filename_.+")
OWN_EXPORT = {"sample", "image", "object", "score"}


class Axes(NamedTuple):
    """The keys of the two columns, the unit if they state one, and where their 0 is."""

    x: str
    y: str
    unit: str | None
    from_corner: bool = False


def _with_units(prefix: str, from_corner: bool) -> list[Axes]:
    return [
        Axes(f"{prefix}x_{word}", f"{prefix}y_{word}", unit, from_corner)
        for unit, words in UNIT_WORDS.items()
        for word in words
    ]


STATED = [
    *_with_units("", from_corner=False),
    *_with_units("centroid_", from_corner=True),  # QuPath
    Axes("location_center_x", "location_center_y", "px"),  # CellProfiler
    Axes("areashape_center_x", "areashape_center_y", "px"),
]
UNSTATED = [Axes("x", "y", None), Axes("centroid_x", "centroid_y", None)]


def axes_among(keys: Collection[str]) -> Axes | None:
    """The columns to take positions from."""
    stated, unstated = (
        next((axes for axes in known if axes.x in keys and axes.y in keys), None)
        for known in (STATED, UNSTATED)
    )
    # unclump and Cell Counter write x and y in pixels, and add µm where they can.
    if unstated and (set(keys) >= OWN_EXPORT or {"z_pos", "t_pos"} <= set(keys)):
        return unstated._replace(unit="px")
    return stated if stated and (stated.unit == "px" or not unstated) else unstated
