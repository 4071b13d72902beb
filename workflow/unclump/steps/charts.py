"""The plots of one model's counts and sizes on one dataset."""

from pathlib import Path

import pandas as pd

from unclump.figures.charts import counts_figure, sizes_figure
from unclump.figures.style import save_figure
from unclump.io.tables.delimited import read_table


def draw(counts: Path, totals: Path, objects: Path, counts_plot: Path, sizes_plot: Path) -> None:
    rows = [row.cells for row in read_table(counts, required=("sample", "count", "problem"))]
    table = pd.DataFrame(rows).query("count != ''").astype({"count": int})
    own = dict.fromkeys(row.cells["column"] for row in read_table(totals, ("column", "value")))
    save_figure(counts_figure(table, list(own)), counts_plot)
    sizes = pd.read_csv(
        objects,
        usecols=lambda name: name in ("class", "area", "area_um2"),
        converters={"class": str},
    ).dropna(subset="area")
    calibrated = "area_um2" in sizes and sizes["area_um2"].notna().all()
    column, unit = ("area_um2", "µm²") if calibrated else ("area", "pixels")
    areas = {name: group[column].to_numpy() for name, group in sizes.groupby("class")}
    save_figure(sizes_figure(areas, unit), sizes_plot)
