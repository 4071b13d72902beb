"""Every file of a folder is a sample, an annotation, or passed over with a reason."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from support import images, rows_of, write
from unclump.core.errors import InputError, Problems
from unclump.io.images.listing import list_images
from unclump.io.tables.sheets import read_sheet
from unclump.project.headers import Headers
from unclump.project.notes import notes_on
from unclump.project.starter import start

GUIDS = [f"{k}94C24BD-45E4-450A-9919-257C714278F7"[-36:].rjust(36, "E") for k in range(9)]


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def started():
    said = "\n".join(start(Path("new"), Path("data"), None, None))
    problems = Problems()
    samples = read_sheet(Path("new/samples.csv"), problems)
    assert not problems
    return said, samples


PLATES = {
    "ImageXpress": (
        [
            f"my_exp_B03_s{s}_w{w}{t}{GUIDS[2 * s + w]}.TIF"
            for s in (1, 2)
            for w in (1, 2)
            for t in ("", "_thumb")
        ],
        ["1", "2"],
        [],
    ),
    "ImageXpress ": (
        [
            f"TimePoint_1/{z}p_B03_s{s}_w1.tif"
            for s in (1, 2)
            for z in ("", "ZStep_0/", "ZStep_1/", "ZStep_2/")
        ],
        ["1"],
        ["1", "2"],
    ),
    "Opera": (
        [
            f"Images/r02c03f0{s}p0{z}-ch{c}sk1fk1fl1.tiff"
            for s in (1, 2)
            for z in (1, 2, 3)
            for c in (1, 2)
        ],
        ["1", "2"],
        ["01", "02", "03"],
    ),
    "Incucyte": (
        [f"VID7_{c}_B03_{s}_2024y03m01d_12h00m.tif" for s in (1, 2) for c in ("green", "phase")],
        ["green", "phase"],
        [],
    ),
    "Incucyte ": ([f"My cells_B03_{s}_00d04h00m.tif" for s in (1, 2)], [], []),
    "Cytation": (
        [
            f"B03_01_{n}_{s}_{c}_001.tif"
            for s in (1, 2)
            for n, c in ((1, "DAPI"), (2, "Bright Field"))
        ],
        ["Bright Field", "DAPI"],
        [],
    ),
}


@pytest.mark.parametrize("instrument", PLATES)
def test_init_knows_a_plate_imagers_names(instrument):
    names, channels, planes = PLATES[instrument]
    images(*names)
    said, samples = started()
    assert [(s.extra["well"], int(s.extra["site"])) for s in samples] == [("B03", 1), ("B03", 2)]
    assert [(s.reading.channel_files, s.reading.z_files) for s in samples] == [
        (channels, planes)
    ] * 2
    assert instrument.strip() in said and "1 well: B03" in said and "2 sites" in said
    used = {path.resolve() for sample in samples for path in sample.files.values()}
    assert all(
        (Path("data", name).resolve() in used) != (f"Not used: data/{name}" in said)
        for name in names
    )


def test_a_star_that_goes_with_the_channel_joins_and_any_other_parts():
    images(
        *PLATES["Cytation"][0], *(f"{day}_A1_w{w}.tif" for day in ("mon", "tue") for w in (1, 2))
    )
    for pattern in ("{well}_01_*_{site}_{channel}_001.tif", "*_{well}_w{channel}.tif"):
        samples = list_images(f"data/{pattern}").samples
        assert [len(sample.reading.channel_files) for sample in samples] == [2, 2]


def test_well_matches_a_wells_name_unless_no_file_has_one():
    images("2024_03_exp_A01_s1_w1.tif", "2024_03_exp_AB12_s1_w1.tif", "other/a_ctrl_s1_w1.tif")
    pattern = "{plate}_{well}_s{site}_w{channel}.tif"
    fields = [(s.extra["plate"], s.extra["well"]) for s in list_images(f"data/{pattern}").samples]
    assert fields == [("2024_03_exp", "A01"), ("2024_03_exp", "AB12")]
    assert list_images(f"data/other/{pattern}").samples[0].extra["well"] == "ctrl"


DERIVED = [
    "a_flows.tif",
    "a_cp_output.tif",
    "a_Object Identities.tif",
    "a_outlines.tif",
    "thumbs/a.tif",
]


@pytest.mark.parametrize("pattern", ["data", "data/**/*.tif"])
def test_other_tools_outputs_are_passed_over_with_a_reason(pattern):
    images("a.tif", "b_outlines.tif", "a_masks.tif", *DERIVED)
    write(Path("data/notes.txt"), "")
    samples, passed_over = list_images(pattern)
    assert [sample.label for sample in samples] == ["data/a.tif", "data/b_outlines.tif"]
    assert set(passed_over) == {
        Path("data", name) for name in ("a_masks.tif", "notes.txt", *DERIVED)
    }


def test_init_pairs_the_masks_among_them_and_lists_many_in_a_table():
    images("a.tif", *DERIVED, *(f"{k}_thumb.tif" for k in range(30)))
    tifffile.imwrite("data/a_masks.tif", np.pad(np.ones((5, 5), np.uint8), (5, 10)))
    said, (sample,) = started()
    assert sample.files["annotation"].name == "a_masks.tif" and "Not used: 31 like" in said
    assert len(rows_of("new/passed_over.csv")) == 35


def test_a_mask_is_no_channel_and_two_files_for_one_channel_are_refused():
    images("A1_w1.tif", "A1_w2.tif", "A1_w1_masks.tif", *(f"B1_w1{guid}.tif" for guid in GUIDS[:2]))
    assert list_images("data/A{n}_w{channel}.tif").samples[0].reading.channel_files == ["1", "2"]
    with pytest.raises(InputError, match="the same channel and plane"):
        list_images("data/B{n}_w{channel}.tif")


def test_init_gives_each_scene_a_row_and_pairs_one_by_its_number():
    Path("data").mkdir()
    with tifffile.TiffWriter("data/a.ome.tif") as tiff:
        for side in (20, 30):
            tiff.write(np.zeros((side, side), np.uint8))
    for name in ("a.csv", "a_scene2.csv"):
        write(Path("data", name), "x,y\n25,25\n")
    said, samples = started()
    assert [(s.extra["scene"], s.annotated) for s in samples] == [("1", False), ("2", True)]
    assert "a.csv: its image has several scenes" in said and "To fix" not in said


def test_channels_that_are_counted_as_images_are_pointed_out():
    images("A1_s1_w1.tif", "A1_s1_w2.tif")
    (line,) = notes_on({"d": list_images("data")}, Headers(None)).lines
    assert "data/A1_s1_w{channel}.tif would join them" in line
