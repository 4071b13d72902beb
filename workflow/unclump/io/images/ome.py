"""What OME's XML says: which files make up an image, and its channels and voxel size."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from unclump.core.errors import InputError
from unclump.io.images.calibration import Calibration


class IncompleteImage(InputError):
    """`parts` are the other files of the image, whether they are there or not."""

    def __init__(self, problem: str, parts: list[Path]) -> None:
        super().__init__(problem)
        self.parts = parts


def whole_description(path: Path, own_xml: str) -> tuple[Path, str | None, list[Path]]:
    """The TIFF to open, the XML to open it with if not its own, and the other files that it needs.

    A file of a set may only point to the XML, which is in another TIFF or in a companion file.
    """
    root = ElementTree.fromstring(own_xml)
    pointer = root.find("{*}BinaryOnly")
    if pointer is None:
        return path, None, _checked(path, _data_files(root, path.parent))
    holder = path.with_name(PureWindowsPath(pointer.attrib["MetadataFile"]).name)
    _checked(path, [holder])
    if holder.suffix.lower() in (".tif", ".tiff", ".btf"):
        with tifffile.TiffFile(holder) as tiff:
            root = ElementTree.fromstring(tiff.ome_metadata)
        return holder, None, _checked(path, [holder, *_data_files(root, path.parent)])
    root = ElementTree.parse(holder).getroot()
    files = _checked(path, [holder, *_data_files(root, path.parent)])
    return path, ElementTree.tostring(root, "unicode"), files


def images_in(xml: str) -> list[Element]:
    """Those that have planes, which are the ones that tifffile makes series of."""
    images = ElementTree.fromstring(xml).findall("{*}Image")
    return [image for image in images if image.find("{*}Pixels/{*}TiffData") is not None]


def ome_channels(image: Element) -> list[str | None]:
    return [channel.get("Name") for channel in image.findall("{*}Pixels/{*}Channel")]


def ome_colours(image: Element) -> tuple[tuple[float, float, float], ...]:
    """From signed 32-bit RGBA. A channel with none is white."""
    packed = (int(c.get("Color", -1)) for c in image.findall("{*}Pixels/{*}Channel"))
    return tuple(
        ((c >> 24 & 255) / 255, (c >> 16 & 255) / 255, (c >> 8 & 255) / 255) for c in packed
    )


def ome_calibration(image: Element) -> Calibration:
    pixels = image.findall("{*}Pixels")[0]
    x, y, z = (
        Calibration.of(
            pixels.get(f"PhysicalSize{axis}Unit", "µm"), float(pixels.get(f"PhysicalSize{axis}", 0))
        ).width
        for axis in "XYZ"
    )
    return Calibration.of("um", x, y, z)


def _data_files(root: Element, folder: Path) -> list[Path]:
    """A file knows itself by its UUID, since it may have been renamed."""
    others = [e for e in root.findall(".//{*}TiffData/{*}UUID") if e.text != root.get("UUID")]
    names = dict.fromkeys(PureWindowsPath(other.get("FileName", "")).name for other in others)
    return [folder / name for name in names if name]


def _checked(path: Path, files: list[Path]) -> list[Path]:
    if missing := [file.name for file in files if not file.is_file()]:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise IncompleteImage(
            f"{path}: is part of an image in several files, and lacks {missing[0]}{more};"
            " put them all in one folder, under their first names",
            files,
        )
    return files
