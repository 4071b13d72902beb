"""Loading a sample's image as the settings ask: a plane, a projection or a volume."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import pairwise
from pathlib import Path

import numpy as np

from unclump.core.arrays import Array, volume_of
from unclump.core.errors import InputError
from unclump.core.samples import ReadOptions, Sample, part_key
from unclump.core.settings import Stack
from unclump.imaging.channels import channel_index, channel_setting, distinct_channels
from unclump.io.images.calibration import checked_z_step
from unclump.io.images.decoding import keeping_files_open, open_scenes
from unclump.io.images.scenes import (
    WHOLE,
    ImageInfo,
    Plane,
    Scene,
    Window,
    channel_names,
    every_plane,
)

log = logging.getLogger(__name__)


MAX_PAGES_AS_CHANNELS = 64
MAX_PROJECTION: Stack = {"Z": "max", "T": "max"}


@dataclass(frozen=True)
class LoadedImage:
    """(h, w, channels) raw intensities, or a volume's (depth, h, w, channels)."""

    pixels: Array
    names: list[str]
    is_colour: bool
    pixel_size_um: float | None
    colours: tuple[tuple[float, float, float], ...] = ()
    z_step_um: float | None = None

    @property
    def needs_choice_of_channels(self) -> bool:
        return not self.is_colour and distinct_channels(self.pixels) > 1

    def pick(self, channels: Sequence[str], shown_as: str) -> Array:
        """The channels with these names, or these numbers from 1."""
        return self.pixels[..., [channel_index(one, self.names, shown_as) for one in channels]]


def read_image(
    path: str | Path,
    channels: Sequence[int | str] = (),
    stack: Stack | None = None,
    scene: int | None = None,
) -> Array:
    """Intensities as (h, w) or (h, w, channels), after the planes if `stack` is "volume".

    The options are a dataset's, and a sheet's.
    """
    channels = [channels] if isinstance(channels, str | int) else channels
    index = None if scene is None else scene - 1
    reading = ReadOptions(channels=[str(channel) for channel in channels], stack=stack, scene=index)
    sample = Sample(name="", files={"image": Path(path)}, reading=reading)
    with open_sample(sample) as opened:
        if problem := reading.unused_stack_problem([opened.axes]):
            raise InputError(f"{path}: {problem}")
        image = _load(sample, opened, WHOLE)
    pixels = np.asarray(image.pick(reading.channels, str(path)) if channels else image.pixels)
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def load_image(sample: Sample, window: Window = WHOLE, shrink: float = 1) -> LoadedImage:
    """The pixels may come from a level of a pyramid that is up to `shrink` times smaller.

    The `window` and the result's pixel size are always those of the full-size image.
    """
    with open_sample(sample) as scene:
        return _load(sample, scene.reduced(shrink), window)


def detection_image(sample: Sample, image: LoadedImage) -> Array:
    """The channels that a model is to look at."""
    if sample.reading.channels:
        return image.pick(sample.reading.channels, sample.shown_as)
    if image.needs_choice_of_channels:
        first = channel_setting(0, image.names) if image.names[0].isdecimal() else None
        raise InputError(
            f"{sample.shown_as}: has the channels {', '.join(image.names)}. Name those to detect"
            f" in with the dataset's 'channels', as in channels: [{first or image.names[0]}],"
            " since a model that leans on a marker would bias the count"
        )
    return image.pixels


def read_info(sample: Sample) -> ImageInfo:
    """Reads only the header. The pixels are decoded if an annotation's reader asks for them."""
    reading = sample.reading
    with open_sample(sample) as scene:
        if reading.is_volume:
            _depth_axis(sample, scene)
        channels = {} if scene.is_colour or len(scene.channels) == 1 else {"C": len(scene.channels)}
        return ImageInfo(
            shape=scene.shape,
            name=sample.shown_as,
            pixel_size_um=sample.reading.pixel_size_um or scene.calibration.pixel_size_um,
            stated_um=scene.calibration.width,
            stated_unit=scene.calibration.unit,
            axes=channels | dict(scene.axes),
            plane=sample.reading.plane,
            pixels=cache(lambda: _max_projection(detection_image(sample, load_image(sample)))),
            is_volume=reading.is_volume,
            z_step_um=_z_step_um(sample, scene) if reading.is_volume else None,
        )


def read_file_info(path: Path, pixel_size_um: float | None = None) -> ImageInfo:
    """For a file outside any dataset. Its `pixels` are the projection of every channel."""
    reading = ReadOptions(pixel_size_um=pixel_size_um, stack=MAX_PROJECTION)
    sample = Sample(name="", files={"image": path}, reading=reading)
    with open_sample(sample) as scene:
        step = scene.calibration.z_step_um(pixel_size_um)
    pixels = cache(lambda: load_image(sample).pixels)
    return replace(read_info(sample), pixels=pixels, z_step_um=step)


@contextmanager
def open_sample(sample: Sample) -> Iterator[Scene]:
    reading = sample.reading
    with open_scenes(sample.files["image"]) as scenes:
        fields = [index for index, scene in enumerate(scenes) if not scene.passed_over]
        if reading.scene is None and len(fields) > 1:
            raise InputError(
                f"{sample.shown_as}: holds {len(scenes)} scenes. In Python, choose one with"
                " scene=1; for the workflow, install all of unclump where Snakemake itself runs"
            )
        index = fields[0] if reading.scene is None else reading.scene
        if not 0 <= index < len(scenes):
            raise InputError(f"{sample.shown_as}: has no scene {index + 1}, only {len(scenes)}")
        scene = scenes[index]
        scene = _join_files(sample, scene) if reading.channel_files or reading.z_files else scene
        if reading.window:
            x, y, width, height = reading.window
            scene = scene.cropped(np.s_[y : y + height, x : x + width])
            if not all(scene.shape):
                raise InputError(f"{sample.shown_as}: does not reach the window at {x}, {y}")
        yield scene


def _load(sample: Sample, scene: Scene, window: Window) -> LoadedImage:
    reading = sample.reading
    size = reading.pixel_size_um or scene.calibration.pixel_size_um
    if not (size or scene.calibration.is_square):
        log.warning("%s: its pixels are not square, so nothing is measured in µm", sample.shown_as)
    if reading.is_volume:
        z_step, pixels = _z_step_um(sample, scene), _volume(sample, scene, window)
        return LoadedImage(pixels, scene.channels, scene.is_colour, size, scene.colours, z_step)
    if reading.takes_pages_for_channels(scene.axes):
        pixels = _pages_as_channels(sample, scene, window)
        return LoadedImage(pixels, channel_names([], pixels.shape[2]), False, size)
    pixels = _one_plane(sample, scene, window, reading.plane)
    return LoadedImage(pixels, scene.channels, scene.is_colour, size, scene.colours)


def _pages_as_channels(sample: Sample, scene: Scene, window: Window) -> Array:
    pages = scene.axes["page"]
    if len(scene.channels) > 1 or pages > MAX_PAGES_AS_CHANNELS:
        raise _stack_error(sample, scene.axes)
    log.warning(
        f"A file's {pages} unexplained pages are taken for {pages} channels, since 'channels' is"
        " set; set 'stack' if they are planes"
    )
    return np.concatenate([scene.read(page, window) for page in every_plane(scene.axes)], axis=2)


def _z_step_um(sample: Sample, scene: Scene) -> float | None:
    size, stated = sample.reading.pixel_size_um, scene.calibration
    step = sample.reading.z_step_um or stated.z_step_um(size)
    return checked_z_step(step, size or stated.pixel_size_um, sample.shown_as)


def _max_projection(image: Array) -> Array:
    return reduce(np.maximum, (image[z] for z in range(len(image)))) if image.ndim == 4 else image


def _depth_axis(sample: Sample, scene: Scene) -> str:
    axes = [axis for axis in scene.axes if sample.reading.rule_for(axis) == "volume"]
    if "T" in axes:
        raise InputError(
            f"{sample.shown_as}: has time points; set 'stack: {{Z: volume, T: split}}'"
            if len(axes) > 1
            else f"{sample.shown_as}: its planes are marked as time points, and not as Z; if they"
            " are depths, correct that in Fiji with Image > Properties"
        )
    if len(axes) != 1:
        raise InputError(f"{sample.shown_as}: has no one Z axis, which 'stack: volume' needs")
    return axes[0]


def _volume(sample: Sample, scene: Scene, window: Window) -> Array:
    """A large volume is lazy: it opens its file again whenever a part of it is read."""
    axis = _depth_axis(sample, scene)
    planes = range(scene.axes[axis])[window[0] if len(window) == 3 else slice(None)]
    window = window[-2:]

    def read(z: int, box: Window) -> Array:
        with open_sample(sample) as opened:
            plane = sample.reading.plane | {axis: planes[z]}
            return _one_plane(sample, opened.cropped(window), box, plane)

    with keeping_files_open():
        corner = read(0, np.s_[:1, :1])
        return volume_of(
            (len(planes), *scene.shape_of(window), corner.shape[2]), corner.dtype, read
        )


def _one_plane(sample: Sample, scene: Scene, window: Window, fixed: Plane) -> Array:
    """Planes are projected as they are read, so that a stack is never all in memory."""
    rules = {axis: sample.reading.rule_for(axis) for axis in scene.axes}
    if not all(rules.values()):
        raise _stack_error(sample, scene.axes)
    if unsplit := [axis for axis, rule in rules.items() if rule == "split" and axis not in fixed]:
        rule = dict.fromkeys(("T" if axis == "T" else "Z" for axis in rules), "max")
        raise InputError(
            f"{sample.shown_as}: only the workflow can split a stack into samples"
            + (f"; to project time too, give stack={rule}" if unsplit == ["T"] else "")
        )

    def projected(axes: list[str], plane: Plane) -> Array:
        if not axes:
            return scene.read(plane, window)
        *others, axis = axes
        planes = (projected(others, {**plane, axis: k}) for k in range(scene.axes[axis]))
        if rules[axis] == "max":
            return reduce(np.maximum, planes)
        return reduce(np.add, (p.astype(np.float32) for p in planes)) / scene.axes[axis]

    return projected([axis for axis in scene.axes if axis not in fixed], fixed)


def _stack_error(sample: Sample, axes: Mapping[str, int]) -> InputError:
    sizes = ", ".join(f"{'pages' if axis == 'page' else axis} = {n}" for axis, n in axes.items())
    if "T" in axes:
        flat, solid = "{Z: max, T: split}", "{Z: volume, T: split}"
        advice = f"{flat}, or to {solid} to count in 3D" if len(axes) > 1 else "split"
        return InputError(
            f"{sample.shown_as}: is a stack ({sizes}); set the dataset's 'stack' to {advice}."
            " That counts each time point by itself"
        )
    may_be_channels = list(axes) == ["page"] and not sample.reading.channels
    return InputError(
        f"{sample.shown_as}: is a stack ({sizes}); set the dataset's 'stack' to max, mean or split,"
        " or to volume to count in 3D"
        + (", or its 'channels' if these are channels" if may_be_channels else "")
    )


def _join_files(sample: Sample, first: Scene) -> Scene:
    """One scene from a file for each channel or plane. All must match the `first` file's."""
    reading, name = sample.reading, sample.shown_as
    channels = reading.channel_files or [""]
    depths = reading.z_files or [""]
    index = reading.scene or 0
    _check_parts(sample, channels, depths)
    if len(depths) > 1 and "Z" in first.axes:
        raise InputError(f"{name}: is a Z stack already, so {{z}} cannot name its planes")

    def read_file(path: Path, plane: Plane, window: Window) -> Array:
        with open_scenes(path) as scenes:
            scene = scenes[index] if index < len(scenes) else None
            if not scene or (scene.shape, scene.axes) != (first.shape, first.axes):
                raise InputError(f"{path}: differs in size from {name}, of the same image")
            pixels = scene.read(plane, window)
        if not reading.channel_files or pixels.shape[2] == 1:
            return pixels
        if not scene.is_colour:
            raise InputError(
                f"{path}: holds {pixels.shape[2]} channels, where {{channel}} names one"
            )
        return pixels.max(axis=2, keepdims=True)  # it was exported in false colour

    def read(plane: Plane, window: Window) -> Array:
        depth = depths[plane.get("Z", 0)] if len(depths) > 1 else depths[0]
        within = {axis: index for axis, index in plane.items() if axis in first.axes}
        paths = [sample.files[part_key(channel, depth)] for channel in channels]
        return np.concatenate([read_file(path, within, window) for path in paths], axis=2)

    scene = replace(first, read=read, axes=reading.with_z_files(first.axes), levels={})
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
