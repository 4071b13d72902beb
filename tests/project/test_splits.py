from pathlib import Path

import pytest

from unclump.core.samples import Sample, assign_splits, to_score
from unclump.pipeline.reruns.records import stable_batches


def rows(count, split="", prefix="image"):
    files = {"image": Path("a.tif"), "annotation": Path("a.csv")}
    return [Sample(name=f"{prefix}{k}", files=files, split=split) for k in range(count)]


def splits(samples):
    return {sample.name: sample.split for sample in assign_splits(samples)}


def test_added_rows_do_not_reshuffle_the_validation_images():
    before = splits(rows(50))
    assert 5 <= list(before.values()).count("validation") <= 15
    assert before.items() <= splits(rows(30, prefix="extra") + rows(50)[::-1]).items()


def test_few_images_give_strips_unless_the_user_named_validation_rows():
    assert set(splits(rows(3)).values()) == {"parts"}
    assert set(splits(rows(3) + rows(1, "validation", "v")).values()) == {"train", "validation"}


def test_scores_come_from_test_rows_or_else_validation_and_never_training():
    tests = rows(2, "test", "t")
    assert to_score(assign_splits(rows(50) + tests)) == tests
    assert {sample.split for sample in to_score(assign_splits(rows(50)))} == {"validation"}


def test_a_batch_keeps_its_members_when_rows_are_added(tmp_path):
    before = stable_batches(list("bdfhj"), 2, tmp_path / "ledger", lambda _: 1)
    after = stable_batches(list("abcdefhj"), 2, tmp_path / "ledger", lambda _: 3)
    assert after == [*before, ["a"], ["c"], ["e"]]


@pytest.mark.parametrize("jobs", [1, 2, 7])
def test_new_images_are_shared_evenly_among_the_jobs_that_run_together(tmp_path, jobs):
    for count in range(40):
        names = list(map(str, range(count)))
        batches = stable_batches(names, 5, tmp_path / f"{count}.json", lambda _: jobs)
        sizes = list(map(len, batches)) or [1]
        assert [name for batch in batches for name in batch] == names
        assert 0 < min(sizes) <= max(sizes) <= min(5, min(sizes) + 1)
        assert len(batches) == count or len(batches) % jobs == 0
        assert len(batches) < count / 5 + jobs
