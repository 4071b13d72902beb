import json
import zipfile

import numpy as np
import pytest
import shapely
import tifffile
from roifile import ROI_TYPE, ImagejRoi
from scipy import ndimage

import unclump
from support import assert_same_objects, disk, objects_of, write
from unclump.core.errors import InputError
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.io.annotations import marks
from unclump.io.annotations.coco import write_coco
from unclump.io.annotations.dots import write_dots
from unclump.io.annotations.fiji import write_rois
from unclump.io.annotations.masks import write_label_image, write_mask_folder
from unclump.io.annotations.other_tools import write_napari_points
from unclump.io.annotations.polygons import rasterize, to_polygon
from unclump.io.annotations.qupath import write_qupath
from unclump.io.annotations.reading import read_objects
from unclump.io.annotations.regions import read_region
from unclump.io.files import ProtectedFolder
from unclump.io.images.scenes import ImageInfo

SHAPE = (24, 31)
CLASSES = ["a", "größe µ", "=1+1"]
WRITERS = {
    "a.zip": write_rois,
    "a.geojson": write_qupath,
    "a.json": lambda path, objects: write_coco(path, [("a.tif", objects)], CLASSES),
    "masks": write_mask_folder,
}


def ragged_objects(seed):
    """With holes, islands, pixels that meet at a corner, overlaps and the image's edge."""
    rng = np.random.default_rng(seed)
    fields = [ndimage.gaussian_filter(rng.random(SHAPE), sigma) for sigma in (0, 1, 3)]
    return objects_of([f > np.quantile(f, 0.65) for f in fields], classes=sorted(CLASSES))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", WRITERS)
def test_outlines_survive_export_and_import_to_the_pixel(tmp_path, name, seed):
    objects = ragged_objects(seed)
    WRITERS[name](tmp_path / name, objects)
    assert_same_objects(unclump.read_annotation(tmp_path / name, SHAPE), objects)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.zip", write_rois),
        ("a.geojson", write_qupath),
        ("a.csv", write_napari_points),
        ("a.csv", write_dots),
    ],
)
def test_dots_survive_export_and_import(tmp_path, name, save, seed):
    points = np.random.default_rng(seed).uniform(0, 23, (3, 2))
    save(tmp_path / name, Objects.of(SHAPE, points, classes=CLASSES))
    again = unclump.read_annotation(tmp_path / name, SHAPE)
    np.testing.assert_allclose(again.points, points, atol=1e-3)
    assert list(again.classes) == CLASSES
    save(tmp_path / name, again[[]])
    assert len(unclump.read_annotation(tmp_path / name, SHAPE)) == 0


@pytest.mark.parametrize("seed", range(10))
def test_filling_and_tracing_agree_with_shapely(seed):
    rng = np.random.default_rng(seed)
    angles = np.sort(rng.uniform(0, 2 * np.pi, 12))
    ring = 12 + rng.uniform(3, 11, (12, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    y, x = np.indices(SHAPE) + 0.5
    filled = Objects.of(SHAPE, outlines=[rasterize([ring])]).mask(0)
    np.testing.assert_array_equal(filled, shapely.contains_xy(shapely.Polygon(ring), x, y))
    for outline in [rasterize([ring]), Outline((3, 4), disk((9, 9), 4, 4, seed / 2))]:
        np.testing.assert_array_equal(
            shapely.contains_xy(to_polygon(outline), x, y),
            Objects.of(SHAPE, outlines=[outline]).mask(0),
        )
    for outline in ragged_objects(seed).outlined:
        assert to_polygon(outline).is_valid and to_polygon(outline).area == outline.area


@pytest.mark.parametrize("name", ["a.zip", "a.geojson"])
def test_outlines_far_from_the_origin_do_not_wrap(tmp_path, name):
    ring = disk((9, 9), 4, 4, 4) & ~disk((9, 9), 4, 4, 1)
    outlines = [
        Outline((5, left), mask) for left in (33_000, 70_000) for mask in (ring, ring | True)
    ]
    objects = Objects.of((20, 71_000), outlines=outlines)
    WRITERS[name](tmp_path / name, objects)
    assert_same_objects(unclump.read_annotation(tmp_path / name, objects.shape), objects)


def test_in_a_label_image_the_higher_scored_object_wins_and_numbers_never_wrap(tmp_path):
    masks = [disk(SHAPE, 10, 10, 6), disk(SHAPE, 16, 10, 6)]
    write_label_image(tmp_path / "a.tif", objects_of(masks, scores=[0.9, 0.4]))
    expected = objects_of([masks[0], masks[1] & ~masks[0]])
    assert_same_objects(unclump.read_annotation(tmp_path / "a.tif"), expected)
    pixel = np.ones((1, 1), bool)
    many = [Outline(divmod(k, 260), pixel) for k in range(66_000)]
    write_label_image(tmp_path / "a.tif", Objects.of((260, 260), np.zeros((66_000, 2)), many))
    assert len(np.unique(tifffile.imread(tmp_path / "a.tif"))) == 66_001


def test_a_stack_of_masks_keeps_its_overlaps(tmp_path):
    masks = [disk(SHAPE, x, 10, 6) for x in (8, 12, 16)]
    tifffile.imwrite(tmp_path / "a.tif", np.uint8(masks) * 255, photometric="minisblack")
    assert_same_objects(unclump.read_annotation(tmp_path / "a.tif"), objects_of(masks))


def test_rois_inside_a_tiff_with_their_counters_and_groups(tmp_path):
    dots = ImagejRoi.frompoints([(3, 4), (9, 9)])
    dots.roitype, dots.counters = ROI_TYPE.POINT, np.uint8([0, 2])
    dots.counter_positions = np.uint32([0, 0])
    box = ImagejRoi(roitype=ROI_TYPE.RECT, left=15, top=2, right=20, bottom=6, group=3, version=228)
    photo = np.random.default_rng(0).integers(1, 255, (64, 64), np.uint8)
    metadata = {"Overlays": [box.tobytes()], "ROI": dots.tobytes()}
    tifffile.imwrite(tmp_path / "a.tif", photo, imagej=True, metadata=metadata)
    found = unclump.read_annotation(tmp_path / "a.tif", photo.shape)
    assert found.points.tolist() == [[17, 3.5], [3, 4], [9, 9]]
    assert list(found.classes) == ["group 3", "object", "counter 2"]
    tifffile.imwrite(tmp_path / "a.tif", photo)
    with pytest.raises(InputError, match="has no ROIs"):
        unclump.read_annotation(tmp_path / "a.tif")


@pytest.mark.parametrize("radius", [0, 2])
def test_an_outline_around_many_objects_is_the_region(tmp_path, caplog, radius):
    points = [(8, 8), (14, 8), (8, 14), (14, 14), (27, 20)]
    cells = [Outline.around(disk(SHAPE, *point, radius)) if radius else None for point in points]
    frame = Outline((2, 2), np.ones((18, 18), bool))
    write_rois(tmp_path / "a.zip", Objects.of(SHAPE, [*points, (0, 0)], [*cells, frame]))
    found = unclump.read_annotation(tmp_path / "a.zip", SHAPE)
    assert (len(found), len(found.inside(found.region))) == (5, 4)
    assert "annotated region" in caplog.text
    assert read_region(tmp_path / "a.zip", ImageInfo(SHAPE)).sum() == 18 * 18


GRID = [(x, y) for x in (10, 50, 90) for y in (10, 40, 60, 90)]


def table(header, size, shift=0):
    rows = (f"{n},9,{(x + shift) * size},{(y + shift) * size}" for n, (x, y) in enumerate(GRID))
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (table(" ,Area,X,Y", 0.5, shift=0.5), 0.5),
        (table("n,a,X (µm),Y (µm)", 0.5), 0.5),
        (table("n,a,x,y", 3), 3),
        (table("n,a,x,y", 1), 3),
        (table("n,a,x,y", 1), 0.5),
    ],
)
def test_dots_in_microns_are_converted_where_the_calibration_settles_it(tmp_path, text, size):
    found = read_objects(
        write(tmp_path / "a.csv", text), ImageInfo((100, 100), "a", size, size, "um")
    )
    np.testing.assert_allclose(found.points, GRID)


@pytest.mark.parametrize(
    ("text", "size", "cause"),
    [
        (table("n,a,x,y", 0.5), 0.5, "x_um"),
        (table("n,a,x_um,y_um", 0.5), None, "pixel_size_um"),
        (table("n,a,x,y", 3), None, "µm"),
        ("x,y\n5,105\n", None, "swapped"),
    ],
)
def test_dots_in_doubtful_units_are_refused_with_the_likely_cause(tmp_path, text, size, cause):
    with pytest.raises(InputError, match=cause):
        unclump.read_annotation(write(tmp_path / "a.csv", text), (100, 110), pixel_size_um=size)


@pytest.mark.parametrize("name", ["a.zip", "a.geojson", "a.json"])
def test_a_file_cut_short_is_named(tmp_path, name):
    WRITERS[name](path := tmp_path / name, ragged_objects(0))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        unclump.read_annotation(path, SHAPE)


@pytest.mark.parametrize("name", ["a.roi", "a.xml", "a.tif", "a.gz", "a.xlsx", "a.json"])
def test_a_file_that_is_not_what_its_name_says_is_named(tmp_path, name):
    with pytest.raises(InputError, match=name):
        unclump.read_annotation(write(tmp_path / name, json.dumps({"some": "thing"})), SHAPE)


def test_a_roi_set_past_the_limit_is_refused_from_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("1.roi", "not even a ROI")
        archive.filelist[0].file_size = marks.MAX_BYTES + 1
    with pytest.raises(InputError, match="limit"):
        unclump.read_annotation(tmp_path / "a.zip", SHAPE)


def test_a_protected_folder_replaces_only_unused_files_that_it_wrote(tmp_path):
    def write_all(text):
        folder = ProtectedFolder(tmp_path, text, in_use=[tmp_path / "listed"])
        for name in ("plain", "edited", "listed"):
            folder.write(name, lambda path: path.write_text(text))

    write_all("old")
    write(tmp_path / "edited", "mine"), write(tmp_path / "beside", "mine")
    write_all("new")
    assert [(tmp_path / n).read_text() for n in ("plain", "edited", "listed")] == [
        "new",
        "mine",
        "old",
    ]
    ProtectedFolder(tmp_path, "last").keep_only({"listed"})
    assert {p.name for p in tmp_path.iterdir() if p.is_file()} == {"edited", "beside", "listed"}
