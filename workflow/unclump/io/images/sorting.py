"""Telling a folder's images from the thumbnails, masks and other tools' outputs beside them."""

import re
from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path

from unclump.io.guarded import LEDGERS
from unclump.io.images.formats import is_image
from unclump.io.images.patterns import THUMBNAIL, without_guid

NOT_AN_IMAGE = "not an image"
AN_ANNOTATION = "an annotation"
OTHER_TOOLS = {
    "Cellpose": r"_cp_(?:output|outlines|flows)|_dP",
    "ilastik": r"_(?:Object[ _](?:Identities|Predictions|Probabilities)"
    r"|Probabilities|Simple[ _]Segmentation|Uncertainty)",
}
# These words mark a file only where it is named after another image, as "a_flows" is after "a".
DERIVED = "flows|outlines?|overlay|preview|pred|predictions?|segmented|segmentation"
MASKS = "(?:cp_)?masks?|labels?|seg|gt|annotations?|dots"


def plain_name(path: Path) -> str:
    return re.sub(r"(?:\.ome)?\.\w+$", "", without_guid(path.name).lower())


def reasons_to_pass_over(
    files: Sequence[Path], top: Path, annotation_suffixes: Container[str] = ()
) -> dict[Path, str]:
    """Why each of these files, which lie below `top`, is no sample. Samples are left out."""
    images = set(filter(is_image, files))
    names = {plain_name(path) for path in images}
    of_folder = cache(lambda folder: _of_folder(folder, top, names))
    reasons = {}
    for path in files:
        own = AN_ANNOTATION if path.suffix.lower() in annotation_suffixes else NOT_AN_IMAGE
        own = reason_in_name(path, names) if path in images else own
        by_folder = of_folder(path.parent)
        reasons[path] = own if own and by_folder == AN_ANNOTATION else by_folder or own
    return {path: reason for path, reason in reasons.items() if reason}


def reason_in_name(path: Path, names: set[str]) -> str:
    """Why an image file is no sample, if it is none, given the plain `names` of its fellows."""
    name = plain_name(path)
    if THUMBNAIL.search(name):
        return "a thumbnail"
    for tool, ending in OTHER_TOOLS.items():
        if re.search(f"(?:{ending})$", name, re.IGNORECASE):
            return f"an output of {tool}"
    if _is_named_after(name, MASKS, names):
        return AN_ANNOTATION
    return "another tool's output" if _is_named_after(name, DERIVED, names) else ""


def _of_folder(folder: Path, top: Path, names: set[str]) -> str:
    for parent in _below(folder, top):
        if THUMBNAIL.search(parent.name):
            return "a thumbnail"
        if parent.name.lower().endswith(".oif.files"):
            return "a part of an OIF image"
        if (parent / LEDGERS).is_dir() or (parent / "work/manifests").is_dir():
            return "a result of unclump"
        name = parent.name.lower()
        if re.fullmatch(MASKS, name) or _is_named_after(name, MASKS, names):
            return AN_ANNOTATION
    return ""


def _is_named_after(name: str, words: str, names: set[str]) -> bool:
    match = re.fullmatch(f"(.+?)[ ._-]+(?:{words})", name)
    return bool(match and match[1] in names)


def _below(folder: Path, top: Path) -> list[Path]:
    """The folder and those above it, up to but without `top`."""
    return [p for p in (folder, *folder.parents) if p != top and p.is_relative_to(top)]
