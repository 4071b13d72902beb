"""What image files' names say: their channel, plane and well, and which image an annotation means.

One rule joins files into an image: their names differ only in a channel, and perhaps a plane.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from glob import escape
from os.path import commonprefix
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from unicodedata import normalize

from unclump.core.errors import InputError
from unclump.core.text import plain_well
from unclump.io.images.patterns import is_template, without_guid

_WORD = r"(?<![a-z])"
_WELL = r"(?P<well>[A-Z]{1,2}\d{1,2})"
_CYTATION = (
    rf"{_WELL}(?:ROI\d+)?_(?P<read>-?\d+)_(?P<channel_number>\d+)_(?P<site>\d+)(?:Z\d+)?"
    r"_(?P<channel>[^/]+)_(?P<t>\d{3,})"
)
_INCUCYTE = (
    r"(?:(?P<plate>[^/]+?)[ _-])??"
    r"(?:(?P<channel>(?i:phase|green|red|orange|nir|gfp|rfp|brightfield))_)?"
    rf"{_WELL}_(?P<site>\d+)_(?P<time>\d+d\d+h\d+m|\d{{4}}y\d\dm\d\dd_\d\dh\d\dm)"
)
# The columns in the names that plate imagers write. Each matches the end of a path.
IMAGERS = {
    imager: rf"(?:^|(?<=/)){name}\.\w+$"
    for imager, name in {
        "Opera or Operetta": (
            r"(?P<well>r\d\dc\d\d)f(?P<site>\d+)p\d+-ch\d+(?:sk|t)(?P<t>\d+)(?:fk\d+fl\d+)?"
        ),
        "Cytation": _CYTATION,
        "Incucyte": _INCUCYTE,
        "ImageXpress": (
            r"(?:TimePoint_(?P<t>\d+)/)?(?:ZStep_\d+/)?(?:(?P<plate>[^/]+)_)?"
            rf"{_WELL}(?=_[sw])(?:_s(?P<site>\d+))?(?:_w\d)?"
        ),
    }.items()
}
# How a channel is written in a name: ch00 or Channel 1; _w1 or _w2FITC; Z01C02 or f00d1.
CHANNEL_LABELS = (
    IMAGERS["Cytation"],  # these two give the channel no label, but a fixed place
    IMAGERS["Incucyte"],
    rf"(?i){_WORD}(?:channel|chan|ch)[ _-]?(?P<channel>\d+)",
    r"_w(?P<channel>\d(?:\d{3}|[A-Za-z]{2})[^_/.]*|\d(?!\d))",
    rf"(?i)(?:{_WORD}(?:xy|[a-qs-z])\d\d+(?=c)|f\d\d+(?=d))(?P<label>[cd])(?P<channel>\d\d?)(?!\d)",
)
# These may be wells, days, weeks or conditions instead, so they are only suggested.
AMBIGUOUS_LABELS = (
    rf"(?i){_WORD}(?<!r\d)(?<!r\d\d)[cdw](?P<channel>\d\d?)(?!\d)",
    rf"(?i){_WORD}(?P<channel>dapi|hoechst|e?[gyrc]fp|fitc|tritc|cy\d|mcherry|te?xa?s? ?red"
    r"|(?:af|alexa ?)\d{3}|bright ?field|bf|phase|dic|trans|red|green|blue)(?![a-z\d])",
)
PLANE = re.compile(rf"(?i)({_WORD}z|ZStep_|(?<=f\d\d)p(?=\d+-ch)|(?<=f\d\d\d)p(?=\d+-ch))\d+")
WELL = re.compile(r"(?<![^ _/-])[A-P](?:0[1-9]|1\d|2[0-4])(?!\d)")
SITE = re.compile(rf"(?i){_WORD}[sf](\d+)")
PLACEHOLDER = re.compile(r"(\{channel\}|\{z\}|\*|/)")
# The name that a merge of tiles was made from, and then the word that marks it as a merge.
STITCHED = re.compile(r"(?i)(.+?)[ ._-]+(?:merged?|merging|stitch(?:ed|ing)?|fused)(?![a-z]).*")
A_TILE = "a tile of a merged image"


class ChannelFile(NamedTuple):
    """A file's `name`, its `channel`, and its name with {channel} in the channel's place."""

    name: str
    channel: str
    template: str


def channel_templates(
    names: Collection[str], labels: Iterable[str] = CHANNEL_LABELS, min_files: int = 2
) -> dict[str, str]:
    """The template of each file that is one channel or plane of an image.

    A label is taken for a channel's only if that joins some of the files, or they are a plate
    imager's. Another number in the names may change with the channel, if each channel has
    `min_files` files that show it.
    """
    templates: dict[str, str] = {}
    for label in labels:
        alike = defaultdict(list)
        for name in names:
            if name not in templates and (file := _channel_file(name, label)):
                alike[re.sub(r"\d+", "0", file.template)].append(file)
        files = [file for group in alike.values() for file in _with_stars(group, min_files)]
        joined = _with_planes({file.name: file.template for file in files})
        joins_some = len(set(joined.values())) < len({file[1:] for file in files})
        if joins_some or all(imager_columns(file.name)[0] for file in files):
            templates |= joined
    # MetaXpress writes no channel if there is only one, but its planes are unmistakable.
    planes = {name: without_guid(name) for name in names if "ZStep_" in name}
    return {name: t for name, t in _with_planes(planes).items() if is_template(t)} | templates


def suggest_pattern(names: Collection[str]) -> str | None:
    """A pattern that would join these files, if their names may differ only in a channel."""
    in_row_c = {re.sub(rf"(?i){_WORD}[be](?=\d)", "c", name).lower() for name in names}
    has_wells = len(in_row_c) < len(names)  # beside B01, C01 is a well
    labels = *CHANNEL_LABELS, *(AMBIGUOUS_LABELS[1:] if has_wells else AMBIGUOUS_LABELS)
    templates = channel_templates(names, labels, min_files=1)
    joins_some = len(set(templates.values())) < len(templates)
    return _common_pattern(list(templates.values())) if joins_some else None


def imager_columns(name: str) -> tuple[str, dict[str, str]]:
    """The plate imager that writes such names, and the columns in this one. Both may be empty."""
    for imager, expression in IMAGERS.items():
        if match := re.search(expression, without_guid(name)):
            columns = {k: v for k, v in match.groupdict().items() if v and "channel" not in k}
            well = columns["well"]  # Opera's r02c03 is B03
            return imager, columns | {"well": plain_well(well) if well[0] == "r" else well}
    return "", {}


def well_and_site(template: str) -> dict[str, str]:
    """Each is given only if the name holds just one."""
    found = {"well": WELL.findall(template), "site": SITE.findall(WELL.sub("", template))}
    return {column: texts[0] for column, texts in found.items() if len(set(texts)) == 1}


def without_channel(name: str) -> str:
    """The name without a channel at its end, such as "_ch1" or "_dapi"."""
    for label in (*CHANNEL_LABELS, *AMBIGUOUS_LABELS):
        if end := re.search(f"{label}$", name):
            return name[: end.start("label" if "label" in end.groupdict() else 0)].rstrip(" ._-")
    return name


def _channel_file(name: str, label: str) -> ChannelFile | None:
    """The label's last match is the channel. A folder's name may repeat it."""
    template = without_guid(name)
    found = [match for match in re.finditer(label, template) if match["channel"]]
    for match in reversed(found):
        for group, field in (("channel", "{channel}"), ("channel_number", "*")):
            if match[0] == found[-1][0] and group in match.groupdict():
                template = template[: match.start(group)] + field + template[match.end(group) :]
    return ChannelFile(name, found[-1]["channel"], template) if found else None


def _with_stars(files: list[ChannelFile], min_files: int) -> list[ChannelFile]:
    """A number that changes only with the channel, such as its exposure's, becomes a *."""
    rows = [re.split(r"(\d+)", file.template) for file in files]
    channels = [file.channel for file in files]
    if min(Counter(channels).values()) < min_files:
        return files
    for k in range(1, len(rows[0]), 2):
        numbers = [row[k] for row in rows]
        follows_channel = len(set(zip(channels, numbers, strict=True))) == len(set(channels))
        if follows_channel and len(set(numbers)) > 1:
            for row in rows:
                row[k] = "*"
    return [file._replace(template="".join(row)) for file, row in zip(files, rows, strict=True)]


def _with_planes(templates: dict[str, str]) -> dict[str, str]:
    """With {z} in place of the plane, if that joins some of them."""
    stacks = {template: PLANE.sub(r"\1{z}", template) for template in set(templates.values())}
    has_planes = len(set(stacks.values())) < len(stacks)
    return {name: stacks[one] for name, one in templates.items()} if has_planes else templates


def _common_pattern(templates: list[str]) -> str:
    """A pattern with a * wherever the templates differ, of those laid out like the first."""
    first, *others = map(PLACEHOLDER.split, templates)
    alike = [first, *(pieces for pieces in others if pieces[1::2] == first[1::2])]
    return "".join(map(_common_text, zip(*alike, strict=True)))


def _common_text(texts: tuple[str, ...]) -> str:
    if len(set(texts)) == 1:
        return texts[0]
    start = commonprefix(texts).rstrip("0123456789")
    end = commonprefix([text[len(start) :][::-1] for text in texts])[::-1]
    return f"{start}*{end.lstrip('0123456789')}"


IMAGE_ENDING = re.compile(
    r"(\.ome)?\.(tiff?|png|jpe?g|p[gp]m|bmp|czi|nd2|lif|oi[br]|vsi|ims|svs|ndpi|lsm|stk|zarr)\b",
    re.IGNORECASE,
)
# What Fiji adds to the title of a projection, a channel or a mask, and what Label Studio and
# Roboflow add to an upload.
TOOL_AFFIXES = re.compile(
    r"^((max|min|avg|sum|std|med|dup)_|c\d-|mask of |[0-9a-f]{8}-)+|_(png|jpe?g|tiff?)\.rf\.\w+$"
)


def choose_image(listed: Sequence[str], path: Path, name: str | None) -> int:
    """Which of the images that the annotation file `path` lists is `name`.

    With no name, the file must list only one.
    """
    if name is None:
        if len(listed) > 1:
            raise InputError(f"{path}: describes {len(listed)} images; say which with image=NAME")
        return 0
    scores = [name_similarity(name, other) for other in listed]
    if not any(scores):
        some = ", ".join(listed[:3]) + (", …" if len(listed) > 3 else "")
        raise InputError(
            f"{path}: lists no image named {name}, only {some};"
            " if the image was renamed, correct its name in this file"
        )
    if scores.count(max(scores)) > 1:
        raise InputError(f"{path}: lists several images named {name}")
    return scores.index(max(scores))


def name_similarity(name: str, listed: str) -> int:
    """0 for another image. Otherwise, higher the more of their suffixes and folders agree."""
    (stem, *rest), (listed_stem, *listed_rest) = _parts_from_end(name), _parts_from_end(listed)
    pattern = re.sub(r"\{\w+\}", "*", escape(stem))  # an image may be a file for each {channel}
    if fnmatchcase(listed_stem, pattern):
        return 2 + len(commonprefix([rest, listed_rest]))
    return int(fnmatchcase(TOOL_AFFIXES.sub("", listed_stem), pattern))


def _parts_from_end(text: str) -> list[str]:
    """The stem, the ending, and the folders from the innermost."""
    file = PureWindowsPath(normalize("NFC", text).lower())  # which splits at either kind of slash
    ending = IMAGE_ENDING.search(file.name)
    stem = file.name[: ending.start()] if ending else file.name
    return [stem.lstrip("0"), file.name[len(stem) :], *reversed(file.parent.parts)]
