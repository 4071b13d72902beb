"""The size of a TIFF's pixels, where the file really says."""

from xml.etree import ElementTree

import tifffile

MICRONS_PER_UNIT = {"um": 1, "µm": 1, "μm": 1, "\\u00B5m": 1, "micron": 1, "microns": 1, "nm": 1e-3}
MICRONS_PER_UNIT |= {"mm": 1e3}
# Ordinary TIFF tags mostly hold a print size, such as 300 per inch, which is far coarser.
LARGEST_CREDIBLE = 20


def pixel_size_of(tiff: tifffile.TiffFile) -> float | None:
    """The width of a pixel in µm, from OME metadata, ImageJ's, or the resolution tag."""
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels[@PhysicalSizeX]")
        if pixels is not None:
            unit = MICRONS_PER_UNIT.get(pixels.get("PhysicalSizeXUnit", "µm"), 0)
            return float(pixels.attrib["PhysicalSizeX"]) * unit or None
    page = tiff.series[0].keyframe
    per_unit = page.resolution[0]
    if per_unit and (unit := MICRONS_PER_UNIT.get((tiff.imagej_metadata or {}).get("unit", ""), 0)):
        return float(f"{unit / per_unit:.6g}")
    unit = {"CENTIMETER": 1e4, "INCH": 25_400}.get(tifffile.RESUNIT(page.resolutionunit).name, 0)
    size = unit / per_unit if per_unit else 0
    return float(f"{size:.6g}") if 0 < size < LARGEST_CREDIBLE else None
