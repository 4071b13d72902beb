"""What a real field may hold besides its cells, and fields that hold none.

Each kind of dirt takes an example as a 16-bit camera would record it, and returns a spoiled one.
"""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

from unclump.imaging.channels import distinct_channels, with_channels

OFFSET = 200


def as_recorded(example):
    gain = 16 if example.image.dtype == np.uint8 else 1
    image = with_channels(example.image, distinct_channels(example.image))
    return replace(example, image=image.astype(np.uint16) * gain + OFFSET)


def _with(example, image, hidden=None):
    """Objects that are partly `hidden` cannot be asked for, nor held against a model."""
    spoiled = replace(example, image=image.round().clip(0, 65535).astype(np.uint16))
    if hidden is None:
        return spoiled
    points = example.objects.points
    covered = np.array([hidden[round(y), round(x)] for x, y in points], bool)
    for k, outline in enumerate(example.objects.outlines):
        covered[k] |= bool(outline) and hidden[outline.slices][outline.mask].mean() > 0.25
    return replace(spoiled, objects=example.objects[~covered])


def _distance(example, rng):
    shape = example.objects.shape
    return np.hypot(
        *(np.indices(shape) - rng.uniform(0.2, 0.8, (2, 1, 1)) * np.reshape(shape, (2, 1, 1)))
    )


def speck(example, rng):
    """Saturated, on 2% of the field."""
    disk = _distance(example, rng) < np.sqrt(0.02 * example.image[..., 0].size / np.pi)
    return _with(example, np.where(disk[..., None], 65535, example.image), disk)


def soft_speck(example, rng):
    """Out of focus, and ten times as bright as anything else."""
    radius = np.sqrt(0.012 * example.image[..., 0].size / np.pi)
    glow = 1 / (1 + np.exp(((_distance(example, rng) - radius) / (0.08 * radius)).clip(max=50)))
    return _with(
        example, example.image + 10.0 * np.ptp(example.image) * glow[..., None], glow > 0.1
    )


def bright_cells(example, rng):
    """Three cells stand ten times as far from the background."""
    objects, gain = example.objects, np.zeros(example.objects.shape)
    for cell in objects[rng.permutation(len(objects))[:3]]:
        y, x = np.indices(gain.shape)
        gain[cell.mask() if cell.outline else np.hypot(x - cell.x, y - cell.y) < 7] = 9
    image = example.image.astype(float)
    level = np.median(image, axis=(0, 1))
    return _with(example, image + (image - level) * ndimage.gaussian_filter(gain, 1)[..., None])


def padding(example, _rng):
    """Zeros around the field, on over half of the image."""
    side = max(example.objects.shape) // 3
    image = np.pad(example.image, ((side, side), (side, side), (0, 0)))
    objects = example.objects
    outlines = tuple(o and o.moved((side, side)) for o in objects.outlines)
    moved = replace(objects, shape=image.shape[:2], points=objects.points + side, outlines=outlines)
    return replace(example, image=image, objects=moved)


def black_border(example, _rng):
    strip = np.zeros(example.objects.shape, bool)
    strip[-len(strip) // 10 :] = True
    return _with(
        example, example.image * ~strip[..., None], ndimage.binary_dilation(strip, iterations=2)
    )


def shading(example, rng):
    """The light falls to 40% away from a point, and a glow of half the range lies over it."""
    distance = _distance(example, rng)
    light = 1 - 0.6 * (distance / distance.max()) ** 2
    glow = 0.5 * np.ptp(np.percentile(example.image, [1, 99])) * np.linspace(0, 1, light.shape[1])
    return _with(example, OFFSET + (example.image - OFFSET) * light[..., None] + glow[:, None])


def scale_bar(example, _rng):
    height, width = example.objects.shape
    ink = Image.new("L", (width, height))
    pen = ImageDraw.Draw(ink)
    pen.rectangle((width - 75, height - 14, width - 15, height - 11), 255)
    pen.text((width - 72, height - 33), "100 um", 255, font_size=15)
    share = np.array(ink)[..., None] / 255
    white = max(example.image.max(), 4095 + OFFSET)
    return _with(example, example.image * (1 - share) + white * share, share[..., 0] > 0)


def hot_pixels(example, rng):
    return _with(
        example, np.where(rng.random(example.objects.shape)[..., None] < 3e-4, 65535, example.image)
    )


def _contrast(image):
    """From the median to the further of the 1st and 99th percentiles, negative if the former."""
    low, middle, high = np.percentile(image, [1, 50, 99])
    return max(low - middle, high - middle, key=abs)


def read_noise(example, rng, strength=0.06):
    """White noise whose standard deviation is that share of the contrast."""
    sigma = strength * abs(_contrast(example.image))
    return _with(example, example.image + rng.normal(0, sigma, example.image.shape))


def shot_noise(example, rng, strength=0.14):
    """The contrast is 1 / strength² photons, about 50, above the darkest part of the field."""
    photon, darkest = strength**2 * abs(_contrast(example.image)), np.percentile(example.image, 1)
    return _with(
        example, darkest + photon * rng.poisson((example.image - darkest).clip(0) / photon)
    )


def zeroed_background(example, _rng, strength=0.5):
    """A threshold zeroes that share of the pixels. Behind dark cells, they clip to white."""
    image = example.image.astype(float)
    if _contrast(image) < 0:
        return _with(example, image.clip(max=np.quantile(image, 1 - strength)))
    return _with(example, (image - image.min()) * (image > np.quantile(image, strength)))


def fifth_exposure(example, rng, strength=5):
    """The signal is so many times weaker, and the camera's noise stays as it was."""
    image = example.image.astype(float)
    sigma = np.median(np.abs(np.diff(image, axis=1))) / 0.954  # the median of |a - b| is 0.954 σ
    noise = rng.normal(0, sigma * np.sqrt(1 - strength**-2), image.shape)
    return _with(example, OFFSET + (image - OFFSET) / strength + noise)


NOISE = (read_noise, shot_noise, zeroed_background, fifth_exposure)
DIRT = (speck, soft_speck, bright_cells, padding, black_border, shading, scale_bar, hot_pixels)


def empty_fields(rng, side=256):
    """Each kind's (side, side) image."""
    noise = rng.normal(size=(side, side))
    spots = 1e4 * (np.random.default_rng(0).random(noise.shape) < 2e-4)
    fields = {
        "plain": 500 + 8 * noise,
        "smoothed": 500 + ndimage.gaussian_filter(40 * noise, 1.5),
        "denoised": ndimage.median_filter(500 + 8 * noise, 5),
        "enlarged": ndimage.zoom(500 + 8 * noise[: side // 4, : side // 4], 4, order=1),
        "hot pixels": np.where(rng.random(noise.shape) < 3e-4, 4095, 500 + 8 * noise),
        "hot spots": 500 + 8 * noise + ndimage.gaussian_filter(spots, 0.7),
        "shaded": (500 + 8 * noise) * np.linspace(0.6, 1, side),
    }
    fields = {name: field.round().astype(np.uint16) for name, field in fields.items()}
    for level, quality in ((2, 75), (5, 50)):
        picture = Image.fromarray((20 + level * noise).round().clip(0).astype(np.uint8))
        picture.save(file := io.BytesIO(), "JPEG", quality=quality)
        fields[f"JPEG {quality}"] = np.array(Image.open(file))
    return fields


def unlike(image):
    """The ways in which an (h, w, c) image can be made to deserve a warning."""
    middle = image[tuple(slice(3 * side // 8, 5 * side // 8) for side in image.shape[:2])]
    return {
        "inverted": image.max() - image,
        "blurred": ndimage.gaussian_filter(image, (6, 6, 0)),
        "enlarged": ndimage.zoom(middle, (4, 4, 1), order=1),
    }


def foreign(channels):
    """Photographs that come with scikit-image."""
    names = ("gravel", "brick", "grass", "camera", "text", "astronaut", "coffee", "moon")
    images = [np.atleast_3d(getattr(data, name)()) for name in names]
    grey = [image.mean(axis=2, keepdims=True).astype(np.uint8) for image in images]
    return grey if channels == 1 else [np.broadcast_to(i, (*i.shape[:2], 3)) for i in images]
