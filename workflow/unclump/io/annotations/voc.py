"""Pascal VOC's XML, as labelImg, CVAT and Roboflow write it. Each box is a dot at its centre."""

from pathlib import Path
from xml.etree.ElementTree import Element

from unclump.core.errors import InputError, Problems
from unclump.io.annotations.marks import Drawing, Mark, check_shape, raise_first
from unclump.io.annotations.naming import choose_image
from unclump.io.images.facts import ImageFacts
from unclump.io.tables.delimited import parse_number


def is_voc(root: Element) -> bool:
    return root.tag == "annotation" and any(
        root.find(part) is not None for part in ("size/width", "object/bndbox")
    )


def images_in_voc(root: Element) -> list[str]:
    return [name] if (name := root.findtext("filename", "").strip()) else []


def read_voc(root: Element, path: Path, facts: ImageFacts) -> Drawing:
    if listed := images_in_voc(root):
        choose_image(listed, path, facts.name)
    height, width = (round(float(root.findtext(f"size/{s}") or 0)) for s in ("height", "width"))
    shape = (height, width) if height and width else None  # some tools write 0
    if shape:
        check_shape(path, shape, facts.shape)
    problems, marks = Problems(), []
    for number, entry in enumerate(root.findall("object"), 1):
        with problems.gathering(f"{path}, object {number}"):
            marks.append(Mark(f"object {number}", _centre(entry), entry.findtext("name", "")))
    raise_first(problems, path)
    return Drawing(marks, shape)


def _centre(entry: Element) -> tuple[float, float]:
    """Counted from the image's corner. Tools that count from 1 differ by half a pixel."""
    if (box := entry.find("bndbox")) is None:
        raise InputError("has no box (bndbox); export other shapes as COCO")
    left, top, right, bottom = (
        parse_number(box.findtext(side, "").strip(), side)
        for side in ("xmin", "ymin", "xmax", "ymax")
    )
    return (left + right) / 2 - 0.5, (top + bottom) / 2 - 0.5
