"""What the training steps of the network methods share."""

import shutil
from collections.abc import Callable
from pathlib import Path

from safetensors.numpy import load_file

from unclump.card import WEIGHTS, read_card
from unclump.io.files import content_digest, text_digest
from unclump.models import Model, save_model
from unclump.nets.devices import best_device
from unclump.nets.loop import Run
from unclump.steps.batches import model_folder
from unclump.steps.lessons import Lesson, read_lesson

CHECKPOINTS = Path("results/work/checkpoints")


def train_and_save(
    learn: Callable[[Lesson, Run], Model],
    examples: Path,
    settings: Path,
    start: list[Path],
    code: str,
    card: Path,
) -> None:
    """`start` holds the earlier model to go on from, if any. `code` is a digest of the method's."""
    best_device()  # a missing GPU is reported before anything is read
    lesson = read_lesson(examples, settings)
    sources, weights = lesson.sources, {}
    for folder in map(model_folder, start):
        # What the earlier model saw, this one has seen, and must not be scored on.
        sources = sources + [s for s in read_card(folder).training if s not in sources]
        weights = load_file(folder / WEIGHTS)
    # Not an output, since Snakemake deletes a failed job's. Named for all that shapes the run.
    key = text_digest(" ".join([code, *map(content_digest, (examples, settings, *start))]))
    checkpoints = CHECKPOINTS / card.parent.name
    model = learn(
        lesson, Run(lesson.settings.seed, weights, checkpoints / f"{key[:16]}.safetensors")
    )
    save_model(card.parent, model, lesson.settings, sources, lesson.pixel_size_um)
    shutil.rmtree(checkpoints, ignore_errors=True)
