"""Objects as files for Fiji, QuPath or napari, or as label images; and what to annotate next."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from unclump.core.objects import concatenate
from unclump.core.samples import Sample, read_manifest
from unclump.io.annotations.fiji import write_rois
from unclump.io.annotations.masks import write_label_image
from unclump.io.annotations.other_tools import write_napari_points, write_napari_shapes
from unclump.io.annotations.planes import stack_axes
from unclump.io.annotations.qupath import write_detections, write_qupath
from unclump.io.files import ProtectedFolder, safe_file_name
from unclump.io.images.loading import read_info
from unclump.io.model_folders import read_card
from unclump.io.tables import write_table
from unclump.pipeline.reruns.records import files_in_use, model_folder, write_receipt
from unclump.pipeline.steps.batches import read_found
from unclump.pipeline.steps.measure import Result, read_qualities, read_results, results_by_sample
from unclump.project.paths import CELLS, EXPORT_ENDINGS
from unclump.quality.annotate_next import suggest

# By the name of the folder that they go in.
WRITERS: dict[str, Callable[..., None]] = {
    "rois": write_rois,
    "qupath": write_qupath,
    "napari": write_napari_points,
    "labels": write_label_image,
}


def write(batch: Path, found: Path, tool: str, folder: Path, ledger: str, receipt: Path) -> None:
    """Whole cells go in a folder within `folder`, under the names and numbers of their nuclei.

    Jobs that share a folder each need a `ledger` of their own.
    """
    in_use = files_in_use()
    of_objects, of_cells = (ProtectedFolder(f, ledger, in_use) for f in (folder, folder / CELLS))
    write_cells = write_napari_shapes if tool == "napari" else WRITERS[tool]

    def save(writer: Callable[..., None], which: str, result: Result, path: Path) -> None:
        sample, scale = result.sample, {"pixel_size_um": result.pixel_size_um}
        options: dict = scale if tool == "labels" else {"plane": _plane(sample, tool)}
        tiles = read_results([sample], [found]) if result.tile else [result]
        parts = (getattr(tile.measured, which) for tile in tiles)
        if result.tile and tool == "qupath":
            write_detections(path, parts, **options)
        else:
            writer(path, concatenate(parts), **options)

    for sample, tiles in results_by_sample(read_manifest(batch), [found]):
        result = next(tiles)
        name = safe_file_name(sample.name) + EXPORT_ENDINGS[tool]
        if result.measured is None:
            of_objects.remove(name)
            of_cells.remove(name)
            continue
        of_objects.write(name, partial(save, WRITERS[tool], "objects", result))
        if result.measured.cells is not None:
            of_cells.write(name, partial(save, write_cells, "cells", result))
    write_receipt(receipt, of_objects.wanted + of_cells.wanted, of_objects.spared + of_cells.spared)


def _plane(sample: Sample, tool: str) -> dict[str, int]:
    """napari goes by the order of the axes, so a projected one needs a position too."""
    plane = sample.reading.plane
    if tool == "napari" and plane:
        return dict.fromkeys(stack_axes(read_info(sample)), 0) | plane
    return plane


def annotate_next(model: Path, manifest: Path, found: list[Path], out: Path, receipt: Path) -> None:
    """The images to annotate next, each with a ROI set to correct."""
    usual = read_card(model_folder(model)).training_features
    images = [sample for sample in read_manifest(manifest) if not sample.slide]
    suggestions = suggest(read_qualities(images, found), usual)
    folder = ProtectedFolder(out.with_suffix(""), "suggestions", files_in_use())
    rows = []
    results = read_found([suggestion.sample for suggestion in suggestions], found)
    for (sample, reason), (_, objects) in zip(suggestions, results, strict=True):
        name = f"{safe_file_name(sample.name)}.zip"
        folder.write(name, partial(write_rois, objects=objects, plane=sample.reading.plane))
        rois = (folder.folder / name).as_posix()
        rows.append({"image": sample.label, "reason": reason, "sample": sample.name, "rois": rois})
    folder.keep_only({path.name for path in folder.wanted})
    write_table(out, ["image", "reason", "sample", "rois"], rows)
    write_receipt(receipt, folder.wanted, folder.spared)
