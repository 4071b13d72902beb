"""Percent positive in generated fields, from sparse to confluent and from 0 to 100%.

With ../shared, it also counts and gates the assays in cases/measuring.
"""

from itertools import product

import numpy as np
from assays import DENSITIES, dab_field, fluorescent_field, tables_of
from figures import show

import unclump

SHARES, SIDE = (0, 0.1, 0.5, 0.9, 1), 384
CASES = unclump.ROOT.parent / "shared/cases"
CONTROL = {"negative": {"well": "A1"}}
LEVEL, RATIO = {"channel": 1}, {"channel": 1, "measure": "ratio"}


def fluorescent(marker, has_one_lamp=True, **options):
    def field(seed, density, share):
        lamp = seed // 100 if has_one_lamp else seed
        return fluorescent_field(seed, density, share, marker, SIDE, lamp=lamp, **options)

    return field


SWEEPS = {
    "nuclear": (fluorescent("nucleus"), LEVEL),
    "whole cell": (fluorescent("cell"), LEVEL),
    "whole cell, faint": (fluorescent("cell", bright=60), LEVEL),
    "whole cell, light moves": (fluorescent("cell", has_one_lamp=False), LEVEL),
    "whole cell, faint, light moves": (fluorescent("cell", has_one_lamp=False, bright=60), LEVEL),
    "translocation": (fluorescent("moves"), RATIO),
    "DAB": (lambda *step: dab_field(*step, SIDE), {"stain": "dab"}),
}


def percent(table, marker):
    return 100 * table[marker].astype(float).mean()


def worst_errors(field, marker, seed):
    """In points, over all steps, with gates from the data and from a confluent control."""
    steps = enumerate(product(DENSITIES, SHARES), 100 * seed)
    fields = {f"{density} {share}": field(k, density, share) for k, (density, share) in steps}
    markers = {"data": marker, "control": marker | CONTROL}
    tables, _ = tables_of(fields, markers, negative=["confluent 0"])
    errors = [[percent(tables[n], m) - 100 * fields[n][2].mean() for m in markers] for n in fields]
    return np.abs(errors).max(axis=0)


def show_case(case, images, model, channel, markers, negative=()):
    fields = {name: (model.predict(image[..., channel]), image) for name, image in images.items()}
    tables, analysis = tables_of(fields, markers, negative, model.plan.diameter)
    for name, table in tables.items():
        percents = {marker: percent(table, marker) for marker in markers}
        show(f"{case}/{name}", {"objects": len(table)} | percents)
    print(*analysis.notes, sep="\n")


def show_cases():
    folder, nuclei = CASES / "measuring", unclump.load(CASES / "models/nuclei")
    for case in ("gfp_confluent", "gate_three_levels"):
        images = {p.stem: unclump.read_image(p) for p in sorted((folder / case).glob("*.tif"))}
        show_case(case, images, nuclei, 0, {"data": {"channel": 2}})
    wells = {
        well: np.dstack([unclump.read_image(p) for p in sorted(folder.glob(f"*/img/{well}_*"))])
        for well in ("A01", "A12")
    }
    model, markers = unclump.load(CASES / "models/translocation"), {"data": RATIO}
    show_case("translocation", wells, model, 1, markers | {"control": RATIO | CONTROL}, ["A12"])
    tissue = unclump.read_image(folder / "dab_marker/ki67_0.png")
    model, markers = unclump.pretrained(tissue), {"data": {"stain": "dab"}}
    show_case("dab_marker", {"ki67_0": tissue}, model, slice(None), markers)


def main():
    for name, (field, marker) in SWEEPS.items():
        data, control = np.max([worst_errors(field, marker, seed) for seed in (1, 2, 3)], axis=0)
        show(name, {"gate from the data": data, "gate from a control": control})
    if CASES.is_dir():
        show_cases()
