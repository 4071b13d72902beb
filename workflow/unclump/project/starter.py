"""Writing a new project's sheet and configuration."""

import os
from pathlib import Path
from string import Template

from unclump import ROOT
from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.imaging.normalise import distinct_channels
from unclump.io.examples import read_example
from unclump.io.files import files_under, write_text
from unclump.io.images.pictures import read_picture
from unclump.io.tables.delimited import write_rows
from unclump.io.tables.sheets import default_names, joining
from unclump.project.pairing import Pairing, pair_files

TEMPLATE = ROOT / "resources/new_config.yaml"
OWN_FILES = ("results", "resources", "samples.csv", "samples.new.csv")
MOST_LISTED = 20


def start(
    folder: Path, images: Path | None, annotations: Path | None, pattern: str | None
) -> list[str]:
    """Write those of the project's files that it lacks, and return what to tell the user."""
    pairing = _pair(folder, images, annotations, pattern) if images else Pairing({})
    problems = Problems()
    method, channels = _look_inside(pairing, problems)
    lines = [*_account(pairing, problems), _write_sheet(folder, images or folder, pairing)]
    if (config := folder / "config/config.yaml").exists():
        lines.append(f"Kept {config} as it is")
    else:
        values = {"method": f"{method:7}", "channels": ", ".join(channels) or "1, 2, ..."}
        write_text(config, Template(TEMPLATE.read_text(encoding="utf-8")).substitute(values))
        lines.append(f"Wrote {config}, with the method {method}")
    if channels:
        lines.append(f"Set 'channels' there to those of {', '.join(channels)} to detect in.")
    if not pairing.annotations:
        lines.append("List a few images with their annotations in samples.csv.")
    return [*lines, f"Then, in {folder}, run: unclump run"]


def _pair(folder: Path, images: Path, annotations: Path | None, pattern: str | None) -> Pairing:
    places = [images, *filter(None, [annotations])]
    Problems(f"{place}: is not a folder" for place in places if not place.is_dir()).raise_any()
    # A project that is made among its images must not take its own files for data.
    own = [(folder / name).resolve() for name in OWN_FILES]
    every = dict.fromkeys(path for place in places for path in files_under(place))
    files = [path for path in every if not any(map(path.resolve().is_relative_to, own))]
    pairing = pair_files(files, images, annotations, pattern)
    if not pairing.images:
        wanted = pattern or "TIFF, PNG, JPEG or PGM"
        raise InputError(f"{images}: holds no {wanted} image", *pairing.notes)
    return pairing


def _look_inside(pairing: Pairing, problems: Problems) -> tuple[str, list[str]]:
    """The method that suits the annotations, and the channels if the user must choose."""
    outlined, channels = [], []
    for image, annotation in pairing.annotations.items():
        with problems.gathering():
            sample = Sample(name="", **joining({"image": image, "annotation": annotation}))
            picture = read_picture(sample)
            if not picture.is_colour and distinct_channels(picture.pixels) > 1:
                channels = picture.names
            first = sample.reading.model_copy(update={"channels": picture.names[:1]})
            objects = read_example(sample.model_copy(update={"reading": first}), picture).objects
            outlined += [outline is not None for outline in objects.outlines]
    return "isoo" if outlined and all(outlined) else "heatmap", channels


def _account(pairing: Pairing, problems: Problems) -> list[str]:
    lines = [f"Paired {image} with {path}" for image, path in pairing.annotations.items()]
    if len(lines) > MOST_LISTED:
        lines[MOST_LISTED:] = [f"... and {len(lines) - MOST_LISTED} more"]
    lines += [f"Not used: {note}" for note in pairing.notes]
    lines += [f"To fix: {text}" for text in problems]
    if pairing.images:
        lines.append(f"{len(pairing.images)} images, {len(pairing.annotations)} of them annotated")
    return lines


def _write_sheet(folder: Path, images: Path, pairing: Pairing) -> str:
    """A sheet that exists is the user's. What would have replaced it is offered beside it."""

    def cell(path: Path | None) -> str:
        return os.path.relpath(path.parent.resolve() / path.name, folder.resolve()) if path else ""

    names = default_names([str(image.relative_to(images)) for image in pairing.images])
    rows = [
        {"sample": name, "image": cell(image), "annotation": cell(pairing.annotations.get(image))}
        | columns
        for name, (image, columns) in zip(names, pairing.images.items(), strict=True)
    ]
    sheet, beside = folder / "samples.csv", folder / "samples.new.csv"
    target = beside if sheet.exists() else sheet
    if target == beside and (beside.exists() or not rows):
        return f"Kept {sheet} as it is"
    write_rows(target, rows, first=["sample", "image", "annotation", "split"])
    return f"Wrote {sheet}" if target == sheet else f"Kept {sheet}, and wrote {beside} to copy from"
