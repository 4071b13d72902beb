"""Finding the images in a folder, pairing them with annotations, and accounting for every file."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from unclump.core.samples import Sample
from unclump.core.text import natural_order
from unclump.io.annotations.reading import ANNOTATION_SUFFIXES, holds_rois, images_named_in
from unclump.io.files import IMAGE_SUFFIXES
from unclump.io.images import READERS, is_image
from unclump.io.images.file_names import (
    channel_templates,
    imager_columns,
    suggest_pattern,
    well_and_site,
)
from unclump.io.images.listing import (
    AN_ANNOTATION,
    UNMATCHED,
    bare_stem,
    reasons_to_pass_over,
    samples_of,
)
from unclump.io.images.patterns import (
    images_matching,
    is_template,
    matches,
    template_matches,
    without_guid,
    without_parts,
)
from unclump.project.samples import Headers, one_row_per_image, scenes_passed_over, split_scenes

# Only these make an image file a mask, since "well1_cells.tif" is as likely a photograph.
MASK_WORDS = re.compile(r"(?:^|[ ._-])(?:masks?|labels?|seg|gt|annotations?)$")


@dataclass
class FolderContents:
    """The samples, each with any annotation, and why each other file is not used.

    `pattern` would join the samples whose names may differ only in a channel.
    """

    samples: list[Sample] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)
    instruments: list[str] = field(default_factory=list)
    pattern: str | None = None

    @property
    def annotated(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.annotated]


def find(
    files: list[Path], folder: Path, apart: Path | None, pattern: str | None, headers: Headers
) -> FolderContents:
    """`files` lie in the images' `folder`, or in the one where annotations are kept `apart`."""
    reasons = reasons_to_pass_over(files, folder, annotation_suffixes=ANNOTATION_SUFFIXES)
    unused = {path: why for path, why in reasons.items() if why != AN_ANNOTATION}
    images, masks, others = [], [], []
    for path in (path for path in files if path not in unused):
        is_apart = apart not in (None, folder) and path.is_relative_to(apart or "")
        if not is_image(path):
            others.append(path)
        elif path in reasons or is_apart or _is_called_a_mask(path, folder):
            masks.append(path)
        else:
            images.append(path)
    templates = (
        _by_pattern(images, folder / pattern) if pattern else _by_name(images, folder, headers)
    )
    rows = samples_of(templates, folder)
    samples = split_scenes(one_row_per_image(rows, headers), headers)
    used = {path for sample in (*rows, *samples) for path in sample.files.values()}
    unused |= dict.fromkeys(images, UNMATCHED)
    unused = {path: why for path, why in unused.items() if path not in used}
    paired, unpaired = _pair(samples, masks, others) if samples else ([], {})
    imagers = [] if pattern else [imager_columns(path.as_posix())[0] for path in images]
    single = sorted({sample.label for sample in samples if not is_template(sample.label)})
    return FolderContents(
        samples=paired,
        passed_over=unused | scenes_passed_over(samples, headers) | unpaired,
        instruments=list(filter(None, dict.fromkeys(imagers))),
        pattern=suggest_pattern([_relative(Path(label), folder) for label in single]),
    )


def describe_plate(found: FolderContents) -> list[str]:
    """The wells, sites, channels and planes that the files' names gave."""
    values: dict[str, set[str]] = defaultdict(set)
    for sample in found.samples:
        for column in ("well", "site"):
            values[column] |= {sample.extra[column]} if column in sample.extra else set()
        values["channel"] |= set(sample.reading.channel_files)
        values["plane"] |= set(sample.reading.z_files)
    lines = [f"These are {name} file names" for name in found.instruments]
    if values["channel"] and not lines:
        lines.append("Files whose names differ only in a channel are joined")
    for kind, names in values.items():
        ordered = sorted(names, key=natural_order)
        shown = ordered if len(ordered) <= 8 else [*ordered[:4], "...", *ordered[-2:]]
        if names:
            lines.append(f"  {len(names)} {kind}{'s' * (len(names) > 1)}: {', '.join(shown)}")
    if found.pattern:
        lines.append(
            "Each file is a sample, though some may be channels of one image. If they are, delete"
            f" samples.csv and run init again with --pattern {shlex.quote(found.pattern)}"
        )
    return lines


def _is_called_a_mask(path: Path, folder: Path) -> bool:
    names = *path.relative_to(folder).parts[:-1], bare_stem(path)
    return path.suffix.lower() in IMAGE_SUFFIXES and any(
        MASK_WORDS.search(n.lower()) for n in names
    )


def _by_pattern(images: list[Path], pattern: Path) -> dict[str, dict[str, str]]:
    wanted = set(images)
    return images_matching(pattern, [match for match in matches(pattern) if match.path in wanted])


def _relative(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()


def _by_channel(images: list[Path], folder: Path, headers: Headers) -> dict[Path, str]:
    """The template of each file that is certain to be a channel, if it matches no other file."""
    # The files of an OME set say themselves how they belong together.
    alone = (p for p in images if ".ome." not in p.name or not headers.of(p).scenes[0].parts)
    files = defaultdict(set)
    for name, template in channel_templates([_relative(p, folder) for p in alone]).items():
        files[folder / template].add(folder / name)
    every = set(images)
    return {
        path: template.as_posix()
        for template, paths in files.items()
        if every.intersection(match.path for match in template_matches(template)) <= paths
        for path in paths
    }


def _by_name(images: list[Path], folder: Path, headers: Headers) -> dict[str, dict[str, str]]:
    templates = {}
    joined = _by_channel(images, folder, headers)
    for path in images:
        imager, columns = imager_columns(path.as_posix())
        if path in joined and not imager:
            columns = well_and_site(_relative(Path(joined[path]), folder))
        templates[joined.get(path, path.as_posix())] = columns
    # MetaXpress saves a stack's projection in the folder above its planes.
    stacks = {one.replace("ZStep_{z}/", "") for one in templates if "ZStep_{z}" in one}
    return {template: fields for template, fields in templates.items() if template not in stacks}


# Words that tools and people add to an image's name to name its annotation.
_WORDS = (
    "cellcounter|roiset|rois?|results|annotations?|dots|points|shapes|cells|outlines"
    "|(?:cp_)?masks?|labels?|seg|gt"
)
_AFFIX = re.compile(rf"^(?:{_WORDS})[ ._-]+|[ ._-]+(?:{_WORDS})$")
_SUFFIXES = re.compile(
    rf"(?:{'|'.join(map(re.escape, (*READERS, *ANNOTATION_SUFFIXES, '.ome', '.zarr')))})+$"
)


def _pair(
    samples: list[Sample], masks: list[Path], others: list[Path]
) -> tuple[list[Sample], dict[Path, str]]:
    """The samples with their annotations, and why the other annotations are not used."""
    by_name, claims, unused = defaultdict(list), defaultdict(list), {}
    for sample in samples:
        for name in _names_of(sample):
            by_name[name].append(sample)
    for path in dict.fromkeys([*(_mask_or_its_folder(mask, by_name) for mask in masks), *others]):
        for sample in (matched := _matching_samples(path, by_name)):
            claims[sample.name].append(path)
        if not matched and any(sample.reading.scene for sample in _candidates(path, by_name)):
            unused[path] = "its image has several scenes; put it in the right one's row"
        elif not matched:
            unused[path] = "matches no single image by name"
    paired = []
    for sample in samples:
        offered = claims[sample.name]
        chosen = [path for path in offered if path.suffix != ".npy"] or offered
        unused |= {path: "a pickle, which is never read" for path in offered if path not in chosen}
        if not chosen and sample.reading.scene is None and holds_rois(sample.files["image"]):
            chosen = [sample.files["image"]]
        if len(chosen) > 1:
            unused |= dict.fromkeys(chosen, f"choose one annotation for {sample.label}")
        annotation = {"annotation": chosen[0]} if len(chosen) == 1 else {}
        paired.append(sample.changed(files=sample.files | annotation))
    return paired, unused


def _stem(path: Path) -> str:
    return _SUFFIXES.sub("", path.name.lower())


def _base_name(path: Path) -> str:
    return _SUFFIXES.sub("", _AFFIX.sub("", _stem(path)))


def _names_of(sample: Sample) -> set[str]:
    """An image in several files matches the name of any of them, and what their names share."""
    files = [*sample.files.values(), *(Path(without_guid(p.name)) for p in sample.files.values())]
    names = {without_parts(_stem(Path(sample.label))), *map(_stem, files)}
    if sample.reading.scene is None:
        return names
    image = sample.files["image"]
    # The second is what Fiji calls a scene that Bio-Formats opened.
    titles = [
        f"{_stem(image)}_scene{sample.reading.scene + 1}",
        f"{image.name} - {sample.extra.get('scene_name')}",
    ]
    return names | {title.lower() for title in titles}


def _mask_or_its_folder(mask: Path, by_name: dict[str, list[Sample]]) -> Path:
    """The folder of masks that is named after an image, or else this one file."""
    named = [
        p for p in mask.parents if _base_name(p) in by_name and _base_name(p) != _base_name(mask)
    ]
    beside = (s.files["image"] for s in by_name[_base_name(named[0])]) if named else ()
    return named[0] if named and not any(p.is_relative_to(named[0]) for p in beside) else mask


def _candidates(name: Path, by_name: dict[str, list[Sample]]) -> list[Sample]:
    return by_name.get(_stem(name)) or by_name.get(_base_name(name), [])


def _matching_samples(annotation: Path, by_name: dict[str, list[Sample]]) -> list[Sample]:
    """The images that the file names or, if none of those is here, the one with its name."""
    named = [] if annotation.is_dir() else images_named_in(annotation)
    listed = [Path(*PureWindowsPath(name).parts) for name in named]
    return _nearest(listed, annotation, by_name) or _nearest([annotation], annotation, by_name)


def _nearest(
    names: Iterable[Path], annotation: Path, by_name: dict[str, list[Sample]]
) -> list[Sample]:
    """For each name, the one image that shares most folders with it, if there is just one."""
    matched = {}
    for name in names:
        candidates = _candidates(name, by_name)
        folders = {*name.parts[:-1], *annotation.parts[:-1]}
        shared = [len(folders.intersection(s.files["image"].parts[:-1])) for s in candidates]
        if candidates and shared.count(max(shared)) == 1:
            nearest = candidates[shared.index(max(shared))]
            matched[nearest.name] = nearest
    return list(matched.values())
