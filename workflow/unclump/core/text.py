"""Ordering and fingerprinting text."""

import hashlib
import re
from pathlib import Path


def natural_order(path: str | Path) -> list[str | int]:
    parts = re.split("([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
