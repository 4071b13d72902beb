"""The open datasets that the base learns from, each read from its source's own layout."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from skimage.measure import label

from unclump.core.arrays import Array
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.outlines import Outline, outlines_of_labels
from unclump.datasets.registry import public_datasets
from unclump.imaging.channels import distinct_channels, without_alpha
from unclump.io.annotations.polygons import rasterize
from unclump.io.images.decoding import open_image

Examples = Iterator[Example]

DSB_TEST_SHAPE, DSB_TEST_NUCLEI = (256, 256, 1), 40


def dsb2018_all(folder: Path) -> Examples:
    """Less all images of the kind that `dsb2018` is tested on, but for its training ones."""
    benchmark = public_datasets()["dsb2018"]
    for path in sorted(folder.glob("*/images/*.png")):
        image, masks = _pixels(path), sorted(path.parents[1].glob("masks/*.png"))
        trains = benchmark.takes(path.relative_to(folder).as_posix()) and (
            benchmark.split_of(path.stem[:8]) == "train"
        )
        if trains or image.shape != DSB_TEST_SHAPE or len(masks) < DSB_TEST_NUCLEI:
            yield _example(image, list(map(_mask, masks)))


def kromp(folder: Path) -> Examples:
    for path in sorted(folder.glob("rawimages/*.tif")):
        yield _labelled(_pixels(path), _pixels(folder / "groundtruth" / path.name))


def bbbc039(folder: Path) -> Examples:
    for path in sorted(folder.glob("images/*.tif")):
        yield _labelled(_pixels(path), _pixels(folder / f"masks/{path.stem}.png"))


def nuinsseg(folder: Path) -> Examples:
    """A row of labels is a class, then a polygon's corners as shares of the image's sides."""
    for path in sorted(folder.glob("*/images/*.png")):
        image = _pixels(path)
        rows = (path.parents[1] / f"labels/{path.stem}.txt").read_text().splitlines()
        rings = [np.array(row.split()[1:], float).reshape(-1, 2) for row in rows]
        filled = [rasterize([ring * image.shape[1::-1] + 0.5]) for ring in rings if len(ring) >= 3]
        yield _example(image, [o.within(image.shape[:2]) for o in filled if isinstance(o, Outline)])


def tnbc(folder: Path) -> Examples:
    for path in sorted(folder.glob("images/*.png")):
        yield _labelled(_pixels(path), _pixels(folder / f"labels_instance/{path.stem}_label.png"))


def usiigaci_all(folder: Path) -> Examples:
    """Every fourth set is kept out, to develop on."""
    for path in sorted(folder.glob("set*/raw.tif")):
        if int(path.parent.name.removeprefix("set")) % 4:
            yield _labelled(_pixels(path), _pixels(path.with_name("instances_ids.png")))


def bbbc010(folder: Path) -> Examples:
    """Row A alone, since row B is the benchmark's test set."""
    for path in sorted(folder.glob("BBBC010_v1_images/*_A??_w2_*.tif")):
        masks = folder.glob(f"BBBC010_v1_foreground_eachworm/{path.name.split('_')[6]}_*.png")
        yield _example(_pixels(path), list(map(_mask, sorted(masks))))


class Source(NamedTuple):
    """`share` is of the crops. Thin cells are shown at a greater `size` than round ones."""

    read: Callable[[Path], Examples]
    share: float
    size: float = 1.0


SOURCES = {
    "dsb2018_all": Source(dsb2018_all, 0.16),
    "kromp": Source(kromp, 0.08),
    "bbbc039": Source(bbbc039, 0.05),
    "nuinsseg": Source(nuinsseg, 0.13),
    "tnbc": Source(tnbc, 0.06),
    "usiigaci_all": Source(usiigaci_all, 0.11, size=1.25),
    "bbbc010": Source(bbbc010, 0.01, size=1.25),
}


def _pixels(path: Path) -> Array:
    image = without_alpha(open_image(path).pixels)
    return image[..., : distinct_channels(image)]


def _mask(path: Path) -> Outline | None:
    return Outline.around(_pixels(path)[..., 0] > 0)


def _labelled(image: Array, labels: Array) -> Example:
    """Some sets use a value for several cells, so each connected patch is one."""
    patches = outlines_of_labels(label(labels[..., 0]))
    return _example(image, [patch for patch in patches if patch.area > 4])


def _example(image: Array, outlines: list[Outline | None]) -> Example:
    return Example(image, Objects.of(image.shape[:2], outlines=[o for o in outlines if o]))
