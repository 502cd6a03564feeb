import numpy as np
import pytest
from hedged_size import NULLS, enumerated_size, passes
from scipy.stats import binom

from fair_seldonian import confidence_interval
from fair_seldonian.data import sample
from fair_seldonian.guarantee import hedged_bet
from fair_seldonian.guarantee.hedged_bet import Hedge
from fair_seldonian.guarantee.inequalities import bound_for

TRIALS = 200
MOST_PASSES = binom.isf(0.001, TRIALS, 0.05)  # a valid test exceeds this once in a thousand


def false_passes(name, **options):
    return sum(passes(name, trial, **options) for trial in range(TRIALS))


@pytest.mark.parametrize("n", [5, 11, 17])
@pytest.mark.parametrize("spread", [None, 0.001, 0.4])
def test_size_over_every_sequence(n, spread):
    assert 0.005 < max(enumerated_size(n, level, 0.05, spread) for level in (0.3, 0.5, 0.7, 0.9)) <= 0.05


def test_size_over_every_sequence_when_the_stake_changes_at_every_value(monkeypatch):
    monkeypatch.setattr(hedged_bet, "round_lengths", lambda count: (1,) * count)
    assert 0.03 < max(enumerated_size(14, level, 0.05, 0.4) for level in (0.3, 0.5, 0.7)) <= 0.05


def test_the_bound_covers_over_every_sequence():
    n = 9
    sequences = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(float)
    upper = np.array([bound_for("hedged").upper(sequence, 0.1) for sequence in sequences])
    rates, ones = np.linspace(0.01, 0.99, 197)[:, None], sequences.sum(axis=1)
    assert 0.03 < (rates**ones * (1 - rates) ** (n - ones) * (upper < rates)).sum(axis=1).max() <= 0.1


@pytest.mark.parametrize("n", [1, 3, 20, 200])
@pytest.mark.parametrize(("low", "high"), [(0, 0.999), (0.001, 1), (0.3, 1), (0, 0.5)])
def test_exact_covers_values_that_are_not_zeros_and_ones(n, low, high):
    highs, chances = np.arange(n + 1), np.linspace(0, 1, 401)[:, None]
    upper = bound_for("exact").upper_from_sums(low + (high - low) * highs / n, 0, n, 0.05)
    assert (binom.pmf(highs, n, chances) * (upper < low + (high - low) * chances)).sum(axis=1).max() <= 0.05


def test_the_interval_is_nearly_as_narrow_as_the_t_tests():
    values = np.r_[np.ones(200), np.zeros(1800)]
    widths = [
        np.ptp(confidence_interval(values, 0.05, "hedged", random_state=seed)) / 2 for seed in range(30)
    ]
    assert np.median(widths) == pytest.approx(0.014, abs=0.0007)


@pytest.mark.slow
@pytest.mark.parametrize("name", NULLS)
def test_false_passes_stay_within_delta(name):
    assert false_passes(name) <= MOST_PASSES


@pytest.mark.slow
@pytest.mark.parametrize("inequality", ["hedged", "betting", "empirical_bernstein", "exact"])
def test_so_they_do_under_affine(inequality):
    assert false_passes("groups of 4,000 and 300", inequality=inequality, variant="affine") <= MOST_PASSES


@pytest.mark.slow
def test_the_t_test_exceeds_delta_on_rare_extremes():
    assert false_passes("rare extremes", inequality="t_test") > MOST_PASSES


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_uncapped_bet_trips_the_checks(monkeypatch):
    monkeypatch.setattr(hedged_bet, "LARGEST_STAKE", 1e9)
    assert enumerated_size(11, 0.1, 0.05, 0.001) > 0.05
    assert false_passes("rare extremes") > MOST_PASSES


@pytest.mark.slow
def test_a_range_read_from_the_safety_rows_trips_the_check(monkeypatch):
    sound = Hedge.play
    monkeypatch.setattr(
        Hedge, "play", lambda hedge, values, top: sound(hedge, values, max(values.max(), 1e-9))
    )
    assert false_passes("rare extremes") > MOST_PASSES


@pytest.mark.slow
def test_sorted_rows_trip_the_check(monkeypatch):
    monkeypatch.setattr(sample, "shuffled_order", lambda n, seed: np.arange(n))
    assert false_passes("even") > MOST_PASSES
