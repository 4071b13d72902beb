"""A fingerprint of the code behind a step, so that a rule reruns when that code changes."""

import re
from functools import cache
from pathlib import Path

from unclump.io.files import text_digest

PACKAGE = Path(__file__).resolve().parents[1]


@cache
def code_digest(*modules: str, ignoring: tuple[str, ...] = ()) -> str:
    """A digest of modules, such as "steps.tables", and all that they import from this package."""
    names = sorted({name for module in modules for name in imported_by(module)})
    sources = [_source(name) for name in names if not name.startswith(ignoring)]
    return text_digest("".join(sources))[:16]


def imported_by(module: str) -> set[str]:
    seen, waiting = set(), [module]
    while waiting:
        seen.add(name := waiting.pop())
        imports = re.findall(r"^\s*from unclump\.([\w.]+) import", _source(name), re.MULTILINE)
        waiting += [other for other in imports if other not in seen]
    return seen


@cache
def _source(module: str) -> str:
    return PACKAGE.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
