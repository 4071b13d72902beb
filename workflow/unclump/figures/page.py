"""The parts of a plain HTML report. Every function takes text, and escapes it."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.3rem; margin-top: 3rem } h3 { font-size: 1.05rem; margin-top: 2rem }
figure { margin: 2rem 0 } img { width: 100% } figcaption { overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100%; font-size: 14px; margin-bottom: .6rem }
td, th { padding: .15rem .5rem; text-align: right; font-variant-numeric: tabular-nums }
td:first-child, th:first-child { text-align: left } .block { background: #eee }
.gallery { display: grid; grid-template-columns: repeat(4, 1fr); gap: .6rem; font-size: 13px }
.gallery figure { margin: 0 }
"""


def document(title: str, parts: Iterable[str]) -> str:
    """`parts` are already HTML."""
    head = f'<!doctype html><html lang="en"><meta charset="utf-8">{element("title", title)}'
    return "\n".join([head, f"<style>{STYLE}</style>", element("h1", title), *parts, "</html>\n"])


def element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def embedded(picture: Path, description: str) -> str:
    data = base64.b64encode(picture.read_bytes()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'


def link(target: Path, text: str) -> str:
    return f'<a href="{quote(target.as_posix())}">{escape(text)}</a>'


def gallery(pictures: Iterable[tuple[Path, str]]) -> str:
    """Each with its caption. They are linked, not embedded, since they are large."""
    figures = (
        f'<figure><a href="{url}"><img alt="" loading="lazy" src="{url}"></a>'
        f"{element('figcaption', name)}</figure>"
        for url, name in ((quote(path.as_posix()), caption) for path, caption in pictures)
    )
    return f'<div class="gallery">{"".join(figures)}</div>'


def table(rows: Sequence[Mapping[str, str]], columns: Sequence[str]) -> str:
    lines = ["".join(element("th", column.replace("_", " ")) for column in columns)]
    lines += ["".join(element("td", row[column]) for column in columns) for row in rows]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
