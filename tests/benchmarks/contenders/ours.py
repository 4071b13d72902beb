"""unclump with default settings: `heatmap` for dots, and `isoo` for outlines."""

from dataclasses import replace

import unclump
from unclump.core.examples import TrainingSet
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.io.pretrained import sam2_folder
from unclump.methods.heatmap.train import train as train_heatmap
from unclump.methods.isoo.train import train as train_isoo
from unclump.training.fitting import model_of


def as_dots(example):
    return replace(
        example, objects=replace(example.objects, outlines=(None,) * len(example.objects))
    )


def train(contest, folder, _seconds):
    settings = TrainingSettings(method="heatmap" if contest.radius else "isoo")
    learn = train_heatmap if contest.radius else train_isoo
    parts = contest.training, contest.validation
    if contest.radius:  # the peers get only dots
        parts = [list(map(as_dots, part)) for part in parts]
    detector = learn(TrainingSet(*parts), settings, Run(sam2_folder=lambda: sam2_folder(None)))
    model_of(detector, [], settings, None).save(folder)


def load(folder):
    return unclump.load(folder).predict
