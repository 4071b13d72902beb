"""Quick rounds of training, each of which goes on from the last."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from unclump.core.card import CellSizeEstimate, ImageFeatures
from unclump.core.errors import InputError
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.runs import Progress, TrainingRun
from unclump.core.samples import Sample, assign_splits
from unclump.core.settings import TrainingSettings
from unclump.core.text import natural_order
from unclump.evaluation.points import point_scores
from unclump.io.examples import read_annotated_part
from unclump.io.images.loading import detection_image, load_image
from unclump.io.model_folders import CARD, read_card
from unclump.models import Model, load
from unclump.project.paths import MODELS, RESULTS
from unclump.training.fitting import fit
from unclump.training.leakage import image_record
from unclump.training.sets import checked_images
from unclump.viewer.workspace import Workspace

QUICK_MODELS = RESULTS / "quick_models"
STEPS = 100
LATER_SHARE = 0.35  # of those, in a round that goes on from an earlier one
MOST_EARLIER_ROUNDS = 10
BY_THE_BASE = "The pretrained base found them. Press Correct, fix its errors, and press Finished"
UNSURE = "Warning: the base is unsure of these cells. Click a few images, and press Train"


class Round(NamedTuple):
    """A model, and the examples that it did not learn from, which are of this `kind`."""

    model: Model
    unseen: list[Example]
    kind: Literal["test", "held-out"]

    def accuracy(self) -> str:
        """A sentence on the unseen cells, or nothing if there are none."""
        pairs = []
        for example in self.unseen:
            sized = self.model.at_pixel_size(example.pixel_size_um, example.z_step_um)
            pairs.append((example.truth, sized.predict(example.image).inside(example.region)))
        if not sum(len(truth) for truth, _ in pairs):
            return ""
        scores = point_scores(pairs, self.model.plan.diameter / 2)
        caveat = "" if self.kind == "test" else " (optimistic)"
        true, found, f1 = (scores[name] for name in ("true", "found", "F1"))
        return f"On {true} {self.kind} cells it finds {found}, with an F1 of {f1:.2f}{caveat}"


def latest_model(name: str) -> Path | None:
    """The folder of the workflow's model or the window's, whichever was trained last."""
    cards = [card for home in (MODELS, QUICK_MODELS) if (card := home / name / CARD).exists()]
    return max(cards, key=lambda card: card.stat().st_mtime).parent if cards else None


def current_model(workspace: Workspace) -> Model | None:
    """The latest model, or else the base. None if no dataset can be read."""
    kept = load(folder) if (folder := latest_model(workspace.model_name)) else None
    if kept and not kept.provenance.sizing:
        return kept
    from unclump.training.pretrained import (  # torch takes seconds to import
        base_model,
        estimate_cell_size,
    )

    sizings, diameter = {}, workspace.model.diameter
    for name in dict.fromkeys(entry.dataset for entry in workspace.entries):
        samples = [sample for dataset, sample in workspace.entries if dataset == name]
        if samples[0].reading.is_volume == workspace.entries[0].sample.reading.is_volume:
            with suppress(InputError):  # which is said when such an image is opened
                old = _kept_sizing(kept, name, samples, diameter)
                sizings[name] = old or estimate_cell_size(samples, diameter)
    return base_model(sizings, diameter, kept) if sizings else None


def _kept_sizing(
    kept: Model | None, dataset: str, samples: Sequence[Sample], diameter: float | None
) -> CellSizeEstimate | None:
    """The `kept` model's sizing, if it still holds.

    Images are known by name here, since hashing a plate takes too long.
    """
    if not kept or kept.provenance.settings.diameter != diameter:
        return None
    sizing = kept.provenance.sizings.get(dataset)
    if not sizing or not sizing.is_trusted:
        return None
    holds = any(s.name in sizing.images and s.reading.settings == sizing.settings for s in samples)
    return sizing if holds else None


def train_project(workspace: Workspace, progress: Callable[[Progress], object]) -> Round:
    learners = [s for dataset, s in workspace.entries if dataset in workspace.training_datasets]
    rows = sorted((s for s in assign_splits(learners, True) if s.annotated), key=lambda s: s.name)
    start = latest_model(workspace.model_name)
    if start and ((card := read_card(start)).method != "heatmap" or card.sizing):
        start = None
    settings = TrainingSettings(seed=workspace.model.seed, diameter=workspace.model.diameter)
    result = train_round(rows, list(map(read_annotated_part, rows)), settings, start, progress)
    save_round(result.model, workspace.model_name)
    return result


def save_round(model: Model, name: str) -> None:
    """The round before is kept, so that this one can be undone."""
    current, home = QUICK_MODELS / name, QUICK_MODELS / ".earlier" / name
    model.save(home / "new")
    earlier = _earlier_rounds(name)
    if current.exists():
        earlier.append(current.rename(home / str(int(earlier[-1].name) + 1 if earlier else 1)))
    (home / "new").rename(current)
    for folder in earlier[:-MOST_EARLIER_ROUNDS]:
        shutil.rmtree(folder)


def undo_round(name: str) -> None:
    """A folder that is moved keeps its card's time, so `latest_model` is again what it was."""
    current = QUICK_MODELS / name
    if latest_model(name) != current:
        raise InputError("There is no training from this window to undo")
    shutil.rmtree(current)
    if earlier := _earlier_rounds(name):
        earlier[-1].rename(current)


def _earlier_rounds(name: str) -> list[Path]:
    """Oldest first."""
    return sorted((QUICK_MODELS / ".earlier" / name).glob("[0-9]*"), key=natural_order)


def train_round(
    rows: Sequence[Sample],
    examples: Sequence[Example],
    settings: TrainingSettings,
    start: Path | None,
    progress: Callable[[Progress], object] | None = None,
) -> Round:
    """The rows have their splits. With no `start`, the model starts from the base."""
    tests = [e for row, e in zip(rows, examples, strict=True) if row.split == "test"]
    learned = [(row, e) for row, e in zip(rows, examples, strict=True) if row.split != "test"]
    if not learned:
        raise InputError("No image is finished yet. Click its cells, and press Finished")
    earlier = read_card(start).training if start else []
    if all(image_record(*pair) in earlier for pair in learned):  # the slow check has passed them
        learned = [(row.model_copy(update={"complete": True}), e) for row, e in learned]
    images = checked_images([row for row, _ in learned], [example for _, example in learned])
    steps = round(LATER_SHARE * STEPS) if start else STEPS
    quick = {"method": "heatmap", "start_from": start and str(start), "steps": steps}
    # Another seed for each round, which would otherwise see the same crops again.
    quick["seed"] = (settings.seed + sum(len(example.truth) for _, example in learned)) % 2**31
    model = fit(images, settings.model_copy(update=quick), TrainingRun(progress=progress), start)
    if any(len(example.truth) for example in tests):
        return Round(model, tests, "test")
    return Round(model, [part for image in images if (part := image.parts[1])], "held-out")


def examine(model: Model, sample: Sample) -> tuple[Objects, ImageFeatures]:
    picture = load_image(sample)
    sized = model.at_pixel_size(picture.pixel_size_um, picture.z_step_um)
    return sized.examine(detection_image(sample, picture))


def verdict(model: Model, found: Objects, accuracy: str) -> str:
    """The count, its warnings, and how far to trust the model."""
    if sizing := model.provenance.sizing:
        size = sizing.describe(is_given=bool(model.provenance.settings.diameter))
        accuracy = f"{BY_THE_BASE if sizing.is_trusted else UNSURE}. {size}"
    warnings = [f"Warning: {text}" for text in found.warnings]
    return "\n".join([f"{len(found):,} cells found", *warnings, accuracy]).strip()
