"""A generated plate in which a drug lowers the share of cells that carry a marker."""

from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from unclump.core.arrays import Array
from unclump.core.objects import Objects
from unclump.datasets.demo import clumped_cells
from unclump.io.tables.delimited import write_rows

# The true share of positive cells in each column of wells. config/demo_layout.csv names them.
SHARES = {2: 0.45, 3: 0.3, 4: 0.1}
ROWS, SITES, SIDE = "BCDE", 2, 224
BETWEEN_WELLS = 0.03  # the standard deviation of a well's own share
PIXEL_SIZE_UM = 0.65


def marker_channel(objects: Objects, positive: Array, rng: np.random.Generator) -> Array:
    """(h, w) counts: bright in the `positive` objects and faint in the others, on uneven light."""
    levels = np.where(positive, 90, 4) * rng.lognormal(0, 0.35, len(objects))
    light = np.zeros(objects.shape)
    for outline, level in zip(objects.outlined, levels, strict=True):
        light[outline.slices] = np.maximum(light[outline.slices], level * outline.mask)
    y, x = np.indices(objects.shape) / max(objects.shape) - rng.uniform(0, 1, (2, 1, 1))
    background = rng.uniform(30, 60) + 70 * np.exp(-(x**2 + y**2) / 0.3)
    return rng.poisson(background + ndimage.gaussian_filter(light, 0.7)).astype(np.uint16) * 12


def write_plate(sheet: Path) -> None:
    sheet.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    size = dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), PIXEL_SIZE_UM)
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "EdU 488"]}, **size}
    rows: list[dict[str, str]] = []
    for well, column in ((f"{row}{column:02}", column) for row in ROWS for column in SHARES):
        share = rng.normal(SHARES[column], BETWEEN_WELLS)
        for site in range(1, SITES + 1):
            field = clumped_cells(100 + len(rows), SIDE, density=rng.uniform(0.7, 1.3))
            marker = marker_channel(field.objects, rng.random(len(field.objects)) < share, rng)
            rows.append({"image": f"{well}_s{site}.tif", "well": well, "site": str(site)})
            pixels = np.stack([field.image[..., 0], marker])
            tifffile.imwrite(sheet.parent / rows[-1]["image"], pixels, ome=True, metadata=metadata)
    write_rows(sheet, rows)
