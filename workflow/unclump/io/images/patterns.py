"""File-name patterns such as `plate/{well}_s{site}_w{channel}.tif`.

A template names the files of one image. It is a pattern in which all fields are filled in except
{channel} and {z}.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from unclump.core.text import natural_order
from unclump.io.files import is_system_file, is_zarr

WILDCARD = re.compile(r"\{([A-Za-z_]\w*)\}|\*")
TEMPLATE_WILDCARD = re.compile(r"\{(channel|z)\}|\*")  # other braces are literal there
JOINING_FIELDS = ("channel", "z")
WELL = r"(?:[A-Za-z]{1,2}(?: ?- ?)?\d{1,3}|[Rr]\d+[Cc]\d+)"
# MetaXpress ends each name with a GUID, which is ignored when names are matched.
GUID = re.compile(r"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}(?=\.\w+$)", re.IGNORECASE)
THUMBNAIL = re.compile(r"(?:^|[ ._-])thumb(?:nail)?s?\d*(?:\.\w+)?$", re.IGNORECASE)


Values = tuple[tuple[str, str], ...]  # each wildcard's name and text in turn. A * has no name


class Match(NamedTuple):
    path: Path
    values: Values

    @property
    def fields(self) -> dict[str, str]:
        return {name: text for name, text in self.values if name}

    @property
    def part(self) -> tuple[str, str]:
        """Its channel and plane, where the pattern has them."""
        return self.fields.get("channel", ""), self.fields.get("z", "")


def has_fields(text: str) -> bool:
    return any(match[1] for match in WILDCARD.finditer(text))


def is_template(text: str) -> bool:
    return any(f"{{{name}}}" in text for name in JOINING_FIELDS)


def without_guid(name: str) -> str:
    return GUID.sub("", name)


def without_parts(text: str) -> str:
    """A template without its fields and their labels: "A1_s1" for "A1_s1_w{channel}"."""
    if not is_template(text):
        return text
    channel = r"(?:[ ._-](?:w|c|ch)?|(?<=[\d}*])[cd])?\{channel\}"
    z, star = r"[ ._-]?(?:ZStep_|z|p)?\{z\}/?", r"(?:[ ._-]|(?<=\d)[a-z])?\*"
    return re.sub(f"{channel}|{z}|{star}", "", text, flags=re.IGNORECASE)


def matches(pattern: Path, wildcard: re.Pattern[str] = WILDCARD) -> list[Match]:
    """In natural order. {well} takes any text only where no file has a well's name there."""
    parts = [wildcard.split(part) for part in pattern.parts]
    found = list(_walk(Path(), parts, (), WELL))
    if not found and "{well}" in str(pattern):
        found = list(_walk(Path(), parts, (), ".+?"))
    if "ZStep_{z}" in str(pattern):  # MetaXpress puts its projection in ZStep_0
        found = [match for match in found if match.fields["z"] != "0"] or found
    return sorted(found, key=lambda match: natural_order(match.path))


def images_matching(pattern: Path, found: list[Match]) -> dict[str, dict[str, str]]:
    """The template of each image among the matches, and its other fields."""
    stars = [k for k, (name, _) in enumerate(found[0].values) if not name] if found else []
    kept = {k for k in stars if _varies_with_part(found, k)}
    images = {}
    for match in found:
        template = _template(pattern, match, kept)
        label = template if is_template(template) else match.path.as_posix()
        images[label] = {k: v for k, v in match.fields.items() if k not in JOINING_FIELDS}
    return images


def template_matches(template: Path) -> list[Match]:
    """The files of one image."""
    return matches(template, TEMPLATE_WILDCARD)


def _template(pattern: Path, match: Match, stars_to_keep: set[int]) -> str:
    texts = iter(
        f"{{{name}}}" if name in JOINING_FIELDS else "*" if k in stars_to_keep else text
        for k, (name, text) in enumerate(match.values)
    )
    return WILDCARD.sub(lambda _: next(texts), pattern.as_posix())


def _varies_with_part(found: list[Match], star: int) -> bool:
    """Whether the text of a *, such as a channel's number, tells the channel or the plane."""
    for axis in (0, 1):
        parts = defaultdict(set)
        for match in found:
            parts[match.values[star][1]].add(match.part[axis])
        if len(set.union(*parts.values())) > 1 and all(len(one) == 1 for one in parts.values()):
            return True
    return False


def _walk(folder: Path, parts: list[list[str]], values: Values, well: str) -> Iterator[Match]:
    """Each of the path's `parts` alternates between literal text and a wildcard's name."""
    if not parts:
        fields = {(name, text) for name, text in values if name}  # one that repeats must agree
        if len(fields) == len(dict(fields)) and (folder.is_file() or is_zarr(folder)):
            yield Match(folder, values)
        return
    first, *pieces = parts[0]
    if not pieces and (folder / first).exists():
        yield from _walk(folder / first, parts[1:], values, well)
        return
    names = [name or "" for name in pieces[::2]]
    expression = re.escape(first) + "".join(
        f"({well if name == 'well' else '.+?' if name else '.*'}){re.escape(text)}"
        for name, text in zip(names, pieces[1::2], strict=True)
    )
    wants_thumbnails = any("thumb" in text.lower() for text in parts[0][::2])
    for plain, real in _entries(folder, first, pieces[-1] if pieces else ""):
        if (match := re.fullmatch(expression, plain)) and (
            wants_thumbnails or not THUMBNAIL.search(plain)
        ):
            found = tuple(zip(names, match.groups(), strict=True))
            yield from _walk(folder / real, parts[1:], values + found, well)


def _entries(folder: Path, start: str, end: str) -> list[tuple[str, str]]:
    """Candidate names, without and with their GUID, by binary search on the start or the end."""
    if not folder.is_dir():
        return []
    listings = _listing(folder.resolve(), folder.stat().st_mtime_ns)
    candidates = (
        names[bisect_left(names, (text,)) : bisect_left(names, (text + chr(0x10FFFF),))]
        for names, text in zip(listings, (start, end[::-1]), strict=True)
    )
    return [(without_guid(real), real) for _, real in min(candidates, key=len)]


@lru_cache(maxsize=256)
def _listing(folder: Path, _changed: int) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Sorted by start and by end. Cached, or a plate's folder would be listed for each image."""
    names = [(without_guid(p.name), p.name) for p in folder.iterdir() if not is_system_file(p)]
    return sorted(names), sorted((plain[::-1], real) for plain, real in names)
