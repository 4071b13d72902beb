"""ND2."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.io.images.calibration import Calibration
from unclump.io.images.scenes import Scene, scenes_of


@contextmanager
def open_scenes(path: Path, _as_shown: bool) -> Iterator[list[Scene]]:
    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        loops = [axis for axis in sizes if axis not in "CYXS"]
        lengths = [sizes[axis] for axis in loops]
        if file.attributes.sequenceCount < np.prod(lengths):
            raise InputError(
                f"{path}: lacks some of its planes; the acquisition may have been stopped"
            )

        def indexer(index: tuple[Any, ...]) -> Array:
            number = np.ravel_multi_index(index[: len(loops)], lengths) if loops else 0
            frame = file.read_frame(number).reshape(list(sizes.values())[len(loops) :])
            pixels = np.array(frame[index[len(loops) :]])  # a copy, as the frame maps the file
            return pixels[..., ::-1] if file.is_rgb else pixels  # stored as BGR

        channels = file.metadata.channels or []
        calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
        voxel = [
            size if known else None
            for size, known in zip(file.voxel_size(), calibrated, strict=True)
        ]
        scenes = scenes_of(
            "".join(sizes),
            list(sizes.values()),
            indexer,
            Calibration.of("um", *voxel),
            channels=[channel.channel.name for channel in channels],
            is_colour=file.is_rgb,
        )
        names = _position_names(file)
        yield [replace(s, name=names[k]) if k < len(names) else s for k, s in enumerate(scenes)]


def _position_names(file: Any) -> list[str]:
    loops = [loop for loop in file.experiment if loop.type == "XYPosLoop"]
    return [point.name or "" for point in loops[0].parameters.points] if loops else []
