"""LIF and ND2 files in layouts that the real examples lack, written here from known arrays."""

import struct
from pathlib import Path

import liffile
import nd2
import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

import unclump
from unclump.core.errors import InputError
from unclump.core.settings import DatasetSettings
from unclump.io.annotations.regions import read_counted_region
from unclump.io.images.listing import Listing, list_images
from unclump.io.images.mosaics import ORIENTATIONS
from unclump.project.samples import Headers, as_configured, notes_on, scenes_passed_over

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ZYXC = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 4), np.uint8)
LIF_AXES = {"X": 1, "Y": 2, "Z": 3, "M": 10}


def lif_element(block, name, axes, array, positions_um=()):
    """`axes` are in the order of storage. S is blue, green and red."""
    lengths = dict(zip(axes, array.shape, strict=True))
    strides = dict(zip(axes, array.copy().strides, strict=True))
    along = "S" if "S" in axes else "C"
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="{3 - c if along == "S" else 0}"'
        ' Resolution="8" NameOfMeasuredQuantity="" Unit="" IsLUTInverted="0" Min="0" Max="255"'
        f' LUTName="Gray" BytesInc="{c * strides.get(along, 0)}" BitInc="0"/>'
        for c in range(lengths.get(along, 1))
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{lengths[axis]}" Origin="0"'
        f' Length="{lengths[axis] - 1}e-6" Unit="m" BitInc="0" BytesInc="{strides[axis]}"/>'
        for axis, number in LIF_AXES.items()
        if axis in axes
    )
    tiles = "".join(f'<Tile PosX="{x}e-6" PosY="{y}e-6"/>' for x, y in positions_um)
    return (
        f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription>"
        f'<Attachment Name="TileScanInfo">{tiles}</Attachment></Image></Data>'
        f'<Memory Size="{array.size}" MemoryBlockID="{block}"/></Element>'
    )


def write_lif(images):
    def text(string):
        return struct.pack("<BI", 0x2A, len(string)) + string.encode("utf-16-le")

    def block(header):
        return struct.pack("<II", 0x70, len(header)) + header

    elements, blocks = "", b""
    for number, (name, (axes, array, *stage)) in enumerate(images.items()):
        elements += lif_element(f"MemBlock_{number}", name, axes, array, *stage)
        blocks += block(struct.pack("<BQ", 0x2A, array.size) + text(f"MemBlock_{number}"))
        blocks += array.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data><Experiment/></Data>'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    Path("a.lif").write_bytes(block(text(xml)) + blocks)


@pytest.mark.parametrize("axes", ["ZCYX", "CZYX", "YCZX", "CYZX", "ZYCX", "ZYXS", "YZXS"])
def test_a_lif_is_read_in_any_order_of_scanning(axes):
    truth, order = ZYXC[..., :3], axes.replace("S", "C")
    stored = (truth[..., ::-1] if "S" in axes else truth).transpose(list(map("ZYXC".index, order)))
    write_lif({"scan": (axes, stored)})
    pixels = unclump.read_image("a.lif", stack="volume")
    np.testing.assert_equal(pixels, truth)
    np.testing.assert_equal(
        pixels, liffile.imread("a.lif").transpose(list(map(order.index, "ZYXC")))
    )


@pytest.mark.parametrize("merge", ["Region 1_Merged", "Region 1_Merging001", "Region 1 Stitched"])
def test_tiles_are_samples_only_where_their_merge_is_not_in_the_file(merge):
    tiles = "MYX", ZYXC[:2, ..., 0]
    write_lif({"Region 1": tiles, merge: ("YX", np.hstack(tiles[1])), "Region 11": tiles})
    headers = Headers(None)
    samples = as_configured(list_images(".").samples, DatasetSettings(images="."), headers, "")
    assert [s.extra["scene_name"] for s in samples] == [merge, "Region 11 1", "Region 11 2"]
    assert list(scenes_passed_over(samples, headers).values()) == ["a tile of a merged image"] * 2
    np.testing.assert_equal(unclump.read_image("a.lif", scene=2), tiles[1][1])


def write_mosaic(kind, tiles, positions_um):
    if kind == "lif":
        write_lif({"scan": ("MYX", np.array(tiles), positions_um)})
        return
    with tifffile.TiffWriter("a.ome.tif") as tiff:
        for tile, (x, y) in zip(tiles, positions_um, strict=True):
            plane = {"PositionX": x, "PositionY": y, "PositionXUnit": "µm", "PositionYUnit": "µm"}
            tiff.write(tile, metadata={"PhysicalSizeX": 1, "Plane": [plane]})


def counted_regions():
    rows = as_configured(list_images(".").samples, DatasetSettings(images="."), Headers(None), "")
    said = notes_on({"d": Listing(rows, {})}, Headers(None)).lines
    regions = list(map(read_counted_region, rows))
    assert all(region is None for region in regions) or "tiles that overlap" in said[0]
    return regions


@pytest.mark.parametrize("turn", range(len(ORIENTATIONS)))
@pytest.mark.parametrize(
    ("kind", "dx", "dy"), [("lif", 144, 107), ("ome", 111, 90), ("lif", 160, 120)]
)
def test_each_place_of_a_mosaic_is_counted_once_however_the_camera_is_turned(kind, turn, dx, dy):
    specks = np.random.default_rng(turn).random((360, 480)) < 0.003
    field = (gaussian_filter(specks * 9000.0, 3) + np.arange(480) / 9).clip(0, 255).astype(np.uint8)
    corners = np.array([(x * dx, y * dy) for y in range(3) for x in range(3)][:-1])
    boxes = [np.s_[y : y + 120, x : x + 160] for x, y in corners]
    write_mosaic(kind, [field[box] for box in boxes], (corners @ ORIENTATIONS[turn]).tolist())
    shown, counted = np.zeros((2, *field.shape), int)
    for box, region in zip(boxes, counted_regions(), strict=True):
        shown[box] = 1
        counted[box] += 1 if region is None else region
    np.testing.assert_equal(counted, shown)


def test_a_field_that_is_imaged_again_is_counted_whole_each_time():
    write_mosaic("ome", [np.tile(ZYXC[0, ..., 0], (9, 9))] * 2, [(0, 0), (2, 1)])
    assert counted_regions() == [None, None]


def nd2_variant(values):
    """Nikon's encoding of nested names and numbers."""
    encoded = b""
    for key, value in values.items():
        name = bytes([len(key) + 1]) + f"{key}\0".encode("utf-16-le")
        if isinstance(value, dict):
            inner = nd2_variant(value)
            sizes = struct.pack("<IQ", len(value), len(name) + 13 + len(inner))
            encoded += b"\x0b" + name + sizes + inner + bytes(8 * len(value))
        else:
            encoded += b"\x03" + name + struct.pack("<I", value)
    return encoded


def write_nd2(pixels, channels, has_frame=True):
    """Each pixel's components lie side by side, whichever channels they belong to."""

    def chunk(name, data):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name + data

    height, width, count = pixels.shape
    sizes = {"uiWidth": width, "uiWidthBytes": width * count, "uiHeight": height, "uiComp": count}
    sizes |= {"uiBpcInMemory": 8, "uiBpcSignificant": 8, "uiSequenceCount": 1}
    plane = {"uiCompCount": count // channels, "pFluorescentProbe": {"m_uiColor": 0}}
    planes = {f"a{c}": plane for c in range(channels)}
    picture = {"sPicturePlanes": {"uiCount": channels, "uiCompCount": count, "sPlaneNew": planes}}
    picture |= {"bCalibrated": 0, "dCalibration": 1}
    chunks = {
        b"ImageAttributesLV!": nd2_variant({"SLxImageAttributes": sizes}),
        b"ImageMetadataSeqLV|0!": nd2_variant({"SLxPictureMetadata": picture}),
    } | ({b"ImageDataSeq|0!": bytes(8) + pixels.tobytes()} if has_frame else {})
    content, index = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0")), b""
    for name, data in chunks.items():
        index += name + struct.pack("<QQ", len(content), len(data))
        content += chunk(name.ljust(4072, b"\0"), data)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    Path("a.nd2").write_bytes(content + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))


@pytest.mark.parametrize(("count", "channels"), [(1, 1), (2, 1), (3, 1), (3, 3), (4, 1), (4, 4)])
def test_an_nd2s_components_are_channels_or_colours(count, channels):
    write_nd2(stored := ZYXC[0, ..., :count], channels)
    pixels = np.atleast_3d(unclump.read_image("a.nd2"))
    np.testing.assert_equal(pixels, stored[..., ::-1] if (count, channels) == (3, 1) else stored)
    if count == channels > 1:  # otherwise, the library's whole array mixes components with pixels
        np.testing.assert_equal(np.moveaxis(pixels, 2, 0), nd2.imread("a.nd2"))


def test_an_nd2_that_lacks_a_frame_is_refused():
    write_nd2(ZYXC[0], 4, has_frame=False)
    with pytest.raises(InputError, match="a.nd2: lacks some of its planes"):
        unclump.read_image("a.nd2")
