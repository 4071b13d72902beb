"""Layouts as people type them, and the replicates and controls that settings name."""

import random
from pathlib import Path

import openpyxl
import pytest
import zarr

from support import write
from unclump.core.errors import InputError
from unclump.core.samples import Sample
from unclump.core.settings import DatasetSettings
from unclump.project.design import designed
from unclump.project.samples import Headers, as_configured

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WELLS = ("A01", "A02", "B01", "B02")
TREATMENTS = ["DMSO", "1,5 µM", "DMSO", "=drug"]


def samples(plates=("",), wells=WELLS):
    return [
        Sample(
            name=f"{plate}{well}_{site}",
            label=f"images/{plate}{well}_{site}.tif",
            extra={"well": well, "site": site} | ({"plate": plate} if plate else {}),
        )
        for plate in plates
        for well in wells
        for site in "12"
    ]


def design_of(text=None, rows=None, **settings):
    if text is not None:
        settings["layout"] = str(write(Path("layout.csv"), text))
    joined, _, experiment = designed(rows or samples(), DatasetSettings(images="x", **settings))
    return joined, experiment


def column(joined, name):
    return [sample.extra[name] for sample in joined[::2]]


LAYOUTS = {
    "long": 'well,treatment\nA01,DMSO\nA02,"1,5 µM"\nB01,DMSO\nB02,=drug\n',
    "typed": "\ufeffTitle\n\nWell ID;treatment\r\na1; DMSO\nA2;1,5 µM\n;\nB-1;DMSO\nr02c02;=drug",
    "split": "Row\tColumn\ttreatment\nA\t1\tDMSO\nA\t2.0\t1,5 µM\n2\t1\tDMSO\nb\t2\t=drug",
    "metadata": 'Metadata_Well,treatment\nA01,DMSO\nA02,"1,5 µM"\nB01,DMSO\nB02,=drug\n',
    "reversed": ',2,1\nB,=drug,DMSO\nA,"1,5 µM",DMSO\n,2,1\nNotes,seeded on Monday',
    "a spacer": ";;1;;2;\nA;;DMSO;;1,5 µM;A\nB;;DMSO;;=drug;B\n\nKey;x;y;z",
    "punctuated": ',1,2\nA.,DMSO,"1,5 µM"\nB:,DMSO,=drug',
    "a grid": ',1,2,3\nA,DMSO,"1,5 µM",\nB,DMSO,=drug,\nC,,,\n',
    "titled": "Experiment 7;;\n\n;Well;01;02;;notes\n;a;DMSO;1,5 µM;;x\n\n;b;DMSO;=drug",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_way_of_typing_a_layout_gives_the_same(name):
    joined, design = design_of(LAYOUTS[name], replicate="Well")
    assert column(joined, "treatment") == TREATMENTS
    assert (design.factors, design.replicate, design.notes) == (["treatment"], ["well"], [])


@pytest.mark.parametrize(
    "text",
    [
        "drug,1,2\nA,x,y\n,1,2\nB,x,y\n,3,4",
        "drug,1,2\nA,x,y\nA,1,2\n\nB,x,y\nB,3,4",
        "dose,1,2\nA,1,2\nB,3,4\ndrug,1,2\nA,x,y\nB,x,y",
        "drug,1,2\nA,x,y\nB,x,y\ndose,1,2\nA,1,2\nB,3,4",
        "drug\n,1,2\nA,x,y\nB,x,y\n\ndose:\n,1,2\nA,1,2\nB,3,4",
        "drug,1,2,,dose,1,2\nA,x,y,,A,1,2\nB,x,y,,B,3,4",
    ],
)
def test_several_grids_are_several_columns(text):
    joined, _ = design_of(text)
    assert (column(joined, "drug"), column(joined, "dose")) == (list("xyxy"), list("1234"))


@pytest.mark.parametrize("label", ["", "dose"])
@pytest.mark.parametrize("doses", [("1", "2"), ("0", "10 nM"), ("10", "20")])
def test_a_row_under_the_numbers_holds_for_each_well_below_it(label, doses):
    joined, _ = design_of(f",1,2\n{label},{','.join(doses)}\nA,x,x\nB,y,y")
    assert (column(joined, "treatment"), column(joined, "dose")) == (list("xxyy"), [*doses] * 2)


def test_one_dose_below_the_last_row_alone_is_no_remark():
    joined, _ = design_of(",1,2\nA,DMSO,DMSO\nB,x,y\n,10 nM,10 nM")
    assert column(joined, "dose") == ["", "", "10 nM", "10 nM"]


def test_any_grid_reads_as_it_was_typed():
    """Whichever rows and columns it has, and though its values look like letters or numbers."""
    rng = random.Random(0)
    for _ in range(300):
        letters = sorted(rng.sample("ABCDEFGH", rng.randint(1, 4)))
        numbers = sorted(rng.sample(range(1, 7), rng.randint(2, 4)))
        values = rng.choice(["123", "ABC", ["1", "2", "B", "x y", "0.5"]])
        depth, margin = rng.randint(1, 2), "," * rng.randint(0, 2)
        wells = {
            f"{letter}{number}": rng.choices(values, k=depth)
            for letter in letters
            for number in numbers
        }
        lines = [["drug", *map(str, numbers)]] + [
            [letter * (not k), *(wells[f"{letter}{number}"][k] for number in numbers)]
            for letter in letters
            for k in range(depth)
        ]
        text = "\n".join(margin + ",".join(line) for line in lines)
        joined, _ = design_of(text, samples(wells=wells))
        read = [list(sample.extra.values())[2:] for sample in joined[::2]]
        assert read == list(wells.values()), text


def test_a_workbook_with_a_384_well_grid_for_each_plate_and_merged_cells():
    book = openpyxl.Workbook()
    for title, drug in (("Plate 1", "x"), ("Plate 2", 0.5)):
        sheet = book.create_sheet(title)
        sheet.append([None, *range(1, 25)])
        for letter in "ABCDEFGHIJKLMNOP":
            sheet.append([letter, "DMSO", drug])
        sheet.merge_cells("C2:Y17")
    book.save("layout.xlsx")
    rows = samples(["1", "2"], ["A1", "P24"])
    joined, design = design_of(rows=rows, layout="layout.xlsx", replicate="well")
    assert column(joined, "treatment") == ["DMSO", "x", "DMSO", "0.5"]
    assert design.replicate == ["plate", "well"] and "764 entries" in design.notes[0]


def test_any_table_joins_by_file_name():
    joined, design = design_of("Image,mouse\nA01_1.tif,m1\na01_2.TIF,m2\n", replicate="mouse")
    assert [sample.extra["mouse"] for sample in joined[:3]] == ["m1", "m2", ""]
    assert design.factors == [] and "6 image(s) are not in" in design.notes[0]


def test_what_matches_nothing_or_may_mislead_is_reported():
    notes = " | ".join(design_of("well,drug\nA1,DMSO\nA2,dmso\nB1,x\nH12,x")[1].notes)
    assert "2 image(s) are not in layout.csv: B02_1, B02_2" in notes and "H12 (row 5)" in notes
    assert "'DMSO' and 'dmso'" in notes and "Each well counts as one replicate" in notes


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("well,drug\nA1,x\nA01,y", {}, "row 3: describes 'A01' otherwise than row 2"),
        ("well,drug\nC1,x", {}, "no row matches an image by well"),
        ("row,column,drug\n1,1,x\n0,0,y", {}, "row 3: counts from 0"),
        ("drug,dose\nx,1", {}, "needs a header"),
        ("well,site\nA1,1", {}, "adds no column"),
        (",1,2\nA,x,y\n,1,2\nA,1,2", {}, "row 3: is a second grid"),
        (",1,2\nA,x,y\nB,x,y\nA,x,x", {}, "layout.csv, row 4: is a second row A"),
        (",1,2\nA,x,y\nRow B,x,y\nC,x,y", {}, "row 3: 'Row B' is no letter"),
        (",1,2\nA,x,y\nB,x,y\ndose,0,10", {}, "row 4: 'dose' is no letter"),
        (",1,2,\nA,x,y,z", {}, "row 2: 'z' is under none of the grid's numbers"),
        (",1,2,3b,4\nA,x,y,z,z", {}, "row 2: 'z' is under none"),
        (",1,2\n,x,y\nA,1,2\n,x,y\nB,3,4", {}, "row 2: could belong to"),
        (",1,2\nA,,", {}, "no well filled in"),
        (",1,2\nA,x,y", {"rows": [Sample(name="a")]}, "the images have no 'well'"),
        (None, {"layout": "lost.csv"}, "there is no file"),
        (None, {"replicate": "mouse"}, "no column 'mouse', only image, well, site"),
        (None, {"markers": {"m": {"channel": 1, "negative": {"well": ["A1", "C1"]}}}}, "'C1'"),
        (None, {"markers": {"m": {"channel": 1, "negative": {"drug": "x"}}}}, "no column 'drug'"),
    ],
)
def test_a_fault_is_refused_with_its_cause(text, settings, cause):
    with pytest.raises(InputError, match=cause):
        design_of(text, **settings)


def test_controls_are_the_rows_that_have_every_value_named():
    marker = {"channel": 1, "negative": {"Dose": 0, "site": 1}, "positive": {"well": ["a2"]}}
    layout = write(Path("layout.csv"), "dose,1,2\nA,0.0,1\nB,0,1")
    settings = DatasetSettings(images="x", layout=str(layout), markers={"m": marker})
    controls = designed(samples(), settings).design.controls
    assert (controls["m"].negative, controls["m"].positive) == (
        ["A01_1", "B01_1"],
        ["A02_1", "A02_2"],
    )


def test_an_ome_zarr_plate_gives_its_wells():
    wells = [{"path": "B/2"}, {"path": "B/10"}]
    plate = zarr.create_group("plate.zarr", attributes={"ome": {"plate": {"wells": wells}}})
    image = {"ome": {"multiscales": [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}]}}
    for well in wells:
        field = plate.create_group(f"{well['path']}/0", attributes=image)
        field.create_array("0", shape=(20, 20), dtype="u1")
    file = Sample(name="p", files={"image": Path("plate.zarr")})
    rows = as_configured([file], DatasetSettings(images="x"), Headers(None), "datasets.d")
    joined, design = design_of(",2,10\nB,DMSO,drug", rows)
    assert {s.extra["well"]: s.extra["treatment"] for s in joined} == {"B02": "DMSO", "B10": "drug"}
    assert design.factors == ["treatment"]
