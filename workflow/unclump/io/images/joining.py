"""One scene from several files, each of which holds a channel, a plane, or one of both."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.core.samples import Sample, part_key
from unclump.io.images.decoding import open_scenes
from unclump.io.images.scenes import Scene, Window


def joined_scene(sample: Sample, first: Scene) -> Scene:
    """`first` is the scene in the sample's first file, which the others must match."""
    reading = sample.reading
    channels = reading.channel_files or [""]
    depths = reading.z_files or [""]
    _check_parts(sample, channels, depths)
    if len(depths) > 1 and "Z" in first.axes:
        raise InputError(
            f"{sample.shown_as}: is a Z stack already, so {{z}} cannot name its planes"
        )

    def of_file(path: Path, plane: Mapping[str, int], window: Window) -> Array:
        with open_scenes(path) as scenes:
            scene = scenes[min(reading.scene or 0, len(scenes) - 1)]
            if len(scenes) <= (reading.scene or 0) or (scene.shape, scene.axes) != (
                first.shape,
                first.axes,
            ):
                raise InputError(
                    f"{path}: differs in size from {sample.shown_as}, of the same image"
                )
            pixels = scene.read(plane, window)
        if not reading.channel_files or pixels.shape[2] == 1:
            return pixels
        if not scene.is_colour:
            raise InputError(
                f"{path}: holds {pixels.shape[2]} channels, where {{channel}} names one"
            )
        return pixels.max(axis=2, keepdims=True)  # it was exported in false colour

    def read(plane: Mapping[str, int], window: Window) -> Array:
        depth = depths[plane.get("Z", 0)] if len(depths) > 1 else depths[0]
        within = {axis: index for axis, index in plane.items() if axis in first.axes}
        paths = [sample.files[part_key(channel, depth)] for channel in channels]
        return np.concatenate([of_file(path, within, window) for path in paths], axis=2)

    scene = replace(first, read=read, axes=reading.with_z_files(first.axes))
    return replace(scene, channels=channels, is_colour=False) if reading.channel_files else scene


def _check_parts(sample: Sample, channels: list[str], depths: list[str]) -> None:
    for channel in channels:
        missing = [depth for depth in depths if part_key(channel, depth) not in sample.files]
        if missing == depths:
            raise InputError(
                f"{sample.shown_as}: has no file for the channel '{channel}', as other images do"
            )
        if missing:
            raise InputError(
                f"{sample.shown_as}: has no file for the plane '{missing[0]}'"
                f" of the channel '{channel}'"
            )
    if all(depth.isdecimal() for depth in depths):
        steps = [int(later) - int(earlier) for earlier, later in pairwise(depths)]
        if len(set(steps)) > 1:
            before = depths[steps.index(max(steps))]
            raise InputError(f"{sample.shown_as}: has no file for the plane after '{before}'")
