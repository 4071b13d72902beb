"""Writing into folders where users also save their own work."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from unclump.io.files import content_digest, replacing, text_digest

log = logging.getLogger(__name__)

LEDGERS = ".unclump"


class GuardedFolder:
    """Replaces a file only if it is still exactly what unclump wrote, and no sheet uses it.

    Each writer lists what it wrote in a ledger of its own, so that jobs can run side by side.
    """

    def __init__(self, folder: Path, writer: str, in_use: Iterable[Path] = ()) -> None:
        self.folder, self.ledger = folder, folder / LEDGERS / f"{writer}.written"
        self.ledger.parent.mkdir(parents=True, exist_ok=True)
        self.ours = {
            line for p in self.ledger.parent.glob("*.written") for line in p.read_text().split()
        }
        self.in_use = {path.resolve() for path in in_use}

    def write(self, name: str, save: Callable[[Path], object]) -> None:
        path = self.folder / name
        if path.exists() and not self._is_ours(path):
            log.warning(
                "Kept %s, which was edited or is in a sheet; move it to get a new one", path
            )
            return
        with replacing(path) as partial:
            save(partial)
            with self.ledger.open("a") as ledger:  # first, so that a kill cannot disown the file
                ledger.write(f"{_entry(name, partial)}\n")

    def keep_only(self, names: set[str]) -> None:
        """Remove our own files that are no longer wanted."""
        for path in self.folder.iterdir():
            if path.name not in names and path.is_file() and self._is_ours(path):
                path.unlink()

    def _is_ours(self, path: Path) -> bool:
        return path.resolve() not in self.in_use and _entry(path.name, path) in self.ours


def _entry(name: str, content: Path) -> str:
    return text_digest(name + content_digest(content))[:20]
