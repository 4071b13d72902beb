"""The plots of one model on one dataset. Each is a PNG and a PDF, beside its table."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from unclump.core.objects import Objects
from unclump.core.samples import Sample, read_manifest
from unclump.core.settings import Marker
from unclump.io.files import ProtectedFolder, write_text
from unclump.io.images.loading import load_image
from unclump.io.tables import write_table
from unclump.measuring.gates import channel_of
from unclump.measuring.image import Measurements
from unclump.pipeline.reruns.records import files_in_use, write_receipt
from unclump.pipeline.steps.batches import records_of
from unclump.pipeline.steps.measure import unpack_measurements
from unclump.report.experiment_plots import (
    counts_plot,
    dataset_plots,
    read_objects,
    sizes_plot,
    strip_figure,
)
from unclump.report.overlays import draw_cell, in_section
from unclump.report.palette import stretched
from unclump.report.plots import save_figure, save_plot
from unclump.report.results import PLOT_INDEX, DatasetTables

EACH_SIDE = 5
LEAST_HALF_SIDE, HALF_SIDE = 12, 1.1  # in pixels; in the cell's own lengths


def draw(counts: Path, manifest: Path, found: list[Path], index: Path, receipt: Path) -> None:
    """Reads the tables beside `counts`, and the work files beside `index`."""
    tables = DatasetTables(counts.parent, index.parent)
    objects = read_objects(tables)
    save_plot(counts_plot(tables), tables.folder / "counts.png")
    save_plot(sizes_plot(objects), tables.folder / "sizes.png")
    folder = ProtectedFolder(tables.folder / "plots", "plots", files_in_use())
    strip = partial(strip_at_gate, samples=read_manifest(manifest), found=found)
    entries = []
    for entry, figure, table in dataset_plots(tables, objects, strip):
        for ending in ("png", "pdf"):
            folder.write(f"{entry.name}.{ending}", partial(save_figure, figure))
        rows = table.to_dict("records")
        folder.write(f"{entry.name}.csv", partial(write_table, columns=list(table), rows=rows))
        entries.append(entry)
    folder.keep_only({path.name for path in folder.wanted})
    write_text(index, PLOT_INDEX.dump_json(entries).decode())
    write_receipt(receipt, folder.wanted, folder.spared)


def strip_at_gate(
    cells: pd.DataFrame, above: float, marker: Marker, samples: list[Sample], found: list[Path]
) -> tuple[Figure, pd.DataFrame]:
    """A picture of the cells on either side of a gate, to judge it by eye, and its table.

    `cells` has the columns sample, object and the value.
    """
    cells = cells.set_axis(["sample", "object", "value"], axis="columns").sort_values("value")
    sides = {
        "Negative": cells[cells["value"] <= above].tail(EACH_SIDE),
        "Positive": cells[cells["value"] > above].head(EACH_SIDE),
    }
    # A name that a spreadsheet would run as a formula is written with a quote before it.
    named = {f"'{sample.name}": sample for sample in samples} | {s.name: s for s in samples}
    shown, crops = pd.concat(sides.values()), {}
    for name, rows in shown.groupby("sample", observed=True):
        for _, record in records_of([named[name]], found):  # a slide's tiles, each read once
            indices = rows["object"] - 1 - record["before"]
            for row, index in indices[indices.between(0, len(record["scores"]) - 1)].items():
                crops[row] = _crop(named[name], unpack_measurements(record, ""), index, marker)
    every = np.concatenate([pixels.ravel() for pixels, _ in crops.values()])
    brightest = float(np.nanquantile(every, 0.99))
    limits = 0 if marker.stain else -0.1 * brightest, brightest  # one scale for all
    drawn = {row: draw_cell(stretched(pixels, limits), one) for row, (pixels, one) in crops.items()}
    pictures = {
        side: [(value, drawn[row]) for row, value in rows["value"].items()]
        for side, rows in sides.items()
    }
    return strip_figure(pictures, EACH_SIDE), shown


def _crop(
    sample: Sample, measured: Measurements, index: int, marker: Marker
) -> tuple[np.ndarray, Objects]:
    """The marker's channel around an object, less its background, and the object within that.

    A stain is shown in its colours.
    """
    objects = measured.objects
    cell, channel = objects[index], channel_of(marker, measured.columns)
    plane_of = (slice(round(cell.z), round(cell.z) + 1),) if cell.z is not None else ()
    half = round(
        max(LEAST_HALF_SIDE, HALF_SIDE * max(cell.outline.mask.shape) if cell.outline else 0)
    )
    top, left = (
        int(np.clip(round(middle) - half, 0, max(side - 2 * half, 0)))
        for middle, side in zip((cell.y, cell.x), objects.shape[-2:], strict=True)
    )
    box = (*plane_of, slice(top, top + 2 * half), slice(left, left + 2 * half))
    image, within = load_image(sample, box), objects[[index]].seen_in(box)
    if marker.stain:
        return image.pixels, within
    plane = image.pixels[..., image.names.index(channel)].astype(float)
    if within.is_volume:
        plane, within = plane[0], in_section(within, 0)
    return plane - measured.columns[f"background_{channel}"][index], within
