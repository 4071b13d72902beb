"""OME-Zarr. Each image below the folder is a scene, as are the fields of a plate."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from unclump.core.errors import InputError
from unclump.core.text import natural_order
from unclump.io.images.calibration import Calibration
from unclump.io.images.scenes import Scene, scenes_of

AXES_BEFORE_VERSION_3 = list("tczyx")
LETTERS = {"time": "T", "channel": "C"}


@contextmanager
def open_scenes(path: Path, _as_shown: bool) -> Iterator[list[Scene]]:
    with warnings.catch_warnings(action="ignore"):  # of each file that is no part of the arrays
        scenes = list(_scenes_below(zarr.open_group(path, mode="r")))
    if not scenes:
        raise InputError(f"{path}: is a Zarr folder, but holds no OME-Zarr image")
    yield scenes


def _scenes_below(group: Any) -> Iterator[Scene]:
    """What lies below an image is its labels, which are no scenes."""
    attributes = group.attrs.get("ome", group.attrs)
    if "multiscales" in attributes:
        yield from _scenes(group, attributes)
        return
    for name in sorted(group.group_keys(), key=natural_order):
        if name != "labels":
            yield from _scenes_below(group[name])


def _scenes(group: Any, attributes: Any) -> list[Scene]:
    pyramid = attributes["multiscales"][0]
    finest = pyramid["datasets"][0]
    array = group[finest["path"]]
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
        letter: Calibration.of(axis.get("unit"), size).width
        for letter, axis, size in zip(letters, axes, scale, strict=True)
    }
    return scenes_of(
        letters,
        array.shape,
        array.__getitem__,
        Calibration.of("um", *map(sizes.get, "XYZ")),
        name=group.path,
        channels=[
            channel.get("label") for channel in attributes.get("omero", {}).get("channels", [])
        ],
    )


def _letter(name: str) -> str:
    return name.upper() if name.lower() in AXES_BEFORE_VERSION_3 else "Q"
