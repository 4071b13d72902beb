"""Pictures of each image with what was annotated in it, or found."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from unclump.analysis.annotate_next import suggest
from unclump.core.errors import InputError
from unclump.core.objects import class_names
from unclump.core.samples import Sample, read_manifest
from unclump.figures.overlays import draw_overlay
from unclump.io.examples import read_annotated_part
from unclump.io.files import safe_file_name
from unclump.io.guarded import GuardedFolder
from unclump.io.images.pictures import detection_image, read_picture
from unclump.io.model_folders import read_card
from unclump.project.kept_models import model_folder
from unclump.project.receipts import files_in_use, write_receipt
from unclump.steps.batches import read_appraisals, read_results

Pictures = Iterable[tuple[Sample, Image.Image]]


def found(
    model: Path, manifest: Path, found: list[Path], most: int, out: Path, shown: Path, receipt: Path
) -> None:
    """Of the `most` images: marked ones first, then those to annotate next, then any."""
    card = read_card(model_folder(model))
    images = read_appraisals(read_manifest(manifest), found)
    suggested = {suggestion.sample.name for suggestion in suggest(images, card.usual_looks)}
    images.sort(key=lambda image: (not image.warning, image.sample.name not in suggested))
    pictures = (
        (sample, draw_overlay(detection_image(sample, read_picture(sample)), objects, card.classes))
        for sample, objects, *_ in read_results([image.sample for image in images[:most]], found)
        if objects is not None
    )
    _save(pictures, out, shown, receipt)


def annotated(manifest: Path, out: Path, shown: Path, receipt: Path) -> None:
    def pictures() -> Iterator[tuple[Sample, Image.Image]]:
        for sample in read_manifest(manifest):
            with suppress(InputError):  # which the job that checks all the samples will report
                example = read_annotated_part(sample)
                classes = class_names([example.objects])
                yield sample, draw_overlay(example.image, example.objects, classes, example.region)

    _save(pictures(), out, shown, receipt)


def _save(pictures: Pictures, out: Path, shown: Path, receipt: Path) -> None:
    """Snakemake empties `out`, the rule's output. Users see, and may save into, `shown`."""
    out.mkdir(parents=True, exist_ok=True)
    shown.mkdir(parents=True, exist_ok=True)
    folder = GuardedFolder(shown, "pictures", files_in_use())
    for sample, picture in pictures:
        name = f"{safe_file_name(sample.name)}.png"
        picture.save(out / name, compress_level=2)
        folder.write(name, partial(shutil.copyfile, out / name))
    folder.keep_only({path.name for path in folder.wanted})
    write_receipt(receipt, folder.wanted, folder.spared)
