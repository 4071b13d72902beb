"""The last word of a run: where the results are, how good they are, and what went wrong."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from unclump.core.card import Card
from unclump.core.errors import InputError, Problems
from unclump.io.files import write_text
from unclump.io.model_folders import read_card
from unclump.io.tables.delimited import read_table, write_rows
from unclump.project.kept_models import model_folder, pointer_path
from unclump.project.notes import PASSED_OVER, Notes
from unclump.project.paths import PREDICTIONS
from unclump.project.receipts import write_receipt

log = logging.getLogger(__name__)


def write(
    names: list[str],
    models: list[Path],
    counts: list[Path],
    scores: list[Path],
    notes: Path,
    report: Path,
    out: Path,
) -> None:
    """Fails if any image could not be read, now that every other result is safely written."""
    if not models:
        raise InputError("config/config.yaml names no model; 'unclump init .' writes a first one")
    pairs = zip(names, models, strict=True)
    lines = [line for name, pointer in pairs for line in _about_model(name, pointer, scores)]
    lines += Notes.model_validate_json(notes.read_bytes()).lines
    problems = Problems()
    for path in counts:
        rows = [row.cells for row in read_table(path, required=("sample", "count", "problem"))]
        problems.extend(row["problem"] for row in rows if row["problem"])
        lines += [headline(path, rows), f"  Counts, outlines and overlays: {path.parent}"]
        lines += _rescalings(rows) + [f"  {line}" for line in marked(rows)]
        for table in scores_of(path, scores):
            lines += [f"  {verdict(read_table(table, ('class',))[0].cells)}", f"  Scores: {table}"]
    if others := sorted(set(PREDICTIONS.glob("*/*/counts.csv")) - set(counts)):
        folders = ", ".join(str(path.parent) for path in others)
        lines.append(f"Not in this configuration, and so not kept up to date: {folders}")
    lines.append(f"Open {report} to see it all.")
    if problems:
        log.info("\n".join(lines))
        raise InputError(*problems, "Every other image is finished. These have an empty count.")
    write_text(out, "\n".join(lines) + "\n")


def passed_over(notes: Path, receipt: Path) -> None:
    rows = Notes.model_validate_json(notes.read_bytes()).passed_over
    PASSED_OVER.unlink(missing_ok=True)
    if rows:
        write_rows(PASSED_OVER, rows)
    write_receipt(receipt, [PASSED_OVER] if rows else [])


def _about_model(name: str, pointer: Path, scores: list[Path]) -> Iterator[str]:
    folder = model_folder(pointer)
    card = read_card(folder)
    version = card.versions.get("unclump", "?")
    yield f"{name}: {card.method}, trained by unclump {version}, in {folder}"
    size = f" at {card.pixel_size_um:g} µm per pixel" if card.pixel_size_um else ""
    readings = [source.reading for source in card.training if source.reading]
    channels = readings[0].channels if readings else []
    where = f", in the channel(s) {', '.join(channels)}" if channels else ""
    yield f"  It learned objects about {card.diameter:.0f} pixels wide{size}{where}"
    yield from (f"  {sentence}" for sentence in about_sizes(name, card, scores))
    if not card.references:
        yield "  It is too old to warn of images that are unlike its training images"
    if pointer == pointer_path(name):
        yield f"  To retrain it on the same data and settings: unclump run --retrain {name}"


def about_sizes(model: str, card: Card, scores: list[Path]) -> list[str]:
    """Sentences on where a model's outlines come from, and how far their areas can be trusted."""
    origin = [card.outlining.describe()] if card.outlining else []
    if card.outlining and not card.outlining.outlines:
        return origin
    overall = [read_table(path, ("class",))[0].cells for path in scores if path.parts[2] == model]
    if checked := [row for row in overall if row.get("outlines")]:
        return [*origin, _size_verdict(max(checked, key=lambda row: int(row["outlines"])))]
    if card.outlining and card.outlining.source == "drawn":
        advice = "Outline a few cells in a test image to check them"
    elif card.method == "heatmap":
        advice = "Drawing twenty outlines would improve and check them"
    else:
        advice = "Drawing twenty outlines would check them, and let heatmap learn better ones"
    return [*origin, f"Sizes are unchecked. {advice}"]


def _size_verdict(overall: dict[str, str]) -> str:
    compared = f"{overall['outlines_found']} of {overall['outlines']} held-out outlines"
    if not overall["area_error"]:
        return f"Sizes cannot be trusted: it outlined {compared}"
    error = float(overall["area_error"])
    areas = f"areas are {abs(error):.0%} too {'large' if error > 0 else 'small'}"
    return f"On {compared}: Dice {float(overall['outline_dice']):.2f}, and {areas}"


def marked(rows: list[dict[str, str]]) -> list[str]:
    """A sentence on the images that have a warning, if any do."""
    warned = [row["warning"] for row in rows if row["warning"]]
    kinds = Counter(kind for warning in warned for kind in warning.split("; "))
    tally = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.most_common())
    return (
        [f"Warning: {len(warned):,} of {len(rows):,} images are marked: {tally}"] if warned else []
    )


def _rescalings(rows: list[dict[str, str]]) -> list[str]:
    zooms = sorted(float(row["rescaled"]) for row in rows if row.get("rescaled"))
    if not zooms:
        return []
    factor = " to ".join(dict.fromkeys(f"{zoom:.3g}" for zoom in (zooms[0], zooms[-1])))
    return [f"  {len(zooms):,} image(s) were rescaled {factor} times, to the model's pixel size"]


def scores_of(counts: Path, scores: list[Path]) -> list[Path]:
    """Those of results/evaluation/{model}/{dataset}/... that go with these counts."""
    return [path for path in scores if path.parts[2:4] == counts.parts[2:4]]


def headline(counts: Path, rows: list[dict[str, str]]) -> str:
    model, dataset = counts.parts[2:4]
    found = [int(row["count"]) for row in rows if row["count"]]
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
