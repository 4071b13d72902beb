"""Reading images. Here: which files are images, which reader opens each, and how large they may be.

This is used while the workflow is parsed, so it imports no numpy.
"""

import math
from pathlib import Path

from unclump.core.errors import InputError
from unclump.io.files import is_zarr

MAX_PIXELS = 40_000**2  # that are read at once
MAX_SLIDE_PIXELS = 200_000**2  # of a plane that is read in parts
MAX_BYTES = 16 * 2**30
LARGE_PIXELS = 2**27  # a plane with more is counted in tiles
SLIDE_SUFFIXES = (".svs", ".qptiff")


def _suffixes(names: str) -> tuple[str, ...]:
    return tuple(f".{name}" for name in names.split())


READERS = {
    **dict.fromkeys(_suffixes("png jpg jpeg bmp pgm ppm"), "plain"),
    **dict.fromkeys(_suffixes("tif tiff btf tf2 tf8 lsm stk svs qptiff"), "tiff"),
    **{f".{name}": name for name in ("czi", "nd2", "lif", "oib")},
}
# Image formats that unclump cannot read. They are refused by name, and never passed over.
UNREAD_SUFFIXES = _suffixes(
    "oir oif vsi ims ndpi mrxs zvi dv r3d lof scn bif vms vmu isyntax im3 mcd flex c01 dib ics"
    " ipl pic sld lei mrc mrcs dm3 dm4 dcm dicom nii nrrd mha mhd fits klb sif spe"
    " jp2 j2k jpx jpf jxl jxr jfif gif webp avif heic heif psd tga pcx pbm pnm exr dng cr2 nef"
)
# Only these are called "not an image". Any other file may be one, in a format unknown here.
DOCUMENT_SUFFIXES = _suffixes(
    "txt csv tsv xls xlsx ods doc docx odt rtf ppt pptx md htm html xml json geojson yaml yml toml"
    " ini cfg log roi py ipynb r m ijm groovy sh"
)


def reader_of(path: Path) -> str | None:
    return READERS.get(path.suffix.lower()) or ("ome_zarr" if is_zarr(path) else None)


def is_image(path: Path) -> bool:
    return bool(reader_of(path)) or path.suffix.lower() in UNREAD_SUFFIXES


def unread_format(path: Path) -> str:
    return f"in a format that unclump does not read ({path.suffix.lower() or 'no ending'})"


def refusal_of(path: Path) -> str:
    return (
        f"{path}: is {unread_format(path)}. Open it in Fiji with Plugins > Bio-Formats >"
        " Importer, and save each image with File > Save As > Tiff"
    )


def check_pixels(path: Path, shape: tuple[int, ...], in_parts: bool = False) -> None:
    if in_parts and math.prod(shape) > MAX_SLIDE_PIXELS:
        raise InputError(f"{path}: has more than {MAX_SLIDE_PIXELS:,} pixels; cut it into parts")
    if not in_parts and math.prod(shape) > MAX_PIXELS:
        raise InputError(
            f"{path}: has more than {MAX_PIXELS:,} pixels, which is too many to read at once. The"
            " workflow counts a tiled TIFF or an OME-Zarr in parts. To annotate a part, give it a"
            " row with 'window_xywh'"
        )


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: unpacks to more than 16 GiB at once; cut it into parts")
