"""What a workbook holds beyond a CSV file: merged cells, formulas and formatting."""

import re
import tracemalloc
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from unclump.core.errors import InputError
from unclump.io.tables import read_table
from unclump.io.tables.layouts import read_layout
from unclump.io.tables.sheets import change_row

SHEET = [["image", "split", "dose"], ["a", "test", 10], ["b", None, 5], ["c", None, 1]]


def workbook(tmp_path, rows=SHEET, merged=(), formatted=(), notes=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    for place in formatted:
        book.active[place].font = Font(bold=True)
    book.create_sheet("notes").append(notes)
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, re.sub(old, new, text))


def column(path, name):
    return [row.cells[name] for row in read_table(path, ["image"])]


def test_merged_cells_fill_their_rows(tmp_path):
    assert column(workbook(tmp_path, merged=["B2:B3"]), "split") == ["test", "test", ""]


def test_a_title_and_a_header_may_be_merged_across_columns(tmp_path):
    rows = [["My plate"], ["image", "note"], ["a", "dim"], ["b", None, "torn"]]
    assert column(workbook(tmp_path, rows, ["A1:C1", "B2:C2", "B3:C3"]), "note") == ["dim", "torn"]
    with pytest.raises(InputError, match="two columns named 'note'"):
        column(workbook(tmp_path, [*rows, ["c", "dim", "torn"]], ["B2:C2"]), "note")


@pytest.mark.parametrize(
    ("saved", "is_calculated", "value"),
    [
        ("><f>C2/2</f><v/>", False, None),  # openpyxl
        ("><f>C2/2</f><v>0</v>", False, None),  # XlsxWriter
        (' t="str"><f>C2/2</f>', True, None),
        ("><f>C2/2</f><v>5</v>", True, "5"),
        ("><f>C2-10</f><v>0</v>", True, "0"),
        (' t="str"><f>""</f><v></v>', True, ""),
    ],
)
def test_a_formula_needs_its_saved_value(tmp_path, saved, is_calculated, value):
    path = workbook(tmp_path, [*SHEET[:2], ["b", None, "=C2/2"]], notes=["=1+1"])
    rewrite(path, r'<c r="C3".*?</c>', f'<c r="C3"{saved}</c>')
    if is_calculated:
        rewrite(path, 'fullCalcOnLoad="1"', "")
    if value is not None:
        assert column(path, "dose") == ["10", value]
        return
    for read in lambda: column(path, "dose"), lambda: read_layout(path, ["image"], []):
        with pytest.raises(InputError, match="a.xlsx, worksheet 'Sheet', cell C3: has a formula"):
            read()


def test_a_formatted_cell_far_away_costs_nothing(tmp_path):
    path = workbook(tmp_path, formatted=["XFD1", "A1048576", "XFD1048576"])
    tracemalloc.start()
    assert len(read_layout(path, ["image"], [])) == 3
    change_row(path, None, [{"image": "d"}])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [row.number for row in read_table(path, ["image"])] == [2, 3, 4, 5] and peak < 30e6


def test_editing_keeps_what_merged_cells_showed(tmp_path):
    path = workbook(tmp_path, merged=["B2:B3", "C3:C4"])
    change_row(path, 4, [{"dose": "7"}])
    assert column(path, "dose") == ["10", "5", "7"]
    change_row(path, 2, [{"scene": "1"}, {"scene": "2"}])
    assert column(path, "image") == ["a", "a", "b", "c"]
    assert column(path, "split") == ["test", "test", "test", ""]
    assert column(path, "scene") == ["1", "2", "", ""]


def test_a_new_column_leaves_unnamed_notes_alone(tmp_path):
    path = workbook(tmp_path, [["image"], ["a"], ["b", "dim"]])
    change_row(path, 2, [{"annotation": "a.zip"}])
    assert (column(path, "annotation"), column(path, "")) == (["a.zip", ""], ["", "dim"])
