"""Matching an image's channels to those that a model learned from."""

import numpy as np

from unclump.core.errors import InputError
from unclump.core.objects import Array


def distinct_channels(image: Array) -> int:
    """The number of channels of (h, w, channels), or 1 for grey that was saved as colour."""
    first, *others = np.moveaxis(image, -1, 0)
    return 1 if all(np.array_equal(first, o, equal_nan=True) for o in others) else image.shape[2]


def with_channels(image: Array, count: int) -> Array:
    """View a 2D or channels-last image as (h, w, count), or say why it is not one."""
    image = np.asarray(image)
    if image.ndim not in (2, 3) or not image.size:
        raise InputError(f"expected a 2D or channels-last image, but the shape is {image.shape}")
    image = np.atleast_3d(image)
    if image.shape[2] == 4 and count != 4 and np.ptp(image[..., 3]) == 0:
        image = image[..., :3]  # opaque alpha
    if image.shape[2] == count or (count == 1 and distinct_channels(image) == 1):
        return image[..., :count]
    raise InputError(
        f"the image has {image.shape[2]} channel(s), but the model learns from images with {count};"
        " choose them with 'channels'"
    )
