"""Units, rows and formats of tables of dots."""

import numpy as np
import openpyxl
import pytest
from scipy import ndimage

import unclump
from support import write
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.io.annotations.dots import write_dots
from unclump.io.annotations.reading import images_named_in, read_objects
from unclump.io.images.scenes import ImageInfo
from unclump.io.tables import read_table

SHAPE = (240, 300)
DOTS = np.random.default_rng(0).integers(8, (292, 232), (40, 2))


def field(sign=1):
    spots = np.zeros(SHAPE)
    spots[DOTS[:, 1], DOTS[:, 0]] = 3000 * sign
    noise = np.random.default_rng(1).normal(100, 2, SHAPE)
    return (ndimage.gaussian_filter(spots, 3) + noise)[..., None]


def calibrated(size, image):
    return ImageInfo(SHAPE, "a.tif", size, size, "um", pixels=lambda: image)


def table(tmp_path, points, header="x,y", row="{x:.4f},{y:.4f}"):
    lines = [row.format(n=n, x=x, y=y) for n, (x, y) in enumerate(points, 1)]
    return write(tmp_path / "a.csv", "\n".join([header, *lines]))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("size", [0.3, 0.83, 0.97, 1.04, 1.4])
@pytest.mark.parametrize("unit", ["px", "um", "mm"])
def test_unnamed_units_are_those_that_put_the_dots_on_the_cells(tmp_path, unit, size, sign):
    width = {"px": 1, "um": size, "mm": size / 1000}[unit]
    found = read_objects(table(tmp_path, DOTS * width), calibrated(size, field(sign)))
    np.testing.assert_allclose(found.points, DOTS, atol=0.2)


def test_pixels_in_a_corner_stay_pixels_even_if_fiji_measured_them(tmp_path):
    corner = DOTS[(DOTS < (180, 140)).all(axis=1)]
    path = table(tmp_path, corner, " ,Area,X,Y", "{n},0,{x},{y}")
    np.testing.assert_allclose(read_objects(path, calibrated(0.65, field())).points, corner)


def test_a_stray_dot_does_not_turn_pixels_into_microns(tmp_path):
    with pytest.raises(InputError, match="row 42: .* outside"):
        read_objects(table(tmp_path, [*DOTS, (400, 5)]), calibrated(2, field()))


def test_a_unit_that_the_image_cannot_decide_is_refused(tmp_path):
    with pytest.raises(InputError, match="x_px and y_px, or else x_um and y_um"):
        read_objects(table(tmp_path, DOTS * 0.9), calibrated(0.9, field(0)))


def test_fijis_inches_need_the_images_resolution(tmp_path):
    path = table(tmp_path, DOTS / 96, " ,Area,X,Y", "{n},0,{x:.3f},{y:.3f}")
    facts = ImageInfo(SHAPE, stated_um=25_400 / 96, stated_unit="inch")
    np.testing.assert_allclose(read_objects(path, facts).points, DOTS, atol=0.05)
    with pytest.raises(InputError, match="heaped"):
        read_objects(path, ImageInfo(SHAPE))
    np.testing.assert_allclose(read_objects(table(tmp_path, DOTS), facts).points, DOTS)


def test_exported_tables_are_pixels_whatever_the_image_suggests(tmp_path):
    facts, points = calibrated(0.5, field()), DOTS / 2
    write_dots(tmp_path / "a.csv", Objects.of(SHAPE, points))
    np.testing.assert_allclose(read_objects(tmp_path / "a.csv", facts).points, points)
    path = table(tmp_path, points, "sample,image,object,x,y,score", "a,a.tif,{n},{x},{y},1")
    np.testing.assert_allclose(read_objects(path, facts).points, points)


@pytest.mark.parametrize(
    ("header", "points"),
    [
        ("X (mm),Y (mm)", DOTS * 0.0005),
        ("x [nm],y [nm]", DOTS * 500),
        ("Centroid X µm,Centroid Y µm", (DOTS + 0.5) * 0.5),
        ("Centroid X px,Centroid Y px", DOTS + 0.5),
        ("Location_Center_X,Location_Center_Y", DOTS),
    ],
)
def test_columns_that_name_their_unit(tmp_path, header, points):
    found = unclump.read_annotation(table(tmp_path, points, header), SHAPE, pixel_size_um=0.5)
    np.testing.assert_allclose(found.points, DOTS, atol=1e-6)


@pytest.mark.parametrize("word", ["Max", "Min", "SD", "Sum", "Mean"])
@pytest.mark.parametrize(
    "text",
    [
        "x,y,annotator\n1,2,{0}\n3,4,Ann\n9,9,{0}\n",
        "annotator,x,y\n{0},1,2\n{0},3,4\n{0},9,9\n",
        "annotator,x,y\nAnn,1,2\nAnn,3,4\n{0},9,9\nTotal,,\n",
        "label,x,y\nAnn,1,2\nAnn,3,4\n{0},9,9\n",
        "n,x,y\n1,1,2\n2,3,4\n3,9,9\n{0},5,5\n",
        " ,Label,X,Y\n1,,1,2\n2,,3,4\n3,,9,9\n4,{0},5,5\n",
        "annotator,x,y\nAnn,1,2\nAnn,3,4\nAnn,9,9\nTotal,13,15\n",
    ],
)
def test_a_summary_row_is_known_by_its_own_label(tmp_path, text, word):
    found = unclump.read_annotation(write(tmp_path / "a.csv", text.format(word)))
    assert found.points.tolist() == [[1, 2], [3, 4], [9, 9]]


@pytest.mark.parametrize(
    "text",
    [
        " ,Label,X,Y\n1,f1.tif:0001-0002,1,2\n2,f11.tif,3,4\n3,f1.tif:0005-0006,5,6\n",
        "Image,x,y\nMAX_f1.tif,1,2\nf11.tif,3,4\nMAX_f1.tif,5,6\n",
        "ImageNumber,FileName_DNA,x,y\n1,f1.tif,1,2\n2,f11.tif,3,4\n1,f1.tif,5,6\n",
    ],
)
def test_one_table_serves_several_images(tmp_path, text):
    path = write(tmp_path / "a.csv", text)
    assert unclump.read_annotation(path, image="day 1/f1.tif").points.tolist() == [[1, 2], [5, 6]]
    assert len(images_named_in(path)) == 2
    for image, message in (None, "describes 2 images"), ("f2.tif", "no image named f2.tif"):
        with pytest.raises(InputError, match=message):
            unclump.read_annotation(path, image=image)


def test_images_that_are_only_numbered_are_not_merged(tmp_path):
    text = "ImageNumber,Location_Center_X,Location_Center_Y\n1,1,2\n2,3,4\n"
    with pytest.raises(InputError, match="2 images"):
        unclump.read_annotation(write(tmp_path / "a.csv", text), image="a.tif")


def test_qupaths_annotations_are_not_among_its_cells(tmp_path):
    text = "Object type\tClassification\tCentroid X px\tCentroid Y px\n"
    path = write(tmp_path / "a.tsv", f"{text}Annotation\t\t9\t9\nCell\tPositive\t2.5\t3.5\n")
    (cell,) = unclump.read_annotation(path)
    assert (cell.x, cell.y, cell.class_name) == (2, 3, "Positive")


@pytest.mark.parametrize("rows", ["10.5;20\n1,200;15", "10,5;20\n1.200;15"])
def test_a_thousands_separator_beside_decimals_is_refused(tmp_path, rows):
    with pytest.raises(InputError, match="row 3: .* thousands separator"):
        unclump.read_annotation(write(tmp_path / "a.csv", f"x;y\n{rows}"))


def test_a_dot_saved_twice_is_one_dot(tmp_path, caplog):
    assert len(unclump.read_annotation(table(tmp_path, [*DOTS, *DOTS[:3]]))) == len(DOTS)
    assert "3 mark(s) were saved twice" in caplog.text


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_read_like_a_csv_file(tmp_path):
    rows = [["Well A1"], [], ["X", "Y", "Class"], [1.5, 2, 1.0], [3, 4, "007"]]
    path = workbook(tmp_path / "a.xlsx", notes=[["by eye"]], dots=rows)
    found = unclump.read_annotation(path)
    assert (found.points.tolist(), list(found.classes)) == ([[1.5, 2], [3, 4]], ["1", "007"])
    assert [row.number for row in read_table(path, ["class"])] == [4, 5]
    with pytest.raises(InputError, match="'one' and 'two' each hold"):
        unclump.read_annotation(workbook(path, one=rows, two=rows))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_in_another_encoding_is_told_how_to_be_saved(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("x,y,class\n1,2,größe\n", encoding)
    with pytest.raises(InputError, match="CSV UTF-8"):
        unclump.read_annotation(tmp_path / "a.csv")
