from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from unclump.core.samples import ReadOptions, Sample
from unclump.pipeline.reruns.records import store_samples
from unclump.pipeline.resources import jobs_at_once, megabytes


def test_a_volume_that_is_counted_in_parts_asks_for_no_memory_for_the_rest(in_empty_folder):
    with Path("a.tif").open("wb") as file:
        file.truncate(10**9)
    rows = [
        Sample(name="a", files={"image": "a.tif"}, reading=ReadOptions(stack=s))
        for s in ("volume", "max")
    ]
    manifest = [store_samples(rows)]
    assert megabytes(manifest, in_parts=True)[1:] == [60, 1000]
    assert megabytes(manifest)[1:] == [1000, 1000]


@pytest.mark.parametrize(
    ("images", "mb", "cores", "gb", "jobs"),
    [
        (12, 0.1, 8, 16, 1),
        (50, 0.1, 8, 16, 3),
        (96, 2, 8, 16, 8),
        (96, 2, 8, 4, 2),
        (9, 500, 8, 16, 1),
    ],
)
def test_images_are_shared_among_the_jobs_that_they_are_worth_and_that_fit(
    in_empty_folder, monkeypatch, images, mb, cores, gb, jobs
):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=gb * 1e9))
    with Path("a.tif").open("wb") as file:
        file.truncate(int(mb * 1e6))
    assert jobs_at_once([Sample(name="a", files={"image": "a.tif"})] * images, cores) == jobs
