"""HTML pages that need no other file, from the templates beside this module."""

import base64
import io
import math
import mimetypes
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import pandas as pd
from PIL import Image

from unclump import __version__
from unclump.io.files import safe_file_name
from unclump.methods import METHODS
from unclump.report import wording
from unclump.report.results import Results, read_result_table, read_text_table
from unclump.report.wording import bias_text, measure_label, number, with_interval

LARGEST_ATTACHMENT = 200_000  # bytes
PHOTO_QUALITY = 80
MOST_OVERLAYS, MOST_SLIDES = 12, 4
SCORES = (
    *("true", "found", "precision", "recall", "F1", "count_error"),
    *("object_F1", "DC", "FNo", "outline_dice", "area_error"),
)


def templates(root: Path) -> jinja2.Environment:
    """For pages that are to be saved in the folder `root`. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "embed": _embed,
        "photo": _photo,
        "pixel_width": _pixel_width,
        "link": lambda path: quote(path.relative_to(root).as_posix()),
        "is_small": lambda path: path.stat().st_size <= LARGEST_ATTACHMENT,
        "thousands": "{:,}".format,
    }
    functions = (
        *(measure_table, means_table, pooled_table, curve_table, z_prime_table, score_table),
        *(overall_table, overlays, read_result_table, read_text_table, Path),
    )
    environment.globals |= {function.__name__: function for function in functions}
    environment.globals |= {"wording": wording, "methods": METHODS, "version": __version__}
    return environment


def render(template: str, root: Path, **values: Any) -> str:
    return templates(root).get_template(template).render(values, root=root)


def report_page(results: Sequence[Results], comparisons: Mapping[str, Path], root: Path) -> str:
    """`comparisons` has the table of each dataset that several models were scored on."""
    datasets = sorted(results, key=_is_experiment, reverse=True)
    return render("report.html", root, datasets=datasets, comparisons=comparisons)


def _is_experiment(results: Results) -> tuple[bool, ...]:
    """An experiment comes before the images that were only there to learn from."""
    has_new_images = (results.images["split"] == "").any()
    return bool(results.analysis.gates), bool(results.factors), has_new_images


def measure_table(results: Results, measure: str) -> pd.DataFrame:
    """Each condition's mean and, if there is a control, its difference from that."""
    factors, means = results.factors, results.table("conditions", measure)
    table = means[[*factors, "n"]].assign(**{"Mean (95% interval)": _intervals(means)})
    if (effects := results.table("effects", measure)).empty:
        return table
    # Replicates with no partner, or on a plate with no control, are left out of a difference.
    way = "{control} ({comparison}, n = {n} and {n_control})"
    ways = [way.format(**row) if row["comparison"] else "" for row in effects.to_dict("records")]
    columns = {"Difference (95% interval)": _intervals(effects, sign="+"), "From the control": ways}
    return table.merge(effects[factors].assign(**columns), how="left", on=factors).fillna("")


def means_table(results: Results, measures: Sequence[str]) -> pd.DataFrame:
    return _side_by_side(results, results.table("conditions"), results.factors, measures)


def overall_table(results: Results) -> pd.DataFrame:
    """With no factor, a row for each measure."""
    means = results.table("conditions").set_index("measure").loc[results.measures]
    labels = [measure_label(measure, results.analysis.design) for measure in results.measures]
    columns = {"n": means["n"], "Mean of the replicates (95% interval)": _intervals(means)}
    return pd.DataFrame({"Measure": labels} | columns)


def pooled_table(results: Results) -> pd.DataFrame:
    """Each factor alone, where that mixes the values of others."""
    groups = results.table("groups")
    if "pools" not in groups:
        return groups[:0]
    groups = groups[groups["by"].isin(results.factors) & (groups["pools"] != "")]
    table = _side_by_side(results, groups, ["by", "value", "pools"], results.main_measures)
    return table.rename(columns={"by": "Factor", "value": "Value", "pools": "Pooled over"})


def _side_by_side(
    results: Results, means: pd.DataFrame, keys: list[str], measures: Sequence[str]
) -> pd.DataFrame:
    """A column for each measure. A cell gives its n where some replicates have no value."""
    table = means.loc[means["measure"] == "count", [*keys, "n"]].reset_index(drop=True)
    for measure in measures:
        rows = means[means["measure"] == measure].reset_index(drop=True)
        fewer = rows["n"].map(", n = {}".format).where(rows["n"] != table["n"], "")
        cells = (_intervals(rows) + fewer).where(rows["n"] > 0, "")
        table[measure_label(measure, results.analysis.design)] = cells
    return table


def _intervals(table: pd.DataFrame, estimate: str = "mean", sign: str = "") -> pd.Series:
    texts = [with_interval(row, estimate, sign) for row in table.to_dict("records")]
    return pd.Series(texts, table.index, dtype=str)


def curve_table(results: Results, measure: str) -> pd.DataFrame:
    if (curves := results.table("dose_response", measure)).empty:
        return curves
    columns = {"EC50 (95% interval)": _intervals(curves, "ec50")}
    columns |= {name.title(): curves[name].map(number) for name in ("slope", "bottom", "top")}
    if curves["ec50"].isna().any():
        columns["No EC50, since"] = curves["problem"]
    return curves[[*results.factors[:-1], "n"]].assign(**columns)


def z_prime_table(results: Results) -> pd.DataFrame:
    plates = results.table("z_prime")
    plates = plates[plates["measure"].isin(results.measures)]
    table = plates[["plate"] if plates["plate"].any() else []].rename(columns=str.title)
    table["Measure"] = [measure_label(name, results.analysis.design) for name in plates["measure"]]
    table["Z′"] = plates["z_prime"].map("{:.2f}".format, na_action="ignore").fillna("")
    for side in ("negative", "positive"):
        wells = plates[[f"mean_{side}", f"sd_{side}", f"n_{side}"]].itertuples(index=False)
        cells = [f"{number(mean)} ± {number(sd)}, n = {n}" for mean, sd, n in wells]
        table[f"{side.title()} wells (mean ± SD)"] = cells
    return table


def score_table(scores: pd.DataFrame, first: list[str]) -> pd.DataFrame:
    table = scores[first].copy()
    biases = [bias_text(row).replace("95% interval ", "") for _, row in scores.iterrows()]
    table["bias of the count (95% interval)"] = biases
    for name in (name for name in SCORES if name in scores.dropna(axis="columns", how="all")):
        style = "{:.0f}" if name in ("true", "found") else "{:.3f}"
        table[name.replace("_", " ")] = scores[name].map(style.format, na_action="ignore")
    return table.fillna("")


def overlays(results: Results, images: pd.DataFrame) -> list[tuple[Path, str, bool]]:
    """The picture and caption of an even choice among those `images` that have an overlay.

    The last value says whether they are slides, which are fewer and shown at full size.
    """
    drawn, are_slides = [], "tissue_mm2" in images
    for row in images.to_dict("records"):
        if (path := results.folder / "overlays" / f"{safe_file_name(row['sample'])}.png").exists():
            about = [row.get(name) for name in results.factors]
            about += [f"{row['count']} objects", row["warning"]]
            drawn.append((path, f"{row['sample']}: {', '.join(filter(None, about))}", are_slides))
    return drawn[:: math.ceil(len(drawn) / (MOST_SLIDES if are_slides else MOST_OVERLAYS)) or 1]


def _embed(path: Path) -> str:
    return _data_url(path.read_bytes(), mimetypes.types_map[path.suffix])


def _photo(picture: Path, side: int) -> str:
    """As a smaller JPEG, since a page of noisy images would otherwise be too large to send."""
    file = io.BytesIO()
    with Image.open(picture) as image:
        image.thumbnail((side, 4 * side))
        image.convert("RGB").save(file, "JPEG", quality=PHOTO_QUALITY, subsampling=0)
    return _data_url(file.getvalue(), "image/jpeg")


def _pixel_width(picture: Path) -> int:
    with Image.open(picture) as image:
        return image.width


def _data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
