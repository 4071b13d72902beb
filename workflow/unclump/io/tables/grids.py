"""Finding plate grids among a worksheet's cells: numbers along the top, letters down the side.

A grid is read whole or refused. Any cell that touches it, and has no place in it, is an error.
"""

from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

from unclump.core.errors import InputError
from unclump.core.text import WELL_COLUMNS, WELL_ROWS, parse_quantity
from unclump.io.tables import Line

MOST_ROWS_UP_TO_A_TITLE = 2
MOST_ROWS_DOWN_TO_A_LETTER = 4

Wells = dict[str, tuple[int, str]]  # the row number and the text of each well that is filled in


class Grid(NamedTuple):
    """`extras` are the rows under its numbers, or its rows' further lines, each with any label."""

    row: int
    corner: str
    title: str
    wells: Wells
    extras: list[tuple[str, Wells]]


class Frame(NamedTuple):
    """Which cell of a line holds a grid's letter, and which each of the plate's columns."""

    side: int
    columns: dict[int, int]

    @property
    def end(self) -> int:
        return max(self.columns) + 1

    def texts(self, cells: list[str]) -> set[str]:
        return set(cells[self.side : self.end]) - {""}

    def wells(self, letter: str, line: Line) -> Wells:
        number, cells = line
        texts = {column: _cell(cells, place) for place, column in self.columns.items()}
        return {f"{letter}{column:02}": (number, text) for column, text in texts.items() if text}


def grids_in(lines: list[Line]) -> Iterator[Grid]:
    """They may lie anywhere, below or beside one another, and may skip rows and columns."""
    taken: set[tuple[int, int]] = set()
    for index, (number, cells) in enumerate(lines):
        for frame in frames_at(lines, index):
            if (number, frame.side) in taken:
                continue
            under, rows = _body(lines, index, frame)
            body = [*under, *(line for row in rows.values() for line in row)]
            for line in body:
                _refuse_strays(line, frame)
                taken.update((line[0], place) for place in range(frame.side, frame.end))
            above = [line for line in lines[:index] if number - line[0] <= MOST_ROWS_UP_TO_A_TITLE]
            yield Grid(number, cells[frame.side], _title(above, frame), *_wells(under, rows, frame))


def frames_at(lines: list[Line], index: int) -> Iterator[Frame]:
    """Of each grid whose numbers this line may be."""
    cells = lines[index][1]
    below = [cells for _, cells in lines[index + 1 : index + 1 + MOST_ROWS_DOWN_TO_A_LETTER]]
    corners = [k for k, text in enumerate(cells) if not (_column(text) or _letter(text))]
    for side in corners:
        if not (first := next((line for line in below if _letter(_cell(line, side))), None)):
            continue
        columns: dict[int, int] = {}
        for place in range(side + 1, len(cells)):
            # The numbers end at any other text, or at the letters of a grid beside this one.
            if not _column(cells[place]) and (cells[place] or _letter(_cell(first, place))):
                break
            columns |= {place: _column(cells[place])} if cells[place] else {}
        if len(set(columns.values())) == len(columns) > 1:
            yield Frame(side, columns)


def _body(lines: list[Line], top: int, frame: Frame) -> tuple[list[Line], dict[str, list[Line]]]:
    """The lines between the numbers and the first letter, and those of each lettered row."""

    def tops(index: int) -> bool:
        return any(one.side == frame.side for one in frames_at(lines, index))

    under: list[Line] = []
    rows: dict[str, list[Line]] = {}
    rest = [k for k in range(top + 1, len(lines)) if frame.texts(lines[k][1])]
    labels = [_cell(lines[k][1], frame.side) for k in rest]
    last = ""
    for step, (index, label) in enumerate(zip(rest, labels, strict=True)):
        number, cells = line = lines[index]
        if letter := _letter(label):
            if letter in rows and letter != last:
                raise InputError(f"row {number}: is a second row {letter} of the same grid")
            rows.setdefault(last := letter, []).append(line)
            continue
        if not rows:
            under.append(line)
            continue
        # A line with no letter starts the next grid, or is a note below this one, or goes on a row.
        next_letter = next(filter(None, map(_letter, labels[step:])), "")
        is_apart = number > rows[last][-1][0] + 1
        has_all_lines = len(rows[last]) >= max(map(len, rows.values()))
        if tops(index) and (label or is_apart or (next_letter in rows and has_all_lines)):
            break
        texts = frame.texts(cells)
        is_last_dose = not (label or next_letter) and parse_quantity(min(texts))
        is_title = (len(texts) == 1 and not is_last_dose) or texts == frame.texts(lines[top][1])
        is_last = not next_letter or next_letter in rows or tops(rest[step + 1])
        if is_last and (is_apart or (is_title and has_all_lines and (label or len(rows) > 1))):
            break
        if label:
            raise InputError(
                f"row {number}: '{label}' is no letter of a plate's row; correct it, or move that"
                " line under the grid's numbers, or away from the grid"
            )
        rows[last].append(line)
    return under, rows


def _wells(
    under: list[Line], rows: dict[str, list[Line]], frame: Frame
) -> tuple[Wells, list[tuple[str, Wells]]]:
    layers: list[Wells] = [{} for _ in range(max(map(len, rows.values())))]
    for letter, lines in rows.items():
        for layer, line in zip(layers, lines, strict=False):
            layer |= frame.wells(letter, line)
    wells, *others = layers
    extras = [("", layer) for layer in others if layer and not _repeats(layer, wells)]
    for line in under:
        label = _cell(line[1], frame.side)
        if others and not label:
            raise InputError(
                f"row {line[0]}: could belong to the grid's first row or to all of them; put each"
                " letter beside its row's first line, or a name such as dose beside this one"
            )
        every = {well: cell for letter in rows for well, cell in frame.wells(letter, line).items()}
        extras.append((label, {well: every[well] for well in wells if well in every}))
    return wells, extras


def _repeats(layer: Wells, first: Wells) -> bool:
    """As where every well is merged over its row's two lines."""
    return all(well in first and first[well][1] == text for well, (_, text) in layer.items())


def _refuse_strays(line: Line, frame: Frame) -> None:
    number, cells = line
    for place in range(frame.side + 1, frame.end + 1):
        text = _cell(cells, place)
        if text and place not in frame.columns and text != cells[frame.side]:
            raise InputError(
                f"row {number}: '{text}' is under none of the grid's numbers; number its column,"
                " or move it away from the grid"
            )


def _title(above: list[Line], frame: Frame) -> str:
    """The nearest text that stands alone above a grid. A merged title repeats in each cell."""
    for _, cells in reversed(above):
        if texts := frame.texts(cells):
            alone = texts.pop()
            return "" if texts or _letter(alone) else alone
    return ""


def _cell(cells: list[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""


def _letter(text: str) -> str:
    plain = normalize("NFKC", text).rstrip(".:)").upper()
    return plain if plain in WELL_ROWS else ""


def _column(text: str) -> int:
    """0 for text that is no column's number."""
    plain = text.removesuffix(".0")
    return int(plain) if plain.isdecimal() and len(plain) < 4 and int(plain) <= WELL_COLUMNS else 0
