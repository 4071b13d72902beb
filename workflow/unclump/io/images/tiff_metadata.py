"""Channel names and voxel sizes, where each maker of TIFF files but OME puts them."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from unclump.io.images.calibration import MICRONS_PER_UNIT, Calibration, is_credible_step

# The ordinary resolution tags mostly hold a print size. One that is coarser than this is.
LARGEST_CREDIBLE_UM = 20
TAG_UNITS = {2: "inch", 3: "cm"}


def channels_of(tiff: TiffFile, series: TiffPageSeries) -> list[str | None]:
    if tiff.is_qpi and series.keyframe.description.startswith("<"):
        return _qpi_channels(series)
    return (tiff.lsm_metadata or {}).get("ChannelColors", {}).get("ColorNames", [])


def _qpi_channels(series: TiffPageSeries) -> list[str | None]:
    """Each page names its filter. In several rounds of staining those repeat, but markers don't."""
    pages = [ElementTree.fromstring(page.aspage().description) for page in series]
    filters = [page.findtext("Name") for page in pages]
    markers = [
        (page.findtext("Biomarker") or "").strip() or page.findtext("Name") for page in pages
    ]
    return filters if len(set(filters)) == len(filters) else markers


def colours_of(tiff: TiffFile) -> tuple[tuple[float, float, float], ...]:
    """The bright end of each of ImageJ's display tables."""
    tables = (tiff.imagej_metadata or {}).get("LUTs", [])
    ends = np.reshape(tables, (-1, 3, 256))[:, :, -1] / 255
    return tuple(map(tuple, ends.tolist()))


def calibration_of(tiff: TiffFile, page: TiffPage) -> Calibration:
    for source in (_lsm, _metamorph, _aperio, _imagej):
        if (calibration := source(tiff, page)).width:
            return calibration
    return _tags(page)


def _lsm(tiff: TiffFile, _page: TiffPage) -> Calibration:
    sizes = tiff.lsm_metadata or {}
    x, y, z = (sizes.get(f"VoxelSize{axis}", 0) * 1e6 for axis in "XYZ")
    return Calibration.of("um", x, y, z)


def _metamorph(tiff: TiffFile, _page: TiffPage) -> Calibration:
    plane = (tiff.metaseries_metadata or {}).get("PlaneInfo", {})
    if plane.get("spatial-calibration-state"):
        return Calibration.of(
            *(plane.get(f"spatial-calibration-{key}") for key in ("units", "x", "y"))
        )
    stack = tiff.stk_metadata or {}
    if stack.get("SpatialCalibration"):
        return Calibration.of(*map(stack.get, ("CalibrationUnits", "XCalibration", "YCalibration")))
    return Calibration()


def _aperio(tiff: TiffFile, page: TiffPage) -> Calibration:
    stated = tiff.is_svs and re.search(r"\bMPP ?= ?(\d*\.?\d+)", page.description)
    return Calibration.of("um", float(stated[1])) if stated else Calibration()


def _imagej(tiff: TiffFile, page: TiffPage) -> Calibration:
    """ImageJ writes `yunit` and `zunit` where they differ, and `spacing` where it is not 1."""
    metadata = tiff.imagej_metadata or {}
    unit, (x, y) = metadata.get("unit"), _per_pixel(page)
    stated = Calibration.of(unit, x)
    height = Calibration.of(metadata.get("yunit", unit), y).width
    step = Calibration.of(metadata.get("zunit", unit), metadata.get("spacing", 1)).width
    # A step of 1 nm or 1 inch was never set, and nor was that of a file with no Z.
    is_set = "spacing" in metadata or (
        metadata.get("slices", 1) > 1 and is_credible_step(step, stated.width)
    )
    return replace(stated, height=height, z_step=step if is_set else None)


def _tags(page: TiffPage) -> Calibration:
    """Some microscopes write a true size here. A scanner writes a round number to the inch."""
    if page.resolution[0] == 1:  # as writers put where they know nothing
        return Calibration()
    stated = Calibration.of(TAG_UNITS.get(page.resolutionunit), *_per_pixel(page))
    if not stated.width:
        return stated
    per_inch = MICRONS_PER_UNIT["inch"] / stated.width
    hundreds = round(per_inch / 100)
    is_metric = hundreds % 127 == 0  # as 25,400 is, for 1 µm
    is_round = abs(per_inch - 100 * hundreds) < 0.1 and hundreds < 200 and not is_metric
    if is_round or stated.width >= LARGEST_CREDIBLE_UM:
        return replace(stated, is_credible=False)
    return stated


def _per_pixel(page: TiffPage) -> tuple[float, float]:
    x, y = (1 / per_unit if per_unit else 0.0 for per_unit in page.resolution)
    return x, y
