"""OME-Zarr. Each image below the folder is a scene, as are the fields of a plate."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from unclump.core.errors import InputError
from unclump.core.text import natural_order, plain_well
from unclump.io.images.calibration import Calibration, in_um
from unclump.io.images.scenes import Scene, scenes_from_array

AXES_BEFORE_VERSION_3 = list("tczyx")
PLATE_ROWS = (4, 8, 16, 32)  # of plates with 24, 96, 384 and 1,536 wells
LETTERS = {"time": "T", "channel": "C"}


@contextmanager
def open_ome_zarr(path: Path) -> Iterator[list[Scene]]:
    import zarr  # slow to import

    with warnings.catch_warnings(action="ignore"):  # zarr warns of each file that is not an array
        root = zarr.open_group(path, mode="r")
        scenes = list(_scenes_below(root, _series_names(path)))
    if not scenes:
        raise InputError(f"{path}: is a Zarr folder, but holds no OME-Zarr image")
    wells = _wells(root.attrs.get("ome", root.attrs).get("plate", {}))
    yield [replace(s, well=wells.get("/".join(s.name.split("/")[:2]), "")) for s in scenes]


def _wells(plate: Any) -> dict[str, str]:
    """The well of each group, such as B03 for "B/3".

    Numbers may start at 0 or 1, and some writers list only the rows and columns in use. So where
    neither a 0 nor a whole plate shows the start, a well keeps the name of its group.
    """
    groups = {well["path"]: well["path"].partition("/")[::2] for well in plate.get("wells", [])}
    rows, columns = (
        {one["name"] for one in plate.get(key, [])} | {names[k] for names in groups.values()}
        for k, key in enumerate(("rows", "columns"))
    )
    from_zero = any(name.isdecimal() and not int(name) for name in rows | columns)
    is_whole = (rows, columns) in [(_numbers(n), _numbers(n * 3 // 2)) for n in PLATE_ROWS]

    def well(row: str, column: str) -> str:
        if row.isalpha() and column.isdecimal():
            return plain_well(f"{row}{int(column) + from_zero}")
        if (row + column).isdecimal() and (from_zero or is_whole):
            return plain_well(f"r{int(row) + from_zero}c{int(column) + from_zero}")
        return f"{row}/{column}"

    return {group: well(*names) for group, names in groups.items()}


def _numbers(last: int) -> set[str]:
    return set(map(str, range(1, last + 1)))


def _series_names(path: Path) -> dict[str, str]:
    """bioformats2raw numbers its groups in the order of the images in its OME-XML."""
    if not (xml := path / "OME/METADATA.ome.xml").is_file():
        return {}
    images = ElementTree.parse(xml).findall("{*}Image")
    return {str(number): image.get("Name", "") for number, image in enumerate(images)}


def _scenes_below(group: Any, names: dict[str, str]) -> Iterator[Scene]:
    """Groups below an image hold its labels, so the search stops at each image."""
    attributes = group.attrs.get("ome", group.attrs)
    if "multiscales" in attributes:
        series = attributes["multiscales"][0].get("name") or names.get(group.path) or group.path
        yield from _scenes(group, attributes, series)
        return
    for name in sorted(group.group_keys(), key=natural_order):
        if name != "labels":
            yield from _scenes_below(group[name], names)


def _scenes(group: Any, attributes: Any, series: str) -> list[Scene]:
    pyramid = attributes["multiscales"][0]
    finest = pyramid["datasets"][0]
    axes = [
        a if isinstance(a, dict) else {"name": a}
        for a in pyramid.get("axes", AXES_BEFORE_VERSION_3)
    ]
    letters = "".join(LETTERS.get(axis.get("type", ""), _letter(axis["name"])) for axis in axes)
    steps = [
        *finest.get("coordinateTransformations", []),
        *pyramid.get("coordinateTransformations", []),
    ]
    scale = np.prod([np.ones(len(axes)), *(s["scale"] for s in steps if "scale" in s)], axis=0)
    sizes = {
        letter: in_um(size, axis.get("unit"))
        for letter, axis, size in zip(letters, axes, scale, strict=True)
    }
    calibration = Calibration.of("um", *map(sizes.get, "XYZ"))
    names = [channel.get("label") for channel in attributes.get("omero", {}).get("channels", [])]

    def scenes(array: Any) -> list[Scene]:
        read = array.__getitem__
        return scenes_from_array(
            letters, array.shape, read, calibration, group.path, names, series=series
        )

    smaller = [group.get(level["path"]) for level in pyramid["datasets"][1:]]
    arrays = [group[finest["path"]], *(array for array in smaller if array is not None)]
    return [scene.with_levels(rest) for scene, *rest in zip(*map(scenes, arrays), strict=True)]


def _letter(name: str) -> str:
    return name.upper() if name.lower() in AXES_BEFORE_VERSION_3 else "Q"
