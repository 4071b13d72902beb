"""What the training steps of the network methods share."""

from collections.abc import Callable
from pathlib import Path

from safetensors.numpy import load_file

from unclump.card import WEIGHTS, read_card
from unclump.models import Model, save_model
from unclump.nets.loop import Run
from unclump.steps.batches import model_folder
from unclump.steps.lessons import Lesson, read_lesson


def train_and_save(
    learn: Callable[[Lesson, Run], Model],
    examples: Path,
    settings: Path,
    start: list[Path],
    card: Path,
) -> None:
    """`start` holds the earlier model to go on from, if there is one."""
    lesson = read_lesson(examples, settings)
    sources, weights = lesson.sources, {}
    for folder in map(model_folder, start):
        # What the earlier model saw, this one has seen, and must not be scored on.
        sources = sources + [s for s in read_card(folder).training if s not in sources]
        weights = load_file(folder / WEIGHTS)
    model = learn(lesson, Run(lesson.settings.seed, weights))
    save_model(card.parent, model, lesson.settings, sources, lesson.pixel_size_um)
