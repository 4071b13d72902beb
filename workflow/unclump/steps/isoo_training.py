"""Training an `isoo` model."""

import logging
from pathlib import Path

from unclump.errors import InputError
from unclump.isoo.model import Model
from unclump.isoo.plan import make_plan
from unclump.isoo.train import train
from unclump.nets.loop import Run
from unclump.steps.lessons import Lesson
from unclump.steps.training import train_and_save

log = logging.getLogger(__name__)


def fit(examples: Path, settings: Path, start: list[Path], code: str, card: Path) -> None:
    train_and_save(_learn, examples, settings, start, code, card)


def _learn(lesson: Lesson, run: Run) -> Model:
    if any(len(example.objects.outlined) < len(example.objects) for example in lesson.examples):
        raise InputError("isoo learns from outlines, but its training images have dots")
    plan = make_plan(lesson.training, lesson.settings)
    log.info("Objects are about %.0f pixels wide; the scale is %.2f", plan.diameter, plan.scale)
    return train(lesson.training, lesson.validation, plan, run)
