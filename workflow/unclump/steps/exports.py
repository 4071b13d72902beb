"""A batch's objects as files for Fiji, QuPath or napari, or as label images."""

from functools import partial
from pathlib import Path

from unclump.io.files import safe_file_name, write_text
from unclump.io.formats.fiji import write_rois
from unclump.io.formats.masks import write_label_image
from unclump.io.formats.napari import write_napari_points
from unclump.io.formats.qupath import write_qupath
from unclump.io.guarded import GuardedFolder
from unclump.samples import read_manifest
from unclump.steps.batches import read_results

# By the name of the folder that they go in.
WRITERS = {
    "rois": (write_rois, ".zip"),
    "qupath": (write_qupath, ".geojson"),
    "napari": (write_napari_points, ".csv"),
    "labels": (write_label_image, ".tif"),
}


def write(batch: Path, found: Path, annotated: Path, done: Path) -> None:
    """Only `done` is the rule's output, since Snakemake would delete a corrected file."""
    in_use = [path for sample in read_manifest(annotated) for path in sample.files.values()]
    folder = GuardedFolder(done.parents[1], done.stem, in_use)
    save, suffix = WRITERS[folder.folder.name]
    for result in read_results(read_manifest(batch), [found]):
        if result.found is not None:
            folder.write(
                safe_file_name(result.sample.name) + suffix, partial(save, objects=result.found)
            )
    write_text(done, "")
