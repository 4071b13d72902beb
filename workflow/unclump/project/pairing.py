"""Pairing annotations with images, by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from unclump.core.samples import Sample
from unclump.io.annotations.reading import ANNOTATION_SUFFIXES, holds_rois, images_named_in
from unclump.io.images.formats import READERS
from unclump.io.images.patterns import without_guid, without_parts
from unclump.project.finding import Found

# Words that tools and people add to an image's name to name its annotation.
_WORDS = (
    "cellcounter|roiset|rois?|results|annotations?|dots|points|shapes|cells|outlines"
    "|(?:cp_)?masks?|labels?|seg|gt"
)
_AFFIX = re.compile(rf"^(?:{_WORDS})[ ._-]+|[ ._-]+(?:{_WORDS})$")
_ENDINGS = re.compile(
    rf"(?:{'|'.join(map(re.escape, (*READERS, *ANNOTATION_SUFFIXES, '.ome', '.zarr')))})+$"
)


@dataclass
class Pairing:
    """The annotation of each sample that has one, by name, and why the others are not used."""

    annotations: dict[str, Path] = field(default_factory=dict)
    unused: dict[Path, str] = field(default_factory=dict)


def pair(found: Found) -> Pairing:
    by_name = defaultdict(list)
    for sample in found.samples:
        for name in _names_of(sample):
            by_name[name].append(sample)
    pairing = Pairing()
    claims = defaultdict(list)
    for annotation in dict.fromkeys(
        [*(_whole(mask, by_name) for mask in found.masks), *found.others]
    ):
        owners = _owners(annotation, by_name)
        if not owners:
            pairing.unused[annotation] = _why_unowned(annotation, by_name)
        for sample in owners:
            claims[sample.name].append(annotation)
    for sample in found.samples:
        _settle(pairing, sample, claims[sample.name])
    return pairing


def _plain(path: Path) -> str:
    return _ENDINGS.sub("", path.name.lower())


def _bare(path: Path) -> str:
    return _ENDINGS.sub("", _AFFIX.sub("", _plain(path)))


def _names_of(sample: Sample) -> set[str]:
    """An image in several files answers to any of them, and to what their names share."""
    files = [*sample.files.values(), *(Path(without_guid(p.name)) for p in sample.files.values())]
    names = {without_parts(_plain(Path(sample.label))), *map(_plain, files)}
    if sample.reading.scene is None:
        return names
    image = sample.files["image"]
    # The second is what Fiji calls a scene that Bio-Formats opened.
    titles = [
        f"{_plain(image)}_scene{sample.reading.scene + 1}",
        f"{image.name} - {sample.extra.get('scene_name')}",
    ]
    return names | {title.lower() for title in titles}


def _whole(mask: Path, by_name: dict[str, list[Sample]]) -> Path:
    """The folder of masks that is named after an image, or else this one file."""
    named = [p for p in mask.parents if _bare(p) in by_name and _bare(p) != _bare(mask)]
    beside = (s.files["image"] for s in by_name[_bare(named[0])]) if named else ()
    return named[0] if named and not any(p.is_relative_to(named[0]) for p in beside) else mask


def _options(name: Path, by_name: dict[str, list[Sample]]) -> list[Sample]:
    return by_name.get(_plain(name)) or by_name.get(_bare(name), [])


def _owners(annotation: Path, by_name: dict[str, list[Sample]]) -> list[Sample]:
    """All that the file says it describes or, if it names none that is here, its namesake."""
    named = [] if annotation.is_dir() else images_named_in(annotation)
    listed = [Path(*PureWindowsPath(name).parts) for name in named]
    return _nearest(listed, annotation, by_name) or _nearest([annotation], annotation, by_name)


def _nearest(
    names: Iterable[Path], annotation: Path, by_name: dict[str, list[Sample]]
) -> list[Sample]:
    """For each name, the one image that shares most folders with it, if there is just one."""
    owners = {}
    for name in names:
        options = _options(name, by_name)
        folders = {*name.parts[:-1], *annotation.parts[:-1]}
        kinship = [len(folders.intersection(s.files["image"].parts[:-1])) for s in options]
        if options and kinship.count(max(kinship)) == 1:
            nearest = options[kinship.index(max(kinship))]
            owners[nearest.name] = nearest
    return list(owners.values())


def _why_unowned(annotation: Path, by_name: dict[str, list[Sample]]) -> str:
    if any(sample.reading.scene for sample in _options(annotation, by_name)):
        return "its image has several scenes; put it in the right one's row"
    return "matches no single image by name"


def _settle(pairing: Pairing, sample: Sample, claims: list[Path]) -> None:
    image = sample.files["image"]
    if len(claims) > 1 and (readable := [path for path in claims if path.suffix != ".npy"]):
        pairing.unused |= dict.fromkeys(
            set(claims) - set(readable), "a pickle, which is never read"
        )
        claims = readable
    if not claims and sample.reading.scene is None and holds_rois(image):
        claims = [image]
    if len(claims) == 1:
        pairing.annotations[sample.name] = claims[0]
    else:
        pairing.unused |= dict.fromkeys(claims, f"choose one annotation for {sample.label}")
