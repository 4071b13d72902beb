"""How large a plane may be. Larger ones are refused from their headers."""

import math
from pathlib import Path

from unclump.core.errors import InputError

MOST_PIXELS = 40_000**2
MOST_BYTES = 16 * 2**30


def check_pixels(path: Path, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise InputError(f"{path}: has more than {MOST_PIXELS:,} pixels; cut it into parts")


def check_bytes(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path}: unpacks to more than 16 GiB at once; cut it into parts")
