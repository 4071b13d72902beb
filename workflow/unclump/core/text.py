"""Parsing, comparing and ordering what users type: names, wells, and numbers with units."""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple
from unicodedata import normalize

_NUMBER = r"(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
QUANTITY = re.compile(rf"([+-]?{_NUMBER})\s*((?:[^\W\d]|[%°])\S*)?")
# 1,500 is 1.5 in Berlin and 1500 in Boston.
AMBIGUOUS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}(?!\d)")
PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "": 1.0}
SECONDS = {
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
    **dict.fromkeys(("wk", "week"), 604800.0),
}
# Of a plate of 1,536 wells.
WELL_ROWS, WELL_COLUMNS = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")], 48


class Quantity(NamedTuple):
    """A `number` in a `unit`, as typed. It is `number * scale` in its `base` unit, such as M."""

    number: float
    unit: str
    scale: float
    base: str

    @property
    def size(self) -> float:
        """Rounded, so that 300 nM equals 0.3 µM."""
        return float(f"{self.number * self.scale:.12g}")


def parse_quantity(text: str) -> Quantity | None:
    """Such as "0,5", "10 nM" or "1e-6 M". None for other text, and for an ambiguous comma."""
    match = QUANTITY.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))
    if not match or AMBIGUOUS_COMMA.fullmatch(match[1]):
        return None
    unit = match[2] or ""
    return Quantity(float(match[1].replace(",", ".")), unit, *(base_unit(unit) or (1.0, unit)))


def base_unit(unit: str) -> tuple[float, str] | None:
    """The scale and the base of a known unit: (1e-9, "M") for nM."""
    unit = normalize("NFKC", unit).replace("\N{GREEK SMALL LETTER MU}", "u")
    # People type nm and UM for nM and µM. But MM could be anything, and m is no concentration.
    if unit in ("M", "mM", "mm") or re.fullmatch("[fpnu]m", unit.lower()):
        return PREFIXES[unit[:-1].lower()], "M"
    unit = unit.lower()
    if seconds := SECONDS.get(unit) or SECONDS.get(unit.removesuffix("s")):
        return seconds, "s"
    if parts := re.fullmatch(r"([fpnumk]?)(mol|gy|g|i?u)(?:/([umk]?)(l|g))?", unit):
        prefix, top, per_prefix, per = parts.groups("")
        base = f"{top}/{per}" if per else top
        return PREFIXES[prefix] / PREFIXES[per_prefix], "M" if base == "mol/l" else base
    return (1.0, "%") if unit == "%" else None


def value_key(value: object) -> tuple[float, str] | str:
    """Equal for DMSO and dmso, for 1 µM and 1000 nM, and for zero in any unit."""
    if quantity := parse_quantity(str(value)):
        return quantity.size, quantity.base if quantity.size else ""
    return normalize("NFKC", str(value)).casefold()


@lru_cache(maxsize=2**16, typed=True)
def value_order(value: object) -> tuple[object, ...]:
    """For a column's values: words, then numbers by size (10 nM before 1 µM), then an empty one."""
    text = str(value)
    match = re.search(rf"(^-{_NUMBER}|(?=\d){_NUMBER})\s*([^\W\d_]+(?:/[^\W\d_]+)?|%)?", text)
    if not match:
        return not text, False, text, "", -1.0, []
    number = match[1].replace(",", "" if AMBIGUOUS_COMMA.fullmatch(match[1]) else ".")
    scale, base = base_unit(match[2] or "") or (1.0, "")
    size = float(number) * scale
    before = text[: match.start()]
    return False, not before, before, base if size > 0 else "", size, natural_order(text)


def natural_order(path: str | Path) -> list[str | int]:
    parts = re.split("([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def well_position(name: str) -> tuple[int, int] | None:
    """The row and column from 0 of A1, a01, A - 1 or r01c01. None for other text."""
    if numbers := re.fullmatch(r"r(\d{1,3})c(\d{1,3})", name, re.IGNORECASE):
        row, column = int(numbers[1]) - 1, int(numbers[2]) - 1
    elif (parts := re.fullmatch(r"([A-Z]+)[ _-]*(\d{1,3})", name.upper())) and parts[
        1
    ] in WELL_ROWS:
        row, column = WELL_ROWS.index(parts[1]), int(parts[2]) - 1
    else:
        return None
    return (row, column) if 0 <= row < len(WELL_ROWS) and 0 <= column < WELL_COLUMNS else None


def plain_well(name: str) -> str:
    """As in A01. Other text is left as it is."""
    position = well_position(name)
    return f"{WELL_ROWS[position[0]]}{position[1] + 1:02}" if position else name


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def some_of(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
