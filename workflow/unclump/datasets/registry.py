"""The datasets that the workflow can generate or download."""

from fnmatch import fnmatchcase
from functools import cache

import yaml
from pydantic import BaseModel

from unclump import ROOT

DEMOS = ("demo_cells", "demo_leaves", "demo_plate")
GENERATED_CORPORA = ("empty", "generated")  # which the base learns from too


class PublicDataset(BaseModel, frozen=True, extra="forbid"):
    """A public dataset. resources/datasets.yaml explains the fields."""

    name: str
    title: str
    credit: str
    terms: str
    publisher: str | None = None
    url: str
    archive_sha256: str | None = None
    folder: str
    files: list[str]
    sha256: str
    test: list[str] = []
    match_radius: float | None = None
    variants: list[str] = []

    def takes(self, file: str) -> bool:
        return any(fnmatchcase(file, pattern) for pattern in self.files)

    def split_of(self, sample: str) -> str:
        return "test" if any(fnmatchcase(sample, pattern) for pattern in self.test) else "train"


@cache
def public_datasets() -> dict[str, PublicDataset]:
    """Each entry under its own name, and under the names of its variants."""
    entries = _entries("datasets.yaml")
    return {name: entry for entry in entries for name in (entry.name, *entry.variants)}


@cache
def pretraining_datasets() -> dict[str, PublicDataset]:
    """Those that the base learns from. Only bbbc010 is also a built-in dataset."""
    entries = [*_entries("pretraining.yaml"), public_datasets()["bbbc010"]]
    return {entry.name: entry for entry in entries}


def downloads() -> dict[str, PublicDataset]:
    return public_datasets() | pretraining_datasets()


def _entries(file: str) -> list[PublicDataset]:
    content = yaml.safe_load((ROOT / "resources" / file).read_text(encoding="utf-8"))
    return [PublicDataset(name=name, **fields) for name, fields in content.items()]


def builtin_names() -> list[str]:
    return [*DEMOS, *public_datasets()]
