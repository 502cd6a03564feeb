import numpy as np
import pytest
from exact_size import HYPOTHESES, passing_counts, size
from scipy.stats import beta, binom, norm

from fair_seldonian.guarantee.joint import JointTest


@pytest.mark.parametrize("kind", HYPOTHESES)
@pytest.mark.parametrize("counts", [(22, 18), (3, 90), (70, 6)])
def test_size_is_at_most_delta(kind, counts):
    sizes = [size(passing_counts(*hypothesis, *counts, 0.05), *hypothesis) for hypothesis in HYPOTHESES[kind]]
    assert 0.01 < max(sizes) <= 0.05


def test_the_enumeration_catches_a_wald_test():
    p1, p0 = np.arange(71)[:, None] / 70, np.arange(7) / 6
    passing = p1 - p0 - 0.1 + 1.645 * np.sqrt(p1 * (1 - p1) / 70 + p0 * (1 - p0) / 6) <= 0
    assert size(passing, 1, -1, -0.1) > 0.09


@pytest.mark.parametrize(("n1", "n0", "x0"), [(900, 1500, 700), (300, 4000, 3900), (2000, 2500, 30)])
def test_large_counts_against_the_ideal_p_value(n1, n0, x0):
    c, delta = -(x0 / n0 + 0.3), 0.025
    p0 = np.linspace(beta.ppf(delta / 100, x0, n0 - x0 + 1), beta.isf(delta / 100, x0 + 1, n0 - x0), 60)[
        :, None
    ]
    counts = np.arange(n0 + 1)

    def score(events, n):
        z, rate = norm.isf(delta) * np.sqrt(1 / n / (1 / n1 + 1 / n0)), events / n
        return rate + z * np.sqrt(rate * (1 - rate) / n + (z / n) ** 2)

    statistic = score(np.arange(n1 + 1), n1)[:, None] + score(counts, n0)

    def ideal(x1):
        largest = (statistic <= statistic[x1, x0]).sum(axis=0) - 1
        return delta / 50 + (binom.pmf(counts, n0, p0) * binom.cdf(largest, n1, -c - p0)).sum(axis=1).max()

    last = int(0.3 * n1)
    while not JointTest.of([(1, np.array([last]), n1), (1, np.array([x0]), n0)], c, delta).passes():
        last -= 1
    assert ideal(last) <= delta < ideal(last + 2)


@pytest.mark.parametrize("delta", [1e-9, 0.025, 0.7])
@pytest.mark.parametrize("n", [1, 2, 7, 400, 10**6])
def test_the_statistic_rises_with_each_event(n, delta):
    # The corner bound rests on this. A negligible second term gives the first the largest z.
    test = JointTest(1, 1e-9, -0.5, n, 10, np.array([0]), np.array([0]), delta)
    assert np.diff(test._score(1, n, np.arange(n + 1))).min() >= 0.499 / n


def test_a_rare_event_costs_little_power():
    # Equal rates of 0.05 in 300 rows each: the plain difference, as the statistic, passes 58% of samples.
    likely = np.arange(36)
    passing = [
        [JointTest.of([(1, x1, 300), (-1, x0, 300)], -0.05, 0.025).passes() for x0 in likely[:, None]]
        for x1 in likely[:, None]
    ]
    mass = binom.pmf(likely, 300, 0.05)
    assert mass @ passing @ mass > 0.7


@pytest.mark.parametrize("seed", range(20))
def test_the_chance_inside_a_cell_stays_under_the_bound_from_its_ends(seed):
    random = np.random.default_rng(seed)
    (n1, n0), (a, b), (p1, p0) = (
        random.integers(5, 300, 2),
        random.uniform(0.3, 2, 2),
        random.uniform(0.2, 0.8, 2),
    )
    test = JointTest(a, b, -(a * p1 + b * p0), n1, n0, np.array([0]), np.array([0]), 0.05)
    inside = p0 + np.linspace(-1, 1, 41) * 0.1 * min(1, a / b)
    bulge = test._bulge(inside[0], inside[-1])
    # The lemma is about every event, so it must hold for each single outcome.
    logs = binom.logpmf(np.arange(n1 + 1)[:, None, None], n1, test._least_p1(inside))
    logs = logs + binom.logpmf(np.arange(n0 + 1)[:, None], n0, inside)
    excess = logs.max(axis=2) - np.maximum(logs[..., 0], logs[..., -1])
    assert bulge / 20 < excess.max() <= bulge
