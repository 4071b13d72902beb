"""A picture of each image with the outlines that were found."""

from pathlib import Path

from unclump.card import read_card
from unclump.figures.overlays import draw_overlay
from unclump.io.files import replacing, safe_file_name
from unclump.io.images import read_image
from unclump.samples import read_manifest
from unclump.steps.batches import model_folder, read_results


def draw(model: Path, manifest: Path, found: list[Path], out: Path) -> None:
    card = read_card(model_folder(model))
    out.mkdir(parents=True, exist_ok=True)
    for sample, objects, _ in read_results(read_manifest(manifest), found):
        if objects is not None:
            picture = draw_overlay(read_image(sample.files["image"]), objects, card.classes)
            with replacing(out / f"{safe_file_name(sample.name)}.png") as partial:
                picture.save(partial, compress_level=2)
