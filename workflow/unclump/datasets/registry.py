"""The datasets that the workflow can generate or download."""

from fnmatch import fnmatchcase
from functools import cache

import yaml
from pydantic import BaseModel

from unclump import ROOT

DEMOS = ("demo_cells", "demo_leaves", "demo_plate")


class Entry(BaseModel, frozen=True, extra="forbid"):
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
    test: list[str]
    match_radius: float | None = None
    variants: list[str] = []

    def takes(self, file: str) -> bool:
        return any(fnmatchcase(file, pattern) for pattern in self.files)

    def split_of(self, sample: str) -> str:
        return "test" if any(fnmatchcase(sample, pattern) for pattern in self.test) else "train"


@cache
def public_datasets() -> dict[str, Entry]:
    """Each entry under its own name, and under the names of its variants."""
    content = yaml.safe_load((ROOT / "resources/datasets.yaml").read_text(encoding="utf-8"))
    entries = [Entry(name=name, **fields) for name, fields in content.items()]
    return {name: entry for entry in entries for name in (entry.name, *entry.variants)}


def builtin_names() -> list[str]:
    return [*DEMOS, *public_datasets()]
