"""Training an `isoo` model."""

import logging
from pathlib import Path

from unclump.errors import InputError
from unclump.isoo.plan import make_plan
from unclump.isoo.train import train
from unclump.models import save_model
from unclump.steps.samples import read_lesson

log = logging.getLogger(__name__)


def fit(examples: Path, settings: Path, card: Path) -> None:
    lesson = read_lesson(examples, settings)
    if any(len(example.objects.outlined) < len(example.objects) for example in lesson.examples):
        raise InputError("isoo learns from outlines, but its training images have dots")
    plan = make_plan(lesson.training, lesson.settings)
    log.info("Objects are about %.0f pixels wide; the scale is %.2f", plan.diameter, plan.scale)
    model = train(lesson.training, lesson.validation, plan, lesson.settings.seed)
    save_model(card.parent, model, lesson.settings, lesson.sources)
