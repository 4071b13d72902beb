"""The public datasets as samples, for benchmarks that call the library."""

from functools import cache

from projects import SCRATCH

import unclump
from unclump.core.errors import Problems
from unclump.datasets.download import fetch
from unclump.datasets.registry import public_datasets
from unclump.evaluation.masks import mask_scores
from unclump.evaluation.points import point_scores
from unclump.io.tables.sheets import read_sheet
from unclump.steps.datasets import make_sheet


@cache
def samples_of(dataset, split, mirror):
    folder = SCRATCH / "public" / dataset
    if not (sheet := folder / "set/samples.csv").exists():
        fetch(public_datasets()[dataset], folder / "source", mirror)
        make_sheet(dataset, [folder / "source"], sheet)
    return [sample for sample in read_sheet(sheet, Problems()) if sample.split == split]


def trained_on(samples, annotations=None, **settings):
    images = [sample.files["image"] for sample in samples]
    annotations = annotations or [sample.files["annotation"] for sample in samples]
    return unclump.train(images, annotations, names=[s.name for s in samples], **settings)


def scores(pairs, dataset):
    """Of (truth, found) pairs: by the dataset's radius or, if it has none, by outlines."""
    if radius := public_datasets()[dataset].match_radius:
        return point_scores(pairs, radius)
    return (result := mask_scores(pairs)) | {"F1": result["object_F1"]}
