"""A method's test scores on a public dataset, through the workflow, with default settings."""

from figures import show
from projects import Project, parser

SCORES = ("F1", "object_F1", "DC", "FNo", "precision", "recall", "count_error")


def trained(method, dataset, seed, options):
    """A project whose model "model" is trained, and the seconds and GiB that this took."""
    model = {"method": method, "train": "data", "seed": seed}
    config = {"datasets": {"data": {"builtin": dataset}}, "models": {"model": model}}
    project = Project(f"{method}_{dataset}_{seed}", config, options)
    project.run(f"resources/datasets/{dataset}/samples.csv")
    return project, *project.run("results/models/model/model.json")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("method")
    arguments.add_argument("dataset")
    arguments.add_argument("--seed", type=int, nargs="+", default=[0])
    options = arguments.parse_args()
    for seed in options.seed:
        project, seconds, memory = trained(options.method, options.dataset, seed, options)
        project.run()
        overall = project.table("evaluation/model/data/summary.csv")[0]
        row = {name: float(overall[name]) for name in SCORES if overall.get(name)}
        if options.method == "mser":
            variants = project.table("evaluation/model/data/variants.csv")
            row |= {f"F1 of {v['variant']}": float(v["F1"]) for v in variants}
        row |= {"training s": seconds, "training GiB": memory}
        show(f"{options.method}/{options.dataset}/{seed}", row)
