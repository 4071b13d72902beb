"""Finding plate grids among a worksheet's cells: numbers along the top, letters down the side."""

from collections.abc import Iterator
from typing import NamedTuple

from unclump.core.wells import ROWS
from unclump.io.tables.delimited import Line

MOST_ROWS_UP_TO_A_TITLE = 2


class Grid(NamedTuple):
    """`wells` has the row number and the text of each well that is filled in."""

    row: int
    corner: str
    title: str
    wells: dict[str, tuple[int, str]]


def grids_in(lines: list[Line]) -> Iterator[Grid]:
    """They may lie anywhere, below or beside one another, and need not be whole."""
    for index, (number, cells) in enumerate(lines):
        for start, columns in number_runs(cells):
            rows = list(_lettered_rows(lines[index + 1 :], start - 1))
            if not rows:
                continue
            wells = {
                f"{letter}{column:02}": (row, text)
                for row, letter, texts in rows
                for column, text in zip(columns, texts, strict=False)
                if text
            }
            above = [line for line in lines[:index] if number - line[0] <= MOST_ROWS_UP_TO_A_TITLE]
            yield Grid(number, cells[start - 1], _title(above, start - 1, len(columns)), wells)


def number_runs(cells: list[str]) -> Iterator[tuple[int, list[int]]]:
    """Where each run of two or more counting numbers starts, and the numbers."""
    plain = (text.removesuffix(".0") for text in cells)
    numbers = [int(text) if text.isdecimal() and len(text) < 4 else 0 for text in plain]
    start = 1
    for stop in range(2, len(cells) + 1):
        if stop == len(cells) or not numbers[start] or numbers[stop] != numbers[stop - 1] + 1:
            if stop - start > 1:
                yield start, numbers[start:stop]
            start = stop


def _lettered_rows(lines: list[Line], side: int) -> Iterator[tuple[int, str, list[str]]]:
    """Each row's number, its letter in the column `side`, and the cells beyond that."""
    last = -1
    for number, cells in lines:
        letter = cells[side].upper() if side < len(cells) else ""
        if not any(cells[side:]):
            continue
        if letter not in ROWS or ROWS.index(letter) <= last:
            return
        last = ROWS.index(letter)
        yield number, letter, cells[side + 1 :]


def _title(above: list[Line], side: int, width: int) -> str:
    """The nearest text that stands alone above a grid. A merged title repeats in each cell."""
    for _, cells in reversed(above):
        if texts := {text for text in cells[side : side + width + 1] if text}:
            alone = texts.pop()
            return "" if texts or alone.upper() in ROWS else alone
    return ""
