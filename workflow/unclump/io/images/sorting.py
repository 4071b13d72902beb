"""Telling a folder's images from the thumbnails, masks and other tools' outputs beside them."""

import math
import re
from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path

from unclump.core.errors import InputError
from unclump.io.guarded import LEDGERS
from unclump.io.images.channel_files import without_channel
from unclump.io.images.formats import DOCUMENT_SUFFIXES, is_image, unread_format
from unclump.io.images.patterns import THUMBNAIL, without_guid

NOT_AN_IMAGE = "not an image"
AN_ANNOTATION = "an annotation"
A_TILE = "a tile of a merged image"
OTHER_TOOLS = {
    "Cellpose": r"_cp_(?:output|outlines|flows)|_dP",
    "ilastik": r"_(?:Object[ _](?:Identities|Predictions|Probabilities)"
    r"|Probabilities|Simple[ _]Segmentation|Uncertainty)",
}
# These words mark a file only where it is named after another image, as "a_flows" is after "a".
DERIVED = (
    "flows|outlines?|overlay|preview|pred|predictions?|segmented|segmentation"
    "|macro|overview|merged?|composite"
)
MASKS = "(?:cp_)?masks?|labels?|seg|gt|annotations?|dots"
# The name that a merge of tiles or of channels was made from, and then what marks it as one.
STITCHED = re.compile(r"(?i)(.+?)[ ._-]+(?:merged?|merging|stitch(?:ed|ing)?|fused)(?![a-z]).*")
COMPOSITE = re.compile(r"(.+?)[ ._-]+(?:merged?|composite|overlay)")
TILE = re.compile(r"(.+?)[ ._-]+(?:s|m|tile[ _-]?)\d+(?!\d).*")
# Dark frames and flat fields, by these words or as Yokogawa names them. "Dark field" is a way of
# imaging, and an image that is "flatfield corrected" is a field. A bare "dark" or "shading" may
# be a condition.
CALIBRATION = re.compile(
    r"(?!.*corr?ected)(?:.*[ ._-])?(?:dark[ _-]?(?:frame|current)|flat[ _-]?(?:field|frame)"
    r"|(?:shading|dark|flat)[ _-]?ref(?:erence)?)s?(?:[ _-]*(?:ch?|w)?\d+)?"
    r"|(?:dark|flat)[ _-]?(?:frame|current)s?[ _-].*|flat[ _-]?fields?[ _-](?!corr).*"
    r"|calibration|dc_.*#\d+_cam\d+|sc_bp\d{3}[-_]\d+_.*"
)


def plain_name(path: Path) -> str:
    return re.sub(r"(?:\.ome)?\.\w+$", "", without_guid(path.name).lower())


def reasons_to_pass_over(
    files: Sequence[Path], top: Path, annotation_suffixes: Container[str] = ()
) -> dict[Path, str]:
    """Why each of these files, which lie below `top`, is no sample. Samples are left out."""
    images = set(filter(is_image, files))
    names = {plain_name(path) for path in images}
    of_folder = cache(lambda folder: _of_folder(folder, top, names))
    reasons, repeats = {}, _repeats(images)
    for path in files:
        if path in images:
            own = reason_in_name(path, names) or repeats.get(path, "")
        else:
            own = AN_ANNOTATION if path.suffix.lower() in annotation_suffixes else no_image(path)
        by_folder = of_folder(path.parent)
        reasons[path] = own if own and by_folder == AN_ANNOTATION else by_folder or own
    return {path: reason for path, reason in reasons.items() if reason}


def no_image(path: Path) -> str:
    return NOT_AN_IMAGE if path.suffix.lower() in DOCUMENT_SUFFIXES else unread_format(path)


def reason_in_name(path: Path, names: set[str]) -> str:
    """Why an image file is no sample, if it is none, given the plain `names` of its fellows."""
    name = plain_name(path)
    if THUMBNAIL.search(name):
        return "a thumbnail"
    if CALIBRATION.fullmatch(name):
        return "a calibration frame"
    for tool, ending in OTHER_TOOLS.items():
        if re.search(f"(?:{ending})$", name, re.IGNORECASE):
            return f"an output of {tool}"
    if _is_named_after(name, MASKS, names):
        return AN_ANNOTATION
    return "another tool's output" if _is_named_after(name, DERIVED, names) else ""


def _repeats(images: set[Path]) -> dict[Path, str]:
    """Tiles beside their merge, and a merge beside the files of its channels."""
    names = {path: (path.parent / plain_name(path)).as_posix() for path in images}
    merges = {name: match[1] for name in names.values() if (match := STITCHED.fullmatch(name))}
    merged = {merges[name]: path for path, name in sorted(names.items()) if name in merges}
    tiles = {p: m[1] for p, n in names.items() if (m := TILE.fullmatch(n)) and m[1] in merged}
    # "Fused" may be a condition, but a merge is larger than its tiles. One tile speaks for all.
    one_tile = {origin: path for path, origin in sorted(tiles.items())}
    scans = {name for name, tile in one_tile.items() if 0 < _area(tile) < _area(merged[name])}
    tiles = {path: origin for path, origin in tiles.items() if origin in scans}
    # A mosaic's tiles may also be in one file.
    mosaics = {origin for name, origin in merges.items() if "stitch" in name[len(origin) :]}
    tiles |= {path: name for path, name in names.items() if name in mosaics}
    reasons = dict.fromkeys(tiles, A_TILE)
    if composites := {p: m[1] for p, n in names.items() if (m := COMPOSITE.fullmatch(n))}:
        fields = set(map(without_channel, names.values())) - {*names.values(), *tiles.values()}
        reasons |= {p: "a merge of channels" for p, name in composites.items() if name in fields}
    return reasons


def _area(path: Path) -> int:
    """In pixels, from its header. 0 if it is unreadable, which is reported once it is a sample."""
    from unclump.io.images.decoding import open_scenes  # which itself imports this module

    try:
        with open_scenes(path) as scenes:
            return max(math.prod(scene.shape) for scene in scenes)
    except InputError:
        return 0


def _of_folder(folder: Path, top: Path, names: set[str]) -> str:
    for parent in _below(folder, top):
        if THUMBNAIL.search(parent.name):
            return "a thumbnail"
        if parent.name.lower().endswith(".oif.files"):
            return "a part of an OIF image"
        if (parent / LEDGERS).is_dir() or (parent / "work/manifests").is_dir():
            return "a result of unclump"
        name = parent.name.lower()
        if CALIBRATION.fullmatch(name):
            return "a calibration frame"
        if re.fullmatch(MASKS, name) or _is_named_after(name, MASKS, names):
            return AN_ANNOTATION
    return ""


def _is_named_after(name: str, words: str, names: set[str]) -> bool:
    match = re.fullmatch(f"(.+?)[ ._-]+(?:{words})", name)
    return bool(match and match[1] in names)


def _below(folder: Path, top: Path) -> list[Path]:
    """The folder and those above it, up to but without `top`."""
    return [p for p in (folder, *folder.parents) if p != top and p.is_relative_to(top)]
