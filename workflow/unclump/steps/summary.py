"""The last word of a run: where the results are, how good they are, and what went wrong."""

import logging
from pathlib import Path

from unclump.card import CARD
from unclump.errors import InputError, Problems
from unclump.io.files import write_text
from unclump.io.tables import read_table

log = logging.getLogger(__name__)


def write(
    models: list[Path], counts: list[Path], scores: list[Path], report: Path, out: Path
) -> None:
    """Fails if any image could not be read, now that every other result is safely written."""
    if not models:
        raise InputError("config/config.yaml names no model; 'unclump init .' writes a first one")
    lines, problems = [f"Trained {path.parent}" for path in models if path.name == CARD], Problems()
    for path in counts:
        rows = [row.cells for row in read_table(path, required=("sample", "count", "problem"))]
        problems.extend(row["problem"] for row in rows if row["problem"])
        lines += [headline(path, rows), f"  Counts, outlines and overlays: {path.parent}"]
        for table in scores_of(path, scores):
            lines += [f"  {verdict(read_table(table, ('class',))[0].cells)}", f"  Scores: {table}"]
    lines.append(f"Open {report} to see it all.")
    if problems:
        log.info("\n".join(lines))
        raise InputError(*problems, "Every other image is finished. These have an empty count.")
    write_text(out, "\n".join(lines) + "\n")


def scores_of(counts: Path, scores: list[Path]) -> list[Path]:
    """Those of results/evaluation/{model}/{dataset}/... that go with these counts."""
    return [path for path in scores if path.parts[2:4] == counts.parts[2:4]]


def headline(counts: Path, rows: list[dict[str, str]]) -> str:
    (model, dataset), found = counts.parts[2:4], [int(row["count"]) for row in rows if row["count"]]
    return f"{model} on {dataset}: {sum(found):,} objects in {len(found):,} images"


def verdict(overall: dict[str, str]) -> str:
    if overall["images"] == "0":
        return "Not scored: no readable annotated image is new to the model"
    names = [name for name in ("F1", "object_F1", "DC", "FNo") if overall.get(name)]
    figures = [f"{name.replace('_', ' ')} {float(overall[name]):.3f}" for name in names]
    if overall.get("F1"):
        figures[0] += f" within {float(overall['match_radius']):.3g} px"
    each = int(overall["true"]) / int(overall["images"])
    figures.append(f"counts off by {float(overall['count_error']):.1f} of {each:.0f} per image")
    return f"On {overall['images']} {overall['split']} images: {', '.join(figures)}"
