"""Ordering and fingerprinting text."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path


def natural_order(path: str | Path) -> list[str | int]:
    parts = re.split("([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def value_order(text: str) -> tuple[bool, float, list[str | int]]:
    """For a column's values: doses by size, so that 0.25 is before 0.5, and an empty one last."""
    number = re.match(r"\d+([.,]\d+)?", text)
    return not text, float(number[0].replace(",", ".")) if number else -1.0, natural_order(text)


def some_of(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
