"""Turning each public dataset, in its source's layout, into the rows of an ordinary sheet.

A converter takes the source folder and the folder to write annotations in. It yields rows whose
paths are Path objects.
"""

from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy import ndimage
from scipy.io import loadmat
from skimage.segmentation import expand_labels

from unclump.core.arrays import Array
from unclump.core.objects import DEFAULT_CLASS, Objects
from unclump.core.outlines import Outline, outlines_of_labels
from unclump.io.annotations.coco import write_coco
from unclump.io.annotations.dots import write_dots
from unclump.io.annotations.masks import read_labels, write_label_image, write_mask_folder
from unclump.io.annotations.polygons import rasterize
from unclump.io.files import files_under
from unclump.io.images.decoding import open_image
from unclump.io.tables import write_table

Rows = Iterator[dict[str, Any]]

FIRST_TREATED_COLUMN = 13
PARTS = ("train", "test")  # into which a set with no published split is dealt, in turn
DEEPCELL_EDGE = 2  # pixels
BRCA_CLASSES = ("lymphocyte", "tumour", "stromal")


def hela(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("*Phasecontrast/*.pgm")):
        sample = f"{image.parent.name.removesuffix('Phasecontrast')}_{image.stem}"
        points = loadmat(image.with_suffix(".mat"))["gt"].astype(float) - 1  # MATLAB counts from 1
        yield {"sample": sample, "image": image, "annotation": _dots(folder, sample, points)}


def bm_graz(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("source/*.png")):
        sample = image.stem.removeprefix("BM_GRAZ_HE_")
        table = np.loadtxt(source / "annotations" / f"{image.stem}.txt", skiprows=1)
        yield {"sample": sample, "image": image, "annotation": _dots(folder, sample, table[:, :2])}


def dsb2018(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("*/images/*.png")):
        yield {"sample": image.stem[:8], "image": image, "annotation": image.parents[1] / "masks"}


def isbi2015(source: Path, folder: Path) -> Rows:
    frames = sorted(source.glob("**/EDF/frame*.png"), key=lambda path: path.name)
    for image in (path for path in frames if (path.parents[1] / "NucleusGT").exists()):
        release, sample = image.parents[1], image.stem
        masks = release / f"seg_{sample}_png"
        levels = np.loadtxt(release / f"AnnotationConfidence/{sample}-Table 1.csv", str, "#", ",")
        files, uncertain = files_under(masks), folder / f"{sample}_uncertain.csv"
        doubtful = [{"object": files[int(n) - 1].name} for n, level in levels if level == "L"]
        write_table(uncertain, ["object"], doubtful)
        yield {
            "sample": sample,
            "image": image,
            "annotation": masks,
            "reference_points": release / f"NucleusGT/{sample}_NUGT.png",
            "uncertain": uncertain,
        }
    tests = [path for path in frames if not (path.parents[1] / "NucleusGT").exists()]
    for image, (cells,) in zip(
        tests, loadmat(source / "AnnotationTest.mat")["AnnotationTest"], strict=True
    ):
        masks = _masks(folder, image.stem, list(cells.ravel()))
        yield {"sample": image.stem, "image": image, "annotation": masks}


def isbi2014(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("isbi2014_*/orig/*.png")):
        truth = image.parents[1] / "gt"
        yield {
            "sample": image.stem.removeprefix("isbi_"),
            "image": image,
            "annotation": truth / "Cyto" / f"im{int(image.stem[-3:])}",
            "reference_points": next(truth.glob(f"Nucleus/*{image.name[-9:]}")),
        }


def bbbc010(source: Path, folder: Path, by_treatment: bool = False) -> Rows:
    for image in sorted(source.glob("BBBC010_v1_images/*.tif")):
        well = image.name.split("_")[6]
        treatment = "treated" if int(well[1:]) >= FIRST_TREATED_COLUMN else "untreated"
        files = sorted(source.glob(f"BBBC010_v1_foreground_eachworm/{well}_*.png"))
        name = treatment if by_treatment else None
        masks = _masks(folder, well, [read_labels(path) for path in files], name)
        yield {"sample": well, "image": image, "annotation": masks, "treatment": treatment}


def bbbc010_by_treatment(source: Path, folder: Path) -> Rows:
    return bbbc010(source, folder, by_treatment=True)


def monuseg(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("*.tif")):
        rings = [
            np.array(
                [[float(vertex.attrib[axis]) for axis in "XY"] for vertex in nucleus.iter("Vertex")]
            )
            for nucleus in ElementTree.parse(image.with_suffix(".xml")).iter("Region")
        ]
        shape = open_image(image).pixels.shape[:2]
        filled = (rasterize([ring]) for ring in rings if len(ring) >= 3)
        inside = (one.within(shape) for one in filled if isinstance(one, Outline))
        objects = Objects.of(shape, outlines=[outline for outline in inside if outline])
        write_coco(
            annotation := folder / f"{image.stem}.json", [(image.name, objects)], [DEFAULT_CLASS]
        )
        yield {"sample": image.stem, "image": image, "annotation": annotation}


def usiigaci(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("*/*/raw.tif")):
        sample = "_".join(image.parts[-3:-1])
        yield {"sample": sample, "image": image, "annotation": image.with_name("instances_ids.png")}


def vgg_cells(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("*cell.png")):
        sample = image.stem.removesuffix("cell")
        points = _bright_pixels(source / f"{sample}dots.png")
        yield {"sample": sample, "image": image, "annotation": _dots(folder, sample, points)}


def adipocytes(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("images/*.jpeg")):
        sample = image.stem.removesuffix("_Adipose-Subcutaneous")
        points = _bright_pixels(source / "annotations" / image.name)
        yield {"sample": sample, "image": image, "annotation": _dots(folder, sample, points)}


def brca_m2c(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("images/*.png")):
        y, x, kind = np.loadtxt(source / f"labels/{image.stem}_gt_class_coords.txt", int).T
        classes = np.array(BRCA_CLASSES)[kind - 1]
        annotation = _dots(folder, image.stem, np.column_stack([x, y]), classes)
        yield {"sample": image.stem, "image": image, "annotation": annotation}


def bbbc050(source: Path, folder: Path) -> Rows:
    for image in sorted(source.glob("Images/*/Images/*.tif")):
        part = image.parts[-3]
        labels = source / "GroundTruth" / part / "GroundTruth_QCANet" / image.name
        yield {"sample": f"{part}_{image.stem}", "image": image, "annotation": labels}


def coelho_3t3(source: Path, folder: Path) -> Rows:
    """The same layout holds the U2OS images."""
    labels = sorted(source.glob("preprocessed-data/*/*.png"))
    for part, path in zip(cycle(PARTS), labels):
        image = source / "images/dna-images" / path.parent.name / path.name
        yield {"sample": f"{part}_{path.stem}", "image": image, "annotation": path}


def deepcell_nuclei(source: Path, folder: Path) -> Rows:
    """The same layout holds the bacteria. A cell is marked as its inside, less a wide edge."""
    folder.mkdir(parents=True, exist_ok=True)
    for part, inside in zip(cycle(PARTS), sorted(source.glob("**/feature_1.*"))):
        sample = "_".join([part, *inside.relative_to(source).parts[:-1]])
        (image,) = (path for path in inside.parent.iterdir() if path.stem in ("nuclear", "phase"))
        labels = expand_labels(ndimage.label(open_image(inside).pixels[..., 0])[0], DEEPCELL_EDGE)
        objects = Objects.of(labels.shape, outlines=outlines_of_labels(labels))
        write_label_image(annotation := folder / f"{sample}.tif", objects)
        yield {"sample": sample, "image": image, "annotation": annotation}


CONVERTERS: dict[str, Callable[[Path, Path], Rows]] = {
    convert.__name__: convert
    for convert in (
        *(hela, bm_graz, dsb2018, isbi2015, isbi2014, bbbc010, bbbc010_by_treatment),
        *(monuseg, usiigaci, vgg_cells, adipocytes, brca_m2c, bbbc050),
        *(coelho_3t3, deepcell_nuclei),
    )
} | {"coelho_u2os": coelho_3t3, "deepcell_ecoli": deepcell_nuclei}


def _bright_pixels(path: Path) -> Array:
    """(n, 2) x, y. Some of these images are JPEG files, in which a dot has a faint halo."""
    return np.argwhere(open_image(path).pixels.max(axis=2) > 128)[:, ::-1]


def _dots(folder: Path, sample: str, points: Array, classes: Array | None = None) -> Path:
    path = folder / f"{sample}.csv"
    write_dots(path, Objects.of((0, 0), points, classes=classes))
    return path


def _masks(folder: Path, sample: str, masks: list[Array], name: str | None = None) -> Path:
    outlines = [outline for mask in masks if (outline := Outline.around(mask != 0))]
    classes = [name] * len(outlines) if name else None
    write_mask_folder(folder / sample, Objects.of(masks[0].shape, None, outlines, classes=classes))
    return folder / sample
