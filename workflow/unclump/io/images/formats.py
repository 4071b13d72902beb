"""Which files are images, and which module reads each. The Snakefile uses this, so no numpy."""

from pathlib import Path

from unclump.io.files import TIFF_SUFFIXES, is_zarr

PLAIN_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm")
READERS = {
    **dict.fromkeys(PLAIN_SUFFIXES, "plain"),
    **dict.fromkeys((*TIFF_SUFFIXES, ".btf", ".lsm", ".stk", ".svs"), "tiff"),
    **{".czi": "zeiss", ".nd2": "nikon", ".lif": "leica", ".oib": "olympus"},
}
READER_MODULES = sorted({f"io.images.{name}" for name in (*READERS.values(), "ome_zarr")})
# Images that are not read, and so are refused by name and never passed over.
UNREAD_SUFFIXES = (".oir", ".oif", ".vsi", ".ims", ".ndpi", ".mrxs", ".zvi", ".dv", ".lof", ".scn")


def reader_of(path: Path) -> str | None:
    return READERS.get(path.suffix.lower()) or ("ome_zarr" if is_zarr(path) else None)


def is_image(path: Path) -> bool:
    return bool(reader_of(path)) or path.suffix.lower() in UNREAD_SUFFIXES
