"""unclump with default settings: `heatmap` for dots, and `isoo` for outlines."""

import unclump
from unclump.core.examples import TrainingSet
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.methods.heatmap.train import train as train_heatmap
from unclump.methods.isoo.train import train as train_isoo
from unclump.training.fitting import model_of


def train(contest, folder, _seconds):
    settings = TrainingSettings(method="heatmap" if contest.radius else "isoo")
    learn = train_heatmap if contest.radius else train_isoo
    detector = learn(TrainingSet(contest.training, contest.validation), settings, Run())
    model_of(detector, [], settings, None).save(folder)


def load(folder):
    return unclump.load(folder).predict
