"""What the figures need from inside the ISBI 2015 network. Drawing them then needs no torch."""

import json
from pathlib import Path
from typing import cast

from unclump.io.archives import write_records
from unclump.isoo.decode import object_scores
from unclump.isoo.inspection import layer_shapes, volumes_in
from unclump.isoo.model import Model
from unclump.models import load
from unclump.scaling import rescale_points, scaled_shape
from unclump.steps.paper_scenes import CLOSE, read_experiments, scene_of


def inspect(experiments: Path, out: Path) -> None:
    experiment = read_experiments(experiments)["isbi2015"]
    model, scene = cast(Model, load(experiment.models[0].parent)), scene_of(experiment, CLOSE)
    evidence, full = model.evidence(scene.example.image), scene.found.shape
    kept = object_scores(evidence, model.plan) > model.thresholds.score
    record = {
        "volumes": volumes_in(model, scene.example.image, scene.view),
        "points": rescale_points(evidence.points[kept], scaled_shape(full, model.plan.scale), full),
        "sizes": evidence.sizes[kept] / model.plan.scale,
        "shapes": json.dumps(layer_shapes(model)),
    }
    write_records(out, [record])
