"""Fetching a public dataset. Its folder appears only once every byte has been checked."""

import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import pooch

from unclump.core.errors import InputError
from unclump.datasets.registry import PublicDataset
from unclump.io.files import content_digest, files_under

Files = Iterator[tuple[str, IO[bytes]]]

TIMEOUT_SECONDS = 60


def fetch(entry: PublicDataset, target: Path, mirror: Path | None = None) -> None:
    """Take the entry's files from its address, or from its folder in `mirror`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        staged = Path(scratch) / "files"
        staged.mkdir()
        origin = mirror / entry.name if mirror else entry.url
        try:
            files = _mirrored(origin) if isinstance(origin, Path) else _downloaded(entry, scratch)
            for name, content in files:
                if entry.takes(name):
                    (staged / name).parent.mkdir(parents=True, exist_ok=True)
                    (staged / name).write_bytes(content.read())
        except (OSError, ValueError, EOFError, tarfile.TarError) as error:
            raise InputError(
                f"{origin}: could not be fetched ({error}); try again, or name a folder that holds"
                f" '{entry.name}' with --config mirror=FOLDER"
            ) from error
        if content_digest(staged) != entry.sha256:
            raise InputError(f"{origin}: its files differ from the {entry.name} that was published")
        shutil.rmtree(target, ignore_errors=True)
        staged.rename(target)


def _mirrored(folder: Path) -> Files:
    for path in files_under(folder):
        with path.open("rb") as content:
            yield path.relative_to(folder).as_posix(), content


def _downloaded(entry: PublicDataset, scratch: str) -> Files:
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    path = pooch.retrieve(
        entry.url, entry.archive_sha256, "archive", scratch, downloader=downloader
    )
    with tarfile.open(path, "r|gz") as archive:
        for member in archive:
            below_top = PurePosixPath(*PurePosixPath(member.name).parts[1:])
            wanted = below_top.is_relative_to(entry.folder) and ".." not in below_top.parts
            if wanted and member.isfile() and (content := archive.extractfile(member)):
                yield str(below_top.relative_to(entry.folder)), content
