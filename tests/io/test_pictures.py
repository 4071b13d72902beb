import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile

import unclump
from support import write
from unclump.core.errors import InputError, Problems
from unclump.core.settings import DatasetSettings
from unclump.io.images.listing import list_images
from unclump.io.images.pictures import detection_image, read_picture
from unclump.io.tables.sheets import read_sheet
from unclump.project.headers import Headers
from unclump.project.reading import as_configured

TZCYX = np.random.default_rng(0).integers(0, 999, (2, 3, 2, 8, 9), np.uint16)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("s.tif", TZCYX, imagej=True, metadata={"axes": "TZCYX"})


def samples(images, **settings):
    return as_configured(
        list_images(images).samples,
        DatasetSettings(images=images, **settings),
        Headers(None),
        "stack",
    )


def seen(sample):
    return detection_image(sample, read_picture(sample))


def test_a_stack_is_projected_or_split_only_as_the_user_says():
    with pytest.raises(InputError, match=r"T = 2, Z = 3\); set the dataset's 'stack'"):
        seen(*samples("s.tif"))
    np.testing.assert_allclose(
        seen(*samples("s.tif", stack="mean", channels=2))[..., 0],
        TZCYX[:, :, 1].mean((0, 1)),
        rtol=1e-5,
    )
    first, second = samples("s.tif", stack={"Z": "max", "T": "split"}, channels=[1])
    assert (first.name, second.name, second.extra) == ("s_t1", "s_t2", {"t": "2"})
    np.testing.assert_array_equal(seen(second)[..., 0], TZCYX[1, :, 0].max(axis=0))


def test_channels_that_are_not_colours_must_be_named():
    with pytest.raises(InputError, match="has the channels 1, 2. Name those"):
        seen(*samples("s.tif", stack="max"))
    with pytest.raises(InputError, match="has no channel '0', only 1, 2"):
        seen(*samples("s.tif", stack="max", channels=0))


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ((0, 1, 2), {"photometric": "minisblack"}),
        ((0, 1, 2), {"ome": True, "metadata": {"axes": "CYX"}}),
        ((1, 2, 0), {"photometric": "minisblack", "planarconfig": "contig"}),
        ((1, 2, 0), {"metadata": {"axes": "YXC"}}),
    ],
)
def test_channels_first_or_last_read_the_same(axes, options):
    tifffile.imwrite("a.tif", TZCYX[0, 0].transpose(axes), **options)
    np.testing.assert_array_equal(unclump.read_image("a.tif", channels=[2]), TZCYX[0, 0, 1])


def test_a_pattern_joins_channels_and_fills_columns():
    Path("p [1]").mkdir()
    for name, value in {"A1_s1_w1": 1, "A1_s1_w2": 2, "A1_s10_w1": 3, "._A1_s2_w1": 0}.items():
        tifffile.imwrite(f"p [1]/{name}.tif", np.full((4, 4), value, np.uint8))
    whole, partial = samples("p [1]/{well}_s{site}_w{channel}.tif", channels=2)
    assert (whole.extra, partial.extra) == (
        {"well": "A1", "site": "1"},
        {"well": "A1", "site": "10"},
    )
    assert read_picture(whole).pixels[0, 0].tolist() == [1, 2] and seen(whole).max() == 2
    with pytest.raises(InputError, match="no file for the channel '2'"):
        seen(partial)
    (listed,) = read_sheet(write(Path("s.csv"), f"image\n{whole.label}\n"), Problems())
    assert listed.files == whole.files


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "micron"}}, 0.5),
        ({"ome": True, "metadata": {"PhysicalSizeX": 650, "PhysicalSizeXUnit": "nm"}}, 0.65),
        ({"resolution": (40_000, 40_000), "resolutionunit": "CENTIMETER"}, 0.25),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, None),
        ({"resolution": (2400, 2400), "resolutionunit": "INCH"}, None),
        ({"resolution": (5000, 5000), "resolutionunit": "INCH"}, None),
        ({"resolution": (2400 / 2.54, 2400 / 2.54), "resolutionunit": "CENTIMETER"}, None),
        ({"resolution": (50_800, 50_800), "resolutionunit": "INCH"}, 0.5),
        ({"ome": True, "metadata": {"PhysicalSizeX": 264.5833}}, None),
        ({"imagej": True, "resolution": (72 / 25_400,) * 2, "metadata": {"unit": "um"}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.7}}, None),
        ({}, None),
    ],
)
def test_the_pixel_size_comes_from_the_file_unless_it_is_set(options, size):
    tifffile.imwrite("a.tif", TZCYX[0, 0, 0], **options)
    assert read_picture(*samples("a.tif")).pixel_size_um == pytest.approx(size)
    assert read_picture(*samples("a.tif", pixel_size_um=3)).pixel_size_um == 3


@pytest.mark.parametrize("ending", ["oir", "vsi", "ims"])
def test_a_format_that_is_not_read_is_told_how_to_export(ending):
    write(Path(f"raw/a.{ending}"), "")
    with pytest.raises(InputError, match="Bio-Formats"):
        seen(*samples("raw"))


def test_an_image_past_the_limit_is_refused_from_its_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 50_000, 50_000, 8, 0, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")
    tifffile.imwrite("a.tif", TZCYX[0, 0, 0], metadata=None)
    with tifffile.TiffFile("a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[tag].overwrite(50_000)
    for name in ("a.png", "a.tif"):
        with pytest.raises(InputError, match="more than 1,600,000,000 pixels"):
            unclump.read_image(name)
