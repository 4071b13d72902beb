"""What the peers that learn nothing share: one plane, and a search on the validation images."""

import json
from functools import partial

from contenders.contest import stretched
from unclump.blobs import Blobs


def save_best(find, grid, merit, contest, folder):
    """Save the settings in `grid` with which `find(plane, scale, **settings)` has most merit."""
    images = [stretched(example.image) for example in contest.training]
    blobs = Blobs.measure(images, [example.truth.points for example in contest.training])

    def merit_of(settings):
        return merit(contest.validation_pairs(partial(_apply, find, blobs, settings)))

    best = max((settings | {"scale": contest.scale} for settings in grid), key=merit_of)
    saved = {"blobs": blobs.model_dump(), "settings": best, "f1": merit_of(best)}
    (folder / "settings.json").write_text(json.dumps(saved))


def with_saved(find, folder):
    saved = json.loads((folder / "settings.json").read_text())
    return partial(_apply, find, Blobs(**saved["blobs"]), saved["settings"])


def _apply(find, blobs, settings, image):
    """The cells' channel and polarity are those that unclump would choose."""
    plane = blobs.plane(stretched(image))
    return find(plane if blobs.bright else 1 - plane, **settings)
