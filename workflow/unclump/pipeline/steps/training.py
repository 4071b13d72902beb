"""Reading the images that a model learns from, training it, and putting it in place."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from unclump.core.card import ImageRecord
from unclump.core.examples import Example
from unclump.core.objects import class_names
from unclump.core.runs import TrainingRun
from unclump.core.samples import Sample, read_manifest
from unclump.core.text import text_digest
from unclump.io.archives import pack_example, read_records, unpack_example, write_records
from unclump.io.examples import check_annotated, read_annotated_part
from unclump.io.files import ProtectedFolder, content_digest, safe_file_name, write_text
from unclump.models import Model
from unclump.pipeline.events import ProgressReporter
from unclump.pipeline.reruns.kept_models import Recipe, back_up, is_asked_again, is_current
from unclump.pipeline.reruns.records import WITHDRAWN, model_folder, pointer_to
from unclump.project.paths import ANNOTATED, GAPS, MODELS, SAM2, WORK
from unclump.quality.completeness import Gap
from unclump.report.overlays import draw_overlay, ring
from unclump.training.fitting import fit
from unclump.training.sets import AnnotatedImage, checked_images

log = logging.getLogger(__name__)


def read(manifest: Path, out: Path) -> None:
    """A fault in any annotated row of the project stops training."""
    check_annotated(read_manifest(ANNOTATED))
    samples = read_manifest(manifest)
    pictures = ProtectedFolder(GAPS, "pictures")
    for sample in samples:
        pictures.remove(_picture_name(sample))

    def show_gap(sample: Sample, example: Example, gap: Gap) -> str:
        objects = example.objects
        overlay = draw_overlay(example.image, objects, class_names([objects]), example.region)
        pictures.write(_picture_name(sample), ring(overlay, gap.points).save)
        return f"They are ringed in {GAPS / _picture_name(sample)}"

    images = checked_images(samples, [read_annotated_part(sample) for sample in samples], show_gap)
    write_records(out, ({"source": s.model_dump_json(), **pack_example(e)} for s, e in images))


def _picture_name(sample: Sample) -> str:
    return f"{safe_file_name(sample.name)}.png"


def train(name: str, images: Path, recipe: Path, start: list[Path], code: str, out: Path) -> None:
    """`start` points to the model to fine-tune, if any. `code` is the method's code digest."""
    # Not an output, since Snakemake deletes a failed job's. Its name covers all inputs.
    key = text_digest(" ".join([code, *map(content_digest, (images, recipe, *start))]))
    checkpoints = WORK / "checkpoints" / name
    checkpoint = checkpoints / f"{key[:16]}.safetensors"
    run = TrainingRun(checkpoint=checkpoint, progress=ProgressReporter())
    wanted = read_recipe(recipe)
    earlier = model_folder(start[0]) if start else None

    def learn() -> Model:
        return fit(read_images(images), wanted.settings, run, earlier, teacher_store=SAM2)

    install(name, wanted, earlier, learn, out)
    shutil.rmtree(checkpoints, ignore_errors=True)


def install(
    name: str, recipe: Recipe, start: Path | None, learn: Callable[[], Model], pointer: Path
) -> None:
    """Train a model and put it in place, unless the one that is there is current."""
    is_needed = is_asked_again(name) or not is_current(MODELS / name, recipe, start)
    put_in_place(name, learn() if is_needed else None, pointer)


def put_in_place(name: str, model: Model | None, pointer: Path) -> None:
    """With no `model`, point to the one that is there."""
    folder = MODELS / name
    if model:
        if copy := back_up(name):
            log.info("The model that this one replaces is kept in %s", copy)
        model.save(folder)
    write_text(pointer, pointer_to(folder))
    pointer.with_suffix(WITHDRAWN).unlink(missing_ok=True)


def read_recipe(path: Path) -> Recipe:
    return Recipe.model_validate_json(path.read_bytes())


def read_images(path: Path) -> list[AnnotatedImage]:
    return [
        AnnotatedImage(
            ImageRecord.model_validate_json(str(record["source"])), unpack_example(record)
        )
        for record in read_records(path)
    ]
