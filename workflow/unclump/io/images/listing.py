"""Which files of a folder or a pattern are samples, and why the others are passed over."""

import glob
import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from unclump.core.errors import InputError
from unclump.core.samples import Sample, part_key
from unclump.core.text import natural_order
from unclump.io.files import LEDGERS, as_path, files_under, is_system_file, is_zarr
from unclump.io.images import DOCUMENT_SUFFIXES, is_image, unread_format
from unclump.io.images.file_names import A_TILE, STITCHED, without_channel
from unclump.io.images.patterns import (
    THUMBNAIL,
    has_fields,
    images_matching,
    is_template,
    matches,
    template_matches,
    without_guid,
    without_parts,
)

UNMATCHED = "outside the pattern"


class Listing(NamedTuple):
    samples: list[Sample]
    passed_over: dict[Path, str]


def list_images(pattern: str, outside: Sequence[Path] = ()) -> Listing:
    """Files below the `outside` folders are left out, unless the pattern itself starts there."""
    path = as_path(pattern)
    folders = [f.resolve() for f in outside if not path.resolve().is_relative_to(f.resolve())]
    is_outside = cache(lambda folder: not any(map(folder.resolve().is_relative_to, folders)))
    if path.is_file() or is_zarr(path):
        return Listing(samples_of({path.as_posix(): {}}), {})
    by_fields = has_fields(pattern) and not path.exists() and not glob.glob(str(path))  # noqa: PTH207
    found = matches(path) if by_fields else []
    files = [match.path for match in found] if by_fields else _files(path)
    files = [file for file in files if is_outside(file.parent)]
    passed_over = _passed_over(path, files)
    wanted = set(files) - passed_over.keys()
    if by_fields:
        images = images_matching(path, [match for match in found if match.path in wanted])
    else:
        images = {file.as_posix(): {} for file in files if file in wanted}
    if not images:
        reasons = ", ".join(dict.fromkeys(passed_over.values()))
        raise InputError(
            f"'{pattern}' matches no image" + (f"; its files are: {reasons}" if reasons else "")
        )
    return Listing(samples_of(images), passed_over)


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return files_under(path)
    found = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    return sorted(filter(_is_one_file, found), key=natural_order)


def _is_one_file(path: Path) -> bool:
    return (path.is_file() or is_zarr(path)) and not is_system_file(path)


def _passed_over(pattern: Path, matched: list[Path]) -> dict[Path, str]:
    """The reason for each file that is no sample, among the matched ones and their neighbours."""
    folders = () if pattern.is_dir() else dict.fromkeys(file.parent for file in matched)
    neighbours = {path for folder in folders for path in folder.iterdir()}.difference(matched)
    others = sorted(filter(_is_one_file, neighbours), key=natural_order)
    top = Path(*takewhile(lambda part: not any(c in part for c in "*?[{"), pattern.parts))
    reasons = reasons_to_pass_over([*matched, *others], pattern if pattern.is_dir() else top)
    # A pattern that names an ending means those files, and each gets a row even if unreadable.
    if pattern.suffix and "*" not in pattern.suffix and not pattern.is_dir():
        for path in matched:
            if reasons.get(path) == _non_image_reason(path):
                del reasons[path]
    return dict.fromkeys(others, UNMATCHED) | reasons


def samples_of(images: dict[str, dict[str, str]], top: Path | None = None) -> list[Sample]:
    """From each image's path or template, and its columns. Their names start below `top`."""
    names = default_names([str(Path(label).relative_to(top)) if top else label for label in images])
    return [
        with_parts(Sample(name=name, label=label, extra=fields, files={"image": Path(label)}))
        for name, (label, fields) in zip(names, images.items(), strict=True)
    ]


NOT_AN_IMAGE = "not an image"
AN_ANNOTATION = "an annotation"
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


def bare_stem(path: Path) -> str:
    """In lower case, and without ".ome" or a GUID."""
    return re.sub(r"(?:\.ome)?\.\w+$", "", without_guid(path.name).lower())


def reasons_to_pass_over(
    files: Sequence[Path], top: Path, annotation_suffixes: Container[str] = ()
) -> dict[Path, str]:
    """Why each of these files, which lie below `top`, is no sample. Samples are left out."""
    images = set(filter(is_image, files))
    names = {bare_stem(path) for path in images}
    of_folder = cache(lambda folder: _reason_by_folder(folder, top, names))
    reasons, repeats = {}, _duplicate_views(images)
    for path in files:
        if path in images:
            by_name = _reason_by_name(path, names) or repeats.get(path, "")
        else:
            is_annotation = path.suffix.lower() in annotation_suffixes
            by_name = AN_ANNOTATION if is_annotation else _non_image_reason(path)
        by_folder = of_folder(path.parent)
        reasons[path] = by_name if by_name and by_folder == AN_ANNOTATION else by_folder or by_name
    return {path: reason for path, reason in reasons.items() if reason}


def _non_image_reason(path: Path) -> str:
    return NOT_AN_IMAGE if path.suffix.lower() in DOCUMENT_SUFFIXES else unread_format(path)


def _reason_by_name(path: Path, names: set[str]) -> str:
    """Empty for a sample. `names` are the bare stems of all the images that are listed with it."""
    name = bare_stem(path)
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


def _duplicate_views(images: set[Path]) -> dict[Path, str]:
    """Tiles beside their merge, and a merge beside the files of its channels."""
    names = {path: (path.parent / bare_stem(path)).as_posix() for path in images}
    merges = {name: match[1] for name in names.values() if (match := STITCHED.fullmatch(name))}
    merged = {merges[name]: path for path, name in sorted(names.items()) if name in merges}
    tiles = {p: m[1] for p, n in names.items() if (m := TILE.fullmatch(n)) and m[1] in merged}
    # "Fused" may be a condition, so a merge must also be larger than one of its tiles.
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
    """In pixels. 0 for an unreadable file, which is reported later if it is a sample."""
    from unclump.io.images.decoding import open_scenes  # needs numpy

    try:
        with open_scenes(path) as scenes:
            return max(math.prod(scene.shape) for scene in scenes)
    except InputError:
        return 0


def _reason_by_folder(folder: Path, top: Path, names: set[str]) -> str:
    for parent in (p for p in (folder, *folder.parents) if p != top and p.is_relative_to(top)):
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


def with_parts(sample: Sample) -> Sample:
    """If its image is a template, the sample with a file for each {channel} and {z}."""
    image = sample.files.get("image", Path())
    parts = _files_of_template(image) if is_template(str(image)) and not image.exists() else {}
    if not parts:
        return sample
    channels, depths = (sorted(set(v) - {""}, key=natural_order) for v in zip(*parts, strict=True))
    first = parts[min(parts, key=lambda part: list(map(natural_order, part)))]
    files = sample.files | {"image": first} | {part_key(*part): p for part, p in parts.items()}
    return sample.changed(files=files).read_as(channel_files=channels, z_files=depths)


def _files_of_template(template: Path) -> dict[tuple[str, str], Path]:
    """By channel and plane. A mask such as a_w1_masks.tif is no channel of a_w{channel}.tif."""
    found = template_matches(template)
    names = {bare_stem(match.path) for match in found}
    parts: dict[tuple[str, str], Path] = {}
    for match in (match for match in found if not _reason_by_name(match.path, names)):
        if (other := parts.setdefault(match.part, match.path)) != match.path:
            raise InputError(
                f"{other} and {match.path} are the same channel and plane of {template}"
            )
    return parts


def default_names(labels: list[str]) -> list[str]:
    """Each image's path without its suffix or any "..". The whole path if that is not unique."""
    paths = [Path(label.replace("\\", "/")) for label in labels]
    stems = [
        without_parts("/".join([*(p for p in path.parent.parts if p.strip("./")), path.stem]))
        for path in paths
    ]
    shared = Counter(stem for stem, _ in set(zip(stems, paths, strict=True)))
    return [p.as_posix() if shared[s] > 1 else s for s, p in zip(stems, paths, strict=True)]
