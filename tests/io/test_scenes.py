"""What is one image: scenes, sets of files, and files that are not whole."""

import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

import unclump
from support import write
from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.core.settings import DatasetSettings
from unclump.datasets.demo import clumped_cells
from unclump.imaging.scaling import resize
from unclump.io.examples import read_annotated_part, read_example
from unclump.io.images.decoding import open_scenes
from unclump.io.images.listing import Listing, list_images
from unclump.io.images.loading import load_image
from unclump.io.images.scenes import every_plane
from unclump.io.tables.sheets import read_sheet
from unclump.project.samples import Headers, as_configured, notes_on
from unclump.training.leakage import image_record, was_learned_from

RANDOM = np.random.default_rng(0)
ZYX = RANDOM.integers(0, 999, (5, 48, 64), np.uint16)
OTHER = RANDOM.integers(0, 999, (2, 24, 32), np.uint16)
OME = 'xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def samples(images=".", sheet=None, **settings):
    rows = (
        read_sheet(write(Path("s.csv"), sheet), Problems())
        if sheet
        else list_images(images).samples
    )
    return as_configured(rows, DatasetSettings(images=images, **settings), Headers(None), "stack")


def pixels(sample):
    return load_image(sample).pixels.squeeze()


def write_series(name, arrays, **options):
    with tifffile.TiffWriter(name) as tiff:
        for array in arrays:
            tiff.write(array, photometric="minisblack", **options)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
@pytest.mark.parametrize("second", [OTHER, ZYX[::-1] // 2])
def test_each_series_is_a_row_whatever_its_size(name, second):
    write_series(name, [ZYX, second], metadata={"axes": "ZYX"})
    rows = samples(stack="max")
    assert [row.extra["scene"] for row in rows] == ["1", "2"]
    np.testing.assert_equal(list(map(pixels, rows)), [ZYX.max(axis=0), second.max(axis=0)])
    assert len(samples(stack="split")) == len(ZYX) + len(second)
    with pytest.raises(InputError, match="holds 2 scenes"):
        unclump.read_image(name, stack="max")
    np.testing.assert_equal(unclump.read_image(name, stack="max", scene=2), second.max(axis=0))


def test_an_annotation_must_say_which_scene_it_is_of():
    write_series("a.ome.tif", [ZYX[0], OTHER[0]])
    write(Path("a.csv"), "x,y\n1,1\n")
    with pytest.raises(InputError, match="row 2.*holds 2 scenes"):
        samples(sheet="image,annotation\na.ome.tif,a.csv\n")
    with pytest.raises(InputError, match="no one scene '3'"):
        samples(sheet="image,Scene\na.ome.tif,3\n")
    second, first = samples(sheet="image,annotation,scene\na.ome.tif,a.csv,2\na.ome.tif,,1\n")
    assert read_example(second).objects.shape == (24, 32) and first.name == "a.ome_scene1"


@pytest.mark.parametrize("flag", [0, 1])
def test_thumbnails_and_levels_are_no_scenes_but_a_half_sized_field_is(flag):
    field, other = (clumped_cells(seed, 128).image[..., 0] for seed in (0, 1))
    with tifffile.TiffWriter("a.tif") as tiff:
        tiff.write(field, metadata=None)
        for side in (64, 24):
            tiff.write(
                resize(field, (side, side)).astype(np.uint16), subfiletype=flag, metadata=None
            )
    np.testing.assert_equal(unclump.read_image("a.tif"), field)
    write_series("a.tif", [field, other[:64, :64]], metadata=None)
    assert [pixels(row).shape for row in samples()] == [(128, 128), (64, 64)]


def test_pages_written_one_by_one_are_planes_or_channels_as_the_user_says(caplog):
    write_series("a.tif", ZYX)
    np.testing.assert_equal(unclump.read_image("a.tif", stack="max"), ZYX.max(axis=0))
    np.testing.assert_equal(unclump.read_image("a.tif", channels=[2]), ZYX[1])
    assert "5 unexplained pages are taken for 5 channels" in caplog.text


def write_ome_set(holder):
    """A file for each plane. The description is in each, in the first, or in a companion."""
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="z{z}.ome.tif">u{z}</UUID></TiffData>'
        for z in range(5)
    )
    sizes = 'SizeX="64" SizeY="48" SizeZ="5" SizeC="1" SizeT="1" PhysicalSizeX="0.5"'
    pixels = f'<Pixels ID="p" DimensionOrder="XYZCT" Type="uint16" {sizes}>{planes}</Pixels>'
    image = f'<Image ID="i">{pixels}</Image>'
    for z, plane in enumerate(ZYX):
        content = (
            image if holder in (None, f"z{z}.ome.tif") else f'<BinaryOnly MetadataFile="{holder}"/>'
        )
        xml = f'<?xml version="1.0"?><OME {OME} UUID="u{z}">{content}</OME>'
        tifffile.imwrite(f"z{z}.ome.tif", plane, description=xml, metadata=None)
    if holder == "a.companion.ome":
        write(Path(holder), f'<?xml version="1.0"?><OME {OME} UUID="c">{image}</OME>')


@pytest.mark.parametrize("holder", [None, "z2.ome.tif", "a.companion.ome"])
def test_an_ome_image_in_several_files_is_one_sample_that_needs_them_all(holder):
    write_ome_set(holder)
    (sample,) = samples(stack="max")
    np.testing.assert_equal(pixels(sample), ZYX.max(axis=0))
    assert load_image(sample).pixel_size_um == 0.5
    assert {path.name for path in sample.files.values()} == {p.name for p in Path().iterdir()}
    Path("z3.ome.tif").unlink()
    (sample,) = samples(stack="max")
    with pytest.raises(InputError, match="lacks z3.ome.tif"):
        pixels(sample)


def test_planes_and_channels_in_files_of_their_own_are_one_sample():
    for z, c in np.ndindex(12, 2):
        tifffile.imwrite(f"A1_z{z + 1}_c{c}.tif", ZYX[0] + 10 * z + c)
    pattern = "{well}_z{z}_c{channel}.tif"
    (sample,) = samples(pattern, stack="max")
    assert (sample.name, sample.extra) == ("A1", {"well": "A1"})
    np.testing.assert_equal(pixels(sample), ZYX[0, ..., None] + [110, 111])
    np.testing.assert_equal(pixels(samples(pattern, stack="split")[9])[..., 0], ZYX[0] + 90)
    with pytest.raises(InputError, match="nothing to act on.*{z}"):
        samples("{well}_z{plane}_c{channel}.tif", stack="max")
    with pytest.raises(InputError, match="no image has a T axis"):
        samples(pattern, stack={"Z": "max", "T": "split"})
    for channel, expected in enumerate(["plane '5' of the channel '0'", "plane after '4'"]):
        Path(f"A1_z5_c{channel}.tif").unlink()
        with pytest.raises(InputError, match=expected):
            pixels(*samples(pattern, stack="max"))


STACKS = {
    "imagej": {"imagej": True, "metadata": {"axes": "ZYX"}},
    "ome": {"ome": True, "metadata": {"axes": "ZYX"}},
    "shaped": {},
    "big-endian": {"byteorder": ">"},
    "bare": {"metadata": None, "compression": "zlib"},
    "tiled": {"tile": (16, 16), "compression": "lzw"},
}


@pytest.mark.parametrize("options", STACKS.values(), ids=STACKS)
def test_a_stack_that_is_cut_anywhere_is_refused_or_still_whole(options):
    tifffile.imwrite("a.tif", ZYX, **options)
    whole, refused = Path("a.tif").read_bytes(), 0
    for share in np.linspace(0, 0.999, 40):
        Path("a.tif").write_bytes(whole[: int(share * len(whole))])
        try:
            np.testing.assert_equal(unclump.read_image("a.tif", stack="max"), ZYX.max(axis=0))
        except InputError as error:
            refused += "a.tif" in str(error) and "nothing to act on" not in str(error)
    assert refused >= 38


@pytest.mark.parametrize("options", STACKS.values(), ids=STACKS)
def test_a_window_of_a_plane_is_that_part_of_the_array(options):
    tifffile.imwrite("a.tif", ZYX, **options)
    with open_scenes(Path("a.tif")) as (scene,):
        part = scene.read(every_plane(scene.axes)[3], np.s_[10:35, 20:50])
    np.testing.assert_equal(part[..., 0], ZYX[3, 10:35, 20:50])


PAGES = {
    "strips": {"compression": "lzw", "rowsperstrip": 7},
    "tiles": {"compression": "zlib", "tile": (16, 32), "predictor": True},
    "bigtiff": {"compression": "zstd", "bigtiff": True, "byteorder": ">"},
    "jpeg": {"compression": "jpeg", "tile": (16, 16)},
    "separate": {"compression": "zlib", "planarconfig": "separate", "rowsperstrip": 5},
}


@pytest.mark.parametrize("options", PAGES.values(), ids=PAGES)
def test_a_compressed_page_is_read_in_windows_and_refused_if_cut(options):
    colour = ZYX[:3, :45, :61].astype(np.uint8)
    is_separate = "planarconfig" in options
    stored = colour if is_separate else np.moveaxis(colour, 0, 2)
    tifffile.imwrite("a.tif", stored, photometric="rgb", metadata=None, **options)
    expected = np.moveaxis(tifffile.imread("a.tif"), 0 if is_separate else 2, 2)
    with open_scenes(Path("a.tif")) as (scene,):
        for window in (np.s_[10:35, 20:50], np.s_[44:, 60:], np.s_[:1, :], np.s_[16:99, 32:99]):
            np.testing.assert_equal(scene.read({}, window), expected[window])
    whole = Path("a.tif").read_bytes()
    for size in (len(whole) // 2, len(whole) - 1):
        Path("a.tif").write_bytes(whole[:size])
        with pytest.raises(InputError, match="a.tif: is cut short"):
            unclump.read_image("a.tif")


@pytest.mark.parametrize("name", ["imagej", "ome", "shaped"])
def test_a_stack_with_fewer_planes_than_it_states_is_refused(name):
    tifffile.imwrite("whole.tif", ZYX, **STACKS[name])
    with tifffile.TiffFile("whole.tif") as whole, tifffile.TiffWriter("a.tif") as tiff:
        for z, plane in enumerate(ZYX[:3]):
            description = None if z else whole.pages.first.description
            tiff.write(plane, description=description, metadata=None, compression="zlib")
    with pytest.raises(InputError, match="a.tif: is cut short.* of its 5 planes"):
        unclump.read_image("a.tif", stack="max")


def test_a_colour_page_that_bio_formats_calls_three_images_is_whole():
    colour = np.moveaxis(ZYX[:3], 0, 2).astype(np.uint8)
    description = "ImageJ=\nhyperstack=true\nimages=3\nchannels=3\nslices=1\nframes=1"
    tifffile.imwrite("a.tif", colour, description=description, metadata=None)
    np.testing.assert_equal(unclump.read_image("a.tif"), colour)


def peak_memory(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_one_plane_of_a_split_stack_is_all_that_is_decoded_and_a_users_t_is_kept(compression):
    movie = np.arange(100, dtype=np.uint16)[:, None, None] + np.zeros((256, 256), np.uint16)
    tifffile.imwrite("a.tif", movie, imagej=True, metadata={"axes": "TYX"}, compression=compression)
    frame = samples(sheet="image,t\na.tif,24 h\n", stack="split")[70]
    assert frame.extra == {"sheet_t": "24 h", "t": "71"}
    plane, used = peak_memory(lambda: pixels(frame))
    assert (plane == 70).all() and used < movie.nbytes / 8


def test_a_small_region_of_a_large_image_is_cut_out_and_still_found_as_leakage():
    image = RANDOM.integers(0, 999, (1600, 1500), np.uint16)
    tifffile.imwrite("a.tif", image, tile=(128, 128), compression="zlib")
    inside = np.zeros(image.shape, bool)
    inside[900:1000, 700:800] = True
    Image.fromarray(inside).save("region.png")
    write(Path("a.csv"), "x,y\n750,950\n10,10\n")
    files = {"image": "a.tif", "annotation": "a.csv", "region": "region.png"}
    part, whole = (
        read(Sample(name="a", files=files)) for read in (read_annotated_part, read_example)
    )
    ((x, y),) = part.objects.points.astype(int)
    assert part.image.shape == (356, 356, 1) and part.image[y, x] == image[950, 750]
    assert part.region.sum() == 10_000 and len(part.truth) == 1
    learned = [image_record(Sample(name="a", split="train"), part)]
    for region, expected in ((inside, True), (~inside, False)):
        copy = replace(whole, region=region)
        assert was_learned_from(image_record(Sample(name="b"), copy), copy, learned) == expected


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_a_png_is(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(ZYX[0]).save("a.png", exif=exif)
    tifffile.imwrite("a.tif", ZYX[0], extratags=[(274, "H", 1, orientation, True)])
    np.testing.assert_equal(unclump.read_image("a.tif"), unclump.read_image("a.png"))


def test_imagejs_inverted_table_is_for_display_and_a_bmp_is_read():
    description = "ImageJ=1.53t\n"
    tifffile.imwrite(
        "a.tif", ZYX[0], photometric="miniswhite", description=description, metadata=None
    )
    np.testing.assert_equal(unclump.read_image("a.tif"), ZYX[0])
    Image.fromarray(ZYX[0].astype(np.uint8)).save("a.bmp")
    np.testing.assert_equal(unclump.read_image("a.bmp"), ZYX[0].astype(np.uint8))


@pytest.fixture
def czi():
    return pytest.importorskip("pylibCZIrw.czi")


def test_a_compressed_czi_mosaic_with_scenes_of_two_sizes(czi):
    with czi.create_czi("a.czi", compression_options="zstd1:ExplicitLevel=1") as file:
        for c in range(2):
            for left in (0, 32):
                file.write(ZYX[c, :, left : left + 32].copy(), (left - 500, 70), {"C": c}, scene=0)
        file.write(OTHER[0], (900, 900), {"C": 0}, scene=1)
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=5e-7, scale_y=5e-7)
    first, second = map(load_image, samples())
    assert (first.names, second.names, first.pixel_size_um) == (["DAPI", "GFP"], ["DAPI"], 0.5)
    np.testing.assert_equal(
        [first.pixels, second.pixels], [ZYX[:2].transpose(1, 2, 0), OTHER[0, ..., None]]
    )


def test_a_czi_that_lacks_a_plane_is_refused_and_colours_come_in_order(czi):
    with czi.create_czi("a.czi") as file:
        for z, c in [(0, 0), (0, 1), (1, 0)]:
            file.write(ZYX[z], plane={"Z": z, "C": c})
    with pytest.raises(InputError, match="lacks some of its planes"):
        unclump.read_image("a.czi", stack="max")
    with czi.create_czi("b.czi") as file:
        file.write(np.full((4, 4, 3), (1, 2, 3), np.uint8))
    assert unclump.read_image("b.czi", channels=["red", "blue"])[0, 0].tolist() == [3, 1]


@pytest.mark.parametrize("version", [2, 3])
def test_each_field_of_a_zarr_plate_is_a_scene_and_its_labels_are_not(version):
    axes = [{"name": "c", "type": "channel"}, *({"name": n, "unit": "nanometer"} for n in "yx")]
    levels = [
        {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 650, 650]}]}
    ]
    image = {
        "multiscales": [{"axes": axes, "datasets": levels}],
        "omero": {"channels": [{"label": n} for n in "ab"]},
    }
    plate = zarr.open_group("plate.ome.zarr", mode="w", zarr_format=version)
    for name, array in (("B/2/0", ZYX[:2]), ("B/10/0", OTHER), ("B/2/0/labels/cells", OTHER)):
        group = plate.require_group(name)
        group.attrs.update(image if version == 2 else {"ome": image})
        group.create_array("0", data=array)
    rows = samples()
    assert [row.extra["scene_name"] for row in rows] == ["B/2/0", "B/10/0"]
    picture = load_image(rows[1])
    assert (picture.names, picture.pixel_size_um) == (["a", "b"], 0.65)
    np.testing.assert_equal(picture.pixels, OTHER.transpose(1, 2, 0))


@pytest.mark.parametrize("named_in", ["attributes", "xml"])
def test_a_slides_label_and_overview_are_passed_over_and_said_to_be(named_in):
    slide, names = zarr.open_group("a.zarr", mode="w"), ["label image", "", "macro image"]
    for number, name in enumerate(names):
        pyramid = {"axes": ["y", "x"], "datasets": [{"path": "0"}]}
        group = slide.require_group(str(number))
        group.attrs["multiscales"] = [pyramid | ({"name": name} if named_in != "xml" else {})]
        group.create_array("0", data=ZYX[number])
    if named_in == "xml":
        images = "".join(f'<Image Name="{name}"/>' for name in names)
        write(Path("a.zarr/OME/METADATA.ome.xml"), f"<OME {OME}>{images}</OME>")
    (sample,) = samples()
    np.testing.assert_equal([pixels(sample), unclump.read_image("a.zarr")], [ZYX[1]] * 2)
    (line,) = notes_on({"d": Listing([sample], {})}, Headers(None)).lines
    assert "passed over 2 as a slide's label or overview" in line


def test_a_czi_without_its_library_is_told_of_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylibCZIrw", None)
    with pytest.raises(InputError, match=r"a.czi: .*pip install '.\[czi\]'"):
        unclump.read_image(write(Path("a.czi"), ""))


def test_an_implausible_pixel_size_is_refused_and_never_rescaled():
    saved = unclump.load(unclump.ROOT / "tests/models/format_3/mser")
    model = replace(saved, provenance=saved.provenance.model_copy(update={"pixel_size_um": 0.5}))
    for size in (250, 0.01):
        with pytest.raises(InputError, match=f"said to be {size} µm"):
            model.at_pixel_size(size).predict(ZYX[0])


@pytest.mark.parametrize(
    "groups, rows, columns, wells",
    [
        (["B/2", "C/10"], "BC", [2, 10], ["B02", "C10"]),
        (["0/1", "2/10"], [0, 2], [1, 10], ["A02", "C11"]),
        (["1/1", "2/10"], range(8), range(12), ["B02", "C11"]),
        (["1/1", "2/10"], range(1, 9), range(1, 13), ["A01", "B10"]),
        (["B/1", "C/10"], "ABC", range(12), ["B02", "C11"]),
        # The inner wells counted from 0, or the top left ones counted from 1.
        (["1/1", "2/10"], range(1, 7), range(1, 11), ["1/1", "2/10"]),
    ],
)
def test_a_zarr_plates_wells_get_letters_only_where_its_numbering_is_certain(
    groups, rows, columns, wells
):
    listed = {"rows": rows, "columns": columns}
    layout = {key: [{"name": str(name)} for name in names] for key, names in listed.items()}
    layout["wells"] = [{"path": group} for group in groups]
    plate = zarr.create_group("plate.zarr", attributes={"plate": layout})
    image = {"multiscales": [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}]}
    for group in groups:
        plate.create_group(f"{group}/0", attributes=image).create_array("0", data=ZYX[0])
    assert [sample.extra["well"] for sample in samples()] == wells
