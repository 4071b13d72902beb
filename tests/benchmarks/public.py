"""The public datasets as samples, for benchmarks that call the library."""

from dataclasses import replace
from functools import cache

import numpy as np
from projects import SCRATCH

from unclump.core.errors import Problems
from unclump.core.samples import ReadOptions, assigned_splits
from unclump.datasets.download import fetch
from unclump.datasets.registry import public_datasets
from unclump.evaluation.masks import mask_scores, match_masks, size_scores
from unclump.evaluation.points import point_scores
from unclump.imaging.overlaps import overlaps
from unclump.io.examples import read_example
from unclump.io.tables.sheets import read_sheet
from unclump.pipeline.steps.datasets import make_sheet
from unclump.training.sets import checked_images

IOUS = np.linspace(0.5, 0.95, 10)


@cache
def samples_of(dataset, split, mirror):
    folder = SCRATCH / "public" / dataset
    if not (sheet := folder / "set/samples.csv").exists():
        fetch(public_datasets()[dataset], folder / "source", mirror)
        make_sheet(dataset, [folder / "source"], sheet)
    reading = {"reading": ReadOptions(stack="volume")} if dataset == "bbbc050" else {}
    return [s.model_copy(update=reading) for s in read_sheet(sheet, Problems()) if s.split == split]


def images_to_learn_from(samples, annotations=None):
    """As the workflow would read and split them. `annotations` replace the samples' own."""
    splits = assigned_splits({sample.name: "train" for sample in samples})
    rows = [sample.model_copy(update={"split": splits[sample.name]}) for sample in samples]
    examples = list(map(read_example, rows))
    if annotations:
        examples = [replace(e, objects=own) for e, own in zip(examples, annotations, strict=True)]
    order = sorted(range(len(rows)), key=lambda k: rows[k].name)
    return checked_images([rows[k] for k in order], [examples[k] for k in order])


def scores(pairs, dataset):
    """Of (truth, found) pairs: by the dataset's radius or, if it has none, by outlines."""
    if radius := public_datasets()[dataset].match_radius:
        return point_scores(pairs, radius)
    return (result := mask_scores(pairs)) | {"F1": result["object_F1"]}


def outline_scores(pairs):
    scores = mask_scores(pairs) | size_scores(pairs) | {"mean AP": mean_average_precision(pairs)}
    return {name: scores[name] for name in ("object_F1", "mean AP", "FNo", "DC", "area_error")}


def mean_average_precision(pairs):
    """TP / (TP + FP + FN), as a mean over images and over IoU thresholds of 0.5 to 0.95."""
    precisions = []
    for truth, found in pairs:
        shared = overlaps(truth.outlines, found.outlines)
        for iou in IOUS - 1e-9:  # a match may equal the threshold
            true, seen, hits = match_masks(shared, len(truth), len(found), 2 * iou / (1 + iou))
            precisions.append(hits / max(true + seen - hits, 1))
    return np.mean(precisions)
