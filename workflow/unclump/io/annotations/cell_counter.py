"""The XML of Fiji's Cell Counter. Markers are always in pixels, and each type is a class."""

from pathlib import Path
from xml.etree import ElementTree

from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.io.annotations.marks import Mark, objects_of
from unclump.io.images.facts import ImageFacts


def read_cell_counter(path: Path, facts: ImageFacts) -> Objects:
    root = ElementTree.parse(path).getroot()
    if root.find("Marker_Data") is None:
        raise InputError(f"{path}: is not a Cell Counter file")
    marks = []
    for kind in root.iter("Marker_Type"):
        unnamed = f"type {kind.findtext('Type', '').strip()}"
        name = kind.findtext("Name", "").strip()
        name = unnamed if name.lower() in ("", unnamed) else name
        for number, marker in enumerate(kind.iter("Marker"), 1):
            x, y = (float(marker.findtext(f"Marker{axis}", "")) for axis in "XY")
            marks.append(Mark(f"{name}, marker {number}", (x, y), name))
    return objects_of(marks, path, facts.shape)
