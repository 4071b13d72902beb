"""TrackMate's table of spots, rewritten as a table of dots.

Its positions are in the image's unit, from the first pixel's centre, and its frames count from 0.
"""

import logging
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path

from unclump.io.annotations.dot_columns import UNIT_WORDS
from unclump.io.annotations.units import UM_IN
from unclump.io.images.facts import ImageFacts
from unclump.io.tables.delimited import NUMBER, Line, column_key, parse_number

log = logging.getLogger(__name__)


def is_trackmate(keys: Collection[str]) -> bool:
    """Imaris has such positions too, but none of the other columns."""
    return {"position_x", "position_y"} <= set(keys) and any(
        key in keys for key in ("frame", "track_id", "quality")
    )


def as_dot_table(lines: list[Line], path: Path, facts: ImageFacts) -> list[Line]:
    (number, header), *rows = lines
    keys = list(map(column_key, header))
    # Since version 7, the header goes on with two rows of names and one of units.
    captions = list(takewhile(lambda line: not any(map(NUMBER.fullmatch, line[1])), rows))
    words = {
        column_key(text) for _, cells in captions for text in cells[keys.index("position_x") :][:1]
    }
    unit = next((name for name, own in UNIT_WORDS.items() if words & set(own)), None)
    z_unit = unit or (facts.stated_um and facts.stated_unit) or "px"
    suffix = f"_{unit}" if unit else ""
    names = {
        "position_x": f"x{suffix}",
        "position_y": f"y{suffix}",
        "position_z": "z_px" if z_unit == "px" else "z_um",
        "frame": "t",
        "label": "",  # a spot's name, which is not its image's
    }
    spots, hidden = [], 0
    for row, cells in rows[len(captions) :]:
        spot = dict(zip(keys, cells, strict=False))
        if spot.get("visibility") in ("0", "0.0"):
            hidden += 1
            continue
        if z_unit != "px" and NUMBER.fullmatch(z := spot.get("position_z", "")):
            cells = cells.copy()
            cells[keys.index("position_z")] = str(parse_number(z, "z") * UM_IN[z_unit])
        spots.append((row, cells))
    if hidden:
        log.warning(
            "%s: %d spot(s) were filtered out in TrackMate, and are passed over", path, hidden
        )
    return [(number, [names.get(key, key) for key in keys]), *spots]
