"""The small steps that run on the submitting machine, some because they need the internet."""

from importlib.metadata import distributions
from pathlib import Path

from unclump.io.files import write_text
from unclump.io.sam2 import sam2_folder
from unclump.io.tables import write_rows
from unclump.pipeline.reruns.records import write_receipt
from unclump.project.paths import SAM2
from unclump.project.samples import PASSED_OVER, FileNotes


def fetch(teacher: str, out: Path) -> None:
    """`out` names the teacher's folder."""
    write_text(out, str(sam2_folder(teacher, SAM2)))


def passed_over(notes: Path, receipt: Path) -> None:
    rows = FileNotes.model_validate_json(notes.read_bytes()).passed_over
    PASSED_OVER.unlink(missing_ok=True)
    if rows:
        write_rows(PASSED_OVER, rows)
    write_receipt(receipt, [PASSED_OVER] if rows else [])


def describe(out: Path) -> None:
    write_text(out, "".join(sorted(f"{one.name} {one.version}\n" for one in distributions())))
