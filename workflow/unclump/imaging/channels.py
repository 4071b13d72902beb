"""Matching an image's channels to those that a setting names, or that a model learned from."""

from collections.abc import Sequence

import numpy as np

from unclump.core.arrays import Array, LazyVolume
from unclump.core.errors import InputError


def channel_index(wanted: str, names: Sequence[str], shown_as: str = "") -> int:
    """Where names are numbers too, "name 1" and "number 1" say which is meant."""
    place = f"{shown_as}: " if shown_as else ""
    if not (meanings := _meanings(wanted, names)):
        raise InputError(f"{place}has no channel '{wanted}', only {', '.join(names)}")
    first, *others = meanings
    if others:
        raise InputError(
            f"{place}has the channels {', '.join(names)}, so '{wanted}' could be a name, or a"
            f" number counted from 1. Write 'name {names[first]}' for the channel of that name,"
            f" or 'number {wanted}' for the channel named {names[others[0]]}"
        )
    return first


def channel_setting(index: int, names: Sequence[str]) -> str:
    """What to write in the settings for this channel."""
    number = str(index + 1)
    return number if _meanings(number, names) == [index] else f"number {number}"


def _meanings(wanted: str, names: Sequence[str]) -> list[int]:
    """The channel with that name, and then the one with that number."""
    text = wanted.lower()
    named = [k for k, name in enumerate(names) if text in _spellings(name.lower())]
    numbered = [k for k in range(len(names)) if text in (str(k + 1), f"number {k + 1}")]
    return list(dict.fromkeys(named[:1] + numbered))


def _spellings(name: str) -> set[str]:
    """YAML reads 01 as the number 1."""
    plain = str(int(name)) if name.isdecimal() else name
    return {name, plain, f"name {name}", f"name {plain}"}


def distinct_channels(image: Array) -> int:
    """The number of channels of (..., channels), or 1 for grey that was saved as colour."""
    if image.ndim == 4 and image.shape[-1] > 1:
        return max(distinct_channels(image[z]) for z in range(0, len(image), len(image) // 8 + 1))
    if image.shape[-1] == 1:
        return 1
    first, *others = np.moveaxis(image, -1, 0)
    return 1 if all(np.array_equal(first, o, equal_nan=True) for o in others) else image.shape[-1]


def with_channels(image: Array, count: int, axes: int = 2) -> Array:
    """View an image of 2 or 3 `axes` as (..., count) channels, or raise an InputError."""
    image = image if isinstance(image, LazyVolume) else np.asarray(image)
    if image.ndim not in (axes, axes + 1) or not all(image.shape) or _is_flat_colour(image, axes):
        kind = (
            "a 2D or channels-last image"
            if axes == 2
            else "a z, y, x volume, with any channels last"
        )
        raise InputError(f"expected {kind}, but the shape is {image.shape}")
    image = image[..., None] if image.ndim == axes else image
    if count != 4:
        image = without_alpha(image)
    if image.shape[-1] == count or (count == 1 and distinct_channels(image) == 1):
        return image[..., :count]
    raise InputError(
        f"the image has {image.shape[-1]} channel(s), but the model learns from images with"
        f" {count}; choose them with 'channels'"
    )


def check_channel_count(image: Array, chosen: int, axes: int = 2) -> None:
    """Refuse an image unless it is grey, or has as many channels as were `chosen`, or else is RGB.

    The pretrained base takes any number of channels, and would mix unrelated dyes in silence.
    """
    image = image if isinstance(image, LazyVolume) else np.asarray(image)
    if image.ndim != axes + 1 or not all(image.shape):
        return
    if (count := distinct_channels(without_alpha(image))) not in (1, chosen or 3):
        raise InputError(
            f"the image has {count} channels, but the model counts in"
            f" {chosen or 'grey or colour'}; choose them with 'channels'"
        )


def without_alpha(image: Array) -> Array:
    """(h, w, channels), less a fourth channel that is the same everywhere, or is an opacity."""
    if image.ndim != 3 or image.shape[2] != 4:
        return image
    last = image[..., 3]
    # An opacity is mostly 255 where it is not 0, while a dye is seldom saturated.
    is_opacity = last.dtype == np.uint8 and 2 * np.sum(last == 255) > np.count_nonzero(last)
    return image[..., :3] if is_opacity or np.ptp(last) == 0 else image


def _is_flat_colour(image: Array, axes: int) -> bool:
    """Whether a supposed volume is a 2D colour image. No volume is only four pixels wide."""
    return axes == image.ndim == 3 and image.shape[2] <= 4
