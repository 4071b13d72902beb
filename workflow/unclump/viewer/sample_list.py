"""The list of samples: what each line says, and which come first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from unclump.core.card import ImageFeatures
from unclump.core.objects import Objects
from unclump.core.samples import name_hash
from unclump.io.tables import read_table
from unclump.project.paths import PREDICTIONS
from unclump.quality.annotate_next import ImageQuality, suggest
from unclump.viewer.annotations import draft_path
from unclump.viewer.workspace import Entry, Workspace

MOST_TO_COUNT = 40  # in the window. The workflow counts them all.


class Count(NamedTuple):
    objects: int
    warning: str


@dataclass
class SampleList:
    """What is known of the samples, by key: from the workflow's last run, and from the window."""

    counts: dict[str, Count] = field(default_factory=dict)
    suggested: list[str] = field(default_factory=list)
    examined: dict[str, ImageQuality | None] = field(default_factory=dict)

    @classmethod
    def from_last_run(cls, workspace: Workspace) -> Self:
        def rows(name: str) -> dict[str, dict[str, str]]:
            return {
                f"{dataset}/{row.cells['sample']}": row.cells
                for dataset in workspace.model.datasets_to_predict
                if (path := PREDICTIONS / workspace.model_name / dataset / name).exists()
                for row in read_table(path, required=("sample",))
            }

        counts = {
            key: Count(int(row["count"]), row.get("warning", ""))
            for key, row in rows("counts.csv").items()
            if row.get("count", "").isdecimal()
        }
        return cls(counts, list(rows("annotate_next.csv")))

    def record(
        self, entry: Entry, found: Objects, features: ImageFeatures, usual: Sequence[ImageFeatures]
    ) -> None:
        warning = "; ".join(found.warnings)
        self.counts[entry.key] = Count(len(found), warning)
        self.examined[entry.key] = ImageQuality(
            entry.sample.model_copy(update={"name": entry.key}), features, warning
        )
        qualities = [one for one in self.examined.values() if one]
        if len(qualities) > 1:
            self.suggested = [one.sample.name for one in suggest(qualities, usual)]

    def next_to_count(self, entries: Sequence[Entry]) -> Entry | None:
        """Volumes and slides are slow, so they are not counted unasked."""
        if len(self.examined) >= MOST_TO_COUNT:
            return None
        small = (e for e in entries if not (e.sample.slide or e.sample.reading.is_volume))
        waiting = (entry for entry in small if entry.key not in self.examined)
        return min(waiting, key=lambda entry: name_hash(entry.key), default=None)

    def lines(self, entries: Sequence[Entry]) -> list[tuple[str, str]]:
        """Each sample's line and key, with those to annotate next on top."""
        open_keys = {entry.key for entry in entries if not entry.sample.annotated}
        ranks = {key: rank for rank, key in enumerate(self.suggested) if key in open_keys}
        ordered = sorted(entries, key=lambda entry: ranks.get(entry.key, len(self.suggested)))
        names = [entry.sample.name for entry in entries]
        are_unique = len(set(names)) == len(names)
        return [
            (self._line(e, e.sample.name if are_unique else e.key, e.key in ranks), e.key)
            for e in ordered
        ]

    def _line(self, entry: Entry, name: str, is_next: bool) -> str:
        parts = [name]
        if count := self.counts.get(entry.key):
            parts += [f"{count.objects:,} cells", count.warning]
        if draft_path(entry).exists():
            parts.append("unfinished")
        elif entry.sample.annotated or is_next:
            parts.append("finished" if entry.sample.annotated else "annotate next")
        return " · ".join(filter(None, parts))
