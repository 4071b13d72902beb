"""What point and mask scores share: one-to-one matching, and the scores made from its counts."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from unclump.core.arrays import Array

Scores = dict[str, float]


class Tally(NamedTuple):
    true: int
    found: int
    matched: int

    @classmethod
    def pooled(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*map(sum, zip(cls(0, 0, 0), *tallies, strict=True)))

    @property
    def precision(self) -> float:
        return self.matched / self.found if self.found else math.nan

    @property
    def recall(self) -> float:
        return self.matched / self.true if self.true else math.nan

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.true + self.found) if self.true + self.found else math.nan

    @property
    def balance(self) -> float:
        """The lower of precision and recall. It peaks where misses and extras cancel in a count."""
        return self.matched / max(self.true, self.found, 1)


def matching(true_index: Array, found_index: Array) -> tuple[Array, Array]:
    """The indices in a largest one-to-one matching among the allowed pairs."""
    if not len(true_index):
        return true_index, found_index
    graph = csr_array((np.ones(len(true_index)), (true_index, found_index)))
    partners = maximum_bipartite_matching(graph)
    return partners[partners >= 0], np.flatnonzero(partners >= 0)


def matched(true_index: Array, found_index: Array) -> int:
    return len(matching(true_index, found_index)[0])


def count_scores(tallies: Sequence[Tally], f1_name: str) -> Scores:
    """Scores pooled over one tally per image. `count_error` is per image, and absolute."""
    total = Tally.pooled(tallies)
    return {
        **total._asdict(),
        "precision": total.precision,
        "recall": total.recall,
        f1_name: total.f1,
        **mean_and_sd("count_error", [abs(tally.found - tally.true) for tally in tallies]),
    }


def mean_and_sd(name: str, values: ArrayLike) -> Scores:
    """The mean and the n - 1 standard deviation; NaN where there are too few values."""
    array = np.asarray(values, float)
    return {
        name: float(array.mean()) if len(array) else math.nan,
        f"{name}_sd": float(array.std(ddof=1)) if len(array) > 1 else math.nan,
    }


def pooled_curve(per_image: Iterable[Sequence[Tally]]) -> list[Tally]:
    """One tally per threshold, from each image's tallies at those thresholds."""
    return [Tally.pooled(tallies) for tallies in zip(*per_image, strict=True)]
