"""The colours of plots and outlines, and an image's channels as one colour picture."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import ImageColor

from unclump.core.arrays import Array

Colour = tuple[float, float, float]

# Okabe and Ito's, which stay distinct under the common kinds of colour blindness.
ORANGE, SKY, GREEN, YELLOW = "#E69F00", "#56B4E9", "#009E73", "#F0E442"
BLUE, VERMILION, PURPLE = "#0072B2", "#D55E00", "#CC79A7"
MAGENTA = "#FF00FF"  # not one of theirs; for marks that must stand out from them all
GREY = "#808080"  # for controls

# In this order they show on both dark and light images.
CYCLE = (ORANGE, BLUE, PURPLE, GREEN, VERMILION, SKY)

# What a channel can be shown in. One whose name suggests nothing gets the first that is spare.
TINTS = {
    "blue": (0.15, 0.35, 1.0),
    "green": (0.0, 1.0, 0.0),
    "magenta": (1.0, 0.0, 1.0),
    "yellow": (1.0, 1.0, 0.0),
    "cyan": (0.0, 1.0, 1.0),
    "red": (1.0, 0.1, 0.0),
}
WHITE = (1.0, 1.0, 1.0)
# The colours that dyes, filters and lasers are usually shown in. The first to match holds.
BY_NAME = {
    r"bright|phase|trans|\bdic\b|\bbf\b": WHITE,
    r"dapi|hoechst|blue|405": TINTS["blue"],
    r"cy5|far.?red|647|640|633|draq": TINTS["magenta"],
    r"gfp|fitc|green|488": TINTS["green"],
    r"rfp|cherry|tritc|texas|cy3|red|5[569]\d": TINTS["red"],
    r"cfp|cyan": TINTS["cyan"],
    r"yfp|yellow": TINTS["yellow"],
}
LEAST_DIFFERENCE = 0.45  # between two colours that are told apart at a glance, in RGB from 0 to 1


def channel_colours(
    names: Sequence[str], stored: Sequence[Colour], nuclei: int = 0
) -> list[Colour]:
    """Those that the file has, unless all are alike; or those that the names suggest; or any.

    The channel of the `nuclei` has the first choice of the spare colours, which is blue.
    """
    if len(stored) == len(names) and len(set(stored)) > 1:
        return list(stored)
    usual = [next((c for k, c in BY_NAME.items() if re.search(k, n.lower())), None) for n in names]
    spare = iter([colour for colour in TINTS.values() if colour not in usual])
    usual[nuclei] = usual[nuclei] or next(spare, WHITE)
    return [colour or next(spare, WHITE) for colour in usual]


def unlike_first(colours: Sequence[str], tints: Sequence[Colour]) -> list[str]:
    """Colours for outlines, with those that look like one of the channels' `tints` last."""

    def is_alike(colour: str) -> bool:
        rgb = np.divide(ImageColor.getrgb(colour), 255)
        return any(np.linalg.norm(rgb - tint) < LEAST_DIFFERENCE for tint in tints)

    return sorted(colours, key=is_alike)


def composite(
    pixels: Array,
    names: Sequence[str],
    colours: Sequence[Colour],
    ranges: Mapping[str, tuple[float, float]],
) -> Array:
    """(h, w, c) -> 8-bit RGB. A channel with none of the `ranges` is stretched by itself."""
    total = np.zeros((*pixels.shape[:2], 3), np.float32)
    for plane, name, colour in zip(np.moveaxis(pixels, 2, 0), names, colours, strict=True):
        total += stretched(plane, ranges.get(name))[..., None] * np.array(colour, np.float32)
    return (total.clip(0, 1) * 255).astype(np.uint8)


def stretched(image: Array, limits: tuple[float, float] | None = None) -> Array:
    """From 0 to 1 between the limits, which by default are its extremes but for outliers."""
    image = image.astype(np.float32)
    if not limits:
        finite = image[np.isfinite(image)]
        some = finite[:: finite.size // 10**5 + 1]
        limits = tuple(np.percentile(some, (0.1, 99.9))) if finite.size else (0, 1)
    low, high = limits
    return np.nan_to_num((image - low) / (high - low or 1)).clip(0, 1)
