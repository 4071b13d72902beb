"""Making the built-in datasets, each laid out as a user's would be."""

import logging
import os
import shutil
from pathlib import Path

from unclump.datasets.demo import write_demo, write_plate
from unclump.datasets.download import fetch
from unclump.datasets.public import CONVERTERS
from unclump.datasets.registry import downloads, public_datasets
from unclump.io.tables import write_rows

log = logging.getLogger(__name__)


def download(name: str, out: Path, mirror: str) -> None:
    entry = downloads()[name]
    log.info("%s, by %s. %s.", entry.title, entry.credit, entry.terms)
    fetch(entry, out, Path(mirror) if mirror else None)


def make_sheet(name: str, source: list[Path], sheet: Path) -> None:
    """Convert the one downloaded `source` or, with none, generate a demo."""
    folder = sheet.parent
    shutil.rmtree(folder, ignore_errors=True)
    if not source:
        return write_plate(sheet) if name == "demo_plate" else write_demo(name, sheet)
    rows = [
        {k: os.path.relpath(v, folder) if isinstance(v, Path) else v for k, v in row.items()}
        | {"split": public_datasets()[name].split_of(row["sample"])}
        for row in CONVERTERS[name](source[0], folder)
    ]
    return write_rows(sheet, rows)
