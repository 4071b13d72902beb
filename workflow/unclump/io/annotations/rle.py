"""COCO's run-length masks, to and from a box and its crop. No full-size mask is ever built."""

import numpy as np

from unclump.core.arrays import Shape
from unclump.core.outlines import Outline


def run_lengths(outline: Outline, shape: Shape) -> list[int]:
    """Alternating runs of background and object down the image's columns, from the crop alone."""
    columns, rows = np.nonzero(outline.mask.T)
    flat = (columns + outline.left) * shape[0] + rows + outline.top
    breaks = np.flatnonzero(flat[1:] - flat[:-1] > 1)
    edges = np.zeros(2 * len(breaks) + 4, np.int64)
    edges[1], edges[-2], edges[-1] = flat[0], flat[-1] + 1, shape[0] * shape[1]
    edges[2:-2:2], edges[3:-2:2] = flat[breaks] + 1, flat[breaks + 1]
    runs = (edges[1:] - edges[:-1]).tolist()
    return runs if runs[-1] else runs[:-1]


def compress_runs(runs: list[int]) -> str:
    """COCO's text form: each run less the one two before it, five signed bits to a character."""
    text = bytearray()
    for index, run in enumerate(runs):
        value = run - runs[index - 2] if index > 2 else run
        while not -16 <= value < 16:
            text.append(48 + 32 + (value & 31))
            value >>= 5
        text.append(48 + (value & 31))
    return text.decode()


def outline_of_runs(runs: list[int], height: int) -> Outline | None:
    """The inverse of `run_lengths`."""
    edges = np.cumsum(runs, dtype=np.int64)
    spans = zip(edges[::2], edges[1::2], strict=False)
    flat = np.concatenate([edges[:0], *(np.arange(start, stop) for start, stop in spans)])
    if not len(flat):
        return None
    x, y = np.divmod(flat, height)
    mask = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1), bool)
    mask[y - y.min(), x - x.min()] = True
    return Outline((int(y.min()), int(x.min())), mask)


def expand_runs(text: bytes) -> list[int]:
    """The inverse of `compress_runs`."""
    runs: list[int] = []
    value = shift = 0
    for bits in (byte - 48 for byte in text):
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (bits & 16) << (shift - 4)
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs
