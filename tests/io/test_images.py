import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import unclump
from unclump.core.errors import InputError

GREY = np.random.default_rng(0).integers(0, 256, (12, 17), np.uint8)
COLOUR = np.dstack([GREY, GREY // 2, 255 - GREY])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        *[(f"a.{ending}", GREY) for ending in ("png", "pgm", "TIF")],
        *[(f"a.{ending}", GREY * np.uint16(200)) for ending in ("png", "pgm", "tiff")],
        ("a.tif", GREY / np.float32(255)),
        ("a.png", COLOUR),
        ("a.tif", COLOUR),
    ],
)
def test_pixels_come_back_unchanged(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_array_equal(unclump.read_image(tmp_path / name), pixels)


def test_sixteen_bit_colour_keeps_its_depth_and_loses_its_alpha(tmp_path):
    deep = np.dstack([COLOUR, np.full_like(GREY, 255)]).astype(np.uint16) * 9
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    np.testing.assert_array_equal(unclump.read_image(tmp_path / "a.png"), deep[..., :3])


def test_tiff_axes_and_photometry_come_from_the_file(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([GREY, GREY // 2]), imagej=True, metadata={"axes": "CYX"})
    np.testing.assert_array_equal(unclump.read_image(path), COLOUR[..., :2])
    tifffile.imwrite(path, 255 - GREY, photometric="miniswhite", compression="lzw")
    np.testing.assert_array_equal(unclump.read_image(path), GREY)
    tifffile.imwrite(path, np.stack([GREY] * 3), imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(InputError, match="Z = 3"):
        unclump.read_image(path)


RAMP = np.arange(256, dtype=np.uint8)
PALETTES = {
    "grey": (np.stack([RAMP] * 3, 1), GREY),
    "brightened": (np.stack([np.minimum(RAMP, 127) * 2] * 3, 1), GREY),
    "shuffled": (np.stack([RAMP * 7] * 3, 1), GREY * 7),
    "colour": (np.stack([RAMP, RAMP // 2, 255 - RAMP], 1), COLOUR),
}


@pytest.mark.parametrize("ending", ["tif", "png", "bmp"])
@pytest.mark.parametrize(("palette", "expected"), PALETTES.values(), ids=PALETTES)
def test_a_palette_never_multiplies_and_a_grey_one_is_no_colour(
    tmp_path, ending, palette, expected
):
    path = tmp_path / f"a.{ending}"
    if ending == "tif":
        tifffile.imwrite(path, GREY, photometric="palette", colormap=palette.T * np.uint16(257))
    else:
        picture = Image.fromarray(GREY)
        picture.putpalette(palette.tobytes())
        picture.save(path)
    np.testing.assert_array_equal(unclump.read_image(path), expected)


@pytest.mark.parametrize(("kind", "pixels"), [(b"P5", GREY), (b"P6", COLOUR)])
def test_twelve_bits_are_not_stretched(tmp_path, kind, pixels):
    deep = (pixels * np.uint16(16)).astype(">u2")
    (tmp_path / "a.pgm").write_bytes(kind + b" 17 12 4095\n" + deep.tobytes())
    np.testing.assert_array_equal(unclump.read_image(tmp_path / "a.pgm"), deep)


def test_a_jpeg_is_turned_upright(tmp_path):
    pixels, exif = np.zeros((16, 32), np.uint8), Image.Exif()
    pixels[:8, :8], exif[0x0112] = 255, 6  # to be shown turned clockwise
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif, quality=95)
    np.testing.assert_allclose(unclump.read_image(tmp_path / "a.jpg"), np.rot90(pixels, -1), atol=8)


@pytest.mark.parametrize("ending", ["png", "tif", "jpg", "pgm"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_truncated_file_is_named(tmp_path, ending, share):
    path = tmp_path / f"cut.{ending}"
    Image.fromarray(np.tile(GREY, (9, 9))).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut.{ending}"):
        unclump.read_image(path)
