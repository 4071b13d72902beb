"""Pyramids, windows and named regions."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
import zarr
from roifile import ROI_TYPE, ImagejRoi

from support import write
from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.io.annotations.regions import read_counted_region, read_named_regions
from unclump.io.examples import read_example
from unclump.io.images.loading import load_image
from unclump.io.tables.sheets import read_sheet

pytestmark = pytest.mark.usefixtures("in_empty_folder")

# Each level holds other values, so that it shows which one was read.
LEVELS = [
    np.random.default_rng(k).integers(0, 255, (512 // k, 768 // k, 3), np.uint8) for k in (1, 2, 4)
]
BOX = np.s_[64:320, 128:700]


def write_pyramid(name):
    if name.endswith(".zarr"):
        group = zarr.open_group(name, mode="w")
        for k, level in enumerate(LEVELS):
            group[str(k)] = np.moveaxis(level, 2, 0)
        datasets = [{"path": str(k)} for k in range(3)]
        group.attrs["multiscales"] = [{"axes": list("cyx"), "datasets": datasets}]
        return
    tiled = {"tile": (64, 64), "compression": "zlib", "metadata": {} if ".ome" in name else None}
    with tifffile.TiffWriter(name) as file:
        if name.endswith(".svs"):
            file.write(LEVELS[0], description="Aperio Image Library|MPP = 0.5", **tiled)
            file.write(LEVELS[2][::2, ::2], description="Aperio Image Library", metadata=None)
        else:
            file.write(LEVELS[0], subifds=2 if ".ome" in name else 0, **tiled)
        for level in LEVELS[1:]:
            file.write(level, subfiletype=0 if name.endswith(".svs") else 1, **tiled)


def sample_of(name, **files):
    return Sample(name="a", files={"image": Path(name)} | {k: Path(v) for k, v in files.items()})


@pytest.mark.parametrize("name", ["a.svs", "a.ome.tif", "a.tif", "a.zarr"])
def test_a_part_is_read_from_the_smallest_level_that_will_do(name):
    write_pyramid(name)
    for shrink, factor, level in (1.9, 1, 0), (3, 2, 1), (50, 4, 2):
        part = tuple(slice(span.start // factor, span.stop // factor) for span in BOX)
        np.testing.assert_equal(
            load_image(sample_of(name), BOX, shrink).pixels, LEVELS[level][part]
        )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_part_of_a_turned_image_is_that_part_of_the_whole(orientation):
    tifffile.imwrite("a.tif", LEVELS[0], extratags=[(274, "H", 1, orientation)])
    whole, box = load_image(sample_of("a.tif")).pixels, np.s_[10:200, 50:400]
    np.testing.assert_equal(load_image(sample_of("a.tif"), box).pixels, whole[box])


def test_a_window_of_a_huge_slide_is_learned_from_and_the_whole_is_refused():
    side, tile = 50 * 1024, np.tile(LEVELS[0][:, :512, 0], (2, 2))
    tiles = (tile if k in (0, 51) else None for k in range(50 * 50))
    tifffile.imwrite(
        "a.tif", tiles, shape=(side, side), dtype="u1", tile=(1024, 1024), compression="zlib"
    )
    write(Path("dots.csv"), "x,y\n5,7\n")
    rows = ["1034 1044 300 200", '"0, 0, 99, 99"', "", "60000 0 9 9", "1 2 3"]
    text = "image,annotation,window_xywh\n" + "\n".join(f"a.tif,dots.csv,{row}" for row in rows)
    window, _, whole, beyond = read_sheet(write(Path("s.csv"), text), problems := Problems())
    assert len(problems) == 1 and "row 6: window_xywh should be" in problems[0]
    example = read_example(window)
    np.testing.assert_equal(example.image[..., 0], tile[20:220, 10:310])
    assert example.objects.points.tolist() == [[5, 7]]
    with pytest.raises(InputError, match="give it a row with 'window_xywh'"):
        read_example(whole)
    with pytest.raises(InputError, match="does not reach the window"):
        read_example(beyond)


SHAPES = [
    ("stroma", shapely.Polygon([(-20, 0), (600, 10), (500, 500), (30, 400)])),
    *(("tumour", shapely.Point(x, 100.3).buffer(20)) for x in (100, 120, 200, 300, 400, 700)),
    ("", shapely.Polygon([(650, 300), (801, 350), (661, 551)])),
]


def write_regions(name, shapes=SHAPES):
    if name.endswith(".zip"):
        for k, (text, shape) in enumerate(shapes):
            roi = ImagejRoi.frompoints(shapely.get_coordinates(shape), name=text or "0300-0650")
            roi.roitype = ROI_TYPE.POLYGON
            roi.tofile(name, name=f"{k}.roi")
        return
    cell = {"objectType": "detection", "classification": {"name": "cell"}}
    pairs = [({"name": text}, shape) for text, shape in shapes] + [(cell, shapes[1][1])]
    features = [
        {"type": "Feature", "geometry": s.__geo_interface__, "properties": p} for p, s in pairs
    ]
    write(Path(name), json.dumps(features))


@pytest.mark.parametrize("name", ["r.geojson", "r.zip"])
@pytest.mark.parametrize("window", [np.s_[0:512, 0:768], np.s_[90:400, 110:690]])
def test_outlines_with_one_name_are_one_region_in_any_window(name, window):
    tifffile.imwrite("a.tif", LEVELS[0])
    write_regions(name)
    sample, (y, x) = sample_of("a.tif", region=name), np.mgrid[window] + 0.5
    masks = dict(read_named_regions(sample, window))
    assert list(masks) == ["stroma", "tumour", "unnamed"]
    for text, mask in zip(["stroma", "tumour", ""], masks.values(), strict=True):
        shape = shapely.union_all([shape for other, shape in SHAPES if other == text])
        wrong = mask != shapely.contains_xy(shape, x, y)
        assert (shapely.distance(shape.boundary, shapely.points(x[wrong], y[wrong])) < 1e-3).all()
    # The islands in the stroma are not taken for cells, which would leave out the one beyond it.
    np.testing.assert_equal(read_counted_region(sample)[window], np.any(list(masks.values()), 0))


def test_regions_from_another_image_are_refused():
    tifffile.imwrite("a.tif", LEVELS[2])
    write_regions("r.geojson")
    with pytest.raises(InputError, match="outside the image"):
        read_counted_region(sample_of("a.tif", region="r.geojson"))
