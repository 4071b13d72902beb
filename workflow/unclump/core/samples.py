"""A row of a sample sheet, as it passes from the sheet to the jobs."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, TypeAdapter

from unclump.core.settings import ImageSettings, Stack

ANNOTATION_COLUMNS = ("annotation", "reference_points", "semantic", "uncertain")
FILE_COLUMNS = ("image", *ANNOTATION_COLUMNS, "region")

# "parts" is a training image that gives up a strip for validation.
Split = Literal["", "train", "validation", "test", "parts"]


class Reading(BaseModel, frozen=True):
    """How to read an image: its dataset's settings, and these.

    Attributes:
        channel_files: the channels that are in files of their own, each under "channel NAME".
        plane: the index along each axis that is split.
    """

    channels: list[str] = Field(default_factory=list)
    pixel_size_um: float | None = None
    stack: Stack | None = None
    channel_files: list[str] = Field(default_factory=list)
    plane: dict[str, int] = Field(default_factory=dict)

    @classmethod
    def of(cls, settings: ImageSettings) -> Self:
        return cls(**settings.model_dump(include=set(cls.model_fields)))

    def rule_for(self, axis: str) -> str | None:
        rules = self.stack if isinstance(self.stack, dict) else {axis: self.stack}
        return next((rule for name, rule in rules.items() if name == axis), None)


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
        fingerprints: for each file, something that changes when it does.
    """

    name: str
    files: dict[str, Path] = Field(default_factory=dict)
    reading: Reading = Reading()
    split: Split = ""
    complete: bool = False
    label: str = ""
    place: str = ""
    needs_outlines: bool = False
    extra: dict[str, str] = Field(default_factory=dict)
    fingerprints: dict[str, str] = Field(default_factory=dict)

    @property
    def annotated(self) -> bool:
        return "annotation" in self.files

    @property
    def shown_as(self) -> str:
        """What a message calls the image."""
        return str(self.files.get("image", self.name))


SAMPLES = TypeAdapter(list[Sample])


def read_manifest(path: Path) -> list[Sample]:
    return SAMPLES.validate_json(path.read_bytes())
