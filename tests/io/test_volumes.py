"""Stacks as volumes: their voxels, their annotations, and what is written of them."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from roifile import ROI_TYPE, ImagejRoi, roiwrite
from stacks import stack_of_cells

import unclump
from support import write
from unclump.core import arrays
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.core.samples import ReadOptions, Sample
from unclump.io.annotations.dots import write_dots
from unclump.io.annotations.fiji import write_rois
from unclump.io.annotations.masks import write_label_image
from unclump.io.annotations.other_tools import write_napari_points
from unclump.io.annotations.qupath import write_qupath
from unclump.io.examples import read_example
from unclump.io.images.loading import load_image

SHAPE = (9, 60, 70)
DOTS = np.array([[10, 20, 0], [10, 20, 7], [55, 41, 3], [30, 5, 8]], float)
PIXELS = np.random.default_rng(0).integers(0, 999, (2, 9, 2, 60, 70), np.uint16)


def stack(folder, axes="ZYX", **metadata):
    pixels = PIXELS[tuple(slice(None) if axis in axes else 0 for axis in "TZC")]
    options = {"resolution": (2, 2), "metadata": {"axes": axes, **metadata}}
    tifffile.imwrite(folder / "stack.tif", pixels, imagej=True, **options)
    return folder / "stack.tif"


def read(image, annotation, region=None, **reading):
    files = {"image": image, "annotation": annotation} | ({"region": region} if region else {})
    reading = ReadOptions(**{"stack": "volume", "channels": ["1"]} | reading)
    return read_example(Sample(name="a", files=files, reading=reading))


def roi(points, kind, position=0):
    made = ImagejRoi.frompoints(points, name=f"roi {points} {position}")
    made.roitype, made.position = kind, position
    return made


def box(position=0, size=50):
    return roi([[2, 2], [size, 2], [size, size], [2, size]], ROI_TYPE.POLYGON, position)


def test_a_volume_has_its_files_planes_channels_and_step(tmp_path):
    path = stack(tmp_path, "TZCYX", spacing=1.5, unit="um")
    reading = ReadOptions(stack={"Z": "volume", "T": "split"}, plane={"T": 1})
    picture = load_image(Sample(name="a", files={"image": path}, reading=reading))
    np.testing.assert_equal(picture.pixels, np.moveaxis(PIXELS[1], 1, -1))
    assert (picture.pixel_size_um, picture.z_step_um) == (0.5, 1.5)
    with pytest.raises(InputError, match="Z: volume, T: split"):
        unclump.read_image(path, stack="volume")


def test_a_large_volume_is_read_only_in_the_parts_that_are_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "MOST_BYTES_AT_ONCE", 0)
    sample = Sample(
        name="a", files={"image": stack(tmp_path, "ZCYX")}, reading=ReadOptions(stack="volume")
    )
    pixels = load_image(sample, np.s_[1:8, 5:, :60]).pixels[..., [1]]
    assert isinstance(pixels, arrays.LazyVolume)
    np.testing.assert_equal(pixels[2:4, 3:9, 50:][..., 0], PIXELS[0, 3:5, 1, 8:14, 50:60])


@pytest.mark.parametrize("axes", ["ZYX", "ZCYX", "TZYX"])
@pytest.mark.parametrize(
    ("name", "writer"),
    [("a.zip", write_rois), ("a.csv", write_napari_points), ("a.geojson", write_qupath)],
)
def test_exported_dots_come_back_on_their_own_planes(tmp_path, axes, name, writer):
    movie = {"stack": {"Z": "volume", "T": "split"}, "plane": {"T": 1}} if "T" in axes else {}
    writer(tmp_path / name, Objects.of(SHAPE, DOTS + (0, 0, 0.2)), {"T": 1} if movie else {})
    np.testing.assert_equal(
        read(stack(tmp_path, axes), tmp_path / name, **movie).objects.points, DOTS
    )


TABLES = {
    "x,y,z": DOTS,
    "X,Y,Slice": DOTS + (0, 0, 1),
    "x_um,y_um,z_um": DOTS * (0.5, 0.5, 1.5),
    "axis-0,axis-1,axis-2": DOTS[:, ::-1],
}


@pytest.mark.parametrize("header", TABLES)
def test_a_tables_dots_lie_on_their_own_planes(tmp_path, header):
    np.savetxt(tmp_path / "a.csv", TABLES[header], "%g", ",", header=header, comments="")
    example = read(stack(tmp_path, spacing=1.5, unit="um"), tmp_path / "a.csv")
    np.testing.assert_allclose(example.objects.points, DOTS)


def test_cell_counter_and_fiji_number_a_stacks_images_through_its_channels(tmp_path):
    markers = "".join(
        f"<Marker><MarkerX>{x}</MarkerX><MarkerY>{y}</MarkerY>"
        f"<MarkerZ>{2 * z + 1}</MarkerZ></Marker>"
        for x, y, z in DOTS.astype(int)
    )
    text = f"<a><Marker_Data><Marker_Type><Type>1</Type>{markers}</Marker_Type></Marker_Data></a>"
    rois = [roi([[x, y]], ROI_TYPE.POINT, 2 * z + 2) for x, y, z in DOTS.astype(int).tolist()]
    roiwrite(tmp_path / "a.zip", rois)
    for path in write(tmp_path / "a.xml", text), tmp_path / "a.zip":
        np.testing.assert_equal(read(stack(tmp_path, "ZCYX"), path).objects.points, DOTS)


def test_dots_are_read_in_3d_without_their_image(tmp_path):
    write_dots(tmp_path / "a.csv", Objects.of(SHAPE, DOTS))
    write_rois(tmp_path / "a.zip", Objects.of(SHAPE, DOTS))
    for name, shape in ("a.csv", None), ("a.zip", None), ("a.csv", SHAPE):
        read_back = unclump.read_annotation(tmp_path / name, shape, stack="volume")
        np.testing.assert_equal(read_back.points, DOTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x_px,y_px\n4,5\n", "row 2: has no position along Z"),
        ("x_px,y_px,z\n4,5,9\n", "row 2: lies outside the stack"),
        ("x_um,y_um,z\n4,5,1.5\n", "z may not be the plane"),
        ("x_px,y_px,z_um\n4,5,3\n", "set z_step_um"),
    ],
)
def test_a_dot_with_an_ambiguous_plane_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(stack(tmp_path, unit="um", zunit="pixel"), write(tmp_path / "a.csv", text))


def test_a_cell_that_is_traced_in_each_plane_is_not_taken_for_many(tmp_path):
    roiwrite(tmp_path / "a.zip", [box(position, 9) for position in (3, 4)])
    with pytest.raises(InputError, match="mark each cell once"):
        read(stack(tmp_path), tmp_path / "a.zip")


def test_a_range_of_planes_is_a_region(tmp_path):
    image, dots = stack(tmp_path), [roi([[x, 20]], ROI_TYPE.POINT, 4) for x in (10, 20, 30)]
    expected = np.zeros(SHAPE, bool)
    expected[2:6, 2:50, 2:50] = True
    roiwrite(tmp_path / "dots.zip", dots)
    roiwrite(tmp_path / "both.zip", [*dots, box(3), box(6)])
    roiwrite(tmp_path / "one.zip", [*dots, box(4)])
    roiwrite(tmp_path / "region.zip", [box(3), box(6)])
    tifffile.imwrite(tmp_path / "mask.tif", expected.astype(np.uint8))
    for example in (
        read(image, tmp_path / "both.zip"),
        read(image, tmp_path / "one.zip", z_range=(2, 5)),
        read(image, tmp_path / "dots.zip", tmp_path / "region.zip"),
        read(image, tmp_path / "dots.zip", tmp_path / "mask.tif"),
    ):
        np.testing.assert_equal(example.region, expected)


def test_a_label_volume_comes_back_as_it_was_written(tmp_path):
    objects = stack_of_cells(0, SHAPE).objects
    write_label_image(tmp_path / "labels.tif", objects, pixel_size_um=0.5)
    back = read(stack(tmp_path), tmp_path / "labels.tif").objects
    assert len(back) == len(objects) > 3
    np.testing.assert_allclose(back.points, objects.points, atol=0.1)
    sample = Sample(
        name="", files={"image": tmp_path / "labels.tif"}, reading=ReadOptions(stack="volume")
    )
    assert load_image(sample).z_step_um == 1.0


@pytest.mark.parametrize(("stack_rule", "axes"), [("volume", 3), ("max", 2)])
def test_a_label_volume_of_one_cell_is_no_stack_of_masks(tmp_path, stack_rule, axes):
    labels = np.zeros(SHAPE, np.uint8)
    labels[2:8, 20:30, 20:30] = 255
    tifffile.imwrite(tmp_path / "labels.tif", labels)
    tifffile.imwrite(tmp_path / "pages.tif", PIXELS[0, :, 0], metadata=None)
    objects = read(tmp_path / "pages.tif", tmp_path / "labels.tif", stack=stack_rule).objects
    assert objects.points.tolist() == [[24.5, 24.5, 4.5][:axes]]


def test_labels_with_other_planes_than_their_stack_are_refused(tmp_path):
    write_label_image(tmp_path / "labels.tif", replace(Objects.of(SHAPE), shape=(5, 60, 70)))
    with pytest.raises(InputError, match="has 5 plane"):
        read(stack(tmp_path), tmp_path / "labels.tif")
