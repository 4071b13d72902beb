"""The XML of Fiji's Cell Counter. Markers are always in pixels, and each type is a class."""

from xml.etree.ElementTree import Element

from unclump.io.annotations.marks import Drawing, Mark
from unclump.io.annotations.planes import plane_of_slice
from unclump.io.images.facts import ImageFacts


def is_cell_counter(root: Element) -> bool:
    return root.find("Marker_Data") is not None


def read_cell_counter(root: Element, facts: ImageFacts) -> Drawing:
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
