from dataclasses import replace

import numpy as np
import pytest

from support import assert_same_objects, with_outlines
from unclump.core.examples import Example, TrainingSet
from unclump.core.objects import Objects
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.masks import mask_scores
from unclump.evaluation.points import point_scores
from unclump.imaging.scaling import rescale_points, resize
from unclump.methods.heatmap import HEATMAP
from unclump.methods.heatmap.train import train


def stained(seed, size=160):
    """Cells whose class shows in a second channel."""
    example = clumped_cells(seed, size)
    marked = np.random.default_rng(seed).random(len(example.objects)) < 0.5
    marker = sum(example.objects.mask(k) for k in np.flatnonzero(marked))
    image = np.dstack([example.image, example.image[..., 0] * (1 + marker)])
    return Example(image, replace(example.objects, classes=np.where(marked, "marked", "plain")))


def trained(examples, steps, run=None):
    dotted = [with_outlines(example, 0) for example in examples]
    return train(TrainingSet(dotted[1:], dotted[:1]), TrainingSettings(steps=steps), run or Run())


@pytest.fixture(scope="module")
def model():
    return trained([stained(seed) for seed in range(6)], 200)


def test_dots_alone_teach_positions_classes_and_outlines(model):
    truth, found = (example := stained(50, 256)).objects, model.predict(example.image)
    assert point_scores([(truth, found)], 3)["F1"] > 0.95
    assert (
        point_scores([(truth[truth.classes == "marked"], found[found.classes == "marked"])], 3)[
            "F1"
        ]
        > 0.9
    )
    assert mask_scores([(truth, found)])["object_F1"] > 0.85


def test_tiled_equals_whole(model):
    tiled = replace(model, plan=model.plan.model_copy(update={"tile": 40}))
    image = stained(51, 320).image
    assert_same_objects(tiled.predict(image), model.predict(image), pixels=1)


def test_a_few_steps_from_an_earlier_model_beat_as_many_from_scratch(model):
    examples, new = [stained(seed) for seed in range(10, 13)], stained(52)

    def f1(run):
        return point_scores([(new.objects, trained(examples, 4, run).predict(new.image))], 3)["F1"]

    assert f1(Run(start=model.export()[1])) > 0.9 > f1(Run())
    assert (
        HEATMAP.steps_for(TrainingSettings(start_from="earlier")) == HEATMAP.steps["default"] // 3
    )


def test_a_crowded_field_of_five_pixel_cells():
    def small(seed):
        example = clumped_cells(seed, 260)
        points = rescale_points(example.objects.points, (260, 260), (100, 100))
        return Example(resize(example.image, (100, 100)), Objects.of((100, 100), points))

    new = small(60)
    found = trained([small(seed) for seed in range(5)], 200).predict(new.image)
    assert point_scores([(new.objects, found)], 2)["F1"] > 0.9
