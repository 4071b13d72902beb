"""The four stages of training an `mser` model."""

import logging
from itertools import groupby
from pathlib import Path

from unclump.io.archives import Record, read_records, write_records
from unclump.io.files import write_text
from unclump.models import save_model
from unclump.mser.candidates import Candidates, TileRegions, describe_regions, extract_regions
from unclump.mser.plan import Plan, make_plan
from unclump.regions.tree import Forest
from unclump.steps.lessons import read_lesson

log = logging.getLogger(__name__)


def regions(examples: Path, settings: Path, plan: Path, out: Path) -> None:
    lesson = read_lesson(examples, settings)
    derived = make_plan(lesson.training, lesson.settings.diameter)
    polarity = "bright" if derived.blobs.bright else "dark"
    log.info("The cells are %s, and about %.0f pixels wide", polarity, derived.diameter)
    write_text(plan, derived.model_dump_json(indent=2))
    write_records(
        out,
        (
            {"example": index, "image": part.image, "origin": part.origin, **part.forest._asdict()}
            for index, example in enumerate(lesson.examples)
            for part in extract_regions(example.image, derived)
        ),
    )


def features(examples: Path, settings: Path, plan: Path, regions: Path, out: Path) -> None:
    derived = Plan.model_validate_json(plan.read_bytes())
    by_example = groupby(read_records(regions), lambda record: int(record["example"]))
    write_records(
        out,
        (
            describe_regions(map(_tile, records), e.objects, e.region, derived)._asdict()
            for e, (_, records) in zip(
                read_lesson(examples, settings).examples, by_example, strict=True
            )
        ),
    )


def binary_svm(examples: Path, settings: Path, features: Path, out: Path) -> None:
    from unclump.mser.learn import binary_weights  # the solvers take seconds to import

    training = _candidates(features)[: len(read_lesson(examples, settings).training)]
    write_records(out, [{"weights": binary_weights(training)}])


def structured_svm(
    examples: Path, settings: Path, plan: Path, features: Path, binary: Path, card: Path
) -> None:
    from unclump.mser.learn import structured_weights
    from unclump.mser.train import finish_model

    lesson, images = read_lesson(examples, settings), _candidates(features)
    count, start = len(lesson.training), next(read_records(binary))["weights"]
    solution = structured_weights(images[:count], start)
    lower, upper = solution.bounds[-1]
    log.info("After %d rounds the optimum lies in [%.3f, %.3f]", len(solution.bounds), lower, upper)
    described = list(zip(images, lesson.examples, strict=True))
    model = finish_model(
        Plan.model_validate_json(plan.read_bytes()),
        {"binary": start, "structured": solution.weights},
        described[:count],
        described[count:],
        lesson.settings.variant,
    )
    save_model(card.parent, model, lesson.settings, lesson.sources, lesson.pixel_size_um)


def _tile(record: Record) -> TileRegions:
    forest = Forest(*(record[name] for name in Forest._fields))
    return TileRegions(record["image"], record["origin"], forest)


def _candidates(path: Path) -> list[Candidates]:
    return [Candidates(**record) for record in read_records(path)]
