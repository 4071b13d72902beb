"""The digests of users' files, remembered so that a plate is read once and not at every start."""

import json
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from unclump.core.samples import FILE_COLUMNS, Sample
from unclump.io.files import content_digest, folder_digest, update_text
from unclump.project.paths import WORK

REMEMBERED = WORK / "digests.json"
READERS = 4
# A second change this soon after the first may get the same times, on a coarse file system.
SETTLED_AFTER_NS = 2 * 10**9


class Fingerprints:
    """A digest holds while the file's size, inode, and times of modification and change do.

    `cp -p` and `mv` can keep the size and the modification time, but not the others.
    """

    def __init__(self) -> None:
        self._of_this_run: dict[Path, str] = {}
        self._remembered: dict[str, list] = {}
        with suppress(OSError, ValueError):  # losing it costs only time
            self._remembered = json.loads(REMEMBERED.read_bytes())

    def added_to(
        self, samples: Iterable[Sample], columns: Sequence[str] = FILE_COLUMNS
    ) -> list[Sample]:
        """Each sample's name and given files, without all that could change for other reasons."""
        unwanted = set(FILE_COLUMNS) - set(columns)
        listed = [(s, {c: p for c, p in s.files.items() if c not in unwanted}) for s in samples]
        self._learn({path for _, files in listed for path in files.values()})
        return [
            Sample(
                name=sample.name,
                files=files,
                reading=sample.reading,
                complete=sample.complete and "annotation" in files,
                split=sample.split if "annotation" in files else "",
                fingerprints={column: self._of_this_run[path] for column, path in files.items()},
            )
            for sample, files in listed
        ]

    def _learn(self, paths: set[Path]) -> None:
        if not (new := list(paths - self._of_this_run.keys())):
            return
        pool = ThreadPoolExecutor(READERS)
        try:
            self._of_this_run |= zip(new, pool.map(self._digest, new), strict=True)
        finally:  # an interrupted start keeps what it has read
            pool.shutdown(cancel_futures=True)
            update_text(REMEMBERED, json.dumps(self._remembered, sort_keys=True))

    def _digest(self, path: Path) -> str:
        """The job that reads an unreadable file says what is wrong."""
        try:
            return folder_digest(path, self._of_file) if path.is_dir() else self._of_file(path)
        except OSError:
            return "unreadable"

    def _of_file(self, path: Path) -> str:
        status = path.stat()
        signs = [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]
        earlier_signs, digest = self._remembered.get(str(path), (None, ""))
        if earlier_signs != signs:
            settled = time.time_ns() - status.st_ctime_ns > SETTLED_AFTER_NS
            digest = content_digest(path)
            if settled:
                self._remembered[str(path)] = [signs, digest]
        return digest
