"""A row of a sample sheet, as it passes to the jobs, and which rows train, validate and test."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, TypeAdapter

from unclump.core.settings import ImageSettings, Stack, is_volume
from unclump.core.text import text_digest

ANNOTATION_COLUMNS = ("annotation", "reference_points", "semantic", "uncertain")
FILE_COLUMNS = ("image", *ANNOTATION_COLUMNS, "region")

# "parts" is a training image that gives up a strip for validation.
Split = Literal["", "train", "validation", "test", "parts"]
VALIDATION_SHARE = 0.2
FEWEST_TO_SET_ASIDE_WHOLE = 10

# How much of an image is held out for validation: none, all, or a strip at one side.
HeldOut = Literal["none", "all", "right", "bottom", "left", "top"]
SIDES: tuple[HeldOut, ...] = ("right", "bottom", "left", "top")


class ReadOptions(BaseModel, frozen=True):
    """How to read an image: its dataset's settings, and these.

    Attributes:
        channel_files: the channels that are in files of their own, by name.
        z_files: likewise the planes. `part_key` finds each file among the sample's.
        scene: the index of the scene, in a file that holds several.
        plane: the index along each axis that is split.
        z_range: the first and the last plane of a volume that are annotated, from 0.
        window: the x, y, width and height of the only part of the file that the sample shows.
    """

    channels: list[str] = Field(default_factory=list)
    pixel_size_um: float | None = None
    stack: Stack | None = None
    channel_files: list[str] = Field(default_factory=list)
    z_files: list[str] = Field(default_factory=list)
    scene: int | None = None
    plane: dict[str, int] = Field(default_factory=dict)
    z_step_um: float | None = None
    z_range: tuple[int, int] | None = None
    window: tuple[int, int, int, int] | None = None

    @classmethod
    def of(cls, settings: ImageSettings) -> Self:
        return cls(**settings.model_dump(include=set(cls.model_fields)))

    @property
    def settings(self) -> ImageSettings:
        """The options that come from the dataset's settings."""
        return ImageSettings(**self.model_dump(include=set(ImageSettings.model_fields)))

    @property
    def is_volume(self) -> bool:
        return is_volume(self.stack)

    def rule_for(self, axis: str) -> str | None:
        """The `stack` setting for one axis of an image. Unlabelled pages count as Z."""
        if isinstance(self.stack, dict):
            return self.stack.get("T" if axis == "T" else "Z")
        # Cells move, so a movie's projection over time would show each one several times.
        if axis == "T" and self.stack in ("max", "mean"):
            return "split"
        return self.stack

    def with_z_files(self, axes: Mapping[str, int]) -> dict[str, int]:
        """The image's axes, given those of one of its files."""
        return {**axes, "Z": len(self.z_files)} if len(self.z_files) > 1 else dict(axes)

    def takes_pages_for_channels(self, axes: Mapping[str, int]) -> bool:
        return (
            list(axes) == ["page"]
            and bool(self.channels)
            and not (self.stack or self.channel_files)
        )

    def unused_stack_problem(self, images: Iterable[Iterable[str]]) -> str | None:
        """An error message if `stack` applies to none of these images, each given by its axes."""
        present = {axis for axes in images for axis in axes}
        present |= {"Z"} if self.is_volume and "page" in present else set()
        named = self.stack if isinstance(self.stack, dict) else ()
        absent = [axis for axis in named if axis not in present]
        if not (absent or (self.stack and not present)):
            return None
        lacking = f"a {absent[0]} axis" if absent else "several planes"
        return (
            f"'stack' has nothing to act on, since no image has {lacking}. Remove it or, if each"
            " plane is a file of its own, put {z} in the file names' pattern"
        )


def part_key(channel: str, z: str) -> str:
    """The key in `Sample.files` of the file that holds one channel, one plane, or both."""
    return " ".join(f"{axis} {name}" for axis, name in (("channel", channel), ("z", z)) if name)


TILE_SIDE = 4096  # of the fixed grid in which a slide is counted, in pixels


class SlideJob(NamedTuple):
    """One of the `jobs` that share the tiles of a slide, whose own manifest is named `batch`."""

    batch: str
    number: int
    jobs: int


class Slide(BaseModel, frozen=True):
    """What is known of an image that is counted in tiles. `shape` is 0 if its header is not.

    It `may_be_a_dish` of cultured cells if only its size makes it a slide.
    """

    shape: tuple[int, int]
    skips_glass: bool = True
    may_be_a_dish: bool = False
    job: SlideJob | None = None


class Sample(BaseModel, frozen=True):
    """One image.

    Attributes:
        name: unique within its dataset.
        files: the path of each file column that is filled in, from the working directory.
        complete: whether the user has confirmed that every object is annotated.
        label: the `image` cell as the user wrote it.
        place: the sheet and row, for messages.
        needs_outlines: whether a method that cannot use dots learns from it.
        extra: the sheet's other columns.
        fingerprints: for each file, a digest that changes when the file does.
        slide: set if the image is counted in tiles.
        region_is_annotation: whether one file is both, for a job that is given no annotation.
    """

    name: str
    files: dict[str, Path] = Field(default_factory=dict)
    reading: ReadOptions = ReadOptions()
    split: Split = ""
    complete: bool = False
    label: str = ""
    place: str = ""
    needs_outlines: bool = False
    extra: dict[str, str] = Field(default_factory=dict)
    fingerprints: dict[str, str] = Field(default_factory=dict)
    slide: Slide | None = None
    region_is_annotation: bool = False

    @property
    def annotated(self) -> bool:
        return "annotation" in self.files

    @property
    def shown_as(self) -> str:
        """What a message calls the image."""
        return str(self.files.get("image", self.name))

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def read_as(self, **options: object) -> Self:
        """A copy with some of its `ReadOptions` changed."""
        return self.changed(reading=self.reading.model_copy(update=options))

    def in_window(self, box: tuple[slice, ...]) -> Self:
        """A part of its image, given as rows and columns, as a sample of its own."""
        rows, columns = box
        window = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        return self.read_as(window=window).changed(slide=None)


SAMPLES = TypeAdapter(list[Sample])


def images_digest(samples: Iterable[Sample]) -> str:
    """Changes when an image is added, removed or replaced, but not with names or order."""
    prints = sorted(sample.fingerprints.get("image", "") for sample in samples)
    return hashlib.sha256(" ".join(prints).encode()).hexdigest()


def read_manifest(path: Path) -> list[Sample]:
    return SAMPLES.validate_json(path.read_bytes())


def name_hash(name: str) -> float:
    """A number in [0, 1) that depends on this name alone, so that other rows cannot change it."""
    return int(text_digest(name)[:8], 16) / 16**8


def assigned_splits(asked: Mapping[str, Split], hold_out: bool = True) -> dict[str, Split]:
    """Each annotated image's split, by name, given the one that the user asked for.

    With no validation images, about a fifth of the training images are set aside. If there are
    too few to spare whole ones, each gives up a strip instead. Only the names decide.
    """
    names = [name for name, split in asked.items() if split in ("", "train")]
    drawn = {name for name in names if name_hash(name) < VALIDATION_SHARE}
    assigned: dict[str, Split]
    if not hold_out or "validation" in asked.values():
        assigned = dict.fromkeys(names, "train")
    elif len(names) >= FEWEST_TO_SET_ASIDE_WHOLE and 0 < len(drawn) <= len(names) / 2:
        assigned = {name: "validation" if name in drawn else "train" for name in names}
    else:
        assigned = dict.fromkeys(names, "parts")
    return {**asked, **assigned}


def default_held_out(name: str, split: str) -> HeldOut:
    """The part of an image that is held out. Training may change it, to keep a rare class."""
    if split == "parts":
        return SIDES[int(len(SIDES) * name_hash(f"side of {name}"))]
    return "all" if split == "validation" else "none"


def assign_splits(samples: Sequence[Sample], hold_out: bool = True) -> list[Sample]:
    """Give every annotated sample of a training dataset a split, such as train or validation."""
    splits = assigned_splits({s.name: s.split for s in samples if s.annotated}, hold_out)
    return [s.changed(split=splits.get(s.name, s.split)) for s in samples]


def training_names(samples: Sequence[Sample]) -> set[str]:
    return {sample.name for sample in samples if sample.annotated and sample.split in ("", "train")}


def folds_of(samples: Sequence[Sample], folds: int | str) -> list[set[str]]:
    """Deal the training samples' names into even folds, or into one each for "leave_one_out"."""
    names = sorted(training_names(samples), key=name_hash)
    count = min(folds, len(names)) if isinstance(folds, int) else len(names)
    return [set(names[start::count]) for start in range(count)]


def hold_out_fold(samples: Sequence[Sample], fold: set[str]) -> list[Sample]:
    """The samples as one fold's model sees them: that fold is its only test."""
    kept = [sample for sample in samples if sample.split != "test"]
    return [s.changed(split="test") if s.name in fold else s for s in kept]


def apply_limit(samples: list[Sample], limit: int | None) -> list[Sample]:
    seen: Counter[str] = Counter()
    kept = []
    for sample in samples:
        seen[sample.split] += 1
        if not limit or seen[sample.split] <= limit:
            kept.append(sample)
    return kept


def has_validation_rows(samples: Sequence[Sample]) -> bool:
    return any(sample.annotated and sample.split == "validation" for sample in samples)


def mark_as_test(samples: Sequence[Sample]) -> list[Sample]:
    """In a dataset that a model does not learn from, an annotated row with no split tests it."""
    return [s.changed(split="test") if s.annotated and not s.split else s for s in samples]


def to_learn_from(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.annotated and sample.split != "test"]


def to_score(samples: Sequence[Sample]) -> list[Sample]:
    """The test rows or, without any, the validation rows and strips."""
    annotated = [sample for sample in samples if sample.annotated]
    tests = [sample for sample in annotated if sample.split == "test"]
    return tests or [sample for sample in annotated if sample.split in ("validation", "parts")]
