"""Which marks are cells, what shape they have, and which plane they lie in."""

import json

import numpy as np
import pytest
import tifffile
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi, roiwrite

import unclump
from support import disk, write
from unclump.core.errors import InputError
from unclump.io.annotations.reading import (
    annotated_planes,
    holds_rois,
    images_named_in,
    read_objects,
)
from unclump.io.annotations.regions import read_region
from unclump.io.images.scenes import ImageInfo

SHAPE = (200, 240)
DOTS = [(20, 20), (40, 30), (30, 50)]


def rectangle(left, top, width, height, **options):
    sides = {"left": left, "top": top, "right": left + width, "bottom": top + height}
    return ImagejRoi(**{"roitype": ROI_TYPE.RECT, "version": 228, **sides, **options})


def oval(*box, **options):
    return rectangle(*box, roitype=ROI_TYPE.OVAL, **options)


def through(points, roitype=ROI_TYPE.POINT, **options):
    roi = ImagejRoi.frompoints(points, name="")
    for name, value in {"roitype": roitype, **options}.items():
        setattr(roi, name, value)
    return roi


def roi_set(tmp_path, *rois):
    roiwrite(tmp_path / "a.zip", rois, name=[str(k) for k in range(len(rois))], mode="w")
    return tmp_path / "a.zip"


def photograph(tmp_path, overlay=(), selection=None):
    metadata = {"Overlays": [roi.tobytes() for roi in overlay]} if overlay else {}
    metadata |= {"ROI": selection.tobytes()} if selection else {}
    pixels = np.random.default_rng(0).integers(1, 255, SHAPE, np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata=metadata)
    return tmp_path / "a.tif"


def json_file(tmp_path, content):
    return write(tmp_path / "a.json", json.dumps(content))


SCALE_BAR = rectangle(150, 180, 60, 4, name="|SB|")


@pytest.mark.parametrize(
    ("overlay", "selection"),
    [
        ([SCALE_BAR, rectangle(150, 160, 40, 16, subtype=ROI_SUBTYPE.TEXT, text="5 µm")], None),
        ([rectangle(150, 180, 60, 4, fill_color=b"\xff" * 4)], None),
        ([], rectangle(10, 10, 20, 20)),
        ([SCALE_BAR], oval(10, 10, 20, 20)),
        ([], through(DOTS[:1])),
    ],
)
def test_a_scale_bar_or_a_leftover_selection_is_no_annotation(tmp_path, overlay, selection):
    path = photograph(tmp_path, overlay, selection)
    assert not holds_rois(path)
    for name in (None, str(path)):
        with pytest.raises(InputError, match="no ROIs of cells"):
            read_objects(path, ImageInfo(SHAPE, name))


def test_cells_beside_a_scale_bar_and_a_selection_count(tmp_path):
    path = photograph(tmp_path, [SCALE_BAR, through(DOTS)], oval(100, 100, 20, 20))
    found = unclump.read_annotation(path)
    assert holds_rois(path) and len(found) == 3 and found.region is None


def test_a_selection_is_a_region_where_it_is_named_as_one(tmp_path):
    assert (
        read_region(photograph(tmp_path, [], rectangle(5, 5, 20, 30)), ImageInfo(SHAPE)).sum()
        == 600
    )


@pytest.mark.parametrize(
    ("rois", "cells", "region"),
    [
        ([through(DOTS), rectangle(10, 10, 60, 60)], 3, 3600),
        ([through(DOTS), rectangle(10, 10, 60, 60), rectangle(100, 100, 50, 50)], 3, 6100),
        ([rectangle(100, 100, 50, 50)], 0, 2500),
        ([oval(20, 20, 12, 12), rectangle(10, 10, 60, 60)], 1, 3600),
        ([through(DOTS), oval(0, 0, 70, 70)], 3, 3852),
        ([through(DOTS), rectangle(100, 100, 12, 12)], 4, None),
        ([rectangle(x, 100, 45, 45) for x in range(0, 200, 45)], 5, None),
        ([through(DOTS), oval(14, 14, 12, 12), oval(14, 14, 12, 12)], 3, None),
    ],
)
def test_regions_are_told_from_cells(tmp_path, rois, cells, region):
    found = unclump.read_annotation(roi_set(tmp_path, *rois), SHAPE)
    assert len(found) == cells
    assert (None if found.region is None else found.region.sum()) == region


def spline(nodes):
    return through(nodes, ROI_TYPE.POLYGON, options=ROI_OPTIONS.SPLINE_FIT)


def composite(*path):
    return rectangle(10, 10, 80, 80, multi_coordinates=np.float32(path), shape_roi_size=len(path))


@pytest.mark.parametrize(
    ("roi", "area_in_imagej"),
    [
        (spline([(50, 10), (90, 50), (50, 90), (10, 50)]), 4876),
        (spline([(20, 20), (30, 22), (120, 40), (60, 50), (25, 90)]), 2280),
        (rectangle(10, 10, 50, 30, rounded_rect_arc_size=20), 1416),
        (rectangle(10, 10, 50, 30, rounded_rect_arc_size=44), 1220),
        (composite(0, 10, 10, 2, 90, 10, 90, 90, 3, 50, 60, 30, 90, 10, 70, 4), 4376),
    ],
)
def test_curved_outlines_have_imagejs_areas(tmp_path, roi, area_in_imagej):
    (cell,) = unclump.read_annotation(roi_set(tmp_path, roi), SHAPE)
    assert cell.area == pytest.approx(area_in_imagej, rel=0.01)


def feature(kind, coordinates, object_type="annotation", **geometry):
    geometry |= {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"objectType": object_type}}


def triangle(x, y):
    return [[x, y], [x + 12, y], [x, y + 12]]


def test_marks_added_by_hand_beside_qupaths_detections_count(tmp_path):
    detections = [feature("Polygon", [triangle(x, 10)], "cell") for x in (10, 40)]
    by_hand = [feature("MultiPoint", [[90, 90], [13, 13]]), feature("Polygon", [triangle(70, 10)])]
    found = unclump.read_annotation(json_file(tmp_path, detections + by_hand), SHAPE)
    assert (len(found), len(found.outlined)) == (4, 3)


def coco(tmp_path, name="a.png", **entry):
    image = {"id": 1, "file_name": name, "height": SHAPE[0], "width": SHAPE[1]}
    entry |= {"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20]}
    return json_file(tmp_path, {"images": [image], "annotations": [entry]})


SQUARE = [10, 10, 30, 10, 30, 30, 10, 30]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("polygons", "area"), [([[]], None), ([[5, 5, 6, 6], SQUARE], 400)])
def test_coco_polygons_that_enclose_nothing(tmp_path, polygons, area):
    (cell,) = unclump.read_annotation(coco(tmp_path, segmentation=polygons))
    assert (cell.x, cell.y, cell.area) == (19.5, 19.5, area)


@pytest.mark.parametrize("polygons", [[SQUARE], []])
def test_a_coco_crowd_is_left_out_of_the_region(tmp_path, polygons):
    found = unclump.read_annotation(coco(tmp_path, segmentation=polygons, iscrowd=1))
    assert len(found) == 0 and (~found.region).sum() == (~found.region[10:30, 10:30]).sum() == 400


@pytest.mark.parametrize("listed", ["a.png", "C:\\data\\A.tif", "a_png.rf.3f9c.jpg"])
def test_a_coco_file_serves_only_the_image_that_it_names(tmp_path, listed):
    path = coco(tmp_path, listed)
    assert len(unclump.read_annotation(path, image="plate/a.png")) == 1
    assert images_named_in(path) == [listed]
    for other in ("b.png", "a2.png", "b_a.png"):
        with pytest.raises(InputError, match=f"no image named {other}"):
            unclump.read_annotation(path, image=other)


def test_labelmes_shapes(tmp_path):
    shapes = [
        {"label": "a", "shape_type": "rectangle", "points": [[30, 20], [10, 10]], "group_id": 1},
        {"label": "a", "shape_type": "rectangle", "points": [[40, 10], [50, 20]], "group_id": 1},
        {"label": "b", "shape_type": "circle", "points": [[100, 100], [106, 108]]},
        {"label": "b", "shape_type": "point", "points": [[60.5, 70.5]]},
        {"label": "b", "shape_type": "line", "points": [[0, 0], [9, 9]]},
    ]
    path = json_file(tmp_path, {"shapes": shapes, "imagePath": "../a.png"})
    found = unclump.read_annotation(path, SHAPE, image="a.png")
    assert [(o.class_name, o.area) for o in found] == [("a", 300), ("b", 316), ("b", None)]
    assert found.points[2].tolist() == [60, 70] and images_named_in(path) == ["../a.png"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", "<annotations><image name='a.png'/></annotations>", "CVAT.*COCO"),
        ("a.csv", "index,vertex-index,axis-0,axis-1\n0,0,1,1", "row 2: shape-type"),
        ("a_seg.npy", "", "pickle.*export the masks"),
    ],
)
def test_a_refusal_says_what_is_needed(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        unclump.read_annotation(write(tmp_path / name, text))


# Each of these puts one dot at T=0 Z=1, and two at T=2 Z=0, in a stack of these axes.
AXES = {"C": 2, "T": 4, "Z": 3}
SLICES = [4, 13, 14]


def roi_slices(tmp_path):
    return roi_set(tmp_path, *(through([d], position=n) for d, n in zip(DOTS, SLICES, strict=True)))


def roi_hyperstack(tmp_path):
    first = through(DOTS[:1], c_position=2, z_position=2, t_position=1)
    return roi_set(tmp_path, first, through(DOTS[1:], z_position=1, t_position=3))


def point_positions(tmp_path):
    roi = through(DOTS, counters=np.zeros(3, np.uint8), counter_positions=np.uint32(SLICES))
    return roi_set(tmp_path, roi)


def cell_counter(tmp_path):
    marker = "<Marker><MarkerX>{}</MarkerX><MarkerY>{}</MarkerY><MarkerZ>{}</MarkerZ></Marker>"
    markers = "".join(marker.format(*dot, n) for dot, n in zip(DOTS, SLICES, strict=True))
    text = f"<a><Marker_Data><Marker_Type>{markers}</Marker_Type></Marker_Data></a>"
    return write(tmp_path / "a.xml", text)


def qupath(tmp_path):
    first = feature("Point", [20.5, 20.5], plane={"c": -1, "z": 1, "t": 0})
    others = feature("MultiPoint", [[40.5, 30.5], [30.5, 50.5]], plane={"c": -1, "z": 0, "t": 2})
    return json_file(tmp_path, [first, others])


def label_stack(tmp_path):
    labels = np.zeros((4, 3, *SHAPE), np.uint8)
    for value, (dot, plane) in enumerate(zip(DOTS, [(0, 1), (2, 0), (2, 0)], strict=True), 1):
        labels[plane][disk(SHAPE, *dot, 5)] = value
    tifffile.imwrite(tmp_path / "a.tif", labels, imagej=True, metadata={"axes": "TZYX"})
    return tmp_path / "a.tif"


def as_table(text):
    return lambda tmp_path: write(tmp_path / "a.csv", text)


@pytest.mark.parametrize(
    "save",
    [
        *(roi_slices, roi_hyperstack, point_positions, cell_counter, qupath, label_stack),
        as_table("x,y,z,t\n20,20,1,0\n40,30,0,2\n30,50,0,2"),
        as_table(" ,X,Y,Ch,Slice,Frame\n1,20,20,2,2,1\n2,40,30,1,1,3\n3,30,50,2,1,3"),
        as_table("axis-0,axis-1,axis-2,axis-3\n0,1,20,20\n2,0,30,40\n2,0,50,30"),
        as_table("axis-0,axis-1,axis-2,axis-3,axis-4\n0,1,1,20,20\n2,0,0,30,40\n2,0,1,50,30"),
    ],
)
def test_marks_go_to_their_own_plane(tmp_path, save):
    def dots_in(**plane):
        found = read_objects(path, ImageInfo(SHAPE, axes=AXES, plane=plane))
        return list(map(tuple, found.points.tolist()))

    path, facts = save(tmp_path), ImageInfo(SHAPE, axes=AXES)
    assert annotated_planes(path, facts, ["T", "Z"]) == [{"T": 0, "Z": 1}, {"T": 2, "Z": 0}]
    assert annotated_planes(path, facts, ["T"]) == [{"T": 0}, {"T": 2}]
    assert (dots_in(T=0, Z=1), dots_in(T=0, Z=0)) == (DOTS[:1], [])
    assert (dots_in(T=2), dots_in()) == (DOTS[1:], DOTS)


def test_a_cell_through_projected_planes_is_one_object(tmp_path):
    volume = np.uint8([disk(SHAPE, 20, 20, r) + 2 * disk(SHAPE, 60, 20, r) for r in (4, 6, 5)])
    tifffile.imwrite(tmp_path / "a.tif", volume, photometric="minisblack")
    found = read_objects(tmp_path / "a.tif", ImageInfo(SHAPE, axes={"Z": 3}))
    assert [one.area for one in found] == [113, 113]


def test_on_a_split_stack_only_a_region_may_have_no_position(tmp_path):
    facts = ImageInfo(SHAPE, axes={"T": 3}, plane={"T": 1})
    path = roi_set(tmp_path, through(DOTS, position=2), rectangle(10, 10, 60, 60))
    assert annotated_planes(path, facts, ["T"]) == [{"T": 1}]
    assert read_objects(path, facts).region.sum() == 3600
    for roi, message in (
        (through(DOTS), "no position along T"),
        (oval(5, 5, 9, 9, position=4), "T=3"),
    ):
        with pytest.raises(InputError, match=message):
            annotated_planes(roi_set(tmp_path, roi), facts, ["T"])


def test_read_annotation_merges_planes_only_if_told_to_or_with_a_warning(tmp_path, caplog):
    path = roi_set(tmp_path, through(DOTS[:1], position=1), through(DOTS[1:], position=3))
    with pytest.raises(InputError, match="2 planes"):
        unclump.read_annotation(path)
    assert len(unclump.read_annotation(path, plane={"T": 2})) == 2
    assert len(unclump.read_annotation(path, stack="max")) == 3
    assert len(unclump.read_annotation(cell_counter(tmp_path))) == 3 and "3 planes" in caplog.text
