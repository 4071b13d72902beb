"""`unclump init`: writing a new project's sheet and configuration."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from string import Template

import numpy as np

from unclump import ROOT
from unclump.core.arrays import Array
from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.imaging.channels import channel_setting, distinct_channels
from unclump.io.annotations.reading import annotated_planes
from unclump.io.examples import read_annotated_part
from unclump.io.files import files_under, write_text
from unclump.io.images.formats import reader_of, refusal_of
from unclump.io.images.loading import MAX_PROJECTION, load_image, read_info
from unclump.io.tables.delimited import write_rows
from unclump.measuring.shapes import overlap_shares
from unclump.project.finding import FolderContents, Pairing, describe_plate, find, pair
from unclump.project.samples import Headers, axes_of

TEMPLATE = ROOT / "resources/new_config.yaml"
PRETRAINED = "pretrained"
PRETRAINED_LINE = (
    "    pretrained: true        # to learn from annotations: 'method: heatmap' and 'train: images'"
)
TRAINED_LINES = """\
    method: {:15} # heatmap learns from dots or outlines; isoo suits objects that overlap
    train: images"""
UNUSED_FILES = "passed_over.csv"
PROJECT_FILES = ("results", "resources", "config", "samples.csv", "samples.new.csv", UNUSED_FILES)
MOST_LISTED = 20
COVERED, MANY_COVERED = 0.1, 0.05  # of an object's area; of the objects
CORNER = slice(0, 512), slice(0, 512)


def start(
    folder: Path, images: Path | None, annotations: Path | None, pattern: str | None
) -> list[str]:
    """Write those of the project's files that it lacks, and return what to tell the user."""
    headers = Headers(store=None)
    found = (
        find_images(folder, images, annotations, pattern, headers) if images else FolderContents()
    )
    pairing = pair(found)
    files = (sample.files["image"] for sample in found.samples)
    problems = Problems(refusal_of(path) for path in files if not reader_of(path))
    method, channels = _inspect_files(found, pairing, problems)
    stack = _stack_for(found, pairing, headers)
    method = "heatmap" if stack else method
    if found.samples and not (pairing.annotations or annotations):
        method = PRETRAINED
    lines = [*describe_plate(found), *_pairs(found, pairing)]
    lines += report_unused(found.passed_over | pairing.unused, folder)
    lines += [f"To fix: {text}" for text in dict.fromkeys(problems)]
    if found.samples:
        lines.append(f"{len(found.samples)} images, {len(pairing.annotations)} of them annotated")
    lines += [write_sheet(folder, found, pairing), write_config(folder, method, channels, stack)]
    if channels:
        lines.append(f"Set 'channels' there to those of {', '.join(channels)} to detect in.")
    if stack:
        lines.append(
            f"Cells are marked in several planes, so they are counted in 3D ('stack: {stack}')."
            " If the planes are time points, set 'stack: split' instead."
        )
    elif axes := sorted({axis for sample in found.samples for axis in axes_of(sample, headers)}):
        lines += _advice_on_stack(axes)
    if method == PRETRAINED:
        lines.append("It counts with no annotation. To check or improve on it, use: unclump view")
    elif not pairing.annotations:
        lines.append("List a few images with their annotations in samples.csv.")
    return [*lines, f"Then, in {folder}, run: unclump run"]


def _advice_on_stack(axes: list[str]) -> list[str]:
    if axes == ["T"]:
        return ["Set 'stack' there to split, to count each time point."]
    flat, solid = "max, mean or split", "volume"
    if "T" in axes:
        flat, solid = "{Z: max, T: split}", "{Z: volume, T: split}"
    return [
        f"Set 'stack' there to {flat}, for the axes {', '.join(axes)}.",
        f"To count a Z stack in 3D, set it to {solid}.",
    ]


def find_images(
    folder: Path, images: Path, annotations: Path | None, pattern: str | None, headers: Headers
) -> FolderContents:
    places = [images, *filter(None, [annotations])]
    Problems(f"{place}: is not a folder" for place in places if not place.is_dir()).raise_any()
    # A project that is made among its images must not take its own files for data.
    ours = [(folder / name).resolve() for name in PROJECT_FILES]
    every = dict.fromkeys(path for place in places for path in files_under(place))
    files = [path for path in every if not any(map(path.resolve().is_relative_to, ours))]
    found = find(files, images, annotations, pattern, headers)
    if not found.samples:
        reasons = [f"{path}: is {why}" for path, why in found.passed_over.items()][:MOST_LISTED]
        raise InputError(
            f"{images}: holds no image" + (f" like {pattern}" if pattern else ""), *reasons
        )
    return found


def _inspect_files(
    found: FolderContents, pairing: Pairing, problems: Problems
) -> tuple[str, list[str]]:
    """The method that suits the annotations, and the channels if the user must choose."""
    shares: list[float] = []
    channels: list[str] = []
    annotated = [sample for sample in found.samples if sample.name in pairing.annotations]
    for sample in annotated or found.samples[:1]:
        with problems.gathering():
            picture = load_image(_read_as(sample, stack=MAX_PROJECTION), CORNER)
            if not picture.is_colour and distinct_channels(picture.pixels) > 1:
                channels = picture.names
            if annotated:
                files = sample.files | {"annotation": pairing.annotations[sample.name]}
                every = [channel_setting(k, picture.names) for k in range(len(picture.names))]
                readable = _read_as(sample, stack=MAX_PROJECTION, channels=every)
                objects = read_annotated_part(readable.model_copy(update={"files": files})).objects
                shares += overlap_shares(objects).tolist()
    return _method_for(np.array(shares)), channels


def _stack_for(found: FolderContents, pairing: Pairing, headers: Headers) -> str:
    """The setting that counts in 3D, if some annotation's cells lie in several planes of Z."""
    for sample in (sample for sample in found.samples if sample.name in pairing.annotations):
        axes = axes_of(sample, headers)
        if not (depth := [axis for axis in axes if axis != "T"]):
            continue
        is_movie = "T" in axes
        with suppress(InputError):  # which is no fault unless the user asks for a volume
            facts = read_info(_read_as(sample, stack={"Z": "volume", "T": "split"}))
            if len(annotated_planes(pairing.annotations[sample.name], facts, depth)) > 1:
                return "{Z: volume, T: split}" if is_movie else "volume"
    return ""


def _method_for(shares: Array) -> str:
    """`isoo` is better where objects lie over one another. A share is NaN for a dot."""
    is_outlined = len(shares) and np.isfinite(shares).all()
    return "isoo" if is_outlined and np.mean(shares > COVERED) > MANY_COVERED else "heatmap"


def _read_as(sample: Sample, **reading: object) -> Sample:
    return sample.model_copy(update={"reading": sample.reading.model_copy(update=reading)})


def _pairs(found: FolderContents, pairing: Pairing) -> list[str]:
    paired = [sample for sample in found.samples if sample.name in pairing.annotations]
    lines = [f"Paired {sample.label} with {pairing.annotations[sample.name]}" for sample in paired]
    if len(lines) > MOST_LISTED:
        lines[MOST_LISTED:] = [f"... and {len(lines) - MOST_LISTED} more"]
    return lines


def report_unused(reasons: dict[Path, str], folder: Path) -> list[str]:
    """Each file by name or, where they are many, their number for each reason, and a table."""
    if len(reasons) <= MOST_LISTED:
        return [f"Not used: {path}: {why}" for path, why in reasons.items()]
    write_rows(
        folder / UNUSED_FILES, [{"file": str(p), "reason": why} for p, why in reasons.items()]
    )
    by_reason = defaultdict(list)
    for path, why in reasons.items():
        by_reason[why].append(path)
    lines = [f"Not used: {len(paths):,} like {paths[0]}: {why}" for why, paths in by_reason.items()]
    return [*lines[:MOST_LISTED], f"{folder / UNUSED_FILES} lists them all"]


def write_config(folder: Path, method: str, channels: list[str], stack: str) -> str:
    if (config := folder / "config/config.yaml").exists():
        return f"Kept {config} as it is"
    names = " ".join(", ".join(channels).split())  # on one line, since they go in a comment
    model = PRETRAINED_LINE if method == PRETRAINED else TRAINED_LINES.format(method)
    values = {"model": model, "channels": names or "1, 2, ..."}
    values["stack"] = f"{f'stack: {stack}' if stack else '# stack: max':23}"
    write_text(config, Template(TEMPLATE.read_text(encoding="utf-8")).substitute(values))
    kind = "pretrained base" if method == PRETRAINED else f"method {method}"
    return f"Wrote {config}, with the {kind}"


def sheet_rows(folder: Path, found: FolderContents, pairing: Pairing) -> list[dict[str, str]]:
    def cell(path: Path | None) -> str:
        return os.path.relpath(path.parent.resolve() / path.name, folder.resolve()) if path else ""

    return [
        {
            "sample": s.name,
            "image": cell(Path(s.label)),
            "annotation": cell(pairing.annotations.get(s.name)),
        }
        | s.extra
        for s in found.samples
    ]


def write_sheet(folder: Path, found: FolderContents, pairing: Pairing) -> str:
    """A sheet that exists is the user's. What would have replaced it is offered beside it."""
    rows = sheet_rows(folder, found, pairing)
    sheet, beside = folder / "samples.csv", folder / "samples.new.csv"
    target = beside if sheet.exists() else sheet
    if target == beside and (beside.exists() or not rows):
        return f"Kept {sheet} as it is"
    write_rows(target, rows, first=["sample", "image", "annotation", "split"])
    return f"Wrote {sheet}" if target == sheet else f"Kept {sheet}, and wrote {beside} to copy from"
