"""File-name patterns such as `plate/{well}_s{site}_w{channel}.tif`."""

import glob
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from unclump.core.text import natural_order
from unclump.io.files import is_system_file

FIELD = r"\{([A-Za-z_]\w*)\}"
CHANNEL = "{channel}"


def has_fields(text: str) -> bool:
    return bool(re.search(FIELD, text))


def without_channel(text: str) -> str:
    """What the files of one image share: "A1_s1" of "A1_s1_w{channel}"."""
    return re.sub(r"(?:[ ._-](?:w|c|ch)?)?\{channel\}", "", text, flags=re.IGNORECASE)


def match_fields(pattern: Path) -> dict[str, dict[str, str]]:
    """Each matching image's path, with {channel} left in place, and its other fields."""
    expression, seen = "", set()
    for index, piece in enumerate(re.split(FIELD, pattern.as_posix())):
        if index % 2 == 0:
            expression += "[^/]*".join(map(re.escape, piece.split("*")))
        else:
            expression += f"(?P={piece})" if piece in seen else f"(?P<{piece}>[^/]+?)"
            seen.add(piece)
    wild = "*".join(map(glob.escape, re.sub(FIELD, "*", pattern.as_posix()).split("*")))
    images = {}
    for text in sorted(glob.glob(wild), key=natural_order):  # noqa: PTH207
        if (match := re.fullmatch(expression, text)) and not is_system_file(Path(text)):
            if "channel" in seen:
                text = text[: match.start("channel")] + CHANNEL + text[match.end("channel") :]
            images[text] = {k: value for k, value in match.groupdict().items() if k != "channel"}
    return images


def channel_files(path: Path) -> dict[str, Path]:
    """The files that fill in the one {channel} in `path`, by channel, in natural order."""
    depth = next(k for k, part in enumerate(path.parts) if CHANNEL in part)
    folder, below = Path(*path.parts[:depth]), Path(*path.parts[depth + 1 :])
    before, _, after = path.parts[depth].partition(CHANNEL)
    files = {
        name[len(before) :].removesuffix(after): folder / name / below
        for name in _names_starting(folder, before)
        if name.endswith(after) and len(name) > len(before + after) and not name.startswith(".")
    }
    return {name: files[name] for name in sorted(files, key=natural_order) if files[name].is_file()}


def _names_starting(folder: Path, start: str) -> Iterator[str]:
    names = _listing(folder.resolve(), folder.stat().st_mtime_ns) if folder.is_dir() else []
    later = (names[k] for k in range(bisect_left(names, start), len(names)))
    return takewhile(lambda name: name.startswith(start), later)


@lru_cache(maxsize=64)
def _listing(folder: Path, _changed: int) -> list[str]:
    """Cached, since a plate's folder would otherwise be listed once for each of its images."""
    return sorted(path.name for path in folder.iterdir())
