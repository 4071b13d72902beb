from pathlib import Path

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
    before = stable_batches(list("bdfhj"), 2, tmp_path / "ledger")
    assert stable_batches(list("abcdefhj"), 2, tmp_path / "ledger") == [*before, ["a", "c"], ["e"]]
