import os

import pytest

# Test processes run side by side, and threads that fight over cores are very slow.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# These start first, so that no process is left with one of them when the others are done.
LONGEST_FILES = ("test_paper.py", "test_reruns.py", "test_faults.py", "test_volumes.py")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (*LONGEST_FILES, item.path.name).index(item.path.name))


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
