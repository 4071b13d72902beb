"""PNG, JPEG, BMP and PGM, and the formats of Zeiss (CZI), Nikon (ND2), Leica (LIF), Olympus (OIB).

A library decodes each. A maker's library is imported only when a file of its format is opened.
"""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.io.images import check_pixels
from unclump.io.images.calibration import Calibration, in_um
from unclump.io.images.scenes import Scene, StagePosition, apply_palette, scenes_from_array

# CZI's further axes: rotation, illumination, phase, view and block. They are read as pages.
OTHER_CZI_AXES = "RIHVB"
WAVELENGTH_AXES = str.maketrans(dict.fromkeys("λΛ", "E"))

Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS replaces Pillow's limit, which a slide scan exceeds


@contextmanager
def open_plain(path: Path, as_shown: bool) -> Iterator[list[Scene]]:
    """These formats cannot be read in parts."""
    with Image.open(path) as image:
        check_pixels(path, image.size)
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
            raise InputError(f"{path}: holds several frames; save a stack as TIFF")
        if image.format == "PNG" and image.mode in ("RGB", "RGBA") and not image.getexif():
            pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow cuts 16-bit colour to 8
            pixels = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., 0]
        elif image.tile and image.tile[0][0] == "ppm":
            pixels = _stored_ppm_values(path, image)
        else:
            pixels = _pillow_pixels(ImageOps.exif_transpose(image), as_shown)
    axes = "YXS"[: pixels.ndim]
    yield scenes_from_array(axes, pixels.shape, pixels.__getitem__, Calibration(), is_colour=True)


def _pillow_pixels(image: Any, as_shown: bool) -> Array:
    if image.mode == "P" and as_shown:
        palette = np.array(image.getpalette("RGB"), np.uint8).reshape(-1, 3)
        return apply_palette(np.array(image), palette)
    if image.mode in ("RGBA", "CMYK", "YCbCr"):
        return np.array(image.convert("RGBA").convert("RGB"))
    return np.array(image.convert("L") if image.mode in ("1", "LA") else image)


def _stored_ppm_values(path: Path, image: Any) -> Array:
    """Pillow would stretch a PGM of 10 or 12 bits to 16, and cut a deep PPM to 8."""
    _, _, offset, (_, largest) = image.tile[0]
    shape = image.height, image.width, len(image.getbands())
    kind = np.min_scalar_type(largest)
    stored = np.fromfile(path, kind.newbyteorder(">"), math.prod(shape), offset=offset)
    return stored.reshape(shape).astype(kind)


def _missing_planes(path: Path) -> InputError:
    return InputError(f"{path}: lacks some of its planes; the acquisition may have been stopped")


@contextmanager
def open_czi(path: Path) -> Iterator[list[Scene]]:
    """Zeiss's library puts each scene's mosaic together, as the stage placed its tiles."""
    try:
        from pylibCZIrw import czi
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path}: CZI files need Zeiss's library. In a copy of unclump, run: pip install"
            " '.[czi]'. That needs a C++ compiler on Python 3.14; or else use Python 3.13"
        ) from error

    with czi.open_czi(str(path)) as file:
        boxes = file.scenes_bounding_rectangle_no_pyramid
        boxes = boxes or {None: file.total_bounding_rectangle_no_pyramid}
        metadata = ElementTree.fromstring(file.raw_metadata)
        blocks = []

        def collect(_index: int, block: Any) -> bool:
            blocks.append(block.coordinate.to_dict())
            return True

        file.enumerate_subblocks(collect)
        yield [
            scene
            for number, box in sorted(boxes.items())
            for scene in _czi_scenes(path, file, metadata, number, box, blocks)
        ]


def _czi_scenes(
    path: Path, file: Any, metadata: Any, number: int | None, box: Any, blocks: list[dict[str, int]]
) -> list[Scene]:
    """Scenes may differ in their planes, and the library gives black for one that is missing."""
    letters = "TZC" + OTHER_CZI_AXES
    stored = {tuple(b.get(d, 0) for d in letters) for b in blocks if number in (None, b.get("S"))}
    values = [sorted(set(column)) for column in zip(*stored, strict=True)]
    is_colour = file.get_channel_pixel_type(values[2][0]).startswith("Bgr")

    def indexer(index: tuple[Any, ...]) -> Array:
        *steps, rows, columns, _ = index
        place = tuple(options[step] for options, step in zip(values, steps, strict=True))
        if place not in stored:
            raise _missing_planes(path)
        y, x = range(box.y, box.y + box.h)[rows], range(box.x, box.x + box.w)[columns]
        plane = dict(zip(letters, place, strict=True))
        return file.read((x.start, y.start, len(x), len(y)), plane, number)[..., ::-1]  # BGR

    sizes = (metadata.findtext(f".//Scaling/Items/Distance[@Id='{a}']/Value") for a in "XYZ")
    channels = metadata.findall(".//Information/Image/Dimensions/Channels/Channel")
    scene = metadata.find(f".//Information/Image/Dimensions/S/Scenes/Scene[@Index='{number}']")
    return scenes_from_array(
        "TZC" + "Q" * len(OTHER_CZI_AXES) + "YXS",
        [*map(len, values), box.h, box.w, 3 if is_colour else 1],
        indexer,
        Calibration.of("um", *(in_um(size, "m") for size in sizes)),
        name="" if scene is None else scene.get("Name", ""),
        channels=[channel.get("Name") for k, channel in enumerate(channels) if k in values[2]],
        is_colour=is_colour,
    )


@contextmanager
def open_nd2(path: Path) -> Iterator[list[Scene]]:
    import nd2

    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        loops = [sizes[axis] for axis in sizes if axis not in "CYXS"]
        if _stored_nd2_frames(path, file) < np.prod(loops):
            raise _missing_planes(path)
        is_colour = "S" in sizes
        frame_shape = -1, file.attributes.heightPx, sizes.get("X", 1), file.components_per_channel

        def indexer(index: tuple[Any, ...]) -> Array:
            # nd2's `asarray` mixes up components and pixels, unless they are RGB.
            number = np.ravel_multi_index(index[: len(loops)], loops) if loops else 0
            frame = file.read_frame(number).reshape(frame_shape)
            frame = frame[..., ::-1] if is_colour else np.moveaxis(frame, 3, 1)  # stored as BGR
            frame = frame.reshape(list(sizes.values())[len(loops) :])
            return np.array(frame[index[len(loops) :]])  # a copy, as the frame maps the file

        channels = file.metadata.channels or []
        calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
        scenes = scenes_from_array(
            "".join(sizes),
            list(sizes.values()),
            indexer,
            Calibration.of("um", *np.multiply(file.voxel_size(), calibrated)),
            channels=[channel.channel.name for channel in channels],
            is_colour=is_colour,
        )
        stage_loops = (x.parameters.points for x in file.experiment if x.type == "XYPosLoop")
        for k, point in enumerate(next(stage_loops, [])[: len(scenes)]):
            stage = StagePosition(*point.stagePositionUm[:2])
            scenes[k] = replace(scenes[k], name=point.name or "", stage=stage)
        yield scenes


def _stored_nd2_frames(path: Path, file: Any) -> int:
    """nd2 gives zeros for a frame that is not in the index. Its offset ends the file."""
    if file.is_legacy:
        return file.attributes.sequenceCount
    with path.open("rb") as stream:
        stream.seek(-8, os.SEEK_END)
        stream.seek(int.from_bytes(stream.read(), "little"))
        return min(stream.read().count(b"ImageDataSeq|"), file.attributes.sequenceCount)


@contextmanager
def open_lif(path: Path) -> Iterator[list[Scene]]:
    """Each image of the project is a scene, and so is each tile of a tile scan."""
    import liffile

    with liffile.LifFile(path) as file:
        yield [scene for image in file.images for scene in _lif_scenes(path, image)]


def _lif_scenes(path: Path, image: Any) -> list[Scene]:
    sizes = dict(image.sizes)
    if image.is_flim or not {"Y", "X"} <= sizes.keys():

        def refuse(_index: tuple[Any, ...]) -> Array:
            raise InputError(
                f"{path}: '{image.name}' is a line scan or lifetime data, not an XY image"
            )

        return scenes_from_array("YX", (1, 1), refuse, Calibration(), image.name)

    # liffile's frame is the two innermost axes, unpadded. In an xzy scan those are Z and X.
    is_xy = "".join(sizes).removesuffix("S").endswith("YX")

    def indexer(index: tuple[Any, ...]) -> Array:
        if not is_xy or image.memory_block.size != image.nbytes:
            return np.array(image.asarray(mode="c", out="memmap")[index])
        where = dict(zip(sizes, index, strict=True))
        window = tuple(where.pop(axis) for axis in sizes if axis in "YXS")
        return image.frame(**where)[window]

    steps = (np.diff(image.coords.get(axis, [])[:2]).sum() * 1e6 for axis in "XYZ")
    xml = image.xml_element
    channels = xml.findall("./Data/Image/ImageDescription/Channels/ChannelDescription")
    scenes = scenes_from_array(
        "".join(axis[0] for axis in sizes).translate(WAVELENGTH_AXES),
        list(sizes.values()),
        indexer,
        Calibration.of("um", *steps),
        name=image.name,
        channels=[channel.get("LUTName") for channel in channels],  # they have no other name
        is_colour="S" in sizes,
        series=image.path,  # names repeat in a project's folders
    )
    tiles = xml.findall("./Data/Image/Attachment[@Name='TileScanInfo']/Tile")
    for k, tile in enumerate(tiles if len(tiles) == len(scenes) else []):
        x, y = (float(tile.get(key, 0)) * 1e6 for key in ("PosX", "PosY"))
        scenes[k] = replace(scenes[k], stage=StagePosition(x, y, image.path))
    return scenes


@contextmanager
def open_oib(path: Path) -> Iterator[list[Scene]]:
    """The file holds a TIFF for each plane, with a name such as s_C001Z003.tif."""
    import oiffile

    with oiffile.OifFile(path) as file:
        names = list(file.series[0])  # other series are reference images, taken before the scan
        places = {name: re.findall(r"([A-Z])(\d+)", Path(name).stem) for name in names}
        letters = "".join(letter for letter, _ in places[names[0]])
        files = {tuple(int(n) for _, n in place): name for name, place in places.items()}
        values = [sorted(set(column)) for column in zip(*files, strict=True)]
        if len(files) < np.prod([len(options) for options in values]):
            raise _missing_planes(path)

        def indexer(index: tuple[Any, ...]) -> Array:
            place = tuple(options[step] for options, step in zip(values, index, strict=False))
            return file.asarray(files[place])[index[len(values) :]]

        settings = file.mainfile
        image = settings.get("Reference Image Parameter", {})
        depth = settings.get("Axis 3 Parameters Common", {})
        x = in_um(image.get("WidthConvertValue"), image.get("WidthUnit"))
        y = in_um(image.get("HeightConvertValue"), image.get("HeightUnit"))
        numbers = values[letters.index("C")] if "C" in letters else []
        yield scenes_from_array(
            letters.replace("L", "E") + "YX",  # L is the wavelength
            [*map(len, values), *file.asarray(names[0]).shape],
            indexer,
            Calibration.of("um", x, y, in_um(depth.get("Interval"), depth.get("PixUnit"))),
            channels=[settings.get(f"Channel {n} Parameters", {}).get("CH Name") for n in numbers],
        )
