"""The XML of Fiji's Cell Counter. Markers are always in pixels, and each type is a class."""

from pathlib import Path
from xml.etree import ElementTree

from unclump.core.errors import InputError
from unclump.io.annotations.marks import Drawing, Mark
from unclump.io.annotations.planes import plane_of_slice
from unclump.io.images.facts import ImageFacts


def read_cell_counter(path: Path, facts: ImageFacts) -> Drawing:
    root = ElementTree.parse(path).getroot()
    if root.tag == "annotations" and {"image", "track", "meta"} & {child.tag for child in root}:
        raise InputError(f"{path}: is CVAT's own XML, which is not read; export it as COCO 1.0")
    if root.find("Marker_Data") is None:
        raise InputError(f"{path}: is not a Cell Counter file")
    marks = []
    for kind in root.iter("Marker_Type"):
        unnamed = f"type {kind.findtext('Type', '').strip()}"
        name = kind.findtext("Name", "").strip()
        name = unnamed if name.lower() in ("", unnamed) else name
        for number, marker in enumerate(kind.iter("Marker"), 1):
            x, y = (float(marker.findtext(f"Marker{axis}", "")) for axis in "XY")
            z = marker.findtext("MarkerZ")
            plane = plane_of_slice(round(float(z)), facts) if z else {}
            marks.append(Mark(f"{name}, marker {number}", (x, y), name, plane=plane))
    return Drawing(marks, is_one_count=True)
