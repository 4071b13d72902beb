import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import SHARED, needs_shared, write
from unclump.core.errors import InputError, Problems
from unclump.datasets.download import fetch
from unclump.datasets.registry import PublicDataset, public_datasets
from unclump.io.examples import read_example
from unclump.io.files import content_digest
from unclump.io.tables.sheets import read_sheet
from unclump.pipeline.steps.datasets import make_sheet
from unclump.quality.completeness import find_gaps

FILES = {"a/1.txt": "one", "a/2.txt": "two"}


def archive_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in {**files, "a/unwanted.bin": "x" * 999}.items():
            member = tarfile.TarInfo(f"repo-123/data set/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


GOOD = archive_of(FILES)
# What the server sends for each path, and the length that it promises.
REPLIES = {
    "/good": (GOOD, len(GOOD)),
    "/cut": (GOOD[:90], len(GOOD)),
    "/cut-silently": (GOOD[:90], None),
    "/changed": (archive_of(FILES | {"a/2.txt": "too"}), None),
    "/incomplete": (archive_of({"a/1.txt": "one"}), None),
    "/a-web-page": (b"<html>Sign in</html>", None),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, length = REPLIES.get(self.path, (b"", 0))
        self.send_response(200 if self.path in REPLIES else 404)
        if length is not None:
            self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def entry_at(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, text in FILES.items():
        write(tmp_path / "mirror/toy" / name, text)
    fields = {"name": "toy", "title": "", "credit": "", "terms": "", "test": []}
    fields |= {"folder": "data set", "files": ["a/*.txt"]}
    fields["sha256"] = content_digest(tmp_path / "mirror/toy")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield lambda path, **more: PublicDataset(url=address + path, **fields, **more)
        server.shutdown()


def test_a_download_and_a_mirror_give_the_same_files(tmp_path, entry_at):
    fetch(entry_at("/good", archive_sha256=hashlib.sha256(GOOD).hexdigest()), tmp_path / "one")
    fetch(entry_at("/missing"), tmp_path / "two", mirror=tmp_path / "mirror")
    for folder in (tmp_path / "one", tmp_path / "two"):
        assert {f"a/{path.name}": path.read_text() for path in folder.glob("*/*")} == FILES


@pytest.mark.parametrize("path", ["/missing", *list(REPLIES)[1:]])
def test_a_bad_download_leaves_nothing(tmp_path, entry_at, path):
    with pytest.raises(InputError, match=path):
        fetch(entry_at(path), tmp_path / "downloads/toy")
    assert not list((tmp_path / "downloads").iterdir())


def test_a_wrong_archive_or_a_changed_mirror_leaves_nothing(tmp_path, entry_at):
    with pytest.raises(InputError, match="SHA256"):
        fetch(entry_at("/good", archive_sha256="0" * 64), tmp_path / "downloads/toy")
    write(tmp_path / "mirror/toy/a/1.txt", "won")
    with pytest.raises(InputError, match="differ"):
        fetch(entry_at("/good"), tmp_path / "downloads/toy", mirror=tmp_path / "mirror")
    assert not list((tmp_path / "downloads").iterdir())


@needs_shared
@pytest.mark.parametrize(
    ("name", "train", "test"),
    [
        ("hela", (11, 1073), (11, 1155)),  # one of its dots is saved twice
        ("bm_graz", (8, 3153), (3, 1052)),
        ("dsb2018", (12, 756), (12, 599)),
        ("isbi2015", (8, 320), (9, 449)),
        ("isbi2014", (45, 270), (90, 540)),
        ("bbbc010_by_treatment", (24, 345), (24, 336)),
        ("monuseg", (4, 2214), (4, 2081)),
        ("usiigaci", (6, 330), (5, 325)),
        ("vgg_cells", (16, 2821), (16, 2771)),
        ("adipocytes", (8, 1445), (16, 2334)),
        ("brca_m2c", (10, 2308), (8, 2546)),
    ],
)
def test_each_public_set_has_its_published_images_and_objects(tmp_path, name, train, test):
    fetch(public_datasets()[name], tmp_path / "source", mirror=SHARED / "data")
    make_sheet(name, [tmp_path / "source"], tmp_path / "set/samples.csv")
    problems = Problems()
    samples = read_sheet(tmp_path / "set/samples.csv", problems)
    assert not problems
    for split, expected in (("train", train), ("test", test)):
        examples = [read_example(sample) for sample in samples if sample.split == split]
        assert (len(examples), sum(len(e.objects) for e in examples)) == expected
        assert split == "test" or not find_gaps(examples)
        if name == "isbi2015" and split == "train":
            assert sum(e.uncertain.sum() for e in examples) == 92
