"""The plots of one model on one dataset. Each is a PNG and a PDF, beside its table."""

from functools import partial
from pathlib import Path

from unclump.core.samples import read_manifest
from unclump.io.files import ProtectedFolder, write_text
from unclump.io.tables import write_table
from unclump.pipeline.reruns.records import files_in_use, write_receipt
from unclump.pipeline.steps.strips import strip_at_gate
from unclump.report.experiment_plots import counts_plot, dataset_plots, read_objects, sizes_plot
from unclump.report.plots import save_figure, save_plot
from unclump.report.results import PLOT_INDEX, DatasetTables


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
