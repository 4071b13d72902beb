import cvxpy as cp
import numpy as np
import pytest

from unclump.methods.mser.cutting_plane import minimise


@pytest.mark.parametrize("seed", range(3))
def test_cutting_planes_reach_the_optimum_of_the_whole_qp(seed):
    rng = np.random.default_rng(seed)
    directions, losses = rng.normal(0.4, 1, (3, 40, 5)), rng.uniform(0, 3, (3, 40))
    directions[:, 0], losses[:, 0] = 0, 0  # the truth is one of the labellings
    weights = cp.Variable(5)
    hinges = sum(cp.max(d @ weights + loss) for d, loss in zip(directions, losses, strict=True))
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(weights) / 2 + 2 * hinges)).solve()

    def oracle_of(example):
        def oracle(w):
            worst = np.argmax(directions[example] @ w + losses[example])
            return directions[example, worst], losses[example, worst]

        return oracle

    solution = minimise([oracle_of(k) for k in range(3)], np.zeros(5), cost=2, gap=1e-6)
    np.testing.assert_allclose(solution.weights, weights.value, atol=5e-3)
    assert all(lower - 1e-5 <= optimum <= upper + 1e-5 for lower, upper in solution.bounds)
    assert solution.bounds[-1] == pytest.approx((optimum, optimum), rel=1e-5)
