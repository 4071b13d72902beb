"""Dose response: a four-parameter logistic curve for each series, and its EC50.

Plates and animals differ in their baselines, so each may shift the curve up or down. Animals also
differ in their response, and noise changes along the curve. The EC50's interval therefore assumes
only that replicates are independent: it is Bell and McCaffrey's cluster-robust one.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import leastsq
from scipy.special import expit, fdtrc, logit, stdtrit

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.core.text import Quantity
from unclump.experiments.doses import parse_doses
from unclump.experiments.effects import (
    Condition,
    Control,
    factors_of,
    match_controls,
    number_replicates,
)
from unclump.experiments.groups import margin, rows_by_condition

CURVE_COLUMNS = ["measure", "ec50", "low", "high", "unit", "slope", "bottom", "top", "n", "problem"]
FEWEST_DOSES = 5  # one more than the curve has parameters
SLOPES = 0.2, 10.0
GRID = np.arcsin(np.mgrid[-0.98:0.98:60j, -0.9:0.9:10j].reshape(2, -1).T)
FALSE_ALARMS = 0.001  # for each of the F tests; a screen fits hundreds of flat series
FALSE_PLATEAUS = 0.01  # the most that pass, of the series that stop OFF_PLATEAU short
# These three are shares of the whole response.
NEAR_PLATEAU = 0.1
OFF_PLATEAU = 0.25
LARGEST_MISFIT = 0.2
NO_DOSE = 1e-300  # stands for zero, which has no logarithm
NO_RESPONSE = "the doses show no response"
UNREPLICATED = "no response can be told from noise with one replicate at each dose"


class Series(NamedTuple):
    """The `rows` of a table of replicates that make one curve, and each one's dose in `unit`."""

    condition: dict[str, Any]
    rows: list[int]
    doses: Array
    unit: str
    problem: str = ""


class Centred(NamedTuple):
    """A series less its baselines. A curve is then a multiple of a shape that rises from 0 to 1.

    Attributes:
        log_doses: (d,), in rising order.
        indicators: (n, d), of each value's dose.
        freedom: the degrees of freedom that the baselines leave.
    """

    log_doses: Array
    indicators: Array
    values: Array
    freedom: int

    def fit(self, shape: Array) -> tuple[float, Array]:
        """The best multiple of a (d,) shape, and the (n,) errors that it leaves."""
        column = self.indicators @ shape
        span = column @ self.values / max(column @ column, 1e-30)
        return span, self.values - span * column


def logistic(dose: ArrayLike, ec50: float, slope: float, bottom: float, top: float) -> Array:
    """The curve of a row of `dose_response`. A negative `slope` falls from `top` to `bottom`."""
    with np.errstate(divide="ignore"):
        return bottom + (top - bottom) * expit(slope * np.log(np.asarray(dose, float) / ec50))


def dose_response(
    replicates: pd.DataFrame, dose: str, control: Control | None = None, plate: str | None = None
) -> pd.DataFrame:
    """A row for each series and measure: its `ec50` and 95% interval, or else a `problem`.

    Args:
        replicates: from `pool_replicates`. Each combination of its other factors is a series.
        dose: the factor that holds numbers, with or without units.
        control, plate: as for `effects`. A vehicle control is the zero dose of its series.
    """
    names, plates = number_replicates(replicates.index, plate)
    every, table = replicates.to_numpy(float), []
    for series in dose_series(replicates, dose, control, plate):
        for measure, values in zip(replicates, every[series.rows].T, strict=True):
            known = np.isfinite(values)
            rows = np.array(series.rows)[known]
            points = series.doses[known], values[known], names[rows], plates[rows]
            fit = {"problem": series.problem} if series.problem else fit_curve(*points)
            about = {"measure": measure, "unit": series.unit, "n": len(set(names[rows]))}
            table.append(series.condition | about | fit)
    others = [name for name in factors_of(replicates, plate) if name != dose]
    return pd.DataFrame(table, columns=[*others, *CURVE_COLUMNS])


def dose_series(
    replicates: pd.DataFrame, dose: str, control: Control | None = None, plate: str | None = None
) -> Iterator[Series]:
    """Doses of one kind, such as concentrations, are all given in their commonest unit."""
    factors = factors_of(replicates, plate)
    if dose not in factors:
        raise InputError(f"dose: '{dose}' is none of the factors ({', '.join(factors)})")
    factors = [*(name for name in factors if name != dose), dose]
    rows = rows_by_condition(replicates.index, factors)
    doses = parse_doses((str(condition[-1]) for condition in rows), dose)
    commonest = Counter((one.base, one.unit, one.scale) for one in doses.values() if one.number)
    units = {base: (unit, scale) for (base, unit, scale), _ in commonest.most_common()[::-1]}
    controls = match_controls(rows, factors, control) if control else {}
    plates = number_replicates(replicates.index, plate)[1]
    members: dict[Condition, list[Condition]] = {}
    for condition in rows:
        members.setdefault(condition[:-1], []).append(condition)
    vehicles = {conditions[0] for conditions in members.values() if len(conditions) == 1}
    for key, conditions in members.items():
        given: dict[Condition, Quantity] = {
            one: doses[str(one[-1])] for one in conditions if str(one[-1]) in doses
        }
        bases = {one.base for one in given.values() if one.number}
        if not bases or (control and conditions[0] in vehicles - controls.keys()):
            continue
        unit, scale = units[min(bases)]
        sizes = {row: one.size / scale for c, one in given.items() for row in rows[c]}
        if all(sizes.values()):
            zeros = [r for c in _zero_doses(given, controls, vehicles) for r in rows[c]]
            beside = [row for row in zeros if plates[row] in plates[list(sizes)]]
            sizes = dict.fromkeys(beside or zeros, 0.0) | sizes
        problem = "the doses are in units of different kinds" if len(bases) > 1 else ""
        labels = dict(zip(factors[:-1], key, strict=True))
        yield Series(labels, list(sizes), np.array(list(sizes.values())), unit, problem)


def _zero_doses(
    series: dict[Condition, Quantity],
    controls: dict[Condition, list[Condition]],
    vehicles: set[Condition],
) -> list[Condition]:
    """A series' controls that stand for no dose of it: "untreated" among its doses, or DMSO."""
    zeros = []
    for condition in series:
        for control in controls.get(condition, []):
            differences = sum(a != b for a, b in zip(condition[:-1], control[:-1], strict=True))
            if control not in series and differences <= (control in vehicles):
                zeros.append(control)
    return list(dict.fromkeys(zeros))


def fit_curve(doses: Array, values: Array, names: Array, plates: Array) -> dict[str, Any]:
    """The least-squares curve through one series, or the `problem` that leaves it with no EC50.

    Each of the (n,) arrays has an entry for each replicate at each dose.
    """
    levels, level = np.unique(doses, return_inverse=True)
    if len(levels) < FEWEST_DOSES:
        return {"problem": f"there are fewer than {FEWEST_DOSES} doses"}
    baselines = _baselines(level, names, plates)
    indicators = np.eye(len(levels))[level]
    data = Centred(
        np.log(np.maximum(levels, NO_DOSE)),
        _residuals(indicators, baselines),
        _residuals(values, baselines),
        len(values) - baselines.shape[1],
    )
    if np.abs(data.values).max() <= 1e-12 * np.abs(values).max():
        return {"problem": NO_RESPONSE}
    middle, slope = _fit_shape(data)
    shape = expit(slope * (data.log_doses - middle))
    span, errors = data.fit(shape)
    if problem := _problem(data, shape):
        return {"problem": problem}

    steepness = span * shape * (1 - shape)
    gradients = np.column_stack([-slope * steepness, (data.log_doses - middle) * steepness, shape])
    half = _robust_margin(np.column_stack([gradients[level], baselines]), errors, names)
    interval = np.clip([middle - half, middle + half], *_limits(data.log_doses, shape))
    ec50, low, high = np.exp([middle, *interval])
    start = np.mean(values - span * shape[level])
    bottom, top = sorted((start, start + span))
    fit = {"ec50": ec50, "low": low, "high": high, "slope": np.sign(span) * slope}
    return fit | {"bottom": bottom, "top": top, "problem": ""}


def _baselines(level: Array, names: Array, plates: Array) -> Array:
    """(n, k) indicators of the replicates, or else the plates, if each has several doses."""
    for blocks in (names, plates):
        distinct, block = np.unique(blocks, return_inverse=True)
        if np.bincount(np.unique([block, level], axis=1)[0]).min() > 1:
            return np.eye(len(distinct))[block]
    return np.ones((len(level), 1))


def _residuals(values: Array, baselines: Array) -> Array:
    return values - (baselines / baselines.sum(axis=0)) @ (baselines.T @ values)


def _fit_shape(data: Centred) -> tuple[float, float]:
    """The logarithm of the EC50, and the slope's size.

    A grid finds the valley to descend. Through a sine, every step stays within the limits.
    """
    tested = data.log_doses[data.log_doses > np.log(NO_DOSE)]
    least = np.array([tested[0] - 3, np.log(SLOPES[0])])
    most = np.array([tested[-1] + 3, np.log(SLOPES[1])])

    def parameters(angles: Array) -> tuple[Any, Any]:
        middle, log_slope = (least + (most - least) * (1 + np.sin(angles)) / 2).T
        return middle, np.exp(log_slope)

    def errors(angles: Array) -> Array:
        middle, slope = parameters(angles)
        return data.fit(expit(slope * (data.log_doses - middle)))[1]

    middles, slopes = parameters(GRID)
    shapes = expit(slopes[:, None] * (data.log_doses - middles[:, None]))
    lengths = ((shapes @ (data.indicators.T @ data.indicators)) * shapes).sum(axis=1)
    explained = (shapes @ (data.indicators.T @ data.values)) ** 2 / np.maximum(lengths, 1e-9)
    return parameters(leastsq(errors, GRID[explained.argmax()], maxfev=90, full_output=True)[0])


def _problem(data: Centred, shape: Array) -> str:
    span, errors = data.fit(shape)
    misfits = np.linalg.lstsq(data.indicators, errors, rcond=1e-9)[0]
    noise = errors - data.indicators @ misfits
    is_misfit = _explains_more(errors, noise, len(shape) - 4, data.freedom - len(shape) + 1)
    if is_misfit and np.abs(misfits).max() > LARGEST_MISFIT * abs(span):
        return "the response does not follow a sigmoid curve"
    if not _explains_more(data.values, errors, 3, data.freedom - 3):
        return NO_RESPONSE if len(errors) > len(shape) else UNREPLICATED
    # One dose alone cannot show a plateau, nor can doses that a rising curve fits about as well.
    is_level = shape[-1] >= 1 - NEAR_PLATEAU and shape[-2] >= 0.5
    if not is_level or _allows(data, errors, -1, 1 - OFF_PLATEAU):
        return "the highest doses do not show that the response levels off"
    is_level = shape[0] <= NEAR_PLATEAU and shape[1] <= 0.5
    if not is_level or _allows(data, errors, 0, OFF_PLATEAU):
        return "the lowest doses already give much of the response"
    return ""


def _allows(data: Centred, errors: Array, dose: int, share: float) -> bool:
    """Whether some curve fits that has this `share` of its response at one of the doses.

    This is a one-sided profile likelihood test, against the best curve's `errors`.
    """
    offsets = data.log_doses - data.log_doses[dose]
    fits = (data.fit(expit(s * offsets + logit(share)))[1] for s in np.geomspace(*SLOPES, 40))
    freedom = max(data.freedom - 3, 1)
    allowed = errors @ errors * (1 + stdtrit(freedom, FALSE_PLATEAUS) ** 2 / freedom)
    return any(rival @ rival < allowed for rival in fits)


def _limits(log_doses: Array, shape: Array) -> tuple[float, float]:
    """For the interval of a log EC50. A step has no known slope, but lies between two doses."""
    floor = np.log(NO_DOSE)
    before, after = log_doses[shape < NEAR_PLATEAU / 2], log_doses[shape > 1 - NEAR_PLATEAU / 2]
    if len(before) + len(after) < len(shape) - 1:
        return floor, -floor
    return before.max(initial=floor), after.min(initial=-floor)


def _explains_more(before: Array, after: Array, added: int, freedom: int) -> bool:
    """The F test of a model with `added` parameters, from the residuals without and with them."""
    if freedom < 1:
        return False
    left = max(float(after @ after), 1e-300)
    return bool(
        fdtrc(added, freedom, (before @ before - left) / added / (left / freedom)) < FALSE_ALARMS
    )


def _robust_margin(jacobian: Array, errors: Array, names: Array) -> float:
    """Half the interval of the first parameter (CR2, with Bell and McCaffrey's degrees of freedom).

    Where every row is a replicate of its own, the variance is HC2's.
    """
    clusters = [np.flatnonzero(names == name) for name in np.unique(names)]
    if len(clusters) < 2:
        return np.nan
    lengths = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-150)
    basis, singular, right = np.linalg.svd(jacobian / lengths, full_matrices=False)
    influence = basis @ (right[:, 0] / np.maximum(singular, 1e-12)) / lengths[0]
    scores, squares, loadings = [], [], []
    for rows in clusters:
        # A fit hides part of each replicate's error. This scales it back up.
        kept, directions = np.linalg.eigh(np.eye(len(rows)) - basis[rows] @ basis[rows].T)
        scales = np.where(kept > 1e-9, 1 / np.sqrt(np.maximum(kept, 1e-9)), 0)
        weights = directions @ (scales * (directions.T @ influence[rows]))
        scores.append(weights @ errors[rows])
        squares.append(weights @ weights)
        loadings.append(basis[rows].T @ weights)
    covariance = np.diag(squares) - np.inner(loadings, loadings)
    if not (size := np.trace(covariance)) > 0:
        return np.inf
    return float(margin(np.linalg.norm(scores), 1 / ((covariance / size) ** 2).sum()))
