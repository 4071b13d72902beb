"""Images that store each pixel as a place in a table of colours."""

import numpy as np

from unclump.core.arrays import Array


def is_grey(palette: Array) -> bool:
    return bool((palette == palette[:, :1]).all())


def through_palette(stored: Array, palette: Array) -> Array:
    """The (h, w, channels) intensities of (h, w) stored numbers, given the (n, 3) colours."""
    if not is_grey(palette):
        return palette[stored]
    # A full ramp from dark to bright is only how to show the numbers. Other tables, such as those
    # of a PNG that was made smaller, hold the intensities themselves.
    is_ramp = len(palette) >= 256 and (np.diff(palette[:, 0].astype(int)) >= 0).all()
    return stored[..., None] if is_ramp else palette[stored, :1]
