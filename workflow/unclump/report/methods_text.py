"""A paragraph for a paper's Methods, made from a model's card and what was done with it."""

from collections.abc import Iterator

import pandas as pd

from unclump import __version__
from unclump.core.card import Card, CellSizeEstimate
from unclump.core.design import Analysis
from unclump.core.settings import SIZES, Filters
from unclump.methods import METHODS
from unclump.report.results import Results
from unclump.report.wording import MEASURED_IN, bias_text

OUTLINE_SOURCES = {
    "drawn": "that were drawn",
    "base": "that the pretrained base gave at the annotated points",
    "regions": "that extremal regions gave at the annotated points",
    "sam2": "that SAM 2 (Ravi et al. 2024) gave at the annotated points",
}
SAM2 = "Ravi et al. SAM 2: Segment Anything in Images and Videos. arXiv:2408.00714, 2024."


def methods_text(results: Results) -> str:
    """It quotes the error on this dataset if there is one, and prefers that on test images."""
    scores = results.scores or results.model.scores
    score = min(scores, key=lambda row: "optimistic" in row["split"], default=None)
    sentences = [
        *describe_model(results.card),
        *_on_error(score),
        *_on_filters(results.analysis.design.filters),
        *_on_cells_and_foci(results.analysis),
        *_on_markers(results.analysis),
        *results.experiment.methods,
    ]
    return " ".join(f"{sentence}." for sentence in sentences)


def references(card: Card) -> list[str]:
    cited = [f"unclump, version {__version__}, with the method {card.method}."]
    if citation := METHODS[card.method].citation:
        cited.append(citation)
    if card.outlining and card.outlining.outlines and card.outlining.source == "sam2":
        cited.append(SAM2)
    return cited


def describe_model(card: Card) -> Iterator[str]:
    where, method = " in 3D" if card.z_step else "", METHODS[card.method].description
    yield f"Objects were detected{where} with unclump {__version__}, using {method}"
    version = card.versions.get("unclump", __version__)
    if card.sizing:
        yield from _on_base(card, card.sizing, version)
        return
    trainer = "" if version == __version__ else f" by unclump {version}"
    # An image that an earlier model saw too is listed twice.
    images = {source.sample: source.objects for source in reversed(card.training)}
    known = [count for count in images.values() if count is not None]
    cells = f" with {sum(known):,} annotated objects" if len(known) == len(images) else ""
    size = f", at {card.pixel_size_um:g} µm per pixel" if card.pixel_size_um else ""
    start = "started from unclump's pretrained base, and " if card.base_sha256 else ""
    yield f"It {start}was trained{trainer} and calibrated on {len(images):,} images{cells}{size}"
    if card.outlining and card.outlining.outlines:
        origin = OUTLINE_SOURCES[card.outlining.source]
        yield f"It learned to outline them from {card.outlining.outlines:,} outlines {origin}"


def _on_base(card: Card, sizing: CellSizeEstimate, version: str) -> Iterator[str]:
    yield (
        f"It was the pretrained base of unclump {version} (SHA-256 {str(card.base_sha256)[:8]}),"
        " with no training on these images"
    )
    size = f", at {sizing.pixel_size_um:g} µm per pixel" if sizing.pixel_size_um else ""
    source = "set to" if card.settings.diameter else f"estimated on {len(sizing.images)} images as"
    yield f"The objects' diameter was {source} {sizing.diameter:.3g} pixels{size}"


def _on_error(score: pd.Series | None) -> Iterator[str]:
    if score is None or "bias" not in score:
        yield "Its error was not measured on held-out images"
        return
    kind = score["split"].replace("validation (optimistic)", "validation")
    caveat = ", which also helped to set its thresholds" if "optimistic" in score["split"] else ""
    if "F1" in score:
        f1 = f"{score['F1']:.2f} within {score['match_radius']:.3g} pixels"
    else:
        f1 = f"{score['object_F1']:.2f} at a Dice above 0.7"
    yield (
        f"On {score['images']} {kind} images with {score['true']:,} objects{caveat}, its F1"
        f" score was {f1}, and the bias of its count was {bias_text(score)}"
    )
    if "area_error" in score:
        error = score["area_error"]
        yield f"Against {score['outlines_found']:.0f} outlines, its sizes were off by {error:+.0%}"


def _on_filters(filters: Filters) -> Iterator[str]:
    tests = [
        f"were {word} than {limit:g} {SIZES[size]}"
        for size, pair in filters.limits.items()
        for word, limit in zip(("smaller", "larger"), pair, strict=True)
        if limit
    ]
    for column, limits in filters.keep.items():
        pairs = ("below", limits.min), ("above", limits.max)
        tests += [f"had a {column} {word} {limit:g}" for word, limit in pairs if limit is not None]
    if filters.exclude_border:
        tests.append("touched the border of the image")
    if tests:
        yield f"Objects that {' or '.join(tests)} were excluded"


def _on_cells_and_foci(analysis: Analysis) -> Iterator[str]:
    design = analysis.design
    if design.cell:
        yield f"The whole cell around each object was outlined in channel {design.cell.channel}"
    for name, foci in design.foci.items():
        sentence = f"Foci of {name} were counted in each {foci.within}, in channel {foci.channel}"
        if foci.model:
            sentence += ", by a model that was trained on such foci"
        if (above := analysis.thresholds[name].above) is not None:
            sentence += f", if their strength, or height over the local noise, exceeded {above:.3g}"
        yield sentence + (", a threshold set on the negative controls" if foci.negative else "")


def _on_markers(analysis: Analysis) -> Iterator[str]:
    for name, marker in analysis.design.markers.items():
        if (gate := analysis.gates[name]).above is not None:
            source = "" if marker.above is not None else f", a gate that lay {gate.source}"
            signal = f"intensity of channel {marker.channel}"
            signal = f"optical density of {marker.stain.upper()}" if marker.stain else signal
            yield (
                f"An object was {name}-positive if the mean {signal}"
                f" {MEASURED_IN[marker.measure]}, less the background, exceeded"
                f" {gate.above:.4g}{source}"
            )
