"""The file names that plate imagers write."""

import re
from pathlib import Path
from typing import NamedTuple

from unclump.core.wells import plain_well
from unclump.io.images.patterns import without_guid

_WELL = r"(?P<well>[A-Z]{1,2}\d{1,2})"
_COLOUR = r"(?P<channel>(?i:phase|green|red|orange|nir|gfp|rfp|brightfield))"
_TIME = r"(?P<time>\d+d\d+h\d+m|\d{4}y\d\dm\d\dd_\d\dh\d\dm)"

# Each matches the end of a path, without its ending. `number` is a channel's, beside its name.
NAMES = {
    "Opera or Operetta": (
        r"(?P<well>r\d\dc\d\d)f(?P<site>\d+)p(?P<z>\d+)-ch(?P<channel>\d+)"
        r"(?:sk|t)(?P<t>\d+)(?:fk\d+fl\d+)?"
    ),
    "Cytation": (
        rf"{_WELL}(?:ROI\d+)?_(?P<read>-?\d+)_(?P<number>\d+)_(?P<site>\d+)(?:Z(?P<z>\d+))?"
        r"_(?P<channel>[^/]+)_(?P<t>\d{3,})"
    ),
    # The start of an Incucyte name is the user's own, and is where a channel would be named.
    "Incucyte": rf"(?:(?P<plate>[^/]+?)[ _-])??(?:{_COLOUR}_)?{_WELL}_(?P<site>\d+)_{_TIME}",
    "ImageXpress": (
        r"(?:TimePoint_(?P<t>\d+)/)?(?:ZStep_(?P<z>\d+)/)?(?:(?P<plate>[^/]+)_)?"
        rf"{_WELL}(?=_[sw])(?:_s(?P<site>\d+))?(?:_w(?P<channel>\d))?"
    ),
}
STAND_INS = {"channel": "{channel}", "z": "{z}", "number": "*"}


class Recognised(NamedTuple):
    instrument: str
    template: str
    fields: dict[str, str]


def recognise(path: Path) -> Recognised | None:
    text = path.with_name(without_guid(path.name)).as_posix()
    for instrument, name in NAMES.items():
        if match := re.search(rf"(?:^|/){name}\.\w+$", text):
            fields = {k: v for k, v in match.groupdict().items() if v and k not in STAND_INS}
            template = _template(match)
            fields["well"] = _as_on_the_plate(fields["well"])
            return Recognised(instrument, path.as_posix() if template == text else template, fields)
    return None


def _template(match: re.Match[str]) -> str:
    text = match.string
    present = [name for name in STAND_INS if match.groupdict().get(name)]
    for name in sorted(present, key=match.start, reverse=True):
        text = text[: match.start(name)] + STAND_INS[name] + text[match.end(name) :]
    return text


def _as_on_the_plate(well: str) -> str:
    """Opera's r02c03 is B03."""
    return plain_well(well) if re.fullmatch(r"r\d+c\d+", well) else well
