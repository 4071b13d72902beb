"""Reading the experiments that the paper steps are given."""

from dataclasses import replace
from pathlib import Path

from unclump.errors import InputError
from unclump.paper.experiments import EXPERIMENT_FILE, Experiment
from unclump.paper.scenes import Scene, median_scene
from unclump.steps.held_out import read_trials, truth_of

# How many object diameters a picture spans.
WIDE, CLOSE = 14, 3.5


def read_experiments(path: Path) -> dict[str, Experiment]:
    return EXPERIMENT_FILE.validate_json(path.read_bytes())


def scene_of(experiment: Experiment, diameters: float) -> Scene:
    trials = read_trials(experiment.models, experiment.manifests, experiment.found)
    pairs = [
        (replace(example, objects=truth_of(example, trial.card)), found)
        for trial in trials
        for _, example, found in trial.held_out()
    ]
    if not pairs:
        raise InputError(f"{experiment.title}: has no readable held-out image to show")
    return median_scene(pairs, diameters * trials[0].card.diameter)
