"""`unclump init` and `unclump count`: writing the sheet and the configuration of a project."""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import yaml
from pydantic import BaseModel

from unclump import ROOT
from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.core.settings import ImageSettings, ModelSettings
from unclump.imaging.channels import channel_setting
from unclump.io.annotations.reading import annotated_planes
from unclump.io.config import change_settings, read_configuration
from unclump.io.examples import read_annotated_part
from unclump.io.files import files_under, write_text
from unclump.io.images import reader_of, refusal_of
from unclump.io.images.loading import MAX_PROJECTION, load_image, read_info
from unclump.io.tables import column_key, read_table, write_rows
from unclump.io.tables.sheets import change_row
from unclump.measuring.shapes import overlap_shares
from unclump.project.configuration import DEFAULT_CONFIGURATION
from unclump.project.finding import FolderContents, describe_plate, find
from unclump.project.paths import LOGS, RESULTS
from unclump.project.samples import Headers
from unclump.training.api import parse_settings

TEMPLATE = ROOT / "resources/new_config.yaml"
PRETRAINED = "pretrained"
PRETRAINED_LINE = (
    "    pretrained: true        # to learn from annotations: 'method: heatmap' and 'train: images'"
)
TRAINED_LINES = """\
    method: {:15} # heatmap learns from dots or outlines; isoo suits objects that overlap
    train: images"""
SHEET = "samples.csv"
LISTED = DEFAULT_CONFIGURATION.with_name("listed.json")  # not a result, since it cannot be remade
UNUSED_FILES = "passed_over.csv"
PROJECT_FILES = ("results", "resources", "config", SHEET, "samples.new.csv", UNUSED_FILES)
MOST_LISTED = 20
COVERED, MANY_COVERED = 0.1, 0.05  # of an object's area; of the objects
CORNER = slice(0, 512), slice(0, 512)


def start(
    folder: Path, images: Path | None, annotations: Path | None, pattern: str | None
) -> list[str]:
    """Write those of the project's files that it lacks, and return what to tell the user."""
    headers = Headers(store=None)
    found = _find(folder, images, annotations, pattern, headers) if images else FolderContents()
    files = (sample.files["image"] for sample in found.samples)
    problems = Problems(refusal_of(path) for path in files if not reader_of(path))
    method, channels = _inspect_files(found, problems)
    stack = _stack_for(found.annotated, headers)
    method = "heatmap" if stack else method
    if found.samples and not (found.annotated or annotations):
        method = PRETRAINED
    pairs = [f"Paired {one.label} with {one.files['annotation']}" for one in found.annotated]
    if len(pairs) > MOST_LISTED:
        pairs[MOST_LISTED:] = [f"... and {len(pairs) - MOST_LISTED} more"]
    lines = [*describe_plate(found), *pairs, *_report_unused(found.passed_over, folder)]
    lines += [f"To fix: {text}" for text in dict.fromkeys(problems)]
    lines += _write_project(folder, found, method, channels, stack)
    if channels:
        lines.append(f"Set 'channels' there to those of {', '.join(channels)} to detect in.")
    if stack:
        lines.append(
            f"Cells are marked in several planes, so they are counted in 3D ('stack: {stack}')."
            " If the planes are time points, set 'stack: split' instead."
        )
    elif axes := sorted({axis for sample in found.samples for axis in headers.axes(sample)}):
        lines += _advice_on_stack(axes)
    if method == PRETRAINED:
        lines.append("It counts with no annotation. To check or improve on it, use: unclump view")
    elif not found.annotated:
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


def _find(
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


def _inspect_files(found: FolderContents, problems: Problems) -> tuple[str, list[str]]:
    """The method that suits the annotations, and the channels if the user must choose."""
    shares: list[float] = []  # NaN for a dot
    channels: list[str] = []
    for sample in found.annotated or found.samples[:1]:
        with problems.gathering():
            picture = load_image(flat := sample.read_as(stack=MAX_PROJECTION), CORNER)
            channels = picture.names if picture.needs_choice_of_channels else channels
            if sample.annotated:
                every = [channel_setting(k, picture.names) for k in range(len(picture.names))]
                objects = read_annotated_part(flat.read_as(channels=every)).objects
                shares += overlap_shares(objects).tolist()
    # `isoo` is better where objects lie over one another, and needs their outlines.
    is_outlined = shares and np.isfinite(shares).all()
    overlap = is_outlined and np.mean(np.greater(shares, COVERED)) > MANY_COVERED
    return "isoo" if overlap else "heatmap", channels


def _stack_for(annotated: list[Sample], headers: Headers) -> str:
    """The setting that counts in 3D, if some annotation's cells lie in several planes of Z."""
    for sample in annotated:
        axes = headers.axes(sample)
        if not (depth := [axis for axis in axes if axis != "T"]):
            continue
        with suppress(InputError):  # which is no fault unless the user asks for a volume
            info = read_info(sample.read_as(stack={"Z": "volume", "T": "split"}))
            if len(annotated_planes(sample.files["annotation"], info, depth)) > 1:
                return "{Z: volume, T: split}" if "T" in axes else "volume"
    return ""


def _report_unused(reasons: dict[Path, str], folder: Path) -> list[str]:
    """Each file by name or, where they are many, their number for each reason, and a table."""
    if len(reasons) <= MOST_LISTED:
        return [f"Not used: {path}: {why}" for path, why in reasons.items()]
    rows = [{"file": str(path), "reason": why} for path, why in reasons.items()]
    write_rows(folder / UNUSED_FILES, rows)
    by_reason = defaultdict(list)
    for path, why in reasons.items():
        by_reason[why].append(path)
    lines = [f"Not used: {len(paths):,} like {paths[0]}: {why}" for why, paths in by_reason.items()]
    return [*lines[:MOST_LISTED], f"{folder / UNUSED_FILES} lists them all"]


def _write_project(
    folder: Path, found: FolderContents, method: str, channels: list[str], stack: str
) -> list[str]:
    total = f"{len(found.samples):,} images, {len(found.annotated):,} of them annotated"
    written = [_write_sheet(folder, found), _write_config(folder, method, channels, stack)]
    return [total, *written] if found.samples else written


def _write_config(folder: Path, method: str, channels: list[str], stack: str) -> str:
    if (config := folder / DEFAULT_CONFIGURATION).exists():
        return f"Kept {config} as it is"
    names = " ".join(", ".join(channels).split())  # on one line, since they go in a comment
    model = PRETRAINED_LINE if method == PRETRAINED else TRAINED_LINES.format(method)
    values = {"model": model, "channels": names or "1, 2, ..."}
    values["stack"] = f"{f'stack: {stack}' if stack else '# stack: max':23}"
    write_text(config, Template(TEMPLATE.read_text(encoding="utf-8")).substitute(values))
    kind = "pretrained base" if method == PRETRAINED else f"method {method}"
    return f"Wrote {config}, with the {kind}"


def _sheet_rows(folder: Path, found: FolderContents) -> list[dict[str, str]]:
    def cell(path: Path | None) -> str:
        return os.path.relpath(path.parent.resolve() / path.name, folder.resolve()) if path else ""

    def row(sample: Sample) -> dict[str, str]:
        image, annotation = cell(Path(sample.label)), cell(sample.files.get("annotation"))
        return {"sample": sample.name, "image": image, "annotation": annotation} | sample.extra

    return list(map(row, found.samples))


def _write_sheet(folder: Path, found: FolderContents) -> str:
    """A sheet that exists is the user's. What would have replaced it is offered beside it."""
    rows = _sheet_rows(folder, found)
    sheet, beside = folder / SHEET, folder / "samples.new.csv"
    target = beside if sheet.exists() else sheet
    if target == beside and (beside.exists() or not rows):
        return f"Kept {sheet} as it is"
    write_rows(target, rows, first=["sample", "image", "annotation", "split"])
    return f"Wrote {sheet}" if target == sheet else f"Kept {sheet}, and wrote {beside} to copy from"


class ListedImages(BaseModel):
    """The images that `count` has put in the sheet, so that a row that was deleted stays out."""

    pattern: str | None
    images: list[str]


def prepare(
    images: Path, folder: Path, pattern: str | None, options: Mapping[str, Any]
) -> list[str]:
    """For `unclump count`: start a project in `folder`, or bring it up to date, and say how.

    `options` are a `diameter` and a dataset's settings, each None if it was not given.
    """
    if not images.is_dir():
        raise InputError(f"{images}: is not a folder")
    options = {name: value for name, value in options.items() if value is not None}
    _, dataset = parse_settings(ModelSettings, {"pretrained": True, "predict": "images", **options})
    if not (folder / DEFAULT_CONFIGURATION).exists():
        return _start_count(images, folder, pattern, dataset) + _set_options(folder, options)
    lines = [f"{folder} is a project already, so its {DEFAULT_CONFIGURATION} says how to count"]
    return lines + _set_options(folder, options) + _add_images(images, folder, pattern)


def _start_count(
    images: Path, folder: Path, pattern: str | None, dataset: ImageSettings
) -> list[str]:
    """Nothing is written until the first image is known to be readable with these settings."""
    taken = [folder / SHEET] if (folder / SHEET).exists() else []
    if any((folder / RESULTS).glob("*")) and not (folder / LOGS).exists():
        taken.append(folder / RESULTS)
    advice = "move it, or name another folder for the counts with --project"
    Problems(f"{path}: is there already; {advice}" for path in taken).raise_any()
    headers = Headers(store=None)
    found = _find(folder, images, None, pattern, headers)
    _check_choices(found.samples[0], dataset, headers)
    lines = [*describe_plate(found), *_report_unused(found.passed_over, folder)]
    lines += _write_project(folder, found, PRETRAINED, [], "")
    _save_listed(folder, pattern, [row["image"] for row in _sheet_rows(folder, found)])
    return lines


def _check_choices(sample: Sample, dataset: ImageSettings, headers: Headers) -> None:
    """Name the command-line option for a choice that only the user can make."""
    sample = sample.read_as(channels=dataset.channels, stack=dataset.stack)
    reading, axes = sample.reading, headers.axes(sample)
    if axes and not reading.stack and not reading.takes_pages_for_channels(axes):
        raise InputError(
            f"{sample.shown_as}: is a stack. Add '--stack volume' to count in 3D, '--stack max' or"
            " '--stack mean' to project it, or '--stack split' to count each plane"
        )
    try:
        picture = load_image(
            sample.read_as(stack=MAX_PROJECTION) if reading.stack else sample, CORNER
        )
    except InputError:  # the run reports it, and counts the other images
        return
    if reading.channels:
        picture.pick(reading.channels, sample.shown_as)
    elif picture.needs_choice_of_channels:
        raise InputError(
            f"{sample.shown_as}: has the channels {', '.join(picture.names)}. Name the one that"
            f" shows every cell, as in: --channels '{channel_setting(0, picture.names)}'"
        )


def _set_options(folder: Path, options: Mapping[str, Any]) -> list[str]:
    """They are kept in the configuration, for later runs. None may change a trained model."""
    if not options:
        return []
    path = folder / DEFAULT_CONFIGURATION
    problems = Problems()
    settings = read_configuration([path], {}).valid_settings(problems)
    problems.raise_any()
    models = list(settings.models.items())
    if len(models) != 1 or not models[0][1].pretrained or len(settings.datasets) != 1:
        flags = " and ".join(f"--{name.replace('_', '-')}" for name in options)
        raise InputError(f"{path}: has models or datasets of your own, so set {flags} there")
    written = {name: _as_yaml(value) for name, value in options.items()}
    for name, value in written.items():
        keys = ("models", models[0][0]) if name == "diameter" else ("datasets", *settings.datasets)
        change_settings(path, keys, {name: value})
    return [f"Set '{name}: {value}' in {path}" for name, value in written.items()]


def _as_yaml(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=9999)[1:-2]


def _add_images(images: Path, folder: Path, pattern: str | None) -> list[str]:
    """Rows for the images that are new since the last count, found by the same pattern."""
    sheet, record = folder / SHEET, folder / LISTED
    listed = ListedImages.model_validate_json(record.read_bytes()) if record.exists() else None
    if pattern and not (listed and pattern == listed.pattern):
        raise InputError(
            f"{folder}: its images were listed without this pattern. Leave --pattern out, or start"
            " again in another folder with --project"
        )
    if not listed or not sheet.exists():
        return ["New images are not added to it: give each a row in its sheet"]
    found = _find(folder, images, None, listed.pattern, Headers(store=None))
    table = [row.cells for row in read_table(sheet, ("image",))]
    known = {*listed.images, *(cells["image"] for cells in table)}
    names = {cells.get("sample") for cells in table}
    new = [row for row in _sheet_rows(folder, found) if row["image"] not in known]
    for row in new:
        row["sample"] = row["image"] if row["sample"] in names else row["sample"]
    if new:
        change_row(sheet, None, [{column_key(k): v for k, v in row.items()} for row in new])
    _save_listed(folder, listed.pattern, sorted(known.union(row["image"] for row in new)))
    return [f"Added {len(new):,} new image(s) to {sheet}"] if new else []


def _save_listed(folder: Path, pattern: str | None, images: list[str]) -> None:
    write_text(folder / LISTED, ListedImages(pattern=pattern, images=images).model_dump_json())
