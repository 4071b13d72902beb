"""unclump with default settings: `heatmap` for dots, and `isoo` for outlines."""

from importlib import import_module

import unclump
from unclump.models import save_model
from unclump.nets.loop import Run
from unclump.settings import TrainingSettings


def train(contest, folder, _seconds):
    method = "heatmap" if contest.radius else "isoo"
    settings = TrainingSettings(method=method)
    plan = import_module(f"unclump.{method}.plan").make_plan(contest.training, settings)
    learn = import_module(f"unclump.{method}.train").train
    save_model(folder, learn(contest.training, contest.validation, plan, Run()), settings, [], None)


def load(folder):
    return unclump.load(folder).predict
