"""What the peers that learn nothing share: one plane, and a search on the validation images."""

import json
from functools import partial

from contenders.contest import stretched
from unclump.imaging.cell_size import Appearance, measure_blobs


def save_best(find, grid, merit, contest, folder):
    """Save the settings in `grid` with which `find(plane, scale, **settings)` has most merit."""
    images = [stretched(example.image) for example in contest.training]
    _, appearance = measure_blobs(images, [example.truth.points for example in contest.training])

    def merit_of(settings):
        return merit(contest.validation_pairs(partial(_apply, find, appearance, settings)))

    best = max((settings | {"scale": contest.scale} for settings in grid), key=merit_of)
    saved = {"appearance": appearance.model_dump(), "settings": best, "f1": merit_of(best)}
    (folder / "settings.json").write_text(json.dumps(saved))


def with_saved(find, folder):
    saved = json.loads((folder / "settings.json").read_text())
    return partial(_apply, find, Appearance(**saved["appearance"]), saved["settings"])


def _apply(find, appearance, settings, image):
    """The cells' channel and polarity are those that unclump would choose."""
    plane = appearance.plane(stretched(image))
    return find(plane if appearance.bright else 1 - plane, **settings)
