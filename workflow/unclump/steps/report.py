"""One page with every model's counts, sizes, errors and overlays."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from unclump.core.card import Card
from unclump.figures.page import document, element, embedded, gallery, link, table
from unclump.io.files import files_under, safe_file_name, write_text
from unclump.io.model_folders import read_card
from unclump.io.tables.delimited import read_table
from unclump.project.kept_models import model_folder
from unclump.steps.summary import about_sizes, headline, marked, scores_of, verdict

SCORES = (
    *("true", "found", "precision", "recall", "F1", "count_error"),
    *("object_F1", "DC", "FNo", "outline_dice", "area_error"),
)
MOST_ROWS = 50


def write(
    names: list[str], models: list[Path], counts: list[Path], scores: list[Path], out: Path
) -> None:
    cards = dict(zip(names, map(read_card, map(model_folder, models)), strict=True))
    parts = [
        part for path in counts for part in _section(path, cards[path.parts[2]], scores, out.parent)
    ]
    write_text(out, document("unclump results", parts))


def _section(counts: Path, card: Card, scores: list[Path], root: Path) -> Iterator[str]:
    folder = counts.parent
    rows = [row.cells for row in read_table(counts, required=("sample", "count", "problem"))]
    yield element("h2", headline(counts, rows))
    files = [path.relative_to(root) for path in sorted(folder.glob("*.csv"))]
    yield f"<p>{' · '.join(link(path, path.name) for path in files)}</p>"
    if failed := [row for row in rows if row["problem"]]:
        yield element("h3", f"{len(failed)} image(s) could not be counted")
        yield table(failed[:MOST_ROWS], ["sample", "problem"])
    for sentence in marked(rows):
        yield element("h3", "Counts that may be wrong") + element("p", f"{sentence}.")
        yield table(
            [row for row in rows if row["warning"]][:MOST_ROWS], ["sample", "count", "warning"]
        )
    yield element("h3", "Counts") + embedded(folder / "counts.png", "Counts per image")
    yield element("h3", "Sizes")
    yield from (element("p", f"{text}.") for text in about_sizes(counts.parts[2], card, scores))
    yield embedded(folder / "sizes.png", "Areas of the objects")
    for summary in scores_of(counts, scores):
        yield from _errors(summary)
    yield from _to_annotate(folder / "annotate_next.csv", root)
    warned = {safe_file_name(row["sample"]): row["warning"] for row in rows if row["warning"]}
    overlays = [path for path in files_under(folder / "overlays") if path.suffix == ".png"]
    yield element("h3", f"Overlays of {len(overlays)} of {len(rows):,} images")
    overlays.sort(key=lambda path: path.stem not in warned)
    captions = (": ".join(filter(None, [path.stem, warned.get(path.stem)])) for path in overlays)
    yield gallery(zip((path.relative_to(root) for path in overlays), captions, strict=True))


def _to_annotate(suggestions: Path, root: Path) -> Iterator[str]:
    rows = [row.cells for row in read_table(suggestions, required=("image", "reason"))]
    if rows:
        yield element("h3", "What to annotate next")
        items = (
            f"<li>{escape(row['sample'])}: {escape(row['reason'])}."
            f" {link(Path(row['rois']).relative_to(root), 'ROI set to correct')}</li>"
            for row in rows
        )
        yield f"<ol>{''.join(items)}</ol>"


def _errors(summary: Path) -> Iterator[str]:
    rows = [row.cells for row in read_table(summary, required=("class",))]
    shown = [name for name in SCORES if any(row.get(name) for row in rows)]
    rounded = [
        {"class": row["class"]}
        | {n: f"{float(row[n]):.3f}" if "." in row[n] else row[n] for n in shown}
        for row in rows
    ]
    yield element("h3", "Error on held-out images") + element("p", f"{verdict(rows[0])}.")
    yield table(rounded, ["class", *shown])
    yield element("h3", "The worst of those images")
    yield embedded(summary.with_name("worst.png"), "Annotation beside prediction")
