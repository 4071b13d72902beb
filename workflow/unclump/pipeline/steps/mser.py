"""The four stages of training an `mser` model, and its precision-recall curves."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, cast

from unclump.core.examples import TrainingSet
from unclump.core.objects import Objects
from unclump.core.runs import TrainingRun
from unclump.core.settings import Variant
from unclump.evaluation.counts import Scores, pooled_curve
from unclump.evaluation.points import MatchRadius, point_scores
from unclump.io.archives import Record, read_records, write_records
from unclump.io.files import write_text
from unclump.io.tables import write_rows
from unclump.methods.mser.candidates import (
    Candidates,
    TileCandidates,
    candidates_of,
    describe_candidates,
    extract_candidates,
)
from unclump.methods.mser.detector import (
    OFFSETS,
    VARIANTS,
    MserDetector,
    detections,
    precision_recall_curve,
)
from unclump.methods.mser.plan import MserPlan, make_plan, normalised_set
from unclump.models import Model, load
from unclump.pipeline.events import ProgressReporter
from unclump.pipeline.steps.held_out import Evaluation, match_radius, read_evaluations, split_label
from unclump.pipeline.steps.training import install, read_images, read_recipe
from unclump.regions.tree import Forest
from unclump.training.fitting import model_of
from unclump.training.sets import AnnotatedImage, training_set_of


def regions(images: Path, recipe: Path, plan: Path, out: Path) -> None:
    training_set = training_set_of(read_images(images))
    derived = make_plan(training_set.training, read_recipe(recipe).settings)
    write_text(plan, derived.model_dump_json(indent=2))
    write_records(
        out,
        (
            {"example": index, "image": part.image, "origin": part.origin, **part.forest._asdict()}
            for index, example in enumerate(normalised_set(training_set, derived).examples)
            for part in extract_candidates(example.image, derived)
        ),
    )


def features(images: Path, plan: Path, regions: Path, out: Path) -> None:
    derived = _read_plan(plan)
    examples = _training_set(read_images(images), derived).examples
    by_example = groupby(read_records(regions), lambda record: int(record["example"]))
    write_records(
        out,
        (
            describe_candidates(map(_tile, records), example, derived)._asdict()
            for example, (_, records) in zip(examples, by_example, strict=True)
        ),
    )


def binary_svm(images: Path, features: Path, out: Path) -> None:
    from unclump.methods.mser.train import binary_weights  # the solvers take seconds to import

    candidates = _candidates(features)
    count = len(candidates) - len(training_set_of(read_images(images)).validation)
    write_records(out, [{"weights": binary_weights(candidates[:count])}])


def structured_svm(
    name: str, images: Path, recipe: Path, plan: Path, features: Path, binary: Path, out: Path
) -> None:
    from unclump.methods.mser.train import learn

    wanted = read_recipe(recipe)

    def finish() -> Model:
        annotated = read_images(images)
        training_set = _training_set(annotated, _read_plan(plan))
        detector = learn(
            training_set,
            _read_plan(plan),
            _candidates(features),
            next(read_records(binary))["weights"],
            wanted.settings.variant,
            TrainingRun(progress=ProgressReporter()),
        )
        return model_of(detector, annotated, wanted.settings, training_set.pixel_size_um)

    install(name, wanted, None, finish, out)


def _read_plan(path: Path) -> MserPlan:
    return MserPlan.model_validate_json(path.read_bytes())


def _training_set(images: list[AnnotatedImage], plan: MserPlan) -> TrainingSet:
    return normalised_set(training_set_of(images), plan)


def _tile(record: Record) -> TileCandidates:
    forest = Forest(*(record[name] for name in Forest._fields))
    return TileCandidates(record["image"], record["origin"], forest)


def _candidates(path: Path) -> list[Candidates]:
    return [Candidates(**record) for record in read_records(path)]


# A held-out image's model, its candidate regions, and its annotation.
HeldOutImage = tuple[MserDetector, Candidates, Objects]


def precision_recall(
    models: list[Path],
    manifests: list[Path],
    found: list[Path],
    measured_on: Path,
    curves: Path,
    variants: Path,
    figure: Path,
    radius: float | None = None,
) -> None:
    """In the tables, τ is counted from the value that training chose, so that folds can pool."""
    from unclump.report.plots import precision_recall_figure, save_plot  # training needs none

    evaluations = read_evaluations(models, manifests, found)
    within = match_radius(radius, measured_on)
    images = list(_held_out_images(evaluations, within))
    radius = within.pixels
    label = {"split": split_label(evaluations)}
    points = [row for variant in VARIANTS for row in _curve_rows(images, variant, radius)]
    scores = [{"variant": v} | label | _scores(images, v, radius) for v in VARIANTS]
    write_rows(curves, points, first=["variant", "tau"])
    write_rows(variants, scores)
    save_plot(precision_recall_figure(points, scores), figure)


def _curve_rows(
    images: list[HeldOutImage], variant: Variant, radius: float
) -> list[dict[str, Any]]:
    per_image = [
        precision_recall_curve(
            model, image, truth.points, variant, radius, model.offsets[variant] + OFFSETS
        )
        for model, image, truth in images
    ]
    return [
        {"variant": variant, "tau": tau, **tally._asdict()}
        | {"precision": tally.precision, "recall": tally.recall, "F1": tally.f1}
        for tau, tally in zip(OFFSETS, pooled_curve(per_image), strict=False)
    ]


def _scores(images: list[HeldOutImage], variant: Variant, radius: float) -> Scores:
    """At the τ that training chose."""
    pairs = []
    for model, image, truth in images:
        (points,) = detections(model, image, variant, [model.offsets[variant]])
        pairs.append((truth, Objects.of(truth.shape, points)))
    return point_scores(pairs, radius)


def _held_out_images(evaluations: list[Evaluation], within: MatchRadius) -> Iterator[HeldOutImage]:
    for evaluation in evaluations:
        model = load(evaluation.folder)
        for _, example, _ in evaluation.held_out():
            detector = cast(MserDetector, model.at_pixel_size(example.pixel_size_um).detector)
            image = candidates_of(example, detector.plan)
            to_scale = image._replace(points=image.points * within.zoom(example))
            yield detector, to_scale, within.to_scale(example.truth, example)
