"""Training a `heatmap` model."""

import logging
from pathlib import Path

from unclump.heatmap.model import Model
from unclump.heatmap.plan import make_plan
from unclump.heatmap.train import train
from unclump.nets.loop import Run
from unclump.steps.lessons import Lesson
from unclump.steps.training import train_and_save

log = logging.getLogger(__name__)


def fit(examples: Path, settings: Path, start: list[Path], code: str, card: Path) -> None:
    train_and_save(_learn, examples, settings, start, code, card)


def _learn(lesson: Lesson, run: Run) -> Model:
    plan = make_plan(lesson.training, lesson.settings)
    log.info(
        "The cells' cores are about %.0f pixels wide; the scale is %.2f", plan.diameter, plan.scale
    )
    return train(lesson.training, lesson.validation, plan, run)
