"""Generating a demo dataset as a user would lay one out."""

import shutil
from pathlib import Path

from unclump.datasets.demo import write_demo


def generate(name: str, sheet: Path) -> None:
    shutil.rmtree(sheet.parent, ignore_errors=True)
    write_demo(name, sheet)
