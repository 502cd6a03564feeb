import numpy as np
import pytest
from scipy import integrate
from scipy.stats import beta

import fair_seldonian as fs
from fair_seldonian.guarantee.order_statistics import RateComparisons
from fair_seldonian.guarantee.safety import Window
from fair_seldonian.options import Options
from fair_seldonian.selection.group_plan import cut_off_in
from fair_seldonian.stages import make_claim


def comparisons_of(constraints):
    rows = np.arange(120)
    options = Options(constraints)
    sample = options.read(np.sin(rows)[:, None], rows // 6 % 2, {"g": rows % 3, "h": rows % 2})
    return RateComparisons.of(make_claim(sample, options))


@pytest.mark.parametrize(
    ("constraint", "lowest_allowed"),
    [
        ("PR(g=0) - PR(g=1) <= 0.1", lambda first: first - 0.1),
        ("0.8 * TPR(g=0) <= TPR(g=1)", lambda first: 0.8 * first),
        ("0.8 <= FPR(g=1) / FPR(g=0)", lambda first: 0.8 * first),
        ("FNR(g=1) - FNR(g=0) <= 0.1", lambda first: first - 0.1),
    ],
)
@pytest.mark.parametrize(
    ("n", "k", "m"), [((200, 60), (60, 18), 3), ((50_000, 12), (15_000, 5), 1), ((9, 9), (1, 8), 1)]
)
def test_the_chance_is_bounded_closely_from_above(constraint, lowest_allowed, n, k, m):
    comparisons = comparisons_of(constraint)
    order = [int(dict(rate.group)["g"]) for rate in comparisons.rates]
    (found,) = comparisons.violation_chances(tuple(Window(k[at], m) for at in order), np.array(n)[order])
    highest, lowest = beta(k[0] + m, n[0] + 1 - k[0] - m), beta(k[1], n[1] + 1 - k[1])
    exact, _ = integrate.quad(
        lambda u: lowest.cdf(lowest_allowed(highest.ppf(u))), 0, 1, epsabs=1e-13, limit=500
    )
    assert exact <= found <= 1.05 * exact + 1e-6


@pytest.mark.parametrize("values", [7, 40, 100_000])
def test_the_true_rate_lies_between_the_two_order_statistics_whatever_the_ties(values):
    random, window, placed = np.random.default_rng(0), Window(10, 4), 0
    for _ in range(2000):
        uniforms = np.sort(random.random(40))
        scores = -np.floor(uniforms * values)
        cut_off = cut_off_in(window, scores)
        if 10 <= (scores >= cut_off).sum() < 14:
            placed += 1
            assert uniforms[9] <= (np.floor(-cut_off) + 1) / values <= uniforms[13]
            assert cut_off not in scores
        else:
            assert scores[9] == scores[13]
    assert placed > 500


@pytest.mark.parametrize("window", [Window(0, 3), Window(5, 0), Window(98, 3)])
def test_a_window_outside_the_rows_has_no_bound(window):
    comparisons = comparisons_of("PR(g=0) - PR(g=1) <= 0.9")
    assert comparisons.violation_chances((Window(50, 3), window), np.array([100, 100])).tolist() == [1]


@pytest.mark.parametrize(
    "constraints",
    [
        fs.equalized_odds(0.1, groups=[{"g": 0}, {"g": 1}]),
        fs.predictive_parity(0.1, groups=[{"g": 0}, {"g": 1}]),
        fs.demographic_parity(0.1),  # of two columns, whose groups overlap
        "ACC(g=0) - ACC(g=1) <= 0.1",
        "TP(g=0) - TP(g=1) <= 0.1",
        "PR(g=0) - PR <= 0.1",
        "PR(g=0) + PR(g=1) - PR(g=2) <= 0.5",
        "PR(g=0) * PR(g=1) <= 0.1",
        ["PR(g=0) - PR(g=1) <= 0.1", "PR >= 0.2"],
    ],
)
def test_only_comparisons_of_disjoint_groups_rates_are_taken(constraints):
    assert comparisons_of(constraints) is None
