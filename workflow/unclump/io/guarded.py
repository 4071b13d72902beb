"""Writing into folders where users also save their own work."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from unclump.core.text import text_digest
from unclump.io.files import content_digest, replacing

log = logging.getLogger(__name__)

LEDGERS = ".unclump"


class GuardedFolder:
    """Replaces a file only if it is still exactly what unclump wrote, and no sheet uses it.

    Each writer lists what it wrote in a ledger of its own, so that jobs can run side by side.
    """

    def __init__(self, folder: Path, writer: str, in_use: Iterable[Path] = ()) -> None:
        self.folder = folder
        self.ledger = folder / LEDGERS / f"{writer}.written"
        ledgers = self.ledger.parent.glob("*.written")
        self.ours = {line for path in ledgers for line in path.read_text().split()}
        self.in_use = {path.resolve() for path in in_use}
        self.wanted: list[Path] = []

    @property
    def spared(self) -> list[Path]:
        """Those of the files that were to be written that a sheet names."""
        return [path for path in self.wanted if self.in_use and path.resolve() in self.in_use]

    def write(self, name: str, save: Callable[[Path], object]) -> None:
        path = self.folder / name
        self.wanted.append(path)
        if path.exists() and not self._is_ours(path):
            log.warning(
                "Kept %s, which was edited or is in a sheet; move it to get a new one", path
            )
            return
        self.ledger.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            save(partial)
            with self.ledger.open("a") as ledger:  # first, so that a kill cannot disown the file
                ledger.write(f"{_entry(name, partial)}\n")

    def remove(self, name: str) -> None:
        """Remove a file that is no longer wanted, if it is our own."""
        if (path := self.folder / name).is_file() and self._is_ours(path):
            path.unlink()

    def keep_only(self, names: set[str]) -> None:
        for path in list(self.folder.glob("*")):
            if path.name not in names:
                self.remove(path.name)

    def _is_ours(self, path: Path) -> bool:
        return path.resolve() not in self.in_use and _entry(path.name, path) in self.ours


def _entry(name: str, content: Path) -> str:
    return text_digest(name + content_digest(content))[:20]
