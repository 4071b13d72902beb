"""The names of a plate's wells. A1, a01, A - 1 and r01c01 are one."""

import re
from string import ascii_uppercase

ROWS = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]  # of a plate of 1,536
MOST_COLUMNS = 48


def well_position(name: str) -> tuple[int, int] | None:
    """The row and column from 0, or None for text that names no well."""
    if numbers := re.fullmatch(r"r(\d{1,3})c(\d{1,3})", name, re.IGNORECASE):
        row, column = int(numbers[1]) - 1, int(numbers[2]) - 1
    elif (parts := re.fullmatch(r"([A-Z]+)[ _-]*(\d{1,3})", name.upper())) and parts[1] in ROWS:
        row, column = ROWS.index(parts[1]), int(parts[2]) - 1
    else:
        return None
    return (row, column) if 0 <= row < len(ROWS) and 0 <= column < MOST_COLUMNS else None


def plain_well(name: str) -> str:
    """As in A01. Other text is left as it is."""
    position = well_position(name)
    return f"{ROWS[position[0]]}{position[1] + 1:02}" if position else name
