"""The last word of a run: where the results are, how good they are, and what went wrong."""

import logging
from pathlib import Path

from unclump.card import CARD
from unclump.errors import Problems
from unclump.io.files import write_text
from unclump.io.tables import read_table

log = logging.getLogger(__name__)


def write(models: list[Path], counts: list[Path], scores: list[Path], out: Path) -> None:
    """Fails if any image could not be read, now that every other result is safely written."""
    lines, problems = [], Problems()
    if not models:
        problems.append("config/config.yaml names no model; 'unclump init .' writes a first one")
    lines += [f"Trained {path.parent}" for path in models if path.name == CARD]
    for path in counts:
        pair = path.parent.parts[-2:]
        rows = [row.cells for row in read_table(path, required=("sample", "count", "problem"))]
        problems.extend(row["problem"] for row in rows if row["problem"])
        found = [int(row["count"]) for row in rows if row["count"]]
        lines.append(f"{pair[0]} on {pair[1]}: {sum(found):,} objects in {len(found):,} images")
        lines.append(f"  Counts, outlines and overlays: {path.parent}")
        for table in (p for p in scores if p.parts[2:4] == pair):
            lines += [f"  {_verdict(read_table(table, ('class',))[0].cells)}", f"  Scores: {table}"]
    if problems and models:
        log.info("\n".join(lines))
        problems.append("Every other image is finished. Those above have an empty count.")
    problems.raise_any()
    write_text(out, "\n".join(lines) + "\n")


def _verdict(overall: dict[str, str]) -> str:
    if overall["images"] == "0":
        return "Not scored: no readable annotated image is new to the model"
    names = [name for name in ("F1", "object_F1", "DC", "FNo") if overall.get(name)]
    figures = [f"{name.replace('_', ' ')} {float(overall[name]):.3f}" for name in names]
    if overall.get("F1"):
        figures[0] += f" within {float(overall['match_radius']):.3g} px"
    each = int(overall["true"]) / int(overall["images"])
    figures.append(f"counts off by {float(overall['count_error']):.1f} of {each:.0f} per image")
    return f"On {overall['images']} {overall['split']} images: {', '.join(figures)}"
