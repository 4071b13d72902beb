"""Fetching a pretrained teacher on the submitting machine, since compute nodes have no internet."""

from pathlib import Path

from unclump.io.files import write_text
from unclump.io.pretrained import sam2_folder
from unclump.methods.heatmap.teaching import needs_sam2
from unclump.project.paths import SAM2
from unclump.steps.training import read_images, read_recipe
from unclump.training.sets import training_set_of


def fetch(images: Path, recipe: Path, out: Path) -> None:
    """`out` names the teacher's folder, and is empty if these images need none."""
    settings = read_recipe(recipe).settings
    is_needed = needs_sam2(training_set_of(read_images(images)).training, settings)
    write_text(out, str(sam2_folder(settings.teacher, SAM2)) if is_needed else "")
