"""A generated slide, a tenth of it real H&E, against the same tiles as separate images.

The tiles of `monuseg` are laid side by side as two sections, on noisy glass. The slide is a JPEG
pyramid, as a scanner's is. The separate images are read back from it, so that they hold the same
pixels. Both go through the workflow with the pretrained base, and the same `diameter`.
"""

import math
import resource
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from figures import show
from projects import SCRATCH, Project, parser
from public import samples_of

from unclump.core.samples import Sample
from unclump.io.images.decoding import keeping_files_open
from unclump.io.images.loading import load_image

FIELD, CHUNK, SHRINK, PIXEL_UM = 1000, 256, 4, 0.25
COUNTS = "results/predictions/base/cells/counts.csv"


def places_of(side):
    """The row and column of each field of tissue, in two sections that avoid the middle."""
    fields, count = side // FIELD, round(0.1 * (side / FIELD) ** 2)
    centres = np.array([(0.27, 0.25), (0.7, 0.76)]) * fields
    grid = np.array(list(product(range(fields), repeat=2)))
    distances = np.linalg.norm(grid[:, None] + 0.5 - centres, axis=2).min(axis=1)
    return sorted(map(tuple, grid[np.argsort(distances, kind="stable")[:count]].tolist()))


def write_slide(path, side, images):
    rng = np.random.default_rng(0)
    tissue = {place: images[k % len(images)] for k, place in enumerate(places_of(side))}

    def chunks(shrink):
        reach = CHUNK * shrink
        glass = rng.normal(242, 1.5, (8, reach, reach, 1)).repeat(3, axis=3).astype(np.uint8)
        bare = [encoded(one, shrink) for one in glass]
        for top, left in product(range(0, side, reach), repeat=2):
            spans = (range(at // FIELD, (at + reach - 1) // FIELD + 1) for at in (top, left))
            if not (near := tissue.keys() & set(product(*spans))):
                yield bare[rng.integers(8)]
                continue
            pixels = glass[rng.integers(8)].copy()
            for row, column in near:
                y, x = row * FIELD - top, column * FIELD - left
                part = tissue[row, column][max(-y, 0) : reach - y, max(-x, 0) : reach - x]
                pixels[max(y, 0) :, max(x, 0) :][: len(part), : part.shape[1]] = part
            yield encoded(pixels, shrink)

    options = {"dtype": "uint8", "tile": (CHUNK, CHUNK), "compression": "jpeg", "metadata": None}
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        file.write(chunks(1), shape=(side, side, 3), subifds=1, **options)
        file.write(chunks(SHRINK), shape=(side // SHRINK,) * 2 + (3,), subfiletype=1, **options)


def encoded(pixels, shrink):
    small = pixels.reshape(CHUNK, shrink, CHUNK, shrink, 3).mean(axis=(1, 3), dtype=np.float32)
    return imagecodecs.jpeg8_encode(small.round().astype(np.uint8), level=85)


def make(folder, side, mirror):
    for name in ("slide", "fields"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    samples = [*samples_of("monuseg", "train", mirror), *samples_of("monuseg", "test", mirror)]
    write_slide(path := folder / "slide/slide.tif", side, [load_image(s).pixels for s in samples])
    with keeping_files_open():
        for row, column in places_of(side):
            box = tuple(slice(k * FIELD, (k + 1) * FIELD) for k in (row, column))
            pixels = load_image(Sample(name="", files={"image": path}), box).pixels
            tifffile.imwrite(folder / f"fields/{row}x{column}.tif", pixels)
    (folder / "made").touch()


def run(images, options, cores):
    """Up to counts.csv. The slide on one core then goes on to its exports and the report."""
    config = {
        "datasets": {"cells": {"images": str(images), "pixel_size_um": PIXEL_UM}},
        "models": {"base": {"pretrained": True, "diameter": options.diameter, "predict": "cells"}},
        "export": "qupath",
    }
    project = Project(f"slide_{options.side}_{images.name}_{cores}", config, options)
    project.cores, before = cores, cpu_seconds()
    seconds, memory = project.run(COUNTS)
    row = {"s": seconds, "CPU s": cpu_seconds() - before}
    row["count"] = sum(int(one["count"]) for one in project.table(COUNTS.partition("/")[2]))
    if images.name == "slide" and cores == 1:
        later, later_memory = project.run()
        row |= {"then s": later, "all CPU s": cpu_seconds() - before}
        memory = max(memory, later_memory)
    row["GiB of the largest job"] = memory
    show(f"{options.side}/{images.name}/{cores}", row)
    return row


def cpu_seconds():
    return math.fsum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--side", type=int, default=50_000)
    arguments.add_argument("--diameter", type=float, default=22)
    arguments.add_argument("--images", type=Path, default=SCRATCH, help="where to keep the slide")
    arguments.add_argument("--make", action="store_true", help="only make the slide")
    options = arguments.parse_args()
    folder = options.images.resolve() / f"slide_{options.side}"
    if not (folder / "made").exists():
        make(folder, options.side, options.mirror)
    if options.make:
        return
    fields, slide = (run(folder / name, options, cores=1) for name in ("fields", "slide"))
    ratios = {name: slide[name] / fields[name] for name in ("count", "s", "CPU s")}
    show(f"{options.side}/slide over fields", ratios)
    if options.cores > 1:
        several = run(folder / "slide", options, options.cores)
        show(f"{options.side}/{options.cores} cores over one", {"s": several["s"] / slide["s"]})
