"""A sample's image as the settings ask for it: one plane, with named channels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unclump.core.errors import InputError
from unclump.core.objects import Array
from unclump.core.samples import Reading, Sample
from unclump.core.settings import Stack
from unclump.imaging.normalise import distinct_channels
from unclump.io.images.decoding import DecodedImage, open_image

AXIS_NAMES = {"Z": "Z", "T": "T", "R": "series"}


@dataclass(frozen=True)
class Picture:
    """(h, w, channels) raw intensities. `calibrated_file` is whether the file gave a pixel size."""

    pixels: Array
    names: list[str]
    is_colour: bool
    pixel_size_um: float | None
    calibrated_file: bool

    def pick(self, channels: Sequence[str], path: Path) -> Array:
        """The channels with these names or, failing that, these numbers from 1."""
        places = {str(k + 1): k for k in range(len(self.names))}
        places |= {name.lower(): k for k, name in enumerate(self.names)}
        if unknown := [channel for channel in channels if channel.lower() not in places]:
            raise InputError(f"{path}: has no channel '{unknown[0]}', only {', '.join(self.names)}")
        return self.pixels[..., [places[channel.lower()] for channel in channels]]


def read_image(
    path: str | Path, channels: Sequence[int | str] = (), stack: Stack | None = None
) -> Array:
    """Intensities as (h, w) or (h, w, channels). The options are those of a dataset."""
    reading = Reading(channels=[str(channel) for channel in channels], stack=stack)
    picture = _read(Path(path), reading)
    pixels = picture.pick(reading.channels, Path(path)) if channels else picture.pixels
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def read_picture(sample: Sample) -> Picture:
    reading, path = sample.reading, sample.files["image"]
    picture = _joined(sample) if reading.channel_files else _read(path, reading)
    return replace(picture, pixel_size_um=reading.pixel_size_um or picture.pixel_size_um)


def detection_image(sample: Sample, picture: Picture) -> Array:
    """The (h, w, c) channels that a model is to look at."""
    path = sample.files["image"]
    if sample.reading.channels:
        return picture.pick(sample.reading.channels, path)
    if not picture.is_colour and distinct_channels(picture.pixels) > 1:
        raise InputError(
            f"{path}: has the channels {', '.join(picture.names)}. Name those to detect in with the"
            f" dataset's 'channels', as in channels: [{picture.names[0]}], since a model that leans"
            " on a marker would bias the count"
        )
    return picture.pixels


def _read(path: Path, reading: Reading) -> Picture:
    stored = open_image(path)
    pixels = _one_plane(stored, reading, path)
    is_colour = stored.is_colour and pixels.shape[2] == 3
    names = ["red", "green", "blue"] if is_colour else [str(k + 1) for k in range(pixels.shape[2])]
    return Picture(pixels, names, is_colour, stored.pixel_size_um, bool(stored.pixel_size_um))


def _one_plane(stored: DecodedImage, reading: Reading, path: Path) -> Array:
    pixels = stored.pixels
    # Pages that the file does not explain are channels, if the user has asked for channels.
    if stored.axes in ("Q", "I", "R") and reading.channels and not reading.stack:
        return np.concatenate(list(pixels), axis=2)
    if not all(reading.rule_for(axis) for axis in stored.axes):
        sizes = zip(stored.axes, pixels.shape, strict=False)
        axes = ", ".join(f"{AXIS_NAMES.get(axis, 'pages')} = {size}" for axis, size in sizes)
        raise InputError(
            f"{path}: is a stack ({axes}); set the dataset's 'stack' to max, mean or split"
            + ("" if set(stored.axes) & set("ZT") else ", or its 'channels' if these are channels")
        )
    for axis in stored.axes:
        if (rule := reading.rule_for(axis)) == "split":
            if axis not in reading.plane:
                raise InputError(f"{path}: only the workflow can split a stack into samples")
            pixels = pixels[reading.plane[axis]]
        else:
            pixels = pixels.max(axis=0) if rule == "max" else pixels.mean(axis=0, dtype=np.float32)
    return pixels


def _joined(sample: Sample) -> Picture:
    """One file per channel, as one picture."""
    names, path = sample.reading.channel_files, sample.files["image"]
    if missing := [name for name in names if f"channel {name}" not in sample.files]:
        raise InputError(f"{path}: has no file for the channel '{missing[0]}', as other images do")
    parts = [_read(sample.files[f"channel {name}"], sample.reading) for name in names]
    if len({part.pixels.shape[:2] for part in parts}) > 1:
        raise InputError(f"{path}: its channels' files differ in size")
    # A channel that was exported in false colour is the brightest of its three.
    planes = [part.pixels.max(axis=2) for part in parts]
    return replace(parts[0], pixels=np.stack(planes, axis=2), names=list(names), is_colour=False)
