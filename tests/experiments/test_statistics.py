"""Means, effects and curves against statsmodels and scipy, and intervals against the truth."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import curve_fit
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

import unclump
from benchmarks import intervals
from unclump.core.text import value_order
from unclump.experiments.curves import logistic

DOSES = np.repeat([0, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], 3)


def replicates_of(by, **columns):
    table = pd.DataFrame(columns)
    return unclump.pool_replicates(table.assign(sample=columns.get("sample", table.index)), "y", by)


def interval(table):
    return tuple(table[["low", "high"]].iloc[0])


def test_objects_are_pooled_within_a_replicate_first():
    wells = ["A1"] * 10 + ["A2"] * 4 + ["A3"] * 3
    positive = [True] * 4 + [False] * 6 + [True, True, True, False] + [True, False, None]
    objects = pd.DataFrame({"well": wells, "positive": positive, "drug": "x"})
    means = unclump.condition_means(unclump.pool_replicates(objects, "positive", "drug", "well"))
    assert means[["drug", "n", "mean"]].iloc[0].tolist() == ["x", 3, pytest.approx(0.55)]
    assert interval(means) == pytest.approx(DescrStatsW([0.4, 0.75, 0.5]).tconfint_mean())
    with pytest.raises(unclump.InputError, match="1 rows have no positive"):
        unclump.pool_replicates(objects, "positive", replicate="positive")


def test_an_unpaired_effect_has_welchs_interval():
    control, treated = [10, 14, 11, 19, 12], [30, 45, 33]
    replicates = replicates_of("drug", drug=[*"00000xxx"], y=control + treated)
    expected = CompareMeans.from_data(treated, control).tconfint_diff(usevar="unequal")
    assert interval(unclump.effects(replicates, {"drug": 0})) == pytest.approx(expected)


def test_a_paired_effect_is_that_of_a_model_with_a_term_for_each_mouse():
    columns = {"drug": [*"0000xxx"], "sample": [*"abcdabc"], "y": [10, 30, 22, 70, 15, 38, 26]}
    effects = unclump.effects(replicates_of("drug", **columns), {"drug": 0})
    model = sm.formula.ols("y ~ drug + sample", pd.DataFrame(columns)).fit()
    assert interval(effects) == pytest.approx(tuple(model.conf_int().loc["drug[T.x]"]))
    assert effects[["n", "comparison"]].iloc[0].tolist() == [3, "paired"]


def test_an_effect_within_plates_is_that_of_a_model_with_a_term_for_each_plate():
    y = np.random.default_rng(0).normal(size=11) + np.repeat([0, 9], [5, 6])
    columns = {"drug": [*"000xx00xxxx"], "plate": [*"11111222222"], "y": y}
    effects = unclump.effects(replicates_of(["drug", "plate"], **columns), {"drug": 0}, "plate")
    model = sm.formula.ols("y ~ drug + plate", pd.DataFrame(columns)).fit()
    assert effects["mean"][0] == pytest.approx(model.params["drug[T.x]"])


@pytest.mark.parametrize("slope", [1.3, -1.3])
def test_a_curve_is_scipys_and_its_interval_follows_from_statsmodels_hc2(slope):
    y = logistic(DOSES, 2, slope, 10, 60) + np.random.default_rng(0).normal(0, 2, len(DOSES))
    fit = unclump.dose_response(replicates_of("dose", dose=DOSES, y=y), "dose")

    def curve(doses, log_ec50, *others):
        return logistic(doses, np.exp(log_ec50), *others)

    best, _ = curve_fit(curve, DOSES, y, [0, slope, 0, 50])
    found = fit[["ec50", "slope", "bottom", "top"]].iloc[0].tolist()
    assert found == pytest.approx([np.exp(best[0]), *best[1:]], rel=1e-4)
    steps = [curve(DOSES, *best + step) - curve(DOSES, *best) for step in 1e-6 * np.eye(4)]
    jacobian = np.column_stack(steps) / 1e-6
    error = sm.OLS(y - curve(DOSES, *best), jacobian).fit(cov_type="HC2").bse[0]
    # Bell and McCaffrey's degrees of freedom, as their paper writes them, from whole matrices.
    residual_maker = np.eye(len(y)) - jacobian @ np.linalg.pinv(jacobian)
    weighted = residual_maker * np.linalg.pinv(jacobian)[0] / np.sqrt(np.diag(residual_maker))
    roots = np.linalg.eigvalsh(weighted.T @ weighted)
    half = stats.t.ppf(0.975, roots.sum() ** 2 / (roots**2).sum()) * error
    assert np.log(interval(fit)) == pytest.approx([best[0] - half, best[0] + half], abs=1e-3)


@pytest.mark.parametrize(
    ("doses", "truth", "problem"),
    [
        (DOSES, 0 * DOSES, "no response"),
        (DOSES, logistic(DOSES, 300, 1, 0, 200), "levels off"),
        (DOSES, 50.0 * (DOSES == 100), "levels off"),
        (DOSES[3:], logistic(DOSES[3:], 0.03, 1, 0, 80), "lowest doses"),
        (DOSES, 50.0 * ((DOSES > 0.2) & (DOSES < 20)), "sigmoid"),
        (DOSES[:12], 100 * DOSES[:12], "fewer than 5"),
    ],
)
def test_data_that_fix_no_ec50_give_none_and_say_why(doses, truth, problem):
    y = truth + np.random.default_rng(0).normal(20, 1, len(doses))
    fit = unclump.dose_response(replicates_of("dose", dose=doses, y=y), "dose").iloc[0]
    assert problem in fit["problem"] and np.isnan(fit[["ec50", "low", "top"]].astype(float)).all()


def test_a_step_has_an_ec50_between_the_doses_around_it():
    y = 50.0 * (DOSES > 1) + np.tile([-1, 0, 1], 9)
    low, high = interval(unclump.dose_response(replicates_of("dose", dose=DOSES, y=y), "dose"))
    assert 1 <= low < 1.1 and 2.7 < high <= 3


def test_intervals_cover_the_truth_and_flat_data_give_no_ec50():
    """Over all the designs together. The benchmark `intervals` gives each one's figures."""
    rng, shares = np.random.default_rng(0), []
    for layout in intervals.LAYOUTS.values():
        given, covered = intervals.ec50s(layout, 60, intervals.NINE_DOSES, rng)
        shares.append([*intervals.means_and_effects(layout, 100, rng), covered])
        assert given > (0.95 if layout.paired else 0.7)  # unpaired animals may hide a plateau
        assert intervals.ec50s(layout, 10, intervals.SIX_DOSES, rng, response=0)[0] == 0
    assert np.mean(shares, axis=0) == pytest.approx([0.95] * 3, abs=0.03)


def test_noise_seldom_passes_for_a_plateau():
    """The doses stop at 24% to 76% of the response."""
    layout, rng = intervals.LAYOUTS["one plate, 3 wells"], np.random.default_rng(0)
    assert intervals.ec50s(layout, 400, intervals.NINE_DOSES, rng, middle=100)[0] < 0.01


@pytest.mark.parametrize(
    "values",
    [
        [
            "DMSO",
            "0",
            "0.25 nM",
            "0,5 nM",
            "10nM",
            "100 nM",
            "0.3 µM",
            "1e-6 M",
            "10 uM",
            "1 mM",
            "",
        ],
        ["-1 h", "0", "90 s", "30 min", "2 hrs", "1 day", "36h", "1 week"],
        ["500 ng/ml", "2 µg/mL", "0.01 g/l"],
        ["A2", "A10", "B1", "taxol 10 nM", "taxol 1 µM", "3T3", "293T"],
    ],
)
def test_numbers_with_units_sort_as_numbers(values):
    assert all(value_order(one) < value_order(other) for one, other in pairwise(values))
