"""Telling a slide's tissue from its glass, and covering the tissue with tiles.

Glass is whatever shows no more structure than noise does, so no brightness is asked of tissue, and
bright field and fluorescence are treated alike. The glass is then checked at full size, since the
quietest part of a slide that is all tissue is not noise. Whatever is in doubt is tissue.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import cast

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from unclump.core.arrays import Array, Box, Shape, box_of
from unclump.core.samples import TILE_SIDE
from unclump.imaging.intensity import pixel_noise
from unclump.imaging.tiles import Tile, tiles

BLOCK, PATCH = 32, 8  # sides in full-size pixels. A block is tissue or glass, by its patches' means
CLEAR = 2.5  # times the glass's texture, which noise exceeds in about one block of 10 million
FAINT = 1.6  # is enough beside other tissue
GLASS_SHARES = 0.25, 0.02  # the quantiles of texture at which glass is looked for, in turn
BLOCKS_CHECKED = 40
# Gaps of up to so many blocks are tissue too. In fluorescence, what lies between cells may be dark.
GAP_IN_BRIGHT_FIELD, GAP_IN_FLUORESCENCE = 2, 6
TILE_GAP = 8  # in blocks. Pieces of tissue that are further apart get separate tiles
NEIGHBOURHOOD = 32  # in blocks
SOLID_COVER, MOST_CLUSTERING = 0.9, 2.0


def block_statistics(pixels: Array, shape: Shape) -> tuple[Array, Array]:
    """The (rows, columns, c) means and (rows, columns) texture of the blocks of an image.

    `shape` is the image's at full size, and the (h, w, c) `pixels` may be fewer. Texture is the
    standard deviation of a block's patches, less their rows' and columns' means. That takes out
    shading, and the straight seams that a scanner leaves.
    """
    (rows, columns), each = (-(-side // BLOCK) for side in shape), BLOCK // PATCH
    planes = [
        Image.fromarray(np.nan_to_num(plane.astype(np.float32), posinf=0, neginf=0)).resize(
            (columns * each, rows * each), Image.Resampling.BOX
        )
        for plane in np.moveaxis(pixels, 2, 0)
    ]
    patches = np.array(planes, float).reshape(-1, rows, each, columns, each)
    rest = patches.mean(axis=0)
    for axis in (1, 3):
        rest -= rest.mean(axis, keepdims=True)
    texture = np.sqrt(np.square(rest).sum(axis=(1, 3))) / (each - 1)
    return np.moveaxis(patches.mean(axis=(2, 4)), 0, 2), texture


def tissue_mask(levels: Array, texture: Array, step: float, read: Callable[[Box], Array]) -> Array:
    """True for each block of tissue, from the blocks' mean `levels` and their `texture`.

    `step` is one grey level, since rounding and JPEG leave that much texture, or 0 for floats.
    `read` gives the full-size (h, w, c) pixels in a box.
    """
    usual = _glass_texture(texture, step, read)
    clear, faint = (texture > max(times * usual, step) for times in (CLEAR, FAINT))
    tissue = ndimage.binary_propagation(clear, np.ones((3, 3)), faint)
    if tissue.all() or not tissue.any():
        return tissue
    # What a scanner passed over is perfectly flat, and black or white.
    is_scanned = (texture > 0) | ((levels > levels.min()) & (levels < levels.max()))
    plain = levels[~tissue & is_scanned] if (~tissue & is_scanned).any() else levels[~tissue]
    # Tissue with no cells has no texture, but lies on the same side of the glass as the rest.
    typical = np.median(levels[tissue])
    sign = np.sign(typical - np.median(plain))
    extreme, glass = np.quantile(sign * plain, [0.02, 0.5])
    least = max((sign * typical - glass) / 4, 2.5 * (glass - extreme), step)
    tissue |= is_scanned & (sign * levels > glass + least)
    gap = GAP_IN_BRIGHT_FIELD if sign < 0 else GAP_IN_FLUORESCENCE
    closed = ndimage.minimum_filter(ndimage.maximum_filter(np.pad(tissue, gap), gap + 1), gap + 1)
    return closed[gap:-gap, gap:-gap]


def _glass_texture(texture: Array, step: float, read: Callable[[Box], Array]) -> float:
    """The median of the glass, or 0 if even the quietest blocks are not mere noise."""

    def is_noise(block: Array) -> bool:
        top, left = (block * BLOCK).tolist()
        pixels = read(np.s_[top : top + BLOCK, left : left + BLOCK])
        expected = pixel_noise(pixels.mean(axis=2)) / PATCH
        return block_statistics(pixels, (BLOCK, BLOCK))[1].item() <= max(CLEAR * expected, step)

    values = texture[texture > 0]
    for share in GLASS_SHARES if len(values) else ():
        typical = np.median(values[values <= 3 * np.quantile(values, share)])
        roughest = np.argwhere((texture >= typical) & (texture <= CLEAR * typical))
        checked = np.random.default_rng(0).permutation(len(roughest))[:BLOCKS_CHECKED]
        if sum(map(is_noise, roughest[checked])) > 0.75 * len(checked):
            return float(typical)
    return 0.0


def is_scattered(tissue: Array) -> bool:
    """Whether the blocks lie all over the image with gaps between them, as cells in a dish do.

    Around a block of a section, nearly all is tissue. Around one of evenly scattered cells, the
    cover is about that of the whole image.
    """
    if not tissue.any():
        return False
    around = ndimage.uniform_filter(tissue.astype(np.float32), NEIGHBOURHOOD)[tissue].mean()
    return bool(around < min(SOLID_COVER, MOST_CLUSTERING * tissue.mean()))


def in_pixels(blocks: Array, box: Box) -> Array:
    """A map with a value for each block, as the full-size pixels of a box."""
    rows, columns = (np.arange(span.start, span.stop) // BLOCK for span in box)
    return blocks[rows][:, columns]


def tissue_tiles(tissue: Array, shape: Shape, margin: int) -> Iterator[Tile]:
    """Tiles whose cores never overlap, and hold all the tissue with a block to spare."""
    wanted = ndimage.maximum_filter(tissue, 3)
    wanted[0, 0] |= not wanted.any()  # so that even bare glass has a result
    for square in tiles(tissue.shape, TILE_SIDE // BLOCK, 0):
        for box in _separate_boxes(wanted[square.core]):
            starts = np.add([span.start for span in box], square.origin[::-1]) * BLOCK
            stops = np.add([span.stop for span in box], square.origin[::-1]) * BLOCK
            spans = np.column_stack([starts, stops])
            both = np.array([spans + [-margin, margin], spans])
            yield Tile.of(both.clip(0, np.array(shape)[:, None]))


def _separate_boxes(mask: Array) -> Iterator[Box]:
    """Around the parts of a mask that lie far apart."""
    filled = ndimage.maximum_filter(mask, TILE_GAP + 1)
    while True:
        boxes = ndimage.find_objects(ndimage.label(filled)[0])
        if all(filled[box].all() for box in boxes):
            break
        for box in boxes:
            filled[box] = True
    for box in boxes:
        part = np.zeros_like(mask)
        part[box] = mask[box]
        yield cast(Box, box_of(part))


def owned_points(parts: Sequence[Tile], points: Sequence[Array], radius: float) -> list[Array]:
    """For each tile, which of the (n, 2) points that were found in it are its to count.

    Two tiles place one cell a little differently, perhaps on either side of their seam. So where
    they find points within `radius` of each other, both go by the earlier tile's.
    """
    views = np.array([tile.spans[0] for tile in parts])
    agreed: list[Array] = []
    for k, (view, ours) in enumerate(zip(views, points, strict=True)):
        agreed.append(ours.copy())
        overlaps = (views[:k, :, 0] < view[:, 1]) & (view[:, 0] < views[:k, :, 1])
        for other in np.flatnonzero(overlaps.all(axis=1)).tolist():
            theirs = points[other]
            _, nearest = KDTree(theirs).query(ours, distance_upper_bound=radius)
            paired = np.flatnonzero(nearest < len(theirs))
            paired = paired[KDTree(ours).query(theirs[nearest[paired]])[1] == paired]
            agreed[k][paired] = agreed[other][nearest[paired]]
    return [tile.owns(xy - tile.origin) for tile, xy in zip(parts, agreed, strict=True)]
