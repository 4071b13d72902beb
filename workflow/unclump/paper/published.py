"""The papers' own figures, from resources/published.yaml."""

from typing import Any

import yaml

from unclump import ROOT


def published(table: str) -> tuple[str, dict[str, dict[str, Any]]]:
    """A table's source, and its rows by name. A pair becomes a column and its `_sd` column."""
    content = yaml.safe_load((ROOT / "resources/published.yaml").read_text(encoding="utf-8"))[table]
    rows: dict[str, dict[str, Any]] = {name: {} for name in content["rows"]}
    for name, values in content["rows"].items():
        for column, value in zip(content["columns"], values, strict=True):
            if isinstance(value, list):
                rows[name][column], rows[name][f"{column}_sd"] = value
            elif value is not None:
                rows[name][column] = value
    return content["source"], rows
