"""Interruption, and as much of the GPU path as a CPU can run."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from unclump.datasets.demo import overlapping_leaves
from unclump.errors import InputError
from unclump.isoo.network import Network
from unclump.isoo.plan import make_plan
from unclump.isoo.train import train
from unclump.nets import devices, loop
from unclump.nets.tiling import input_tiles, outputs_by_tile
from unclump.settings import TrainingSettings
from unclump.steps import training

EXAMPLES = [overlapping_leaves(seed, 128) for seed in range(2)]
PLAN = make_plan(EXAMPLES, TrainingSettings(steps=6, scale=0.4)).model_copy(
    update={"batch": 2, "thresholds": "otsu"}
)


def weights_after(run):
    return train(EXAMPLES, [], PLAN, run).export()[1]


def test_an_interrupted_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    run = loop.Run(seed=3, checkpoint=tmp_path / "checkpoint")
    unbroken, saved = weights_after(replace(run, checkpoint=None)), []

    def save_and_die(path, network, optimiser, step):
        real_save(path, network, optimiser, step)
        saved.append(step)
        raise KeyboardInterrupt

    real_save = loop.save_checkpoint
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(loop, "save_checkpoint", save_and_die)
        for _ in range(3):
            with pytest.raises(KeyboardInterrupt):
                weights_after(run)
    assert saved == [1, 2, 3]
    np.testing.assert_equal(weights_after(run), unbroken)


def test_a_checkpoint_belongs_to_one_set_of_data_settings_and_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lesson = training.Lesson(TrainingSettings(), [], [], [], None)
    monkeypatch.setattr(training, "read_lesson", lambda *_: lesson)
    monkeypatch.setattr(training, "save_model", lambda *_: None)
    files, paths = (tmp_path / "examples", tmp_path / "settings"), []
    for *contents, code in ["abc", "Xbc", "aXc", "abX", "abc"]:
        for file, content in zip(files, contents, strict=True):
            file.write_text(content)
        training.train_and_save(
            lambda _, run: paths.append(run.checkpoint), *files, [], code, tmp_path / "m/card"
        )
    assert len(set(paths)) == 4 and paths[0] == paths[-1]


def test_drawing_ahead_gives_the_same_batches_in_order():
    def run(workers):
        batches = loop.drawn(lambda _, rng: rng.random(), range(3, 20), 1, workers)
        return [(step, batch, rng.random()) for step, batch, rng in batches]

    assert run(3) == run(0)


def test_mixed_precision_trains_to_nearly_the_same_weights(monkeypatch):
    full = weights_after(loop.Run())
    monkeypatch.setattr(devices, "_has_bfloat16", lambda _: True)
    mixed, name = weights_after(loop.Run()), "volumes.weight"
    assert mixed[name].dtype == np.float32 and 0 < np.abs(mixed[name] - full[name]).mean() < 0.005


def test_batched_tiles_equal_single_ones():
    network, image = (
        Network(3, PLAN).eval(),
        np.float32(np.random.default_rng(0).random((80, 900, 3))),
    )
    inputs = list(input_tiles(image, (40, 450), PLAN.architecture, 48, margin=0))
    with torch.inference_mode():
        single, batched = (list(outputs_by_tile(network, inputs, count)) for count in (1, 3))
    assert [tile for tile, _ in batched] == [tile for tile, _ in inputs]
    torch.testing.assert_close([o for _, o in batched], [o for _, o in single])


def test_a_promised_gpu_that_is_missing_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.best_device().type == "cpu"
    monkeypatch.setenv("UNCLUMP_DEVICE", "cuda")
    with pytest.raises(InputError, match="promised a GPU"):
        devices.best_device()
