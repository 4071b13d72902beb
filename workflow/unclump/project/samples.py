"""From a dataset's rows to its samples: one for each scene, and for each plane that is split."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from unclump import ROOT
from unclump.core.errors import InputError, Problems
from unclump.core.samples import ANNOTATION_COLUMNS, ReadOptions, Sample, Slide, apply_limit
from unclump.core.settings import DatasetSettings
from unclump.core.text import natural_order, text_digest
from unclump.io.files import FileCache, content_digest
from unclump.io.images import LARGE_PIXELS, SLIDE_SUFFIXES, reader_of
from unclump.io.images.file_names import suggest_pattern
from unclump.io.images.listing import Listing
from unclump.io.images.patterns import is_template
from unclump.io.tables import column_key
from unclump.io.tables.layouts import join_keys
from unclump.project.paths import RESULTS, WORK


class SceneHeader(BaseModel, frozen=True):
    """The fields of a `Scene` that are known without its pixels."""

    name: str = ""
    shape: tuple[int, int] = (0, 0)
    axes: dict[str, int] = {}
    parts: list[Path] = []
    passed_over: str = ""
    well: str = ""
    overlaps_another: bool = False


class Header(BaseModel, frozen=True):
    """A file that could not be opened has one scene, whose job will say what is wrong."""

    scenes: list[SceneHeader] = [SceneHeader()]
    is_known: bool = True


class Headers:
    """With no `store`, nothing is remembered between runs."""

    def __init__(self, store: Path | None = WORK / "headers") -> None:
        readers = sorted((ROOT / "workflow/unclump/io/images").glob("*.py"))
        version = text_digest("".join(map(content_digest, readers)))[:16]
        self._cache = FileCache(store / f"{version}.json") if store else None
        self.of: Callable[[Path], Header] = cache(self._of)

    def save(self) -> None:
        if self._cache:
            self._cache.save()

    def scene(self, sample: Sample) -> SceneHeader:
        return self.of(sample.files["image"]).scenes[sample.reading.scene or 0]

    def axes(self, sample: Sample) -> dict[str, int]:
        return sample.reading.with_z_files(self.scene(sample).axes)

    def _of(self, path: Path) -> Header:
        if reader_of(path) == "plain":
            return Header()
        if self._cache and path.is_file():
            return Header(**self._cache.of(path, _read_header, _depends_on_no_other_file))
        return Header(**_read_header(path))


def _read_header(path: Path) -> dict[str, Any]:
    try:
        with import_module("unclump.io.images.decoding").open_scenes(path) as scenes:
            overlaps = import_module("unclump.io.images.mosaics").overlaps_another
            fields = [vars(s) | {"overlaps_another": overlaps(scenes, s)} for s in scenes]
            header = Header.model_validate({"scenes": fields})
    except ImportError:  # where Snakemake runs with none of the scientific libraries
        header = Header(is_known=False)
    except InputError as error:
        header = Header(scenes=[SceneHeader(parts=getattr(error, "parts", []))], is_known=False)
    return header.model_dump(mode="json")


def _depends_on_no_other_file(header: dict[str, Any]) -> bool:
    return header["is_known"] and not any(scene["parts"] for scene in header["scenes"])


def as_configured(
    rows: list[Sample], dataset: DatasetSettings, headers: Headers, place: str
) -> list[Sample]:
    """`place` is where the dataset's `stack` is set."""
    try:
        rows = apply_limit(one_row_per_image(_with_reading(rows, dataset), headers), dataset.limit)
        scenes = split_scenes(rows, headers)
    finally:
        headers.save()
    stacks = [headers.axes(sample) for sample in scenes]
    all_known = all(headers.of(sample.files["image"]).is_known for sample in rows)
    if all_known and (problem := ReadOptions.of(dataset).unused_stack_problem(stacks)):
        raise InputError(f"{place}: {problem}")
    problems = Problems()
    samples = []
    for sample, axes in zip(scenes, stacks, strict=True):
        with problems.gathering(sample.place):
            if sample.reading.z_range and not sample.reading.is_volume:
                raise InputError("has z_first and z_last, which only 'stack: volume' uses")
            samples += _planes(sample, axes)
    repeated = [name for name, count in Counter(s.name for s in samples).items() if count > 1]
    problems.extend(
        f"two samples are named '{name}'; rename one in the 'sample' column" for name in repeated
    )
    problems.raise_any()
    return _mark_slides(samples, dataset.tissue, headers)


def _mark_slides(samples: list[Sample], tissue: bool | None, headers: Headers) -> list[Sample]:
    """If one image is a slide, all are taken for slides, so that their densities compare."""
    shapes = {
        sample.name: headers.scene(sample).shape
        for sample in samples
        if not (sample.reading.is_volume or sample.reading.window)
    }
    large = {name for name, shape in shapes.items() if math.prod(shape) > LARGE_PIXELS}
    maybe_dishes: set[str] = set()
    if tissue is None:
        whole = (sample.files["image"] for sample in samples if sample.name in shapes)
        is_scanned = any(path.suffix.lower() in SLIDE_SUFFIXES for path in whole)
        tissue, maybe_dishes = is_scanned or bool(large), set() if is_scanned else large
    slides = {
        name: Slide(shape=shapes[name], skips_glass=tissue, may_be_a_dish=name in maybe_dishes)
        for name in (shapes if tissue else large)
    }
    return [s.changed(slide=slides[s.name]) if s.name in slides else s for s in samples]


def one_row_per_image(rows: list[Sample], headers: Headers) -> list[Sample]:
    """An image in several files is one row, however many of those files are listed."""
    listed_as: dict[Path, Path] = {}
    # An annotated file stands for its set, so those come first.
    for row in sorted(rows, key=lambda row: not row.annotated):
        image = row.files["image"]
        if image not in listed_as:
            parts = [part for scene in headers.of(image).scenes for part in scene.parts]
            first = next((listed_as[part] for part in parts if part in listed_as), image)
            listed_as |= dict.fromkeys([image, *parts], first)
    return [
        row for row in rows if row.annotated or listed_as[row.files["image"]] == row.files["image"]
    ]


def split_scenes(rows: list[Sample], headers: Headers) -> list[Sample]:
    shared = {name for name, count in Counter(row.name for row in rows).items() if count > 1}
    problems = Problems()
    samples: list[Sample] = []
    for row in rows:
        with problems.gathering(row.place):
            samples += _scenes(row, headers.of(row.files["image"]), row.name in shared)
    problems.raise_any()
    return samples


def scenes_passed_over(samples: list[Sample], headers: Headers) -> dict[Path, str]:
    """Why each scene of these samples' files is not among them, under a name like its file's."""
    used = {(sample.files["image"], sample.reading.scene) for sample in samples}
    return {
        path.with_name(f"{path.name}, scene {index + 1}"): scene.passed_over
        for path in dict.fromkeys(sample.files["image"] for sample in samples)
        for index, scene in enumerate(headers.of(path).scenes)
        if scene.passed_over and (path, index) not in used
    }


def _with_reading(rows: list[Sample], dataset: DatasetSettings) -> list[Sample]:
    """Every image must have each channel that any has, or its channels would be misnumbered."""
    channels = sorted({c for row in rows for c in row.reading.channel_files}, key=natural_order)
    options = ReadOptions.of(dataset).model_dump(exclude_unset=True)
    rows = [row.read_as(**options).changed(complete=dataset.complete) for row in rows]
    return [
        row.read_as(channel_files=channels) if row.reading.channel_files else row for row in rows
    ]


def _scenes(row: Sample, header: Header, shares_its_name: bool) -> Iterator[Sample]:
    several = len(header.scenes) > 1
    column = next((name for name in row.extra if column_key(name) == "scene"), "scene")
    chosen = row.extra.get(column, "").removesuffix(".0") if several else ""
    fields = [index for index, scene in enumerate(header.scenes) if not scene.passed_over]
    if len(fields) > 1 and row.annotated and not chosen:
        raise InputError(
            f"{row.shown_as}: holds {len(header.scenes)} scenes; give each a row, with its number"
            " in a 'scene' column, to say which one is annotated"
        )
    for index in [_scene_index(chosen, row, header)] if chosen else fields:
        scene = header.scenes[index]
        files = row.files | {f"part {path.name}": path for path in scene.parts}
        extra = dict(row.extra)
        if scene.well and "well" not in join_keys(list(extra)):
            extra["well"] = scene.well
        if not several:
            yield row.changed(files=files, extra=extra)
            continue
        extra[column] = str(index + 1)
        if scene.name:
            extra.setdefault("scene_name", scene.name)
        name = row.name if chosen and not shares_its_name else f"{row.name}_scene{index + 1}"
        yield row.changed(name=name, files=files, extra=extra).read_as(scene=index)


def _scene_index(cell: str, row: Sample, header: Header) -> int:
    numbers = [str(number) for number in range(1, len(header.scenes) + 1)]
    names = [scene.name for scene in header.scenes]
    if cell in numbers:
        return numbers.index(cell)
    if names.count(cell) == 1:
        return names.index(cell)
    raise InputError(
        f"{row.shown_as}: has no one scene '{cell}'; its scenes are 1 to {numbers[-1]}"
    )


def _planes(sample: Sample, axes: Mapping[str, int]) -> list[Sample]:
    """A plane is annotated if the annotation has a mark in it."""
    split = {a: size for a, size in axes.items() if sample.reading.rule_for(a) == "split"}
    if not split:
        return [sample]
    marked = _marked_planes(sample, list(split)) if sample.annotated else []
    bare = {key: path for key, path in sample.files.items() if key not in ANNOTATION_COLUMNS}
    ours = {axis.lower() for axis in split}
    renamed = {f"sheet_{k}" if column_key(k) in ours else k: v for k, v in sample.extra.items()}
    planes = []
    for indices in product(*map(range, split.values())):
        plane = dict(zip(split, indices, strict=True))
        columns = {axis.lower(): str(index + 1) for axis, index in plane.items()}
        name = sample.name + "".join(f"_{column}{n}" for column, n in columns.items())
        files = sample.files if plane in marked else bare
        one = sample.changed(name=name, files=files, extra=renamed | columns)
        planes.append(one.read_as(plane=plane))
    return planes


def _marked_planes(sample: Sample, split: list[str]) -> list[dict[str, int]]:
    info = import_module("unclump.io.images.loading").read_info(sample)
    read = import_module("unclump.io.annotations.reading").annotated_planes
    return read(sample.files["annotation"], replace(info, pixels=None), split)


PASSED_OVER = RESULTS / "passed_over.csv"


class FileNotes(BaseModel):
    """`passed_over` has the rows of that table."""

    lines: list[str] = []
    passed_over: list[dict[str, str]] = []


def notes_on(listings: Mapping[str, Listing], headers: Headers) -> FileNotes:
    """A file that another dataset uses is accounted for."""
    notes = FileNotes()
    every = (sample for listing in listings.values() for sample in listing.samples)
    used = {path.absolute() for sample in every for path in sample.files.values()}
    for name, (samples, passed_over) in listings.items():
        unused = {p: why for p, why in passed_over.items() if not _is_among(p.absolute(), used)}
        unused |= scenes_passed_over(samples, headers)
        notes.passed_over += [
            {"dataset": name, "file": path.as_posix(), "reason": why}
            for path, why in unused.items()
        ]
        if unused:
            reasons = "; ".join(f"{n:,} as {why}" for why, n in Counter(unused.values()).items())
            notes.lines.append(f"{name}: passed over {reasons}. {PASSED_OVER} lists them")
        paged = sum(s.reading.takes_pages_for_channels(headers.axes(s)) for s in samples)
        if paged:
            notes.lines.append(
                f"{name}: the unexplained pages of {paged:,} file(s) were taken for channels, since"
                " 'channels' is set; set 'stack' if they are planes"
            )
        if tiles := sum(headers.scene(sample).overlaps_another for sample in samples):
            notes.lines.append(
                f"{name}: {tiles:,} images are tiles that overlap. A cell in an overlap is counted"
                " only in the tile whose centre is nearest"
            )
        if slides := sum(bool(sample.slide and sample.slide.skips_glass) for sample in samples):
            notes.lines.append(
                f"{name}: {slides:,} image(s) are counted as slides, so glass is passed over and"
                " per_mm2 is over tissue_mm2. To take the whole of each image, set 'tissue: false'"
            )
        single = {sample.label for sample in samples if not is_template(sample.label)}
        if template := suggest_pattern(sorted(single)):
            notes.lines.append(
                f"{name}: each file is counted by itself, though some may be channels or"
                f" planes of one image. A pattern like {template} would join them"
            )
    return notes


def _is_among(path: Path, used: set[Path]) -> bool:
    """A folder of masks stands for its files."""
    return path in used or not used.isdisjoint(path.parents)
