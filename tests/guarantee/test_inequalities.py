import numpy as np
import pytest
from scipy.stats import binom

from fair_seldonian import Inequality, InputError, confidence_interval
from fair_seldonian.guarantee.inequalities import bound_for

SORTED_SAMPLE = np.r_[np.ones(200), np.zeros(1800)]


def half_width(inequality, **options):
    low, high = confidence_interval(SORTED_SAMPLE, 0.05, inequality, **options)
    return (high - low) / 2


@pytest.mark.parametrize(
    ("inequality", "expected"),
    [("hoeffding", 0.0304), ("empirical_bernstein", 0.0250), ("t_test", 0.01316), ("exact", 0.0134)],
)
def test_two_sided_half_widths(inequality, expected):
    assert half_width(inequality) == pytest.approx(expected, abs=5e-5)


def test_the_published_bernstein_figure_is_one_sided():
    upper = bound_for("empirical_bernstein").upper_from_counts(np.array(200), np.array(2000), 0.05)
    assert upper - 0.1 == pytest.approx(0.0225, abs=5e-5)


def test_betting_shuffles_sorted_rows_with_the_seed():
    widths = [half_width("betting", random_state=seed) for seed in range(40)]
    assert np.median(widths) == pytest.approx(0.016, abs=0.001)
    assert len(set(widths)) > 1
    assert half_width("betting", random_state=3) == widths[3]


@pytest.mark.parametrize("inequality", ["hoeffding", "empirical_bernstein", "exact"])
@pytest.mark.parametrize("n", [1, 2, 7, 40, 500])
@pytest.mark.parametrize("delta", [0.2, 0.025])
def test_coverage_by_enumeration(inequality, n, delta):
    counts = np.arange(n + 1)
    upper = bound_for(inequality).upper_from_counts(counts, np.array(n), delta)
    rates = np.r_[np.linspace(0, 1, 201), np.minimum(upper + 1e-9, 1)][:, None]
    assert (binom.pmf(counts, n, rates) * (upper < rates)).sum(axis=1).max() <= delta


@pytest.mark.parametrize("delta", [0.05, 0.025, 0.00025])
@pytest.mark.parametrize("events", [998, 999, 1000])
def test_exact_bounds_hold_where_scipys_inverse_goes_astray(events, delta):
    n = np.r_[9056, 10_089, 35_233, 70_081, np.arange(1001, 120_000, 997)]
    for count in (np.full(len(n), events), n - events):
        upper = bound_for("exact").upper_from_counts(count, n, delta)
        tails = np.array(
            [
                binom.pmf(np.arange(x + 1)[-2000:], *each).sum()
                for x, *each in zip(count, n, upper, strict=True)
            ]
        )
        assert (delta * 0.9999 < tails).all() and (tails <= delta).all()


def test_betting_coverage_over_every_sequence():
    n = 9
    sequences = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(float)
    upper = np.array([bound_for("betting").upper(sequence, 0.1) for sequence in sequences])
    rates, ones = np.linspace(0.01, 0.99, 197)[:, None], sequences.sum(axis=1)
    misses = (rates**ones * (1 - rates) ** (n - ones) * (upper < rates)).sum(axis=1)
    assert 0 < misses.max() <= 0.1


@pytest.mark.parametrize("inequality", ["hoeffding", "empirical_bernstein", "betting"])
def test_coverage_of_continuous_values(inequality):
    random = np.random.default_rng(0)
    intervals = [confidence_interval(random.beta(0.5, 2, 150), 0.1, inequality) for _ in range(300)]
    assert np.mean([not low <= 0.2 <= high for low, high in intervals]) <= 0.1


@pytest.mark.parametrize("value", [0.0, 0.3, 1.0])
def test_zero_variance_does_not_give_zero_width(value):
    low, high = confidence_interval([value] * 50, 0.05, "t_test")
    assert high - low > 0.05


@pytest.mark.parametrize("name", ["HOEFFDING_INEQUALITY", "T_TEST", "EMPIRICAL_BERNSTEIN", "BETTING"])
def test_the_published_spellings(name):
    assert (
        half_width(name)
        == half_width(Inequality[name])
        == half_width(name.lower().removesuffix("_inequality"))
    )


@pytest.mark.parametrize(
    ("values", "delta", "inequality"),
    [
        ([0, 2], 0.05, "hoeffding"),
        ([0, np.nan], 0.05, "t_test"),
        ([0.5], 0.05, "exact"),
        ([0], 1, "exact"),
        ([0], 0.1, "z"),
    ],
)
def test_bad_input(values, delta, inequality):
    with pytest.raises(InputError):
        confidence_interval(values, delta, inequality)
