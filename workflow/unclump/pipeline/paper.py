"""The inputs of the rules that draw the papers' figures and tables."""

from pathlib import Path

from unclump.datasets.registry import public_datasets
from unclump.paper.experiments import EXPERIMENT_FILE, EXPERIMENTS, ORIGINALS, Experiment
from unclump.pipeline.contents import Project
from unclump.pipeline.jobs import scored_results
from unclump.pipeline.reruns.records import store_text


def paper_inputs(project: Project, paper: str) -> dict[str, Path | list[Path]]:
    """A manifest of the paper's experiments, and every result that it points to."""
    experiments = {key: _experiment(project, key, name) for key, name in EXPERIMENTS[paper].items()}
    tables = ["summary.csv", "tolerance.csv"]
    tables += ["variants.csv", "precision_recall.csv"] if paper == "arteta2012" else []
    results = [
        path
        for one in experiments.values()
        for path in (*one.models, *one.found, *(one.evaluation / table for table in tables))
    ]
    manifest = store_text(EXPERIMENT_FILE.dump_json(experiments).decode())
    return {"experiments": manifest, "results": results}


def _experiment(project: Project, key: str, original: str) -> Experiment:
    model = f"paper_{key}"
    train = project.settings.models[model].train
    entries = [public_datasets().get(project.settings.datasets[d].builtin or "") for d in train]
    dataset, entry = train[0], entries[0]
    *_, scheme = ["", *project.schemes(model, dataset)]  # cross-validation, if there is any
    return Experiment(
        original=original,
        stand_in=entry.name if entry and key in ORIGINALS else None,
        credits=[f"{e.name}: {e.credit}. {e.terms}." for e in entries if e],
        evaluation=Path(f"results/evaluation/{model}/{dataset}{scheme}"),
        card=None,  # the model may not be trained yet
        **scored_results(project, model, dataset, scheme),
    )
