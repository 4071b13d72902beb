"""Generated fields with a known share of positive cells, and their way to a percentage."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.color import rgb_from_hdx

from unclump.core.design import Controls, Design, measuring_plan
from unclump.core.objects import Objects
from unclump.core.outlines import outlines_of_labels
from unclump.io.images.loading import LoadedImage
from unclump.measuring.background import shared_backgrounds
from unclump.measuring.dataset import Survey, called
from unclump.measuring.image import measure_image

DIAMETER, SPACING = 12, 24
# The share of a hexagonal grid's places that hold a cell, and how far a cell reaches, in pixels.
DENSITIES = {"sparse": (0.15, 13), "half": (0.6, 13), "confluent": (1, 13), "no gaps": (1, 99)}


def sheet(rng, density, side):
    """The nuclei, each pixel's nearest nucleus, and which pixels lie in a nucleus and in a cell."""
    share, reach = DENSITIES[density]
    rows, columns = np.indices((int(side / SPACING / 0.866) + 1, side // SPACING + 1))
    points = SPACING * np.column_stack([(columns + rows % 2 / 2).ravel(), 0.866 * rows.ravel()])
    points += rng.uniform(-4, 4, points.shape)
    points = points[((points >= 0) & (points < side - 1)).all(axis=1)]
    points = points[rng.permutation(len(points))[: round(share * len(points))]]
    gaps, nearest = KDTree(points).query(np.moveaxis(np.indices((side, side))[::-1], 0, 2))
    in_nucleus = gaps < DIAMETER / 2
    nuclei = Objects.of((side, side), points, outlines_of_labels((nearest + 1) * in_nucleus))
    return nuclei, nearest, in_nucleus, gaps < reach


def positives(rng, count, share):
    return rng.permutation(count) < round(share * count)


def uneven(rng, side):
    """A patch of light from 0 to 1, somewhere in the field."""
    y, x = np.indices((side, side)) / side - rng.uniform(0.2, 0.8, (2, 1, 1))
    return np.exp(-(x**2 + y**2) / 0.3)


def fluorescent_field(seed, density, share, marker, side=256, bright=300, spread=0.3, lamp=0):
    """The nuclei, a (h, w, 1) image of the `marker`, the true calls and the true background.

    The marker is in the "nucleus" or the whole "cell". Or it is in every cell, and "moves" into
    the nucleus of a positive one. Negative cells have a little autofluorescence. `lamp` seeds the
    light, which varies twofold across the field.
    """
    rng = np.random.default_rng(seed)
    nuclei, nearest, in_nucleus, in_cell = sheet(rng, density, side)
    is_positive = positives(rng, len(nuclei), share)
    levels = bright * rng.lognormal(0, spread, len(nuclei))
    if marker == "moves":
        inside, around = np.where(is_positive, [[1.5], [0.5]], [[0.5], [1]]) * levels
        light = np.where(in_nucleus, inside[nearest], around[nearest] * in_cell)
    else:
        light = (levels * is_positive)[nearest] * (in_cell if marker == "cell" else in_nucleus)
        light += 8 * rng.lognormal(0, 0.3, len(nuclei))[nearest] * in_cell
    lamp = 0.6 + 0.6 * uneven(np.random.default_rng(lamp), side)
    background = lamp * rng.uniform(90, 110)
    image = rng.poisson(background + lamp * ndimage.gaussian_filter(light, 1)).astype(np.uint16)
    return nuclei, image[..., None], is_positive, background


def dab_field(seed, density, share, side=256):
    """Likewise in colour, with a counterstain that is three times as strong in places."""
    rng = np.random.default_rng(seed)
    nuclei, nearest, in_nucleus, in_cell = sheet(rng, density, side)
    is_positive = positives(rng, len(nuclei), share)
    blue, brown = rng.lognormal(np.log([[0.5], [0.6]]), 0.35, (2, len(nuclei)))
    blue = (blue[nearest] * in_nucleus + 0.1 * in_cell) * (0.5 + uneven(rng, side))
    brown = (brown * is_positive)[nearest] * in_nucleus + 0.03 * in_cell
    # No stain has quite the colour that the deconvolution assumes.
    colours = rgb_from_hdx[:2] * rng.uniform(0.9, 1.1, (2, 3))
    density = ndimage.gaussian_filter(np.dstack([blue, brown]) @ colours, (1, 1, 0))
    lamp = (0.85 + 0.15 * uneven(rng, side))[..., None] * rng.uniform(215, 245, 3)
    image = (lamp * 10**-density + rng.normal(0, 2, density.shape)).clip(0, 255).astype(np.uint8)
    return nuclei, image, is_positive


def tables_of(fields, markers, negative=(), diameter=DIAMETER):
    """The workflow's table for each of the named `fields`, and its analysis of them all.

    A field starts with its objects and its image. `negative` names the controls.
    """
    controls = dict.fromkeys(markers, Controls(negative=list(negative)))
    design, measured = Design(markers=markers, controls=controls), {}
    for name, (objects, pixels, *_) in fields.items():
        image = LoadedImage(pixels, [str(k + 1) for k in range(pixels.shape[-1])], False, None)
        measured[name] = measure_image(objects, image, diameter, measuring_plan(design))
    survey = Survey(design, shared_backgrounds(one.profiles for one in measured.values()))
    for name, one in measured.items():
        survey.add(name, one)
    analysis = survey.analysis()
    return {name: called(one, analysis)[0] for name, one in measured.items()}, analysis
