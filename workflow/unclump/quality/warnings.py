"""Warnings that an image's count may be wrong, and the image features on which they rest.

The features say what kind of image this is, whatever the number or brightness of its cells. An
image gets a warning when they lie outside the range of the training images' features.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array, quantile
from unclump.core.card import ImageFeatures, ReferenceFeatures
from unclump.core.objects import Objects
from unclump.imaging.channels import with_channels
from unclump.imaging.intensity import blob_skew, skew
from unclump.imaging.padding import dilated, find_padding
from unclump.imaging.pixel_size import apparent_z_step
from unclump.imaging.scaling import gaussian_blur, resize_part, scaled_shape

OUT_OF_FOCUS = "out of focus"
ANOTHER_SIZE = "cells of another size"
ANOTHER_STEP = "another step between planes"
UNLIKE = "unlike the training images"
UNCERTAIN = "many uncertain cells"
SATURATED = "much of the field saturated"
OVERLOOKED = "little found in a field that is not empty"

DOUBTFUL_QUANTILE = 0.2
NOISE_BREADTH = -0.8  # noise weakens with width, by 2 octaves if it is white; a texture does not
# The least contrast of a texture, and of fine detail, which JPEG and hot spots also leave.
BROAD_CONTRAST, FINE_CONTRAST = 0.12, 0.2
LEAST_BUSYNESS = 0.1  # more than a speck or a scale bar makes
# How far a feature must lie outside the training images' range to mark another kind of image.
MARGINS = {
    "sharpness": 0.5,
    "size": 0.6,
    "polarity": 0.2,
    "skew": 0.35,
    "busyness": 0.5,
    "colour": 1.5,
    "explained": 1.5,
    "doubt": 0.3,
    "saturation": 0.05,
}
# The direction in which a feature may leave that range with no warning, as in a sparse field.
HARMLESS_DIRECTION = {"busyness": -1, "explained": 1, "doubt": -1, "saturation": -1}
# In octaves. Blur makes round cells features up to twice as long along z.
PLAUSIBLE_Z_ELONGATIONS, Z_ELONGATION_MARGIN = (-0.3, 1.0), 0.5
MODALITY = ("polarity", "skew", "colour", "busyness")

WORKING_DIAMETER = 12
TILE, MOST_TILES = 256, 3  # along each axis; a larger image is sampled
# The σ between the frequency bands, in working pixels. The middle band responds to whole cells.
BLURS = np.array([0.8, 1.6, 3.2, 6.4, 12.8, 25.6])
CELL_BAND = 2
PLANES = (0.2, 0.5, 0.8)  # a volume is sampled at these quantiles of its objects' depths
EMPTY_COVER = 0.005
NOISE_GRADIENT_RATIO = 2.72  # the ratio of the 70% and 15% quantiles of white noise's gradient
STRUCTURE_QUANTILE = 0.98  # of a band, which stands for its structures and not its background


def reference_features(
    images: Sequence[tuple[Array, Array, Objects]], diameter: float
) -> ReferenceFeatures:
    """From each training image, raw and normalised, and what the model finds in it."""
    scores = np.concatenate([found.scores for *_, found in images])
    doubtful = float(np.quantile(scores, DOUBTFUL_QUANTILE)) if len(scores) else 0.0
    features = [image_features(*image, diameter, doubtful) for image in images]
    return ReferenceFeatures(looks=features, doubtful_score=doubtful)


def with_warnings(
    image: Array,
    normalised: Array,
    found: Objects,
    diameter: float,
    references: ReferenceFeatures | None,
) -> tuple[Objects, ImageFeatures]:
    """The objects with their image's warnings, and the image's features."""
    features = image_features(
        image, normalised, found, diameter, references.doubtful_score if references else 0
    )
    training = references.looks if references else []
    warnings = (
        *[ANOTHER_STEP] * _has_another_step(features, training),
        *_warnings_for(features, training),
    )
    return replace(found, warnings=(*warnings, *found.warnings)), features


def _excesses(features: ImageFeatures, training: Sequence[ImageFeatures]) -> dict[str, float]:
    """How far each feature lies above (+) or below (-) the range in `training`, in margins."""
    result = {}
    for name, margin in MARGINS.items():
        value, others = np.array(getattr(features, name)), [getattr(one, name) for one in training]
        beyond = np.atleast_1d(value - value.clip(np.min(others, axis=0), np.max(others, axis=0)))
        excess = float(max(beyond, key=abs, default=0)) / margin
        result[name] = 0.0 if excess * HARMLESS_DIRECTION.get(name, 0) > 0 else excess
    return result


def _warnings_for(features: ImageFeatures, training: Sequence[ImageFeatures]) -> tuple[str, ...]:
    """With no `training` features, as for the pretrained base, only gross faults get a warning."""
    if features.is_noise:
        return ()
    if not training:
        faults = {
            OVERLOOKED: _is_overlooked(features),
            UNCERTAIN: features.doubt > 0.5,
            SATURATED: features.saturation > 4 * MARGINS["saturation"],
        }
        return tuple(warning for warning, holds in faults.items() if holds)
    excess = _excesses(features, training)
    saturated = [SATURATED] if excess["saturation"] > 1 else []
    if excess["sharpness"] < -1:
        return (ANOTHER_SIZE if _is_enlarged(features, training) else OUT_OF_FOCUS, *saturated)
    if is_empty(features, training):
        return tuple(saturated)
    if abs(excess["size"]) > 1 and math.hypot(*(excess[name] for name in MODALITY)) <= 1:
        kind = [ANOTHER_SIZE]
    else:
        distance = math.hypot(
            *(excess[name] for name in (*MODALITY, "size", "sharpness", "explained"))
        )
        kind = [UNLIKE] if math.hypot(distance, min(excess["doubt"], 0.7)) > 1 else []
    uncertain = [UNCERTAIN] if excess["doubt"] > 1 else []
    return (*kind, *uncertain, *saturated)


def is_empty(features: ImageFeatures, training: Sequence[ImageFeatures]) -> bool:
    """Whether the field is so empty that it has no size or polarity to compare."""
    is_faint = features.contrast < 0.6 * min(one.contrast for one in training)
    return features.is_noise or (
        is_faint and features.breadth < NOISE_BREADTH and features.cover < EMPTY_COVER
    )


def _has_another_step(features: ImageFeatures, training: Sequence[ImageFeatures]) -> bool:
    """If the step that was assumed or stated is wrong, cells come out flattened or stretched."""
    if features.z_elongation is None or features.is_noise:
        return False
    seen = [one.z_elongation for one in training if one.z_elongation is not None]
    known = seen or PLAUSIBLE_Z_ELONGATIONS
    nearest = np.clip(features.z_elongation, min(known), max(known))
    return bool(abs(features.z_elongation - nearest) > Z_ELONGATION_MARGIN)


def _is_overlooked(features: ImageFeatures) -> bool:
    """Whether much of the field has more structure than noise, yet almost nothing was found."""
    least = BROAD_CONTRAST if features.breadth > NOISE_BREADTH else FINE_CONTRAST
    return (
        features.cover < EMPTY_COVER
        and features.busyness > LEAST_BUSYNESS
        and features.contrast > least
    )


def _is_enlarged(features: ImageFeatures, training: Sequence[ImageFeatures]) -> bool:
    """Tells larger cells from blur. Both lose fine detail, but blur enlarges structures less."""
    growth = features.size - np.median([one.size for one in training])
    return bool(
        growth > 0.85 * (np.median([one.sharpness for one in training]) - features.sharpness)
    )


def image_features(
    image: Array, normalised: Array, found: Objects, diameter: float, doubtful_score: float
) -> ImageFeatures:
    """From an image, raw and normalised, whose cells should be `diameter` pixels wide."""
    planes = [_unpadded(*pair, diameter) for pair in _sample_planes(image, normalised, found)]
    scale = WORKING_DIAMETER / diameter
    tiles = [tile.clip(-1.2, 1.2) for _, plane in planes for tile in _sample_tiles(plane, scale)]
    bands = [_bands(tile.mean(axis=2) if tile.shape[2] > 1 else tile[..., 0]) for tile in tiles]
    busy = _near_structures([tile[CELL_BAND - 1] + tile[CELL_BAND] for tile in bands])
    # Only pixels near structures count, so that the number of cells changes nothing.
    values = np.hstack(list(map(_selected, bands, busy)))
    halves = (np.moveaxis(tile[::2, ::2], 2, 0) for tile in tiles)
    pixels = np.ascontiguousarray(np.hstack(list(map(_selected, halves, busy))).T)
    strengths = quantile(np.abs(values), STRUCTURE_QUANTILE, axis=1) + 1e-6
    cells = values[CELL_BAND - 1] + values[CELL_BAND]
    busyness = float(np.mean(busy))
    cover = len(found) * diameter ** len(found.shape) / math.prod(found.shape) / (found.z_step or 1)
    return ImageFeatures(
        contrast=float(quantile(np.abs(cells), STRUCTURE_QUANTILE)),
        sharpness=np.log2(strengths[0] / strengths[CELL_BAND]),
        breadth=np.log2(strengths[CELL_BAND + 1] / strengths[CELL_BAND - 1]),
        size=np.average(np.arange(len(strengths)), weights=strengths**3),
        polarity=skew(cells, 1 - STRUCTURE_QUANTILE),
        skew=skew(pixels.mean(axis=1), 1 - STRUCTURE_QUANTILE),
        busyness=busyness,
        colour=_channel_correlations(pixels),
        cover=cover,
        explained=np.log2(cover / busyness + 1e-3),
        # Four more objects count as confident, so that one doubtful cell does not flag its field.
        doubt=np.count_nonzero(found.scores < doubtful_score) / (len(found) + 4),
        saturation=sum(_saturation(*plane) for plane in planes) / len(planes),
        z_elongation=_z_elongation(image, diameter, found.z_step),
        is_noise=cover < EMPTY_COVER and all(_is_noise(tile.mean(axis=2)) for tile in tiles),
    )


def _z_elongation(image: Array, diameter: float, z_step: float | None) -> float | None:
    apparent = z_step and apparent_z_step(image, diameter)
    return math.log2(z_step / apparent) if z_step and apparent else None


def _sample_planes(image: Array, normalised: Array, found: Objects) -> list[tuple[Array, Array]]:
    if not found.is_volume:
        return [(image, normalised)]
    depths = found.points[:, 2] if len(found) else range(len(image))
    chosen = np.rint(np.quantile(depths, PLANES, method="nearest")).astype(int)
    return [(image[z], normalised[z]) for z in chosen.tolist()]


def _unpadded(image: Array, normalised: Array, diameter: float) -> tuple[Array, Array]:
    """Padding says nothing of the kind of image, so it is set to the background."""
    image = with_channels(image, normalised.shape[2])
    if (padding := find_padding(image, diameter)) is None:
        return image, normalised
    return image, np.where(dilated(padding)[..., None], np.float32(0), normalised)


def _near_structures(planes: list[Array]) -> list[Array]:
    """Where each plane is within a cell's radius of something that stands out."""
    strongest = quantile(np.abs(planes), 0.999)
    return [dilated(np.abs(plane) >= strongest / 3, WORKING_DIAMETER // 4) for plane in planes]


def _selected(planes: Array, mask: Array) -> Array:
    """`planes[:, mask]`, but several times as fast."""
    return planes.reshape(len(planes), -1).take(np.flatnonzero(mask), axis=1)


def _saturation(image: Array, normalised: Array) -> float:
    """The share of pixels at their channel's maximum, but for padding and blank channels."""
    step = max(max(normalised.shape) // 256, 1)
    raw = image[::step, ::step]
    highest = raw == np.fmax.reduce(raw, axis=(0, 1))
    counted = highest & (normalised[::step, ::step] != 0)
    return float(counted.mean(axis=(0, 1)).max())


def _is_noise(plane: Array) -> bool:
    """Whether it shows nothing as wide as a cell, no pattern of blobs, and no edges."""
    if min(plane.shape) < WORKING_DIAMETER or not plane.any():
        return True
    noise = float(quantile(np.abs(plane), 0.68))  # σ, if that is all there is
    wide = ndimage.median_filter(plane, 3 * WORKING_DIAMETER // 4)  # without any hot spots
    if np.abs(wide).max() > 5 * noise or blob_skew(plane, WORKING_DIAMETER, noise) > 0.1:
        return False
    gentle, steep = quantile(np.hypot(*np.gradient(gaussian_blur(plane, BLURS[0]))), [0.15, 0.7])
    return bool(steep <= 1.25 * NOISE_GRADIENT_RATIO * gentle)


def _sample_tiles(image: Array, scale: float) -> list[Array]:
    shape = scaled_shape(image.shape, scale)
    return [resize_part(image, shape, box) for box in product(*map(_spans, shape))]


def _spans(length: int) -> list[slice]:
    if length <= 2 * TILE:
        return [slice(0, length)]
    starts = np.linspace(0, length - TILE, min(round(length / TILE), MOST_TILES)).astype(int)
    return [slice(start, start + TILE) for start in starts.tolist()]


def _bands(plane: Array) -> Array:
    """(bands, rows, columns): differences of Gaussians, at every other pixel."""
    plane = np.ascontiguousarray(plane)  # once, for both blurs
    blurred = [gaussian_blur(plane, blur, step=2, truncate=4) for blur in BLURS[:2]]
    for finer, coarser in pairwise(BLURS[1:]):
        blurred.append(gaussian_blur(blurred[-1], np.sqrt(coarser**2 - finer**2) / 2))
    return np.stack([finer - coarser for finer, coarser in pairwise(blurred)])


def _channel_correlations(pixels: Array) -> list[float]:
    """-log2(1 - correlation) of each channel with the next, which tells a stain from grey."""
    centred = pixels - pixels.mean(axis=0)
    unit = centred / (np.linalg.norm(centred, axis=0) + 1e-6)
    correlations = (unit[:, 1:] * unit[:, :-1]).sum(axis=0)
    return (-np.log2(1.003 - correlations)).tolist()
