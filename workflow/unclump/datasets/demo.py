"""Generated images with exact annotations, for the demo and the tests."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage

from unclump.core.arrays import Array
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.io.annotations.dots import write_dots
from unclump.io.annotations.masks import write_mask_folder
from unclump.io.tables import write_rows

# How much red, green and blue each kind of leaf absorbs, and what a pale patch gives back.
ABSORBANCE = {"round": (0.55, 0.2, 0.7), "pointed": (0.6, 0.3, 0.4)}
PALE_PATCH = (-0.45, -0.1, 0.1)

# config/demo_layout.csv says the same of each row and column of wells, but for the EC50s.
LINES = {"parental": "BCD", "resistant": "EFG"}
DOSES_NM = {6: 0, 7: 1, 8: 10, 9: 100, 10: 1000, 11: 10_000}
EC50S_NM = {"parental": 10, "resistant": 100}
FEWEST, MOST = 0.1, 0.8  # the true share of positive cells with the most drug, and with none
BETWEEN_WELLS = 0.03  # the standard deviation of a well's share
SIDE, PIXEL_SIZE_UM = 176, 0.65


def clumped_cells(seed: int, size: int = 256, density: float = 1.0) -> Example:
    """Fluorescent nuclei about 13 pixels wide that touch in clumps, among specks of debris."""
    rng = np.random.default_rng(seed)
    points = _clumps(rng, size, count=int(density * size**2) // 900, spacing=11.5, per_clump=7)
    light, outlines = np.zeros((size, size)), []
    for point in points:
        u, v = _local_axes(rng, point, size)
        radius = np.hypot(u / rng.uniform(6, 8), v / rng.uniform(5, 6.5))
        glow = rng.uniform(0.5, 1) * (1 - 0.3 * radius.clip(max=1) ** 2) * _edge(radius, 0.06)
        light = np.maximum(light, glow) + 0.2 * np.minimum(light, glow)
        outlines.append(Outline.around(radius < 1))
    debris = ndimage.gaussian_filter((rng.random(light.shape) < 2e-4) * 8.0, 1.3)
    light = light * (1 + 0.1 * _texture(rng, size, 1.2)) + debris + 0.02 * _texture(rng, size, 30)
    image = rng.poisson(40 + 150 * ndimage.gaussian_filter(light, 0.7).clip(0)) * 12
    return Example(image.astype(np.uint16)[..., None], Objects.of((size, size), points, outlines))


def overlapping_leaves(seed: int, size: int = 256) -> Example:
    """Translucent leaves of two classes, up to three deep, some with a pale patch."""
    rng = np.random.default_rng(seed)
    points = _clumps(rng, size, count=size**2 // 3000, spacing=21, per_clump=4)
    classes = rng.choice(list(ABSORBANCE), len(points))
    absorbed, patches, outlines = np.zeros((size, size, 3)), np.zeros((size, size), np.uint8), []
    for point, name in zip(points, classes, strict=True):
        u, v = _local_axes(rng, point, size) / rng.uniform(0.85, 1.15)
        radius = np.hypot(u / 20, v / 16) if name == "round" else (u / 28) ** 2 + np.abs(v) / 13
        rim = 0.35 * np.exp(-np.square((radius - 0.95) / 0.07).clip(max=50))
        shade = _edge(radius, 0.02) * rng.uniform(0.7, 1) * (1 + rim)
        absorbed += shade[..., None] * ABSORBANCE[name]
        if rng.random() < 0.3:
            spot = np.hypot(u - rng.uniform(-7, 7), v) / rng.uniform(4.5, 7)
            absorbed += _edge(spot, 0.05)[..., None] * PALE_PATCH
            patches[spot < 1] = 1
        outlines.append(Outline.around(radius < 1))
    light = 225 * np.exp(-absorbed * (1 + 0.06 * _texture(rng, size, 1.5))[..., None])
    image = (light + rng.normal(0, 4, light.shape)).clip(0, 255).astype(np.uint8)
    objects = Objects.of((size, size), outlines=outlines, classes=classes)
    return Example(image, objects, semantic=patches)


def write_demo(name: str, sheet: Path, train: int = 8, test: int = 4, size: int = 256) -> None:
    """Write "demo_cells" or "demo_leaves" beside `sheet`, and list it there."""
    folder, rows = sheet.parent, []
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(train + test):
        stem = f"{name.removeprefix('demo_')}_{seed + 1:02}"
        row = {"image": f"{stem}.png", "split": "train" if seed < train else "test"}
        if name == "demo_cells":
            example = clumped_cells(seed, size)
            row["annotation"] = f"{stem}.csv"
            write_dots(folder / row["annotation"], example.objects)
        else:
            example = overlapping_leaves(seed, size)
            row |= {"annotation": stem, "semantic": f"{stem}_patches.png"}
            write_mask_folder(folder / stem, example.objects)
            Image.fromarray(np.asarray(example.semantic)).save(folder / row["semantic"])
        Image.fromarray(example.image.squeeze()).save(folder / row["image"])
        rows.append(row | {"treatment": ("control", "treated")[seed % 2]})
    write_rows(sheet, rows)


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
    """A drug lowers the share of cells that carry a marker, in two cell lines."""
    sheet.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    size = dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), PIXEL_SIZE_UM)
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "EdU 488"]}, **size}
    rows: list[dict[str, str]] = []
    wells = [(line, row, column) for line in LINES for row in LINES[line] for column in DOSES_NM]
    for line, row, column in wells:
        share = FEWEST + (MOST - FEWEST) / (1 + DOSES_NM[column] / EC50S_NM[line])
        share = rng.normal(share, BETWEEN_WELLS)
        field = clumped_cells(100 + len(rows), SIDE, density=rng.uniform(0.7, 1.3))
        # The field shows its well's share. Drawn one by one, its few cells would stray far from it.
        positive = rng.permutation(len(field.objects)) < round(share * len(field.objects))
        marker = marker_channel(field.objects, positive, rng)
        rows.append({"image": f"{row}{column:02}.tif", "well": f"{row}{column:02}"})
        pixels = np.stack([field.image[..., 0], marker])
        tifffile.imwrite(sheet.parent / rows[-1]["image"], pixels, ome=True, metadata=metadata)
    write_rows(sheet, rows)


def _clumps(
    rng: np.random.Generator, size: int, count: int, spacing: float, per_clump: int
) -> Array:
    """(count, 2) x, y points, most of them about `spacing` from an earlier one."""
    points = [rng.uniform(spacing, size - spacing, 2)]
    while len(points) < count:
        angle = rng.uniform(0, 2 * np.pi)
        step = spacing * rng.uniform(1, 1.3) * np.array([np.cos(angle), np.sin(angle)])
        anew = rng.random() < 0.5 / per_clump
        point = rng.uniform(0, size, 2) if anew else points[rng.integers(len(points))] + step
        inside = spacing / 2 < point.min() and point.max() < size - spacing / 2
        if inside and np.linalg.norm(points - point, axis=1).min() >= spacing:
            points.append(point)
    return np.array(points)


def _local_axes(rng: np.random.Generator, point: Array, size: int) -> Array:
    """(2, size, size): each pixel's position from `point`, along and across a random direction."""
    y, x = np.indices((size, size)) - point[::-1, None, None]
    angle = rng.uniform(0, np.pi)
    return np.array([x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)])


def _edge(radius: Array, softness: float) -> Array:
    return (1 - np.tanh((radius - 1) / (2 * softness))) / 2


def _texture(rng: np.random.Generator, size: int, grain: float) -> Array:
    noise = ndimage.gaussian_filter(rng.normal(size=(size, size)), grain)
    return noise / noise.std()
