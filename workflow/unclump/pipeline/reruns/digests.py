"""Digests of the code behind a step and of users' files, which tell a rerun what changed."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from unclump.core.samples import FILE_COLUMNS, Sample
from unclump.core.text import text_digest
from unclump.io.files import FileCache, content_digest, folder_digest
from unclump.methods import METHODS
from unclump.project.paths import WORK

PACKAGE = Path(__file__).resolve().parents[2]
IMPORT = re.compile(r"^ *from unclump\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)
READING_THREADS = 4
# How a job reports its progress changes none of its results.
NOT_DIGESTED = {"pipeline.events"}


@cache
def code_digest(*modules: str) -> str:
    """A digest of modules, such as "io.files", and all that they import from this package."""
    names = {name for module in modules for name in imported_by(module)} - NOT_DIGESTED
    return text_digest("".join(map(source_code, sorted(names))))[:16]


def imported_by(module: str) -> set[str]:
    """The module, and those of this package that it imports, directly or not."""
    seen = set()
    waiting = [module]
    while waiting:
        seen.add(name := waiting.pop())
        waiting += [other for other in direct_imports(name) if other not in seen]
    return seen


@cache
def direct_imports(module: str) -> list[str]:
    """What follows `import` may be a module too."""
    names = [f"methods.{name}" for name in METHODS] if module == "methods" else []
    for source, listed in IMPORT.findall(source_code(module)):
        names.append(source)
        if _path_of(source).is_dir():
            parts = (f"{source}.{name}" for name in re.findall(r"\w+", listed))
            names += [name for name in parts if _path_of(name).with_suffix(".py").exists()]
    return names


@cache
def source_code(module: str) -> str:
    path = _path_of(module)
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file.read_text(encoding="utf-8")


def _path_of(module: str) -> Path:
    return PACKAGE.joinpath(*module.split("."))


class FileDigests:
    """The SHA-256 of users' files. Each is read again only when its size or times change."""

    def __init__(self) -> None:
        self._digests: dict[Path, str] = {}
        self._cache = FileCache(WORK / "digests.json")

    def added_to(
        self, samples: Iterable[Sample], columns: Sequence[str] = FILE_COLUMNS
    ) -> list[Sample]:
        """The samples with their files' digests, and no field that a job does not depend on."""
        unwanted = set(FILE_COLUMNS) - set(columns)
        listed = [(s, {c: p for c, p in s.files.items() if c not in unwanted}) for s in samples]
        self._read({path for _, files in listed for path in files.values()})
        return [
            Sample(
                name=sample.name,
                files=files,
                reading=sample.reading,
                complete=sample.complete and "annotation" in files,
                split=sample.split if "annotation" in files else "",
                fingerprints={column: self._digests[path] for column, path in files.items()},
            )
            for sample, files in listed
        ]

    def _read(self, paths: set[Path]) -> None:
        if not (new := list(paths - self._digests.keys())):
            return
        pool = ThreadPoolExecutor(READING_THREADS)
        try:
            self._digests |= zip(new, pool.map(self._digest, new), strict=True)
        finally:  # an interrupted start keeps what it has read
            pool.shutdown(cancel_futures=True)
            self._cache.save()

    def _digest(self, path: Path) -> str:
        """An unreadable file is reported later, by the job that needs it."""
        try:
            return folder_digest(path, self._of_file) if path.is_dir() else self._of_file(path)
        except OSError:
            return "unreadable"

    def _of_file(self, path: Path) -> str:
        return self._cache.of(path, content_digest)
