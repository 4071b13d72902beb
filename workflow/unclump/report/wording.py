"""The sentences and labels that the plots, the summary and the report share.

A sentence has no full stop, since the summary prints none. One that warns starts with "Warning".
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from unclump.core.card import Card
from unclump.core.design import Design
from unclump.core.settings import SIZES, Filters, Marker
from unclump.report.results import (
    DatasetTables,
    ModelResults,
    Results,
    by_condition,
    read_text_table,
)

MOST_LISTED, MOST_CHARACTERS = 6, 240  # of the conditions that are named in words
# What the columns of objects.csv that give a size are called.
SIZE_LABELS = {size: f"{size.partition('_')[0]} ({unit})" for size, unit in SIZES.items()}
SIZE_LABELS |= {f"cell_{size}": f"cell {label}" for size, label in SIZE_LABELS.items()}
MEASURED_IN = {
    "object": "in the object",
    "ring": "in its ring",
    "ratio": "in the object over its ring",
    "cell": "in the whole cell",
    "cytoplasm": "in the cytoplasm",
}
UNCHECKED = "The count is unchecked until an image is annotated, as in 'unclump view'"
TO_TRAIN = (
    "The annotated images only check the count. To learn from them, press Train in 'unclump view',"
    " or put 'method: heatmap' and 'train' in place of 'pretrained'"
)


def measure_label(measure: str, design: Design) -> str:
    """For a measure of conditions.csv that is shown."""
    labels = {"count": "Objects per image", "per_mm2": "Objects per mm²"}
    labels |= {size: f"Mean {label}" for size, label in SIZE_LABELS.items()}
    for name, marker in design.markers.items():
        labels[f"percent_{name}"] = f"{name} positive (%)"
        labels[f"{name}_value"] = f"Mean {marker_label(name, marker)}"
    for name, foci in design.foci.items():
        labels[f"percent_foci_{name}"] = f"Objects with {foci.at_least} or more {name} foci (%)"
        labels[f"foci_{name}"] = f"{name} foci per {foci.within}"
    return labels.get(measure, f"{measure.removeprefix('percent_')} (%)")


def marker_label(name: str, marker: Marker) -> str:
    return f"{name} {MEASURED_IN[marker.measure]}, above background"


def replicate_noun(tables: DatasetTables) -> str:
    """What a point in a figure stands for."""
    columns = tables.experiment.replicate or ["image"]
    return columns[0] if len(columns) == 1 else "replicate"


def condition_label(values: Iterable[str]) -> str:
    return ", ".join(filter(None, values)) or "(empty)"


def number(value: float, sign: str = "") -> str:
    """Three significant digits, or all those before the point. Empty for NaN."""
    if math.isnan(value):
        return ""
    return format(value, f"{sign},.0f" if abs(value) >= 100 else f"{sign}.3g")


def with_interval(row: Mapping[str, Any], estimate: str = "mean", sign: str = "") -> str:
    value, low, high = (number(row[name], sign) for name in (estimate, "low", "high"))
    if estimate == "ec50" and value:
        value = f"{value} {row['unit']}".rstrip()
    return f"{value} ({low} to {high})" if low else value


def ec50_text(curve: pd.Series) -> str:
    """A row of dose_response.csv."""
    if curve["problem"]:
        return f"no EC50, since {curve['problem']}"
    return f"EC50 {with_interval(curve, 'ec50')}"


def headline(results: Results) -> str:
    counts = results.counted["count"]
    if results.experiment.are_sections and len(counts):
        span = f"{counts.min():,} to {counts.max():,}"
        return f"{results.title}: {span} objects in each of {len(counts):,} planes"
    return f"{results.title}: {counts.sum():,} objects in {len(counts):,} images"


def overall_answer(tables: DatasetTables) -> Iterator[str]:
    """With no factor: each main measure but the count, which the headline gives."""
    if tables.factors:
        return
    total, design = read_text_table(tables.folder / "totals.csv").iloc[-1], tables.analysis.design
    for measure in tables.main_measures:
        name = measure.removeprefix("percent_")
        if measure.startswith("percent_") and total.get(measure):
            kind = f"{name} positive" if name in design.markers else name
            yield f"{number(float(total[measure]))}% of all objects are {kind}"
        elif measure != "count":
            mean = with_interval(tables.table("conditions", measure).iloc[0])
            yield f"{measure_label(measure, design)}, as the mean of the replicates: {mean}"


def answer_title(tables: DatasetTables, measure: str) -> str:
    return f"{measure_label(measure, tables.analysis.design)} by {listed(tables.factors)}"


def means_sentence(tables: DatasetTables, measure: str) -> str:
    means = tables.table("conditions", measure)
    intervals = ", with 95% intervals" if means["low"].notna().any() else ""
    return f"Means{intervals}: {_estimates(means, tables.factors)}"


def comparison_sentences(tables: DatasetTables, measure: str) -> Iterator[str]:
    """A measure's EC50s or else its effects, and its Z′."""
    factors = tables.factors
    curves = tables.table("dose_response", measure)
    effects = tables.table("effects", measure).dropna(subset="mean")
    if len(curves):
        yield from _curves(curves, factors[:-1])
    elif len(effects):
        unit = ", in percentage points" if measure.startswith("percent_") else ""
        yield f"Difference from control{unit}: {_estimates(effects, factors, sign='+')}"
    if len(z_primes := tables.table("z_prime", measure)["z_prime"].dropna()):
        plates = f" on {len(z_primes)} plates" if len(z_primes) > 1 else ""
        yield f"Z′ is {span(z_primes, '.2f')}{plates}"


def _estimates(table: pd.DataFrame, factors: Sequence[str], sign: str = "") -> str:
    """Each condition's mean or, of many, the lowest and the highest."""
    table = table.dropna(subset="mean")
    texts = [
        f"{condition_label(row[name] for name in factors)}: {with_interval(row, sign=sign)}"
        for row in table.to_dict("records")
    ]
    if len(texts) <= 2 or (len(texts) <= MOST_LISTED and len("".join(texts)) <= MOST_CHARACTERS):
        return "; ".join(texts)
    lowest, highest = texts[table["mean"].argmin()], texts[table["mean"].argmax()]
    return f"the lowest of {len(texts):,} is {lowest}, and the highest is {highest}"


def _curves(curves: pd.DataFrame, factors: Sequence[str]) -> Iterator[str]:
    if len(curves) > MOST_LISTED:
        yield f"{curves['ec50'].count()} of {len(curves)} series have an EC50, in dose_response.csv"
        return
    for series, rows in by_condition(curves, factors).items():
        subject = f" of {condition_label(series)}" if series else ""
        yield f"Dose response{subject}: {ec50_text(rows.iloc[0])}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def span(values: pd.Series, style: str) -> str:
    """The lowest to the highest, or the one value that all have."""
    return " to ".join(dict.fromkeys(format(end, style) for end in (values.min(), values.max())))


def notes(results: Results) -> list[str]:
    """All that bears on how to read a dataset's answer."""
    sentences = [*_about_base(results), *_about_images(results.images)]
    return sentences + results.experiment.notes + results.analysis.notes


def is_warning(sentence: str) -> bool:
    return sentence.startswith("Warning") or sentence == UNCHECKED


def _about_base(results: Results) -> Iterator[str]:
    """The cell size that a pretrained model took, and how far to trust its count."""
    if not (sizing := results.card.sizing):
        return
    is_given = bool(results.card.settings.diameter)
    size = sizing.describe(is_given)
    if results.model.is_loaded:
        yield f"{size}, when the model was saved. 'pretrained: true' would measure these"
    else:
        yield size if is_given else f"{size}. Adding images keeps it, and 'diameter' sets it"
    yield from (f"Warning: {warning}" for warning in sizing.warnings())
    yield TO_TRAIN if any(score["images"] for score in results.scores) else UNCHECKED


def _about_images(images: pd.DataFrame) -> Iterator[str]:
    if failed := (images["problem"] != "").sum():
        yield f"Warning: {failed:,} image(s) could not be counted"
    if "rescaled" in images and len(zooms := pd.to_numeric(images["rescaled"]).dropna()):
        factor = span(zooms, ".3g")
        yield f"{len(zooms):,} image(s) were rescaled {factor} times, to the model's pixel size"
    if len(warnings := images.query("warning != ''")["warning"]):
        kinds = warnings.str.split("; ").explode().value_counts()
        tally = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items())
        yield f"Warning: {len(warnings):,} of {len(images):,} images are marked: {tally}"


def exclusions(filters: Filters) -> Iterator[str]:
    """Each can follow "Objects that"."""
    for size, pair in filters.limits.items():
        for word, limit in zip(("smaller", "larger"), pair, strict=True):
            if limit:
                yield f"were {word} than {limit:g} {SIZES[size]}"
    for column, limits in filters.keep.items():
        for word, limit in ("below", limits.min), ("above", limits.max):
            if limit is not None:
                yield f"had a {column} {word} {limit:g}"
    if filters.exclude_border:
        yield "touched the border of the image"


def about_sizes(model: ModelResults) -> Iterator[str]:
    """Where a model's outlines come from, and how far their areas can be trusted."""
    card = model.card
    if card.outlining:
        yield card.outlining.describe()
        if not card.outlining.outlines:
            return
    if checked := [score for score in model.scores if "outlines" in score]:
        yield _size_verdict(max(checked, key=lambda score: score["outlines"]), card)
    else:
        yield f"Sizes are unchecked. {_how_to_check_sizes(card)}"


def _how_to_check_sizes(card: Card) -> str:
    if card.z_step:
        return "A label volume of a test stack would check them"
    if card.sizing:
        return "Drawing twenty outlines would check them"
    if not card.outlining:
        return "Drawing twenty outlines would check them, and let heatmap learn better ones"
    if card.outlining.source == "drawn":
        return "Outline a few cells in a test image to check them"
    return "Drawing twenty outlines would improve and check them"


def _size_verdict(score: pd.Series, card: Card) -> str:
    compared = f"{score['outlines_found']:.0f} of {score['outlines']:.0f} held-out outlines"
    if "area_error" not in score:
        return f"Sizes cannot be trusted: it outlined {compared}"
    error, kind = score["area_error"], "volumes" if card.z_step else "areas"
    areas = f"{kind} are {abs(error):.0%} too {'large' if error > 0 else 'small'}"
    return f"On {compared}: Dice {score['outline_dice']:.2f}, and {areas}"


def verdict(score: pd.Series) -> str:
    if not score["images"]:
        return "Not scored: no readable annotated image is new to the model"
    names = [name for name in ("F1", "object_F1", "DC", "FNo") if name in score]
    figures = [f"{name.replace('_', ' ')} {score[name]:.3f}" for name in names]
    if "F1" in score:
        figures[0] += f" within {score['match_radius']:.3g} px"
    mean_count = score["true"] / score["images"]
    figures.append(f"counts off by {score['count_error']:.1f} of {mean_count:.0f} per image")
    figures += [f"bias {bias}"] if (bias := bias_text(score)) else []
    return f"On {score['images']} {score['split']} images: {', '.join(figures)}"


def bias_text(score: pd.Series) -> str:
    if pd.isna(score.get("bias")):
        return ""
    if pd.isna(score.get("bias_low")):
        return f"{score['bias']:+.1%} (too few images for an interval)"
    return "{bias:+.1%} (95% interval {bias_low:+.1%} to {bias_high:+.1%})".format(**score)


def summary_lines(results: Results) -> Iterator[str]:
    """What summary.txt says below a dataset's headline."""
    yield from overall_answer(results)
    if results.factors:
        for measure in results.main_measures:
            yield answer_title(results, measure)
            yield f"  {means_sentence(results, measure)}"
            yield from (f"  {sentence}" for sentence in comparison_sentences(results, measure))
        yield results.experiment.about_n
    yield from notes(results)
    yield f"Counts, outlines and overlays: {results.folder}"
    for score, path in zip(results.scores, results.score_files, strict=True):
        yield from (verdict(score), f"Scores: {path}")


def model_headline(model: ModelResults) -> str:
    version = model.card.versions.get("unclump", "?")
    origin = "the pretrained base of" if model.card.sizing else f"{model.card.method}, trained by"
    return f"{model.name}: {origin} unclump {version}, in {model.folder}"


def model_lines(model: ModelResults) -> Iterator[str]:
    """What summary.txt says below a model's headline."""
    card, retrain = model.card, f"unclump run --retrain {model.name}"
    if not card.sizing:
        yield from _about_training(card)
    yield from about_sizes(model)
    if card.brightness:
        yield "It tells classes apart by brightness, so keep the exposure as it was in training"
    if gain := card.gain_from_retraining():
        yield gain
    if model.is_loaded:
        return
    if card.sizing:
        yield f"To measure the cells again, with the newest base: {retrain}"
    else:
        yield f"To retrain it on the same data and settings: {retrain}"


def _about_training(card: Card) -> Iterator[str]:
    size = f" at {card.pixel_size_um:g} µm per pixel" if card.pixel_size_um else ""
    channels = next((source.reading.channels for source in card.training if source.reading), [])
    where = f", in the channel(s) {', '.join(channels)}" if channels else ""
    yield f"It learned objects about {card.diameter:.0f} pixels wide{size}{where}"
    if card.z_step:
        is_known = card.z_step_um and card.pixel_size_um
        source = f"{card.z_step_um:g} µm" if is_known else "estimated from the cells' shape"
        yield f"It counts in 3D, with planes {card.z_step:.3g} pixels apart ({source})"
