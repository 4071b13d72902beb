"""What a TIFF's metadata says: channels, voxel size, OME file sets, and which series are images."""

import math
import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.io.images import LARGE_PIXELS
from unclump.io.images.calibration import (
    MICRONS_PER_UNIT,
    Calibration,
    in_um,
    is_plausible_step,
    is_printer_resolution,
    unit_named,
)
from unclump.io.images.scenes import SLIDE_EXTRA, StagePosition

# A resolution tag that gives larger pixels than this holds a print size.
MAX_PLAUSIBLE_UM = 20
TAG_UNITS = {2: "inch", 3: "cm"}


class Metadata(NamedTuple):
    """The fields of a `Scene` that a TIFF's description gives."""

    calibration: Calibration
    channels: list[str | None]
    colours: tuple[tuple[float, float, float], ...]
    stage: StagePosition | None


def metadata_of(tiff: TiffFile, series: TiffPageSeries, image: Element | None) -> Metadata:
    """`image` is the series' element in the file's OME-XML, if it has any."""
    page = series.keyframe
    calibration = _makers_calibration(tiff, page, image)
    calibration = calibration if calibration.width else _imagej_calibration(tiff, page)
    calibration = calibration if calibration.width else _resolution_tags(page)
    if is_printer_resolution(calibration.width):
        calibration = replace(calibration, is_plausible=False)
    if image is None:
        tables = np.reshape((tiff.imagej_metadata or {}).get("LUTs", []), (-1, 3, 256))
        bright_ends = tuple(map(tuple, (tables[:, :, -1] / 255).tolist()))
        return Metadata(calibration, _channel_names(tiff, series), bright_ends, None)
    channels = image.findall("{*}Pixels/{*}Channel")
    rgba = (int(channel.get("Color", -1)) for channel in channels)  # white if there is none
    colours = tuple(
        ((c >> 24 & 255) / 255, (c >> 16 & 255) / 255, (c >> 8 & 255) / 255) for c in rgba
    )
    return Metadata(calibration, [c.get("Name") for c in channels], colours, _ome_stage(image))


def _channel_names(tiff: TiffFile, series: TiffPageSeries) -> list[str | None]:
    """A QPTIFF's are its filters' or, if those repeat as in cyclic staining, its markers'."""
    if not (tiff.is_qpi and series.keyframe.description.startswith("<")):
        return (tiff.lsm_metadata or {}).get("ChannelColors", {}).get("ColorNames", [])
    pages = [ElementTree.fromstring(page.aspage().description) for page in series]
    filters = [page.findtext("Name") for page in pages]
    if len(set(filters)) == len(filters):
        return filters
    return [page.findtext("Biomarker", "").strip() or page.findtext("Name") for page in pages]


def _ome_stage(image: Element) -> StagePosition | None:
    """None unless the first plane gives its position, in a known unit."""
    plane = image.find("{*}Pixels/{*}Plane[@PositionX][@PositionY]")
    if plane is None or (unit := unit_named(plane.get("PositionXUnit"))) not in MICRONS_PER_UNIT:
        return None
    x, y = (float(plane.attrib[f"Position{axis}"]) * MICRONS_PER_UNIT[unit] for axis in "XY")
    return StagePosition(x, y)


def _makers_calibration(tiff: TiffFile, page: TiffPage, image: Element | None) -> Calibration:
    """From OME, Zeiss's LSM, MetaMorph's two formats, or Aperio's SVS."""
    if image is not None and (pixels := image.findall("{*}Pixels")[0]).get("PhysicalSizeX"):
        keys = (f"PhysicalSize{axis}" for axis in "XYZ")
        sizes = (in_um(pixels.get(key), pixels.get(f"{key}Unit", "µm")) for key in keys)
        return Calibration.of("um", *sizes)
    if lsm := tiff.lsm_metadata:
        return Calibration.of("um", *(lsm.get(f"VoxelSize{axis}", 0) * 1e6 for axis in "XYZ"))
    plane = (tiff.metaseries_metadata or {}).get("PlaneInfo", {})
    if plane.get("spatial-calibration-state"):
        return Calibration.of(*(plane.get(f"spatial-calibration-{k}") for k in ("units", "x", "y")))
    if (stack := tiff.stk_metadata or {}).get("SpatialCalibration"):
        return Calibration.of(*map(stack.get, ("CalibrationUnits", "XCalibration", "YCalibration")))
    stated = tiff.is_svs and re.search(r"\bMPP ?= ?(\d*\.?\d+)", page.description)
    return Calibration.of("um", float(stated[1])) if stated else Calibration()


def _imagej_calibration(tiff: TiffFile, page: TiffPage) -> Calibration:
    """ImageJ writes `yunit` and `zunit` where they differ, and `spacing` where it is not 1."""
    metadata = tiff.imagej_metadata or {}
    unit, (x, y) = metadata.get("unit"), _per_pixel(page)
    stated = Calibration.of(unit, x)
    height = in_um(y, metadata.get("yunit", unit))
    step = in_um(metadata.get("spacing", 1), metadata.get("zunit", unit))
    # With no `spacing`, the step is 1 unit only if the file has a Z axis and that is plausible.
    is_set = "spacing" in metadata or (
        metadata.get("slices", 1) > 1 and is_plausible_step(step, stated.width)
    )
    return replace(stated, height=height, z_step=step if is_set else None)


def _resolution_tags(page: TiffPage) -> Calibration:
    """Some microscopes write a true size here. A scanner writes a round number to the inch."""
    if page.resolution[0] == 1:  # the default of many writers
        return Calibration()
    stated = Calibration.of(TAG_UNITS.get(page.resolutionunit), *_per_pixel(page))
    if not stated.width:
        return stated
    per_inch = MICRONS_PER_UNIT["inch"] / stated.width
    hundreds = round(per_inch / 100)
    is_metric = hundreds % 127 == 0  # as 25,400 is, for 1 µm
    is_round = abs(per_inch - 100 * hundreds) < 0.1 and hundreds < 200 and not is_metric
    return replace(stated, is_plausible=not is_round and stated.width < MAX_PLAUSIBLE_UM)


def _per_pixel(page: TiffPage) -> tuple[float, float]:
    x, y = (1 / per_unit if per_unit else 0.0 for per_unit in page.resolution)
    return x, y


class IncompleteImage(InputError):
    """`parts` are the other files of the image, whether they are there or not."""

    def __init__(self, problem: str, parts: list[Path]) -> None:
        super().__init__(problem)
        self.parts = parts


def resolve_ome_set(path: Path, xml: str) -> tuple[Path, str | None, list[Path]]:
    """The TIFF to open, the XML to open it with if not its own, and the other files that it needs.

    A file of a set may only point to the XML, which is in another TIFF or in a companion file.
    """
    root = ElementTree.fromstring(xml)
    pointer = root.find("{*}BinaryOnly")
    if pointer is None:
        return path, None, _require_files(path, _data_files(root, path.parent))
    holder = path.with_name(PureWindowsPath(pointer.attrib["MetadataFile"]).name)
    _require_files(path, [holder])
    if holder.suffix.lower() in (".tif", ".tiff", ".btf"):
        with TiffFile(holder) as tiff:
            root = ElementTree.fromstring(tiff.ome_metadata)
        return holder, None, _require_files(path, [holder, *_data_files(root, path.parent)])
    root = ElementTree.parse(holder).getroot()
    files = _require_files(path, [holder, *_data_files(root, path.parent)])
    return path, ElementTree.tostring(root, "unicode"), files


def _data_files(root: Element, folder: Path) -> list[Path]:
    """The other files of the set. They are told by UUID, since this one may be renamed."""
    others = [e for e in root.findall(".//{*}TiffData/{*}UUID") if e.text != root.get("UUID")]
    names = dict.fromkeys(PureWindowsPath(other.get("FileName", "")).name for other in others)
    return [folder / name for name in names if name]


def _require_files(path: Path, files: list[Path]) -> list[Path]:
    if missing := [file.name for file in files if not file.is_file()]:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise IncompleteImage(
            f"{path}: is part of an image in several files, and lacks {missing[0]}{more};"
            " put them all in one folder, under their first names",
            files,
        )
    return files


UNDESCRIBED = ("generic", "shaped")
PREVIEW_SHAPE, MIN_CORRELATION = (24, 24), 0.9


def full_size_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """The series that are images, and not thumbnails, slide labels or levels of a pyramid."""
    first = tiff.series[0]
    candidates = [
        level
        for series in tiff.series
        # tifffile takes any half-sized page of an undescribed file for a level.
        for level in (series.levels if series.kind == "generic" else [series])
        if series is first or not (SLIDE_EXTRA.fullmatch(series.name) or series.keyframe.is_mask)
    ]
    candidates = [s for s in candidates if not s.keyframe.is_reduced] or [first]
    if first.kind not in UNDESCRIBED:
        return candidates
    images = [s for s in candidates if not any(_is_preview(s, other) for other in candidates)]
    return _join_single_pages(images) if len(images) > 1 else images


def _is_preview(small: TiffPageSeries, large: TiffPageSeries) -> bool:
    """Whether `small` is an unmarked thumbnail: the same picture as `large`, scaled down."""
    ours, theirs = small.keyframe, large.keyframe
    ratios = theirs.imagelength / ours.imagelength, theirs.imagewidth / ours.imagewidth
    if min(ratios) < 1.5 or not math.isclose(*ratios, rel_tol=0.1):
        return False
    if theirs.imagelength * theirs.imagewidth > LARGE_PIXELS:  # a slide, too large to look at
        return True
    one, other = _preview(small), _preview(large)
    return bool(one @ other > MIN_CORRELATION * np.linalg.norm(one) * np.linalg.norm(other))


def _preview(series: TiffPageSeries) -> Array:
    from unclump.imaging.scaling import resize  # slow to import, and few files have a preview

    page = series.keyframe
    pixels = page.asarray(squeeze=False)  # planes, depth, h, w, samples
    step = max(min(pixels.shape[2:4]) // 1024, 1)
    small = resize(pixels[:, :, ::step, ::step].mean(axis=(0, 1, 4)), PREVIEW_SHAPE).ravel()
    return small - small.mean()


def _join_single_pages(images: list[TiffPageSeries]) -> list[TiffPageSeries]:
    """A stack that was written a page at a time has a nameless series for each page."""
    first = images[0]
    alike = all(
        (s.shape, s.dtype, s.name) == (first.keyframe.shape, first.dtype, "") for s in images
    )
    if not alike:
        return images
    pages = [series.keyframe for series in images]
    shape = (len(pages), *first.shape)
    return [TiffPageSeries(pages, shape, first.dtype, f"Q{first.keyframe.axes}", kind=first.kind)]
