"""Finding the images in a folder for `init`, and accounting for every other file."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from unclump.core.samples import Sample
from unclump.core.text import natural_order
from unclump.io.annotations.reading import ANNOTATION_SUFFIXES
from unclump.io.files import IMAGE_SUFFIXES
from unclump.io.images.formats import is_image
from unclump.io.images.instruments import recognise
from unclump.io.images.listing import UNMATCHED
from unclump.io.images.patterns import images_matching, matches
from unclump.io.images.sorting import AN_ANNOTATION, plain_name, reasons_to_pass_over
from unclump.io.tables.sheets import default_names, joining
from unclump.project.headers import Headers
from unclump.project.reading import in_scenes, without_further_parts

# Only these make an image file a mask, since "well1_cells.tif" is as likely a photograph.
MASK_WORDS = re.compile(r"(?:^|[ ._-])(?:masks?|labels?|seg|gt|annotations?)$")


@dataclass
class Found:
    """`masks` are image files that annotate, and `others` the annotations of any other kind."""

    samples: list[Sample] = field(default_factory=list)
    masks: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)
    instruments: list[str] = field(default_factory=list)


def find(
    files: list[Path], folder: Path, apart: Path | None, pattern: str | None, headers: Headers
) -> Found:
    """`files` lie in the images' `folder`, or in the one where annotations are kept `apart`."""
    found = Found()
    reasons = reasons_to_pass_over(files, folder, annotation_suffixes=ANNOTATION_SUFFIXES)
    images = []
    for path in files:
        reason = reasons.get(path)
        is_apart = apart not in (None, folder) and path.is_relative_to(apart or "")
        if reason not in (None, AN_ANNOTATION):
            found.passed_over[path] = reason
        elif not is_image(path):
            found.others.append(path)
        elif (
            reason
            or is_apart
            or (path.suffix.lower() in IMAGE_SUFFIXES and _is_called_a_mask(path, folder))
        ):
            found.masks.append(path)
        else:
            images.append(path)
    templates = _by_pattern(images, folder / pattern) if pattern else _by_instrument(images, found)
    names = default_names([str(Path(template).relative_to(folder)) for template in templates])
    rows = [
        Sample(name=name, label=template, extra=fields, **joining({"image": Path(template)}))
        for name, (template, fields) in zip(names, templates.items(), strict=True)
    ]
    found.samples = in_scenes(without_further_parts(rows, headers), headers)
    used = {path for sample in (*rows, *found.samples) for path in sample.files.values()}
    found.passed_over |= {path: UNMATCHED for path in images if path not in used}
    found.passed_over = {path: why for path, why in found.passed_over.items() if path not in used}
    return found


def describe_plate(found: Found) -> list[str]:
    """The wells, sites, channels and planes that the files' names gave."""
    values: dict[str, set[str]] = defaultdict(set)
    for sample in found.samples:
        for column in ("well", "site"):
            values[column] |= {sample.extra[column]} if column in sample.extra else set()
        values["channel"] |= set(sample.reading.channel_files)
        values["plane"] |= set(sample.reading.z_files)
    lines = [f"These are {name} file names" for name in found.instruments]
    for kind, names in values.items():
        ordered = sorted(names, key=natural_order)
        shown = ordered if len(ordered) <= 8 else [*ordered[:4], "...", *ordered[-2:]]
        if names:
            lines.append(
                f"  {len(names)} {kind}{'' if len(names) == 1 else 's'}: {', '.join(shown)}"
            )
    return lines


def _is_called_a_mask(path: Path, folder: Path) -> bool:
    *folders, _ = path.relative_to(folder).parts
    return any(MASK_WORDS.search(name.lower()) for name in (*folders, plain_name(path)))


def _by_pattern(images: list[Path], pattern: Path) -> dict[str, dict[str, str]]:
    wanted = set(images)
    return images_matching(pattern, [match for match in matches(pattern) if match.path in wanted])


def _by_instrument(images: list[Path], found: Found) -> dict[str, dict[str, str]]:
    templates = {}
    for path in images:
        known = recognise(path)
        templates[known.template if known else path.as_posix()] = known.fields if known else {}
        if known and known.instrument not in found.instruments:
            found.instruments.append(known.instrument)
    # MetaXpress saves a stack's projection in the folder above its planes.
    stacks = {
        template.replace("ZStep_{z}/", "") for template in templates if "ZStep_{z}" in template
    }
    return {template: fields for template, fields in templates.items() if template not in stacks}
