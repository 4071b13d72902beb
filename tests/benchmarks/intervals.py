"""How often the 95% intervals of means, effects and EC50s cover the truth, in simulations.

A well's value is the percentage of about 300 cells that are positive. Its true share moves with
its plate or animal, with that one's own response, and by itself.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from figures import show

import unclump
from unclump.experiments.curves import logistic

BASELINE, RESPONSE = 25.0, 40.0  # percentage points
# Standard deviations: of a plate's or an animal's baseline, of an animal's response, and of a well.
BETWEEN_UNITS, BETWEEN_RESPONSES, BETWEEN_WELLS = 5.0, 4.0, 2.0
BETWEEN_EC50S = 0.3  # of an animal's, in natural logarithms
SIX_DOSES = (0, 0.01, 0.1, 1, 10, 100)
NINE_DOSES = (0, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


class Layout(NamedTuple):
    """`units` plates or animals, each with `wells` of the control and of every other dose.

    Animals that are not `paired` get one dose each. A share of the wells is `lost` at random.
    """

    unit: str
    units: int
    wells: tuple[int, int]
    paired: bool = True
    lost: float = 0.0


LAYOUTS = {
    "one plate, 3 wells": Layout("plate", 1, (3, 3)),
    "one plate, 12 control wells and 4 treated": Layout("plate", 1, (12, 4)),
    "3 plates, 2 wells each": Layout("plate", 3, (2, 2)),
    "3 plates, 8 control wells and 3 treated, 20% lost": Layout("plate", 3, (8, 3), lost=0.2),
    "3 animals, paired": Layout("animal", 3, (2, 2)),
    "6 animals, paired, 20% lost": Layout("animal", 6, (1, 1), lost=0.2),
    "4 animals a group, unpaired": Layout("animal", 4, (2, 2), paired=False),
    "6 animals a group, unpaired, 30% lost": Layout("animal", 6, (1, 1), paired=False, lost=0.3),
}


def simulate(layout, trials, doses, rng, ec50=1.0, slope=1.0, response=RESPONSE):
    """A table of replicates, in which each trial is the value of a factor."""
    wells = pd.DataFrame(
        [
            (trial, dose, unit if layout.paired else unit + layout.units * step, f"{step}.{well}")
            for trial, unit in np.ndindex(trials, layout.units)
            for step, dose in enumerate(doses)
            for well in range(layout.wells[step > 0])
        ],
        columns=["trial", "dose", layout.unit, "well"],
    )
    is_animal = layout.unit == "animal"
    unit = wells.groupby(["trial", layout.unit]).ngroup().to_numpy()
    baseline, gain, shift = rng.normal(size=(3, unit.max() + 1))[:, unit]
    if layout.units == 1:
        baseline = 0 * baseline
    doses = wells["dose"] / np.exp(BETWEEN_EC50S * shift * is_animal)
    rise = logistic(doses, np.broadcast_to(ec50, trials)[wells["trial"]], slope, 0, 1)
    gain = response + BETWEEN_RESPONSES * gain * is_animal * bool(response)
    share = BASELINE + BETWEEN_UNITS * baseline + gain * rise
    share = np.clip(rng.normal(share, BETWEEN_WELLS), 0, 100) / 100
    cells = pd.DataFrame({"percent_a": rng.poisson(rng.gamma(10, 30, len(wells))) + 1})
    wells["percent_a"] = 100 * rng.binomial(cells["percent_a"], share)
    kept = rng.random(len(wells)) >= layout.lost
    by, replicate = (
        (["trial", "dose"], "animal") if is_animal else (["trial", "dose", "plate"], "well")
    )
    return unclump.pool_replicates(wells[kept], "percent_a", by, replicate, cells[kept])


def plate_of(layout):
    return "plate" if layout.unit == "plate" else None


def coverage(table, truth):
    """Of the rows that have an interval."""
    return ((table["low"] <= truth) & (truth <= table["high"]))[table["low"].notna()].mean()


def means_and_effects(layout, trials, rng):
    """Where there are several plates, the means take each plate for a replicate."""
    replicates = simulate(layout, trials, (0, 1e9), rng)
    effects = unclump.effects(replicates, {"dose": 0}, plate_of(layout))
    if plate_of(layout):
        unit = "plate" if layout.units > 1 else "replicate"
        replicates = unclump.pool_replicates(
            replicates.reset_index(), "percent_a", ["trial", "dose"], unit
        )
    means = unclump.condition_means(replicates)
    return coverage(means, BASELINE + RESPONSE * (means["dose"] > 0)), coverage(effects, RESPONSE)


def ec50s(layout, trials, doses, rng, middle=1.0, **curve):
    """The share of trials that give an EC50, and their coverage. True EC50s span a decade."""
    truth = middle * 10 ** rng.uniform(-0.5, 0.5, trials)
    replicates = simulate(layout, trials, doses, rng, truth, **curve)
    fits = unclump.dose_response(replicates, "dose", plate=plate_of(layout))
    return fits["ec50"].notna().mean(), coverage(fits, truth[fits["trial"].to_numpy(int)])


CURVES = {"6 doses": (SIX_DOSES, 1), "9 doses": (NINE_DOSES, 1), "steep": (NINE_DOSES, 3)}


def main():
    trials = int(sys.argv[1]) if sys.argv[1:] else 500
    rng = np.random.default_rng(0)
    for name, layout in LAYOUTS.items():
        means, effects = means_and_effects(layout, 4 * trials, rng)
        row = {"means": means, "effects": effects}
        for curve, (doses, slope) in CURVES.items():
            row[f"{curve}: given"], row[curve] = ec50s(layout, trials, doses, rng, slope=slope)
        for curve, shape in ("flat", {"response": 0}), ("cut off", {"middle": 100}):
            row[curve], _ = ec50s(layout, trials // 2, NINE_DOSES, rng, **shape)
        show(name, row)
