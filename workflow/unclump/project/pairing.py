"""Pairing annotations with images, by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from unclump.io.annotations.coco import images_in
from unclump.io.annotations.reading import ANNOTATION_SUFFIXES, MALFORMED, holds_rois, read_json
from unclump.io.files import IMAGE_SUFFIXES, VENDOR_SUFFIXES
from unclump.io.images.patterns import CHANNEL, channel_files, match_fields, without_channel

# Words that tools and people add to an image's name to name its annotation.
_WORDS = (
    "cellcounter|roiset|rois?|results|annotations?|dots|points|shapes|cells|outlines"
    "|(?:cp_)?masks?|labels?|seg|gt"
)
_AFFIX = re.compile(rf"^(?:{_WORDS})[ ._-]+|[ ._-]+(?:{_WORDS})$")
# Only these make an image file a mask, since "well1_cells.tif" is as likely a photograph.
_MASK_WORDS = re.compile(r"(?:^|[ ._-])(?:masks?|labels?|seg|gt|annotations?)$")
_ENDINGS = re.compile(
    rf"(?:{'|'.join(map(re.escape, (*IMAGE_SUFFIXES, *ANNOTATION_SUFFIXES, '.ome')))})+$"
)


@dataclass
class Pairing:
    """Each image's own columns, its annotation if it has one, and what could not be placed."""

    images: dict[Path, dict[str, str]]
    annotations: dict[Path, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def pair_files(
    files: list[Path], folder: Path, annotations: Path | None, pattern: str | None
) -> Pairing:
    """`files` lie in the images' `folder` or in the annotations' own."""
    pictures = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    masks = _masks_among(pictures, folder, annotations)
    fields = match_fields(folder / pattern) if pattern else {str(path): {} for path in pictures}
    pairing = Pairing({Path(p): own for p, own in fields.items() if Path(p) not in masks})
    others = [path for path in files if path.suffix.lower() in ANNOTATION_SUFFIXES]
    claims = _claims(pairing, dict.fromkeys([*masks.values(), *others]))
    for image in pairing.images:
        _settle(pairing, image, claims[image])
    pairing.notes += [
        f"{path}: open it in Fiji with Bio-Formats, and save each image as TIFF"
        for path in files
        if path.suffix.lower() in VENDOR_SUFFIXES
    ]
    return pairing


def _claims(pairing: Pairing, annotations: Iterable[Path]) -> dict[Path, list[Path]]:
    """The annotations that seem to be each image's. Those that are no image's are noted."""
    by_name, claims = defaultdict(list), defaultdict(list)
    for image in pairing.images:
        for name in _names_of(image):
            by_name[name].append(image)
    for annotation in annotations:
        owners = _owners(annotation, by_name)
        pairing.notes += [] if owners else [f"{annotation}: matches no single image by name"]
        for image in owners:
            claims[image].append(annotation)
    return claims


def _plain(path: Path) -> str:
    return _ENDINGS.sub("", path.name.lower())


def _bare(path: Path) -> str:
    return _ENDINGS.sub("", _AFFIX.sub("", _plain(path)))


def _names_of(image: Path) -> set[str]:
    """An image that is one file per channel answers to any of them, and to their shared start."""
    if CHANNEL not in str(image):
        return {_plain(image)}
    return {without_channel(_plain(image)), *map(_plain, channel_files(image).values())}


def _masks_among(pictures: list[Path], folder: Path, annotations: Path | None) -> dict[Path, Path]:
    """Each picture that is a mask, and the annotation that it is or is part of."""
    names, masks = {_plain(path) for path in pictures}, {}
    for path in pictures:
        apart = annotations not in (None, folder) and path.is_relative_to(annotations or "")
        top = annotations if annotations and apart else folder
        parents = [p for p in path.parents if p.is_relative_to(top) and p != top]
        named = [p for p in parents if _bare(p) in names and _bare(p) != _bare(path)]
        if named and not any(
            p.parent == named[-1] and _plain(p) == _plain(named[-1]) for p in pictures
        ):
            masks[path] = named[-1]
        elif apart or any(_MASK_WORDS.search(_plain(p)) for p in (path, *parents)):
            masks[path] = path
    return masks


def _owners(annotation: Path, by_name: dict[str, list[Path]]) -> list[Path]:
    """The one image of this name, nearest in the folders, or all that a COCO file lists."""
    owners = []
    for name in list(_listed_in(annotation)) or [annotation]:
        options = by_name.get(_plain(name)) or by_name.get(_bare(name), [])
        kinship = [
            len(set(image.parts[:-1]) & {*name.parts[:-1], *annotation.parts[:-1]})
            for image in options
        ]
        if options and kinship.count(max(kinship)) == 1:
            owners.append(options[kinship.index(max(kinship))])
    return owners


def _listed_in(annotation: Path) -> Iterator[Path]:
    if annotation.suffix.lower() == ".json":
        with suppress(*MALFORMED):
            for image in images_in(read_json(annotation)):
                yield Path(*PureWindowsPath(image["file_name"]).parts)


def _settle(pairing: Pairing, image: Path, claims: list[Path]) -> None:
    claims = claims or [image] * holds_rois(image)
    if len(claims) == 1:
        pairing.annotations[image] = claims[0]
    elif claims:
        pairing.notes.append(f"{image}: choose one annotation of {', '.join(map(str, claims))}")
