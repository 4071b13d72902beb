"""`unclump count`: making a folder of images into a project that counts with the base."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from unclump.core.errors import InputError, Problems
from unclump.core.samples import Sample
from unclump.core.settings import ImageSettings, ModelSettings
from unclump.imaging.channels import channel_setting, distinct_channels
from unclump.io.config import change_settings, read_configuration
from unclump.io.files import write_text
from unclump.io.images.loading import MAX_PROJECTION, load_image
from unclump.io.tables.delimited import column_key, read_table
from unclump.io.tables.sheets import change_row
from unclump.project.configuration import DEFAULT_CONFIGURATION
from unclump.project.finding import describe_plate, pair
from unclump.project.init import (
    CORNER,
    PRETRAINED,
    find_images,
    report_unused,
    sheet_rows,
    write_config,
    write_sheet,
)
from unclump.project.paths import LOGS, RESULTS
from unclump.project.samples import Headers, axes_of
from unclump.training.api import parse_settings

SHEET = "samples.csv"
LISTED = DEFAULT_CONFIGURATION.with_name("listed.json")  # not a result, since it cannot be remade


class ListedImages(BaseModel):
    """The images that `count` has put in the sheet, so that a row that was deleted stays out."""

    pattern: str | None
    images: list[str]


def prepare(
    images: Path, folder: Path, pattern: str | None, options: Mapping[str, Any]
) -> list[str]:
    """Start a project in `folder`, or bring it up to date. Returns what to tell the user.

    `options` are a `diameter` and a dataset's settings, each None if it was not given.
    """
    if not images.is_dir():
        raise InputError(f"{images}: is not a folder")
    options = {name: value for name, value in options.items() if value is not None}
    _, dataset = parse_settings(ModelSettings, {"pretrained": True, "predict": "images", **options})
    if not (folder / DEFAULT_CONFIGURATION).exists():
        return _start(images, folder, pattern, dataset) + _set_options(folder, options)
    lines = [f"{folder} is a project already, so its {DEFAULT_CONFIGURATION} says how to count"]
    return lines + _set_options(folder, options) + _add_images(images, folder, pattern)


def _start(images: Path, folder: Path, pattern: str | None, dataset: ImageSettings) -> list[str]:
    """Nothing is written until the first image is known to be readable with these settings."""
    taken = [folder / SHEET] if (folder / SHEET).exists() else []
    if any((folder / RESULTS).glob("*")) and not (folder / LOGS).exists():
        taken.append(folder / RESULTS)
    advice = "move it, or name another folder for the counts with --project"
    Problems(f"{path}: is there already; {advice}" for path in taken).raise_any()
    headers = Headers(store=None)
    found = find_images(folder, images, None, pattern, headers)
    _check_choices(found.samples[0], dataset, headers)
    pairing = pair(found)
    lines = [*describe_plate(found), *report_unused(found.passed_over | pairing.unused, folder)]
    lines.append(f"{len(found.samples):,} images, {len(pairing.annotations):,} of them annotated")
    lines += [write_sheet(folder, found, pairing), write_config(folder, PRETRAINED, [], "")]
    _save_listed(folder, pattern, [row["image"] for row in sheet_rows(folder, found, pairing)])
    return lines


def _check_choices(sample: Sample, dataset: ImageSettings, headers: Headers) -> None:
    """Name the command-line option for a choice that only the user can make."""
    reading = sample.reading.model_copy(update=dataset.model_dump(include={"channels", "stack"}))
    axes = axes_of(sample, headers)
    if axes and not reading.stack and not reading.takes_pages_for_channels(axes):
        raise InputError(
            f"{sample.shown_as}: is a stack. Add '--stack volume' to count in 3D, '--stack max' or"
            " '--stack mean' to project it, or '--stack split' to count each plane"
        )
    if reading.stack:
        reading = reading.model_copy(update={"stack": MAX_PROJECTION})
    try:
        picture = load_image(sample.model_copy(update={"reading": reading}), CORNER)
    except InputError:  # the run reports it, and counts the other images
        return
    if reading.channels:
        picture.pick(reading.channels, sample.shown_as)
    elif not picture.is_colour and distinct_channels(picture.pixels) > 1:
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
    found = find_images(folder, images, None, listed.pattern, Headers(store=None))
    table = [row.cells for row in read_table(sheet, ("image",))]
    known = {*listed.images, *(cells["image"] for cells in table)}
    names = {cells.get("sample") for cells in table}
    new = [row for row in sheet_rows(folder, found, pair(found)) if row["image"] not in known]
    for row in new:
        row["sample"] = row["image"] if row["sample"] in names else row["sample"]
    if new:
        change_row(sheet, None, [{column_key(k): v for k, v in row.items()} for row in new])
    _save_listed(folder, listed.pattern, sorted(known.union(row["image"] for row in new)))
    return [f"Added {len(new):,} new image(s) to {sheet}"] if new else []


def _save_listed(folder: Path, pattern: str | None, images: list[str]) -> None:
    write_text(folder / LISTED, ListedImages(pattern=pattern, images=images).model_dump_json())
