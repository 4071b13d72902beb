"""Finding an image among the names that an annotation file lists."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from glob import escape
from os.path import commonprefix
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from unclump.core.errors import InputError

IMAGE_ENDING = re.compile(
    r"(\.ome)?\.(tiff?|png|jpe?g|p[gp]m|bmp|czi|nd2|lif|oi[br]|vsi|ims|svs|ndpi|lsm|stk|zarr)\b",
    re.IGNORECASE,
)
# What Fiji adds to the title of a projection, a channel or a mask, and what Label Studio and
# Roboflow add to an upload.
ADDED = re.compile(
    r"^((max|min|avg|sum|std|med|dup)_|c\d-|mask of |[0-9a-f]{8}-)+|_(png|jpe?g|tiff?)\.rf\.\w+$"
)


def choose_image(listed: Sequence[str], path: Path, name: str | None) -> int:
    """The index of the listed image that is called `name`, or of the only one if it is None."""
    if name is None:
        if len(listed) > 1:
            raise InputError(f"{path}: describes {len(listed)} images; say which with image=NAME")
        return 0
    likeness = [likeness_of(name, other) for other in listed]
    if not any(likeness):
        some = ", ".join(listed[:3]) + (", …" if len(listed) > 3 else "")
        raise InputError(
            f"{path}: lists no image named {name}, only {some};"
            " if the image was renamed, correct its name in this file"
        )
    if likeness.count(max(likeness)) > 1:
        raise InputError(f"{path}: lists several images named {name}")
    return likeness.index(max(likeness))


def likeness_of(name: str, listed: str) -> int:
    """0 for another image. Otherwise higher the more of their endings and folders agree."""
    (stem, *rest), (listed_stem, *listed_rest) = _backwards(name), _backwards(listed)
    pattern = re.sub(r"\{\w+\}", "*", escape(stem))  # an image may be a file for each {channel}
    if fnmatchcase(listed_stem, pattern):
        return 2 + len(commonprefix([rest, listed_rest]))
    return int(fnmatchcase(ADDED.sub("", listed_stem), pattern))


def _backwards(text: str) -> list[str]:
    """The stem, the ending, and the folders from the innermost."""
    file = PureWindowsPath(normalize("NFC", text).lower())  # which splits at either kind of slash
    ending = IMAGE_ENDING.search(file.name)
    stem = file.name[: ending.start()] if ending else file.name
    return [stem.lstrip("0"), file.name[len(stem) :], *reversed(file.parent.parts)]
