"""Whole cells around the nuclei that the pretrained base finds, and around the annotated ones.

FOLDER is marisa_leo_dir/project_code/hover_net_versions/hover_net_pytorch/dataset in
https://github.com/Aitslab/imageanalysis, at commit 166479185baec4a72cb4f0eff286ef31ab6e90c5.
Its first 13 fields of whole cells are dealt by name, in turn, to development and to test.
Generated cells then give the found area over the true one, for four kinds of stain.
"""

import argparse
from pathlib import Path

import numpy as np
from figures import show
from scipy.io import loadmat
from skimage.segmentation import relabel_sequential
from stained_cells import DIAMETER, STAINS, area_over_true, stained_cells

import unclump
from unclump.core.objects import Objects
from unclump.core.outlines import outlines_of_labels
from unclump.evaluation.masks import mask_scores
from unclump.measuring.cells import whole_cells

SPLITS = ("development", "test")
SHARES = {"sparse": 0.3, "confluent": 1}


def annotated(path):
    labels = relabel_sequential(loadmat(path)["inst_map"].astype(int))[0]
    return Objects.of(labels.shape, outlines=outlines_of_labels(labels))


def area_ratio(stain, share, seed):
    nuclei, truth, image = stained_cells(stain, share, seed)
    return area_over_true(whole_cells(nuclei, image, DIAMETER), truth)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--split", choices=SPLITS, default="test")
    options = arguments.parse_args()
    folder = options.folder
    paths = sorted(folder.glob("normalized_cells/*.png"))[SPLITS.index(options.split) : 13 : 2]
    fields = [path.stem.removesuffix("d1") for path in paths]
    stains = [np.atleast_3d(unclump.read_image(path))[..., 0] for path in paths]
    images = [unclump.read_image(folder / f"normalized_nuclei/{name}d0.png") for name in fields]
    truths = [annotated(folder / f"annotation_cells/{name}d1.mat") for name in fields]
    model = unclump.pretrained(images)
    for kind, nuclei in {
        "found": [model.predict(image) for image in images],
        "annotated": [annotated(folder / f"annotation_nuclei/{name}d0.mat") for name in fields],
    }.items():
        cells = [
            whole_cells(*pair, model.plan.diameter) for pair in zip(nuclei, stains, strict=True)
        ]
        cells = [some[np.array(list(map(bool, some.outlines)))] for some in cells]
        scores = mask_scores(list(zip(truths, cells, strict=True)))
        show(kind, {name: scores[name] for name in ("true", "found", "object_F1", "DC")})
    for stain in STAINS:
        runs = ({k: area_ratio(stain, v, seed) for k, v in SHARES.items()} for seed in range(3))
        show(stain.capitalize(), *runs)
