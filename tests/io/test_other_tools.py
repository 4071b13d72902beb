"""Pascal VOC, TrackMate, QuPath's groups, unknown XML, and exports from a split stack."""

import json

import numpy as np
import pytest
import tifffile
from roifile import roiread

import unclump
from support import disk, objects_of, rows_of, write
from unclump.core.errors import InputError
from unclump.core.samples import ReadOptions, Sample
from unclump.io.annotations.coco import write_coco
from unclump.io.annotations.reading import images_named_in
from unclump.pipeline.steps import exports

SHAPE = (60, 80)
BOX = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"


def voc(tmp_path, *objects, size=(80, 60)):
    entries = "".join(f"<object><name>{name}</name>{box}</object>" for name, box in objects)
    size = "<size><width>{}</width><height>{}</height></size>".format(*size)
    text = f"<annotation><filename>a.jpg</filename>{size}{entries}</annotation>"
    return write(tmp_path / "a.xml", text)


@pytest.mark.parametrize("size", [(80, 60), (0, 0)])
def test_a_voc_box_is_a_dot_with_its_class(tmp_path, size):
    part = f"<part><name>nucleus</name>{BOX.format(1, 1, 3, 3)}</part>"
    boxes = ("WBC", part + BOX.format(10, 20, 21, 25)), ("RBC", BOX.format(70.5, 0, 80, 9))
    found = unclump.read_annotation(path := voc(tmp_path, *boxes, size=size), SHAPE, "a.png")
    assert found.points.tolist() == [[15, 22], [74.75, 4]] and list(found.classes) == ["WBC", "RBC"]
    assert images_named_in(path) == ["a.jpg"] and not len(unclump.read_annotation(voc(tmp_path)))


def test_a_voc_file_that_does_not_fit_is_refused(tmp_path):
    good = "a", BOX.format(1, 1, 9, 9)
    for objects, options, message in [
        ([good, ("b", "<polygon/>")], {}, "object 2: has no box"),
        ([("a", BOX.format(1, "", 9, 9))], {}, "object 1: ymin is empty"),
        ([good], {"shape": (30, 40)}, "80×60 image"),
        ([good], {"image": "b.jpg"}, "no image named b.jpg"),
    ]:
        with pytest.raises(InputError, match=message):
            unclump.read_annotation(voc(tmp_path, *objects), **options)


def test_unknown_xml_is_told_what_is_read(tmp_path):
    with pytest.raises(InputError, match="unknown kind of XML.*Cell Counter and Pascal VOC"):
        unclump.read_annotation(write(tmp_path / "a.xml", "<TrackMate><Model/></TrackMate>"))


def movie(tmp_path):
    """Pixels of 0.5 µm, and planes 2 µm apart."""
    metadata = {"axes": "TZYX", "unit": "um", "spacing": 2}
    pixels = np.zeros((3, 4, *SHAPE), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(2, 2), metadata=metadata)
    return tmp_path / "a.tif"


SPOTS = np.array([[10, 20, 1, 0], [70, 50, 3, 2], [30, 5, 0, 2]])  # x, y, z, frame


def spot_table(tmp_path, unit, steps):
    lines = ["LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME,VISIBILITY"]
    if unit:
        lines += ["Label,Spot ID,Track ID,X,Y,Z,T,Frame,Visibility"] * 2
        lines += [f",,,({unit}),({unit}),({unit}),(sec),,"]
    for k, (x, y, z, t) in enumerate(SPOTS * (*steps, 1)):
        lines.append(f"ID{k},{k},,{x},{y},{z},{30 * t},{t:g},1")
    return write(tmp_path / "a.csv", "\n".join([*lines, "ID9,9,,1,1,0,0,2,0"]))


@pytest.mark.parametrize(
    ("unit", "steps"),
    [
        ("micron", (0.5, 0.5, 2)),
        ("µm", (0.5, 0.5, 2)),
        ("nm", (500, 500, 2000)),
        ("pixel", (1,) * 3),
    ],
)
def test_trackmates_spots_lie_in_their_frames_and_planes(tmp_path, caplog, unit, steps):
    path, image = spot_table(tmp_path, unit, steps), movie(tmp_path)
    solid = unclump.read_annotation(path, image=image, plane={"T": 2}, stack="volume")
    flat = unclump.read_annotation(path, image=image, plane={"T": 2, "Z": 3})
    np.testing.assert_allclose(flat.points, SPOTS[1:2, :2])
    np.testing.assert_allclose(solid.points, SPOTS[1:, :3])
    assert "1 spot(s) were filtered out" in caplog.text


def test_trackmates_older_table_has_one_header(tmp_path):
    path = spot_table(tmp_path, "", (1, 1, 0))
    assert unclump.read_annotation(path, SHAPE, plane={"T": 0}).points.tolist() == [[10, 20]]
    write(path, path.read_text().replace("ID0,0,,10,", "ID0,0,,ten,"))
    with pytest.raises(InputError, match="row 2: x is 'ten'"):
        unclump.read_annotation(path, SHAPE, plane={"T": 0})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["Annotation,Points,1,", "Annotation,Points,120,"], "row 3: stands for 120 points"),
        (["Cell,Polygon,,", "Annotation,Points,2,"], "row 3: stands for 2 points"),
        (["Annotation,Points,,"], "row 2: stands for any number of points"),
        (["Annotation,Polygon,NaN,300"], "row 2: stands for 300 detections"),
        (["Annotation,Points,1,0"], None),
        (["Annotation,Polygon,,300", "Cell,Polygon,,"], None),
    ],
)
def test_a_qupath_row_for_many_points_is_refused(tmp_path, rows, message):
    header = "Centroid X px,Centroid Y px,Object type,ROI,Num points,Num Detections"
    path = write(tmp_path / "a.csv", "\n".join([header, *(f"5,5,{row}" for row in rows)]))
    if message:
        with pytest.raises(InputError, match=message):
            unclump.read_annotation(path)
    else:
        assert len(unclump.read_annotation(path)) == 1


CELLS = objects_of([disk(SHAPE, 20, 30, 6), disk(SHAPE, 60, 10, 5)])


@pytest.mark.parametrize("plane", [{"T": 2}, {"Z": 1}, {"T": 2, "Z": 1}])
def test_exports_of_a_split_stack_keep_their_plane(tmp_path, plane):
    """The other axis is projected."""
    image = movie(tmp_path)
    sample = Sample(name="a", files={"image": image}, reading=ReadOptions(plane=plane))
    files = {"rois": "a.zip", "qupath": "a.geojson", "napari": "a.csv"}
    for tool, name in files.items():
        exports.WRITERS[tool](tmp_path / name, CELLS, exports._plane(sample, tool))
    first = dict.fromkeys(plane, 0)
    write_coco(
        tmp_path / "a.json", [("a.tif", CELLS[:0], first), ("a.tif", CELLS, plane)], ["object"]
    )

    t, z = plane.get("T", 0), plane.get("Z", 0)
    roi, row = roiread(tmp_path / "a.zip")[0], rows_of(tmp_path / "a.csv")[0]
    assert (roi.t_position, roi.z_position) == (t and t + 1, z and z + 1)
    assert [float(row[f"axis-{k}"]) for k in range(4)] == [t, z, 30, 20]
    feature = json.loads((tmp_path / "a.geojson").read_text())["features"][0]
    assert feature["geometry"]["plane"] == {"c": -1, "z": z, "t": t}
    for name in *files.values(), "a.json":
        own, other = (
            unclump.read_annotation(tmp_path / name, image=image, plane=p) for p in (plane, first)
        )
        assert own.points.tolist() == CELLS.points.tolist() and not len(other)
